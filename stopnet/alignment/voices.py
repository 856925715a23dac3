"""Telling whether a session's readings are in two voices, as when an experimenter says each item first.

The other voice then has each item's first reading. So there are two if the first readings differ from the later ones,
always in the same way, and by more than a speaker's own repetitions do. Those tend to fall in pitch and in level.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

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
_VOWELS_AT_ONCE = 500  # since tracking a vowel's pitch takes a quarter of a megabyte
_PITCH, _LEVEL, _SPECTRUM = 0, 1, slice(2, None)  # the columns of a reading's features
_SCALES = np.array([3, 3, *[10] * _BANDS])  # semitones and dB by which those count alike
_FEWEST_ITEMS = 3  # that are read more than once
_LEAST_AGREEMENT = 0.8  # the share of those whose readings differ in the usual direction
_LEAST_DIFFERENCE = 3.8  # dB. The spectra of a speaker's repetitions differ by up to about 3
_PROSODY_WEIGHT = 0.25  # of semitones and of dB of level in that difference
_OWN_FALL = 6  # semitones or dB by which a speaker's later readings may fall
_MOST_RISE = 12  # semitones or dB that count
_QUIETER = 3.0  # dB


class Voices(NamedTuple):
    """Whether each reading `is_other` than the participant's. All are, unless it `is_clear` which voice that is."""

    is_other: np.ndarray
    is_clear: bool


def _longest_vowel(reading: Sequence[AlignedWord], phones: PhoneSet) -> Interval:
    own = [phone for word in reading for phone in word.phones]
    return max(own, key=lambda phone: (phones[phone.label].kind == "vowel", phone.end - phone.start))


def _measure_vowels(vowels: Sequence[Interval], audio: Audio) -> Tensor:
    """Return `(vowels, 2 + bands)`: the pitch in semitones or NaN, the level in dB, and the spectrum's shape in dB."""
    starts = [start + round(share * (end - start)) for start, end, _ in vowels for share in _SHARES]
    times = torch.tensor(starts, dtype=torch.float64)
    semitones = 12 * pitch.f0(audio, times).log2().view(len(vowels), -1).nanmean(1)
    clips = centred_windows(audio, times, 0, _WINDOW).float()
    power = torch.fft.rfft(clips * torch.hann_window(clips.shape[1])).abs().square()
    bands = (power @ mel_filters(clips.shape[1], _BANDS, 100, 7600)).view(len(vowels), -1, _BANDS) + 1e-12
    spectra = 10 * bands.log10().mean(1)
    columns = [semitones[:, None], 10 * bands.sum(2).amax(1, keepdim=True).log10(), spectra - spectra.mean(1, True)]
    return torch.cat(columns, dim=1)


def _features(vowels: Sequence[Interval], audio: Audio) -> np.ndarray:
    """Return the measures of all the `vowels`. A vowel without a pitch gets the median pitch."""
    batches = (vowels[first : first + _VOWELS_AT_ONCE] for first in range(0, len(vowels), _VOWELS_AT_ONCE))
    features = torch.cat([_measure_vowels(batch, audio) for batch in batches])
    median_pitch = float(features[:, _PITCH].nanmedian().nan_to_num())
    features[:, _PITCH].nan_to_num_(median_pitch)
    return features.numpy()


def _means_by(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """Return the mean `(count, columns)` of the `values` in each of the `groups`, which is 0 for an empty one."""
    sums = np.zeros((count, values.shape[1]))
    np.add.at(sums, groups, values)
    return sums / np.bincount(groups, minlength=count).clip(min=1)[:, None]


def _are_two_voices(differences: np.ndarray) -> bool:
    """Judge by the `differences` `(items, features)` of each item's later readings from its first."""
    scaled = differences / _SCALES
    agreement = np.mean((scaled * (scaled.sum(0) - scaled)).sum(1) > 0)
    spectra = differences[:, _SPECTRUM]
    shared_power = np.mean(spectra.mean(0) ** 2 - spectra.var(0, ddof=1) / len(spectra))  # less what chance gives
    rises = np.median(differences[:, [_PITCH, _LEVEL]], axis=0)
    prosody = np.maximum(rises, -rises - _OWN_FALL).clip(0, _MOST_RISE).sum()
    distance = np.sqrt(max(shared_power, 0)) + _PROSODY_WEIGHT * prosody
    return bool(agreement >= _LEAST_AGREEMENT and distance >= _LEAST_DIFFERENCE)


def _are_first_voice(features: np.ndarray, is_first: np.ndarray, is_repeated: np.ndarray) -> np.ndarray:
    """Flag the first readings of the repeated items, and any other that is more like those than like the rest."""
    first, later = (features[is_repeated & members] for members in (is_first, ~is_first))
    weights = (np.median(first, axis=0) - np.median(later, axis=0)) / (_SCALES**2 + first.var(0) + later.var(0))
    border = (np.median(first @ weights) + np.median(later @ weights)) / 2
    is_like_first = features @ weights > border
    is_plainly_later = features @ weights < np.median(later @ weights)
    return is_like_first | (is_first & is_repeated & ~is_plainly_later)


def find_voices(readings: Sequence[Sequence[AlignedWord]], audio: Audio, phones: PhoneSet) -> Voices | None:
    """Return the two voices of the `readings`, or None if they seem to have one.

    The participant has the later voice, if the first one prompts or is quieter, unless the later is the quieter.
    """
    listed = [reading[0].item.kind for reading in readings if reading[0].item]
    _, firsts, kinds, counts = np.unique(listed, return_index=True, return_inverse=True, return_counts=True)
    if (counts > 1).sum() < _FEWEST_ITEMS:
        return None
    features = _features([_longest_vowel(reading, phones) for reading in readings], audio)
    is_first = np.isin(np.arange(len(kinds)), firsts)
    later = _means_by(kinds[~is_first], features[~is_first], len(counts))
    differences = (later - features[firsts])[counts > 1]
    if not _are_two_voices(differences):
        return None
    is_prompt = is_first[:-1] & (kinds[:-1] == kinds[1:])
    rise = np.median(differences[:, _LEVEL])
    is_clear = bool(rise > _QUIETER or (2 * is_prompt.sum() > len(differences) and rise > -_QUIETER))
    return Voices(_are_first_voice(features, is_first, counts[kinds] > 1) | (not is_clear), is_clear)
