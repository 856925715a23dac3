"""How far a consonant's intensity dips under that of the sound after it."""

from typing import NamedTuple

import torch
from torch import Tensor

from stopnet.acoustics.intensity import intensity
from stopnet.acoustics.tracks import HOP, clips_for
from stopnet.audio.audio import Signal
from stopnet.audio.units import MS

_BEFORE_THE_END = 200  # ms of a consonant in which its dip is sought
_AFTER_THE_END = 100  # ms in which the peak of the next sound is sought


class Dips(NamedTuple):
    """The `lowest` intensity in each consonant, and the `peak` of the sound after it, in dB `(consonants,)`."""

    lowest: Tensor
    peak: Tensor

    @property
    def depth(self) -> Tensor:
        return (self.peak - self.lowest).clamp(min=0).masked_fill(self.lowest.isinf(), torch.nan)


def dips(audio: Signal, starts: Tensor, ends: Tensor, device: torch.device) -> Dips:
    """Measure the consonants from `starts` to `ends` `(consonants,)`, which are samples on the CPU or NaN."""
    offsets = torch.arange(-_BEFORE_THE_END, _AFTER_THE_END + 1, HOP) * MS
    levels = intensity(clips_for(audio, ends + offsets[0], len(offsets), device), HOP).cpu()
    is_inside = (offsets <= 0) & (ends[:, None] + offsets >= starts[:, None])
    lowest = levels.where(is_inside, torch.inf).amin(1)
    peaks = levels[:, offsets >= 0].nan_to_num(-torch.inf).amax(1)
    return Dips(lowest, peaks.where(peaks.isfinite() & ~ends.isnan(), torch.nan))
