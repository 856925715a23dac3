"""What the audio itself shows of a burst. Each function takes times `(stops,)` in samples, on any device."""

import torch
from torch import Tensor, nn

from stopnet.audio.audio import Signal
from stopnet.audio.units import MS
from stopnet.audio.windows import centred_windows


def click_energy(audio: Signal, times: Tensor, before: int, after: int) -> Tensor:
    """`(stops, before + after)`: the energy of each ms, through a filter that favours 4 kHz and rings only forwards."""
    clips = centred_windows(audio, times, before, after)
    emphasised = clips - clips.roll(2, dims=1)
    return emphasised.square().unflatten(1, (before + after, MS)).mean(2) + 1e-20


def burst_contrast(audio: Signal, bursts: Tensor) -> Tensor:
    """In dB, each burst's first 10 ms over the end of its closure. Noise and echo both lower it."""
    before, burst = click_energy(audio, bursts, 26, 10).split([26, 10], dim=1)
    closure = before[:, 1:-5]  # the filter wraps into the first ms, and the burst may begin in the last five
    return 10 * (burst.mean(1) / closure.mean(1)).log10()


def sharpen_bursts(audio: Signal, bursts: Tensor, clear_rise: float) -> Tensor:
    """Each burst at the sharpest rise of energy from 2 ms before it to 5 ms after, if it is `clear_rise` dB.

    The detector learns from labels that often put a burst a little before its sound. Rises of like size are averaged,
    so that a small change in the audio makes no jump.
    """
    energy = click_energy(audio, bursts, 16, 16)
    shifts = torch.arange(-2, 6, device=energy.device)
    after = energy.unfold(1, 2, 1).mean(2)[:, 16 + shifts]
    before = energy.unfold(1, 4, 1).mean(2)[:, 16 + shifts - 4]
    rises = 10 * (after / before).log10()
    weights = nn.functional.pad(rises, (0, 1), value=clear_rise).softmax(1)[:, :-1]  # the rest is for no shift
    return bursts + (weights * shifts).sum(1).round() * MS
