"""Recognising a stop by the loudness around it, so that its correction is found again in audio that has changed."""

import base64
import functools
from collections.abc import Sequence

import numpy as np

from stopnet.audio.audio import Audio
from stopnet.audio.units import MS
from stopnet.study.corrections.entries import Correction

_FRAME = 5  # ms
_REACH = 64  # frames on each side of a stop
_CLOSE = slice(_REACH - 12, _REACH + 12)  # the frames of the stop itself
_DEPTHS = "abcdefghijklmnopqrstuvwxyz01234"  # a character for each dB under the loudest frame
_RANGE = len(_DEPTHS) - 1
_SILENCE = -120  # dB
_ALIKE = 1.5  # dB by which the same sound differs on average, as after a change of format
_CLOSE_ALIKE = 2.5
_CANDIDATES = 8
_MOST_FAILURES = 10  # searches in a row, after which the audio is taken to be another recording


def _decibels(powers: np.ndarray) -> np.ndarray:
    return (10 * np.log10(powers + 1e-20)).clip(_SILENCE, -_SILENCE)


def envelope(audio: Audio) -> str:
    """Return the level of every 5 ms in whole dB, as base64 text."""
    return base64.b64encode(_decibels(audio.frame_powers(_FRAME * MS)).round().astype(np.int8).tobytes()).decode()


@functools.lru_cache(1)
def _levels(envelope: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(envelope), np.int8)


def _first_frame(time: int) -> int:
    return round(time / (_FRAME * MS)) - _REACH


def _depths(levels: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return how far the `levels` at `indices` `(..., frames)` lie under their loudest. Past the ends is silence."""
    inside = (indices >= 0) & (indices < len(levels))
    window = np.where(inside, levels[indices.clip(0, len(levels) - 1)].astype(float), _SILENCE)
    return (window.max(-1, keepdims=True) - window).clip(max=_RANGE)


def sound_at(envelope: str, time: int) -> str:
    """Return the loudness around the sample `time` as text. A letter leads, so no spreadsheet reads a number."""
    if not envelope:
        return ""
    depths = _depths(_levels(envelope), _first_frame(time) + np.arange(2 * _REACH))
    return "s" + "".join(_DEPTHS[int(depth)] for depth in depths)


class _Search:
    """A search for sounds in one recording, to the millisecond."""

    def __init__(self, audio: Audio) -> None:
        powers = np.pad(audio.frame_powers(MS).astype(np.float64), (0, _FRAME - 1))
        self.levels = _decibels(np.convolve(powers, np.ones(_FRAME) / _FRAME, "valid"))  # 5 ms frames, 1 ms apart

    def misfits(self, depths: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """Return how much the sound differs from the audio at each of `starts` (ms). Up to 1 is a match."""
        differences = _depths(self.levels, starts[:, None] + _FRAME * np.arange(len(depths))) - depths
        sizes = np.abs(differences - np.median(differences, axis=1, keepdims=True))
        return np.maximum(sizes.mean(1) / _ALIKE, sizes[:, _CLOSE].mean(1) / _CLOSE_ALIKE)

    @functools.cached_property
    def _floored(self) -> np.ndarray:
        """Return the levels, floored as a stored sound is, and padded for a sound that overhangs either end."""
        from scipy.ndimage import maximum_filter1d

        padded = np.pad(self.levels, 2 * _REACH * _FRAME, constant_values=_SILENCE)
        return np.maximum(padded, maximum_filter1d(padded, 2 * _REACH * _FRAME) - _RANGE)

    def only_place(self, depths: np.ndarray) -> int | None:
        """Return the ms at which the sound starts, or None unless it occurs exactly once."""
        from scipy.signal import find_peaks, oaconvolve

        pattern = np.zeros(len(depths) * _FRAME)
        pattern[::_FRAME] = 1
        sums, squares = (oaconvolve(values, pattern[::-1], "valid") for values in (self._floored, self._floored**2))
        pattern[::_FRAME] = depths.mean() - depths
        spreads = np.sqrt((squares - sums**2 / len(depths)).clip(min=1))
        correlations = oaconvolve(self._floored, pattern[::-1], "valid") / spreads
        peaks, _ = find_peaks(correlations, distance=_REACH * _FRAME)
        starts = peaks[np.argsort(-correlations[peaks])[:_CANDIDATES]] - len(pattern)
        matches = starts[self.misfits(depths, starts) <= 1]
        return int(matches[0]) if len(matches) == 1 else None


def find_shifts(corrections: Sequence[Correction], audio: Audio) -> list[int | None]:
    """Return how many samples each correction's sound has moved in `audio`, or None where it is not found."""
    search = _Search(audio)
    shifts: list[int | None] = []
    last_shift = 0  # ms
    failures = 0
    for correction in corrections:
        shifts.append(None)
        depths = np.array([_DEPTHS.find(character) for character in correction.sound[1:]], float)
        if len(depths) != 2 * _REACH:
            continue
        start = _FRAME * _first_frame(correction.stop)
        nearby = start + np.array([0, last_shift, *range(-_FRAME, _FRAME + 1)])
        misfits = search.misfits(depths, nearby)
        found = int(nearby[misfits.argmin()]) if misfits.min() <= 1 else None
        if found is None and failures < _MOST_FAILURES:
            found = search.only_place(depths)
            failures = failures + 1 if found is None else 0
        if found is not None:
            last_shift = found - start
            shifts[-1] = last_shift * MS
    return shifts
