"""Choosing stops and frames, and cutting their audio."""
