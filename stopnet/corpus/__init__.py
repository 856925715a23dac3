"""Recordings and their labels, as light records."""
