"""Burst, voicing onset and offset, and steady states: by the paper's two stages, or a learned detector."""
