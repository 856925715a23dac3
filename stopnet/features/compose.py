"""Front ends made of other front ends."""

from typing import Any

import torch
from torch import Tensor, nn

from stopnet.errors import require


class Joined(nn.Module):
    """The features of several front ends side by side. Segments are cut for the first, and frames must coincide."""

    def __init__(self, parts: list[Any]) -> None:
        super().__init__()
        require(parts, "A joined front end needs parts.")
        grids = {(part.window, part.hop) if hasattr(part, "margin") else None for part in parts}
        require(len(grids) == 1, "Joined front ends must all be for segments, or all have the same frames.")
        self.parts, self.window = nn.ModuleList(parts), parts[0].window
        self.sets = {name: size for part in parts for name, size in part.sets.items()}
        require(len(self.sets) == sum(len(part.sets) for part in parts), "A front end cannot be joined to itself.")
        if None in grids:
            self.shortest = max(part.shortest for part in parts)
        else:
            self.hop, self.margin = parts[0].hop, max(part.margin for part in parts)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        return torch.cat([part(waveforms, lengths) for part in self.parts], dim=-1)


class Crop(nn.Module):
    """A segment front end that hears only `length` samples from `start`."""

    def __init__(self, part: Any, start: int, length: int) -> None:
        super().__init__()
        require(start >= 0 and length >= part.shortest, f"A crop needs at least {part.shortest} samples.")
        self.part, self.start, self.length = part, start, length
        self.sets, self.window, self.shortest = part.sets, 0, start + part.shortest

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        return self.part(
            waveforms[:, self.start : self.start + self.length], (lengths - self.start).clamp(max=self.length)
        )


class Duration(nn.Module):
    """The logarithm of a segment's length less `padding` samples, in ms: the burst's duration, given that padding."""

    def __init__(self, padding: int = 0) -> None:
        super().__init__()
        self.padding, self.sets, self.window, self.shortest = padding, {"duration": 1}, 0, 1

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        return ((lengths.to(waveforms) - self.padding).clamp(min=16) / 16).log()[:, None]
