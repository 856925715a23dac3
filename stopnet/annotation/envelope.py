"""A recording's loudness over time, which tells whether changed audio still has its sounds at the same times."""

import base64

import numpy as np

from stopnet.corpus.audio import Audio
from stopnet.corpus.utterance import MS

_FRAME = 5 * MS
_RANGE = 40  # dB below the loudest frame
_STRETCH = 1000  # frames that are compared at once
_ALIKE = 0.9  # the correlation of two stretches that hold the same sounds
_SHIFTS = (-4, -3, -2, -1, 1, 2, 3, 4)
_FLAT = 3.0  # dB of deviation, under which a stretch holds no sounds to compare


def envelope(audio: Audio) -> str:
    """The level of every 5 ms in whole dB, as text."""
    levels = 10 * np.log10(audio.frame_powers(_FRAME) + 1e-20)
    levels = (levels - levels.max()).clip(min=-_RANGE)
    return base64.b64encode(levels.round().astype(np.int8).tobytes()).decode()


def duration(envelope: str) -> int:
    """In samples, roughly."""
    return len(envelope) * 3 // 4 * _FRAME


def _is_shifted(pairs: np.ndarray) -> bool:
    """Whether two rows of levels differ less when one is moved by a few frames."""
    first, second = pairs - pairs.mean(1, keepdims=True)
    distances = [np.abs(first - np.roll(second, shift)).sum() for shift in _SHIFTS]
    return bool(min(distances) < np.abs(first - second).sum())


def same_times(first: str, second: str) -> bool:
    """Whether two envelopes agree for as long as both last: true after a change of gain or format, or at the end."""
    levels = [np.frombuffer(base64.b64decode(text), np.int8).astype(np.float64) for text in (first, second)]
    frames = min(map(len, levels))
    pairs = np.stack([level[:frames] for level in levels])
    for stretch in np.array_split(pairs, max(frames // _STRETCH, 1), axis=1):
        deviations = stretch.std(1)
        if deviations.max() > _FLAT and (deviations.min() == 0 or np.corrcoef(stretch).min() < _ALIKE):
            return False
    return not _is_shifted(pairs)
