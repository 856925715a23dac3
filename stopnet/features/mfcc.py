"""MFCCs with derivatives, and context windows."""

import torch
from torch import Tensor, nn

from stopnet.features.bases import dct_matrix
from stopnet.features.level import frame_power, running_level
from stopnet.features.logmel import LogMel, fixed, frame_counts, frame_mask
from stopnet.features.protocols import FrameFrontEnd
from stopnet.runtime.errors import require


def neighbours(features: Tensor, counts: Tensor, reach: int) -> Tensor:
    """`(batch, frames, size)` to `(batch, frames, 2 * reach + 1, size)`, repeating each utterance's end frames."""
    frames = features.shape[1]
    offsets = torch.arange(-reach, reach + 1, device=features.device)
    index = torch.arange(frames, device=features.device)[:, None] + offsets
    index = torch.minimum(index[None], counts[:, None, None] - 1).clamp(min=0)
    rows = torch.arange(features.shape[0], device=features.device)[:, None, None]
    return features[rows, index]


def deltas(features: Tensor, counts: Tensor) -> Tensor:
    """The regression slope over five frames, as in HTK."""
    weights = torch.arange(-2, 3, device=features.device, dtype=features.dtype) / 10
    return (neighbours(features, counts, 2) * weights[:, None]).sum(2)


class MFCC(nn.Module):
    """12 cepstra and log energy, then their first and second derivatives: 39 numbers a frame.

    Args:
        window: Samples in a frame, at 16 kHz.
        hop: Samples from one frame to the next.
        mels: The number of filters.
        level_reach: Energy is relative to the level of the speech within this many frames, so gain changes nothing.

    Example:
        >>> MFCC()(torch.randn(2, 16000), torch.tensor([16000, 8000])).shape
        torch.Size([2, 98, 39])
    """

    def __init__(self, window: int = 400, hop: int = 160, mels: int = 26, level_reach: int = 100) -> None:
        super().__init__()
        require(mels >= 13 and level_reach >= 0, "MFCCs need 13 mel filters or more.")
        next_power_of_two = 1 << (window - 1).bit_length()
        self.logmel = LogMel(window, hop, next_power_of_two, mels)
        self.cosines = fixed(dct_matrix(mels, 13)[:, 1:])
        self.window = window
        self.hop = hop
        self.level_reach = level_reach
        self.size = 39
        self.margin = (level_reach + 6) * hop
        self.sets = {"mfcc": self.size}

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        """`(batch, samples)` at 16 kHz and `(batch,)` to `(batch, frames, 39)`. Padded frames are zero."""
        counts = frame_counts(lengths.to(waveforms.device), self.window, self.hop)
        energies = self.logmel.energies(waveforms)
        power = frame_power(waveforms, self.window, self.hop)
        mask = frame_mask(counts, power.shape[1])
        level = running_level(power, mask, self.level_reach)
        cepstra = torch.log(energies / level[:, :, None] + 1e-10) @ self.cosines.to(energies)
        static = torch.cat([cepstra, torch.log(power / level + 1e-10)[:, :, None]], dim=2)
        velocity = deltas(static, counts)
        return torch.where(mask[:, :, None], torch.cat([static, velocity, deltas(velocity, counts)], dim=2), 0.0)


class Context(nn.Module):
    """A frame front end with `reach` frames of each side stacked on every frame: the paper's `+WIN` is 3.

    Example:
        >>> Context(MFCC(), reach=3).sets
        {'mfcc': 273}
    """

    def __init__(self, frames: FrameFrontEnd, reach: int = 3) -> None:
        super().__init__()
        require(0 <= reach <= 50, "context must be from 0 to 50 frames.")
        self.frames = frames
        self.reach = reach
        self.window = frames.window
        self.hop = frames.hop
        self.margin = frames.margin + reach * self.hop
        self.sets = {name: (2 * reach + 1) * size for name, size in frames.sets.items()}

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        """`(batch, samples)` and `(batch,)` to `(batch, frames, (2 * reach + 1) * size)`. Padded frames are zero."""
        counts = frame_counts(lengths.to(waveforms.device), self.window, self.hop)
        stacked = neighbours(self.frames(waveforms, lengths), counts, self.reach).flatten(2)
        return torch.where(frame_mask(counts, stacked.shape[1])[:, :, None], stacked, 0.0)
