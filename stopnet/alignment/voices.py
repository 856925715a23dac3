"""Telling whether a session's readings are in two voices, as when an experimenter says each item first.

The readings of one item differ only in who says them, and how. So their differences show the direction along which
two voices would lie. There are two if the readings fall apart along it, further than one speaker's repetitions do.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from stopnet.acoustics import pitch
from stopnet.alignment.words import AlignedWord
from stopnet.audio.audio import Audio
from stopnet.audio.windows import centred_windows
from stopnet.features.logmel import mel_filters
from stopnet.phonetics.phones import PhoneSet
from stopnet.phonetics.utterance import Interval

_SHARES = (0.15, 0.4)  # of a vowel, after which it is heard
_WINDOW = 32  # ms
_BANDS = 16
_PITCH, _LEVEL, _SPECTRUM = 0, 1, slice(2, None)  # the columns of a reading's features
_SCALES = np.array([3, 3, *[10] * _BANDS])  # semitones and dB by which those count alike
_FEWEST_ITEMS = 3  # that both voices say
_LEAST_SEPARATION = 3.0  # standard deviations within a voice
_LEAST_DIFFERENCE = 4.8  # dB. A speaker's repetitions differ by up to about 4, and two speakers by about 5
_PROSODY_WEIGHT = 1 / 8  # of semitones and dB of level in that difference, since a speaker changes both at will
_MOST_SEMITONES = 6  # that count, since creak passes for an octave
_QUIETER = 3.0  # dB
_ITERATIONS = 5


class Voices(NamedTuple):
    """Whether each reading `is_other` than the participant's. All are, unless it `is_clear` which voice that is."""

    is_other: np.ndarray
    is_clear: bool


def _longest_vowel(reading: Sequence[AlignedWord], phones: PhoneSet) -> Interval:
    own = [phone for word in reading for phone in word.phones]
    return max(own, key=lambda phone: (phones[phone.label].kind == "vowel", phone.end - phone.start))


def _features(vowels: Sequence[Interval], audio: Audio) -> np.ndarray:
    """Return `(vowels, 2 + bands)`: the pitch in semitones, the level in dB, and the spectrum's shape in dB."""
    starts = [start + round(share * (end - start)) for start, end, _ in vowels for share in _SHARES]
    times = torch.tensor(starts, dtype=torch.float64)
    semitones = 12 * pitch.f0(audio, times).log2().view(len(vowels), -1).nanmean(1)
    clips = centred_windows(audio, times, 0, _WINDOW).float()
    power = torch.fft.rfft(clips * torch.hann_window(clips.shape[1])).abs().square()
    bands = (power @ mel_filters(clips.shape[1], _BANDS, 100, 7600)).view(len(vowels), -1, _BANDS) + 1e-12
    spectra = 10 * bands.log10().mean(1)
    semitones = semitones.nan_to_num(float(semitones.nanmedian().nan_to_num()))
    columns = [semitones[:, None], 10 * bands.sum(2).amax(1, keepdim=True).log10(), spectra - spectra.mean(1, True)]
    return torch.cat(columns, dim=1).numpy()


def _means_by(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """Return the mean `(count, columns)` of the `values` in each of the `groups`, which is 0 for an empty one."""
    sums = np.zeros((count, values.shape[1]))
    np.add.at(sums, groups, values)
    return sums / np.bincount(groups, minlength=count).clip(min=1)[:, None]


def _halves(features: np.ndarray, kinds: np.ndarray) -> np.ndarray | None:
    """Return which of two groups each reading is in, or None if they do not fall apart.

    A feature counts for less the more it varies from item to item, as pitch does in a language with tones.
    """
    item_means = _means_by(kinds, features, kinds.max() + 1)[kinds]
    within_items = (features - item_means) / _SCALES
    direction = np.linalg.svd(within_items, full_matrices=False).Vh[0]
    positions = features @ (direction / _SCALES / (1 + item_means.var(0) / _SCALES**2))
    halves = (within_items @ direction > 0).astype(int)
    for _ in range(_ITERATIONS):
        centres = _means_by(halves, positions[:, None], 2)[:, 0]
        halves = (positions > centres.mean()).astype(int)
    spread = np.std(positions - centres[halves], ddof=2)
    return halves if centres[1] - centres[0] > _LEAST_SEPARATION * spread else None


def find_voices(readings: Sequence[Sequence[AlignedWord]], audio: Audio, phones: PhoneSet) -> Voices | None:
    """Return the two voices of the `readings`, or None if they seem to have one.

    The participant is the one who is neither the quieter nor the one who says each item just before the other does.
    """
    kinds = np.array([reading[0].item.kind for reading in readings if reading[0].item])
    if (np.bincount(kinds) > 1).sum() < _FEWEST_ITEMS:
        return None
    features = _features([_longest_vowel(reading, phones) for reading in readings], audio)
    halves = _halves(features, kinds)
    if halves is None:
        return None
    shared = np.intersect1d(kinds[halves == 0], kinds[halves == 1])
    if len(shared) < _FEWEST_ITEMS:
        return None
    first, second = (_means_by(kinds[halves == half], features[halves == half], kinds.max() + 1) for half in (0, 1))
    differences = np.median((second - first)[shared], axis=0)
    prosody = abs(differences[_LEVEL]) + min(abs(differences[_PITCH]), _MOST_SEMITONES)
    if np.sqrt(np.mean(differences[_SPECTRUM] ** 2)) + _PROSODY_WEIGHT * prosody < _LEAST_DIFFERENCE:
        return None
    is_echoed = (kinds[:-1] == kinds[1:]) & (halves[:-1] != halves[1:])
    prompts = np.bincount(halves[:-1][is_echoed], minlength=2)
    is_prompter = prompts - prompts[::-1] > len(shared) / 2
    is_quieter = np.array([1, -1]) * differences[_LEVEL] > _QUIETER
    is_other = is_prompter | is_quieter
    is_clear = bool(is_other.sum() == 1)
    return Voices(is_other[halves] | (not is_clear), is_clear)
