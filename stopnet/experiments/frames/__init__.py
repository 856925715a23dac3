"""Scharenborg, Wan & Moore's experiments on frames."""
