"""Recordings in, measurements out."""
