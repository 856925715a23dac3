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


def _is_flat(waveforms: Tensor, hop: int) -> Tensor:
    """Return whether each frame is constant, as a muted stretch is once its recording's mean has been removed."""
    milliseconds = waveforms.unfold(1, MS, MS)
    highest = milliseconds.amax(2).unfold(1, WINDOW, hop).amax(2)
    lowest = milliseconds.amin(2).unfold(1, WINDOW, hop).amin(2)
    return highest == lowest


def intensity(waveforms: Tensor, hop: int) -> Tensor:
    """Return the intensity in dB `(batch, frames)` of `(batch, samples)`, in a window of `WINDOW` ms every `hop` ms."""
    powers = nn.functional.avg_pool1d(waveforms.square()[:, None], MS)[:, 0]
    weights = gaussian_window(WINDOW, waveforms)
    levels = decibels((powers.unfold(1, WINDOW, hop) * (weights / weights.sum())).sum(2))
    return levels.masked_fill(_is_flat(waveforms, hop), torch.nan)
