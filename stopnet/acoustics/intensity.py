"""The intensity of speech over time."""

import torch
from torch import Tensor, nn

from stopnet.audio.units import MS

WINDOW = 50  # ms
_REFERENCE = 4e-10  # the power of 0 dB. As in Praat, a sample counts as a pressure in pascals
_SILENCE = 1e-14  # the power below which there is only digital silence


def gaussian_window(length: int, like: Tensor) -> Tensor:
    """Return Praat's Gaussian window, whose effective length is half of `length`."""
    positions = (torch.arange(length, dtype=like.dtype, device=like.device) + 0.5) / length - 0.5
    return (-48 * positions.square()).exp()


def decibels(power: Tensor) -> Tensor:
    """Return mean squares in dB, with NaN for digital silence."""
    return (10 * (power / _REFERENCE).log10()).masked_fill(power < _SILENCE, torch.nan)


def intensity(waveforms: Tensor, hop: int) -> Tensor:
    """Return the intensity in dB `(batch, frames)` of `(batch, samples)`, in a window of `WINDOW` ms every `hop` ms."""
    powers = nn.functional.avg_pool1d(waveforms.square()[:, None], MS)[:, 0]
    weights = gaussian_window(WINDOW, waveforms)
    return decibels((powers.unfold(1, WINDOW, hop) * (weights / weights.sum())).sum(2))
