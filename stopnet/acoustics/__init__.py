"""Acoustic measures that are taken from the waveform around given times."""
