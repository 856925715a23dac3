"""Finding where a recorder wrote zeros in place of sound, as when its buffer ran empty."""

import numpy as np

from stopnet.audio.samples import Samples
from stopnet.audio.units import MS, SAMPLE_RATE

_LENGTHS = range(5 * MS, 140 * MS)
_EDGE = 4 * MS  # the span on each side of the zeros over which the sound's level is taken
_LOUD = 0.05  # the share of the recording's RMS that the sound must exceed on at least one side
_MOST_OFTEN = SAMPLE_RATE  # the least mean spacing of dropouts. Zeros that come more often are pauses


def find_dropouts(samples: Samples) -> list[tuple[int, int]]:
    """Return the short stretches of digital silence that interrupt sound, unless a noise gate makes them throughout."""
    inside = [(start, end) for start, end in samples.zeros if start >= _EDGE and end <= samples.length - _EDGE]
    silences = [(start, end) for start, end in inside if end - start >= _LENGTHS.start]
    if len(silences) > max(samples.length // _MOST_OFTEN, 1):
        return []
    loud = _LOUD * np.sqrt(samples.covariance.diagonal().max())

    def breaks_into_sound(start: int, end: int) -> bool:
        edges = (samples.read(start - _EDGE, start), samples.read(end, end + _EDGE))
        return any(edge.std(0).max() > loud for edge in edges)

    return [(start, end) for start, end in silences if end - start in _LENGTHS and breaks_into_sound(start, end)]
