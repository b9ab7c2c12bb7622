"""Tests of `explore`."""
