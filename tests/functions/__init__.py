"""Functions and triggers."""
