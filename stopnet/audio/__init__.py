"""Decoding recordings into samples at 16 kHz, and finding what they have lost."""
