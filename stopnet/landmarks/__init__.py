"""Burst, voicing onset, voicing offset and the vowels' steady states: by the paper's two stages, or a learned detector."""
