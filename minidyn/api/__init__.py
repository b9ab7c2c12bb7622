"""The request framework: what all operations share, and none of their handlers."""
