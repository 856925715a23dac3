"""Deciding which edge of a mark is the burst, when its label does not say."""

from dataclasses import replace

import torch

from stopnet.audio.audio import Signal
from stopnet.audio.units import MS, SAMPLE_RATE
from stopnet.phonetics.utterance import Mark

_DECISIVE = 0.05
_SHORTEST_LEAD = 20 * MS
_BAR_SLOPE = 12.0  # dB by which a voice bar is stronger below 500 Hz than above 1,200 Hz


def _band_levels(audio: Signal, start: int, end: int) -> tuple[float, float]:
    """Return the power of a span in dB in two bands: a voice bar's, below 500 Hz, and above 1,200 Hz."""
    clip = audio.centred(start, end).double()
    taper = torch.hann_window(len(clip), periodic=False, dtype=clip.dtype)
    size = max(len(clip), 512)
    power = torch.fft.rfft(clip * taper, size).abs().square() / (size * taper.square().sum())
    hertz = torch.fft.rfftfreq(size, 1 / SAMPLE_RATE)
    bands = torch.stack([power[(hertz > 70) & (hertz < 500)].sum(), power[hertz > 1200].sum()])
    low, high = (10 * (bands + 1e-20).log10()).tolist()
    return low, high


def _ends_at_burst(audio: Signal, start: int, end: int) -> bool:
    """Say whether the span is a voice bar: low in frequency, and with no burst's noise until its end.

    A span that starts at its burst is noisy from its start, and far noisier than the closure before it.
    """
    if end - start < _SHORTEST_LEAD:
        return False
    low, high = _band_levels(audio, start, end)
    closure = _band_levels(audio, start - 16 * MS, start - 4 * MS)[1]
    first = _band_levels(audio, start - 4 * MS, start + 12 * MS)[1]
    last = _band_levels(audio, end - 14 * MS, end - 2 * MS)[1]
    following = _band_levels(audio, end - 4 * MS, end + 20 * MS)[1]
    return low > high + _BAR_SLOPE and following - last > first - closure


def with_sign(mark: Mark, audio: Signal, evidence: float = 0.0) -> Mark:
    """Return the mark, with its edges swapped if its label gave no sign and the audio shows that it ends at the burst.

    `evidence` is a detector's probability of a burst at the later edge, less that at the earlier one. Where there is
    too little of it, the spectrum decides.
    """
    if mark.signed or mark.voicing_onset is None:
        return mark
    negative = evidence > 0 if abs(evidence) > _DECISIVE else _ends_at_burst(audio, mark.burst, mark.voicing_onset)
    if negative:
        return replace(mark, burst=mark.voicing_onset, voicing_onset=mark.burst, signed=True)
    return replace(mark, signed=True)
