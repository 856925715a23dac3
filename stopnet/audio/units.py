"""Stopnet's unit of time, which is one sample at 16 kHz."""

SAMPLE_RATE = 16000
MS = SAMPLE_RATE // 1000


def in_samples(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE)
