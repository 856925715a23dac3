"""Labels of voicing in closures, for which there are no hand marks: they are model-labelled, from clean audio.

A detector then learns them from degraded audio, so it comes to ignore hum, rumble and echo as this rule cannot. Where a
label and the signal disagree, the stop is left unknown.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from stopnet.audio.units import MS, SAMPLE_RATE
from stopnet.phonetics.notation import SONORANTS
from stopnet.phonetics.phones import PhoneSet
from stopnet.phonetics.stops import Stop

UNKNOWN = -1.0
LONGEST_BAR = 300  # ms
_DEPTH = 27.0  # dB that a voice bar may lie below the following vowel, in its own band
_SURE_DEPTH = 18.0  # dB. After a vowel, a sound that lies deeper may be its echo
_ABOVE_BACKGROUND = 7.0  # dB
_SHORTEST_BAR = 25  # ms
_SHORTEST_CLOSURE = 15  # ms
_LONGEST_FLAP = 45  # ms
_LONGEST_FADE = 35  # ms between a bar's end and its burst
_CARRY_OVER = 0.35  # of a voiceless stop's closure, in which the previous vowel may still ring


class Voicing(NamedTuple):
    """`bar` has a value for each ms from `start` to the burst. Each value is 1, 0 or `UNKNOWN`."""

    start: int
    bar: Tensor
    prevoiced: float


def low_band_levels(samples: Tensor) -> Tensor:
    """`(milliseconds,)`: the level in dB at 80-450 Hz, over 12 ms."""
    size = 1 << len(samples).bit_length()
    hertz = torch.fft.rfftfreq(size, 1 / SAMPLE_RATE).clamp(min=1)
    gain = 1 / (1 + (80 / hertz) ** 8) / (1 + (hertz / 450) ** 8)
    low = torch.fft.irfft(torch.fft.rfft(samples, size) * gain)[: len(samples)]
    power = low.square().view(1, -1, MS).mean(2)
    return 10 * (nn.functional.avg_pool1d(power, 13, 1, 6)[0] + 1e-10).log10()


def quiet_level(levels: Tensor) -> float:
    """The background of an utterance with these `low_band_levels`."""
    return float(levels.kthvalue(len(levels) // 12 + 1).values)


def _longest_run(voiced: Tensor) -> tuple[int, int]:
    """The start and end of the stretch in which voiced milliseconds most outnumber the others."""
    sums = nn.functional.pad((2.0 * voiced - 1).cumsum(0), (1, 0))
    lowest, where = sums.cummin(0)
    end = int((sums - lowest).argmax())
    return int(where[end]), end


def _above(levels: Tensor, threshold: float) -> Tensor:
    """Which milliseconds before a burst are louder. The last few follow the others, since their window holds it."""
    above = levels > threshold
    above[-7:] = above[-8:-7] if len(above) > 7 else False
    return above


def _voiceless(loud: Tensor, after_sonorant: bool) -> tuple[Tensor, float]:
    if after_sonorant and len(loud) < _LONGEST_FLAP and loud.all():
        return torch.full((len(loud),), UNKNOWN), UNKNOWN
    carried_over = loud & (torch.arange(len(loud)) < _CARRY_OVER * len(loud)) & after_sonorant
    return torch.where(carried_over, UNKNOWN, 0.0), 0.0


def _voiced_after_pause(audible: Tensor, from_the_start: bool) -> tuple[Tensor, float]:
    """`from_the_start` says that `audible` begins with the recording, and not at the limit of the search."""
    bar = torch.zeros(len(audible))
    first, last = _longest_run(audible)
    if last - first >= _SHORTEST_BAR and len(bar) - last <= _LONGEST_FADE and (first > 0 or from_the_start):
        bar[first + 3 : last] = 1  # a window holds the voice before its centre does
        return bar, 1.0
    return (bar, 0.0) if audible[-80:].sum() < 10 else (bar + UNKNOWN, UNKNOWN)


def _voiced_after_sound(audible: Tensor, loud: Tensor) -> tuple[Tensor, float]:
    if len(audible) < _SHORTEST_CLOSURE:
        return torch.full((len(audible),), UNKNOWN), UNKNOWN
    first, last = _longest_run(audible)
    share = (last - first) / len(audible)
    prevoiced = share > 0.6 and loud.float().mean() > 0.5
    bar = torch.zeros(len(audible))
    bar[first:last] = torch.where(loud[first:last] | prevoiced, 1.0, UNKNOWN)
    if prevoiced:
        return bar, 1.0
    return bar, 0.0 if share < 0.4 else UNKNOWN


def label_voicing(stop: Stop, phones: PhoneSet, levels: Tensor, background: float) -> Voicing | None:
    """For a stop with a burst and a release's end, in an utterance with these `low_band_levels`."""
    if stop.landmarks.burst is None or stop.landmarks.voicing_onset is None:
        return None
    burst = min(round(stop.landmarks.burst / MS), len(levels) - 1)
    release_end = max(round(stop.landmarks.voicing_onset / MS), burst)
    before = phones[stop.previous.label].kind if stop.previous else "silence"
    closure = stop.start if stop.landmarks.voicing_offset is None else stop.landmarks.voicing_offset
    start = max(burst - LONGEST_BAR if before == "silence" else min(round(closure / MS), burst), 0)
    vowel = float(levels[burst : release_end + 80].max())
    floor = background + _ABOVE_BACKGROUND
    audible = _above(levels[start:burst], max(vowel - _DEPTH, floor))
    loud = _above(levels[start:burst], max(vowel - _SURE_DEPTH, floor))
    if not stop.voiced:
        return Voicing(start, *_voiceless(loud, before in SONORANTS))
    if before == "silence":
        return Voicing(start, *_voiced_after_pause(audible, from_the_start=start == 0))
    return Voicing(start, *_voiced_after_sound(audible, loud))
