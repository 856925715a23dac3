"""Front ends made of other front ends."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from stopnet.features.protocols import FrameFrontEnd, SegmentFrontEnd
from stopnet.runtime.errors import require


class Joined(nn.Module):
    """The features of several front ends side by side. Segments are cut for the first, and frames must coincide.

    Example:
        >>> Joined([SurfaceFeatures(), Duration()]).sets
        {'dct': 60, 'bvp': 60, 'duration': 1}
    """

    def __init__(self, parts: Sequence[SegmentFrontEnd | FrameFrontEnd]) -> None:
        super().__init__()
        require(parts, "A joined front end needs parts.")
        for_frames = [part for part in parts if isinstance(part, FrameFrontEnd)]
        for_segments = [part for part in parts if isinstance(part, SegmentFrontEnd)]
        same_frames = len(for_frames) == len(parts) and len({(part.window, part.hop) for part in for_frames}) == 1
        require(
            same_frames or len(for_segments) == len(parts),
            "Joined front ends must all be for segments, or all have the same frames.",
        )
        self.parts = nn.ModuleList(part for part in parts if isinstance(part, nn.Module))
        self.window = parts[0].window
        self.sets = {name: size for part in parts for name, size in part.sets.items()}
        require(len(self.sets) == sum(len(part.sets) for part in parts), "A front end cannot be joined to itself.")
        if same_frames:
            self.hop = for_frames[0].hop
            self.margin = max(part.margin for part in for_frames)
        else:
            self.shortest = max(part.shortest for part in for_segments)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        return torch.cat([part(waveforms, lengths) for part in self.parts], dim=-1)


class Crop(nn.Module):
    """A segment front end, `part`, that is given only `length` samples of each segment, from the sample `start`."""

    def __init__(self, part: SegmentFrontEnd, start: int, length: int) -> None:
        super().__init__()
        require(start >= 0 and length >= part.shortest, f"A crop needs at least {part.shortest} samples.")
        self.part = part
        self.start = start
        self.length = length
        self.sets = part.sets
        self.window = 0
        self.shortest = start + part.shortest

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        # The crop always has one width, so that an exported program takes segments that end within it too.
        cropped = nn.functional.pad(waveforms[:, self.start :], (0, self.length))[:, : self.length]
        return self.part(cropped, (lengths - self.start).clamp(max=self.length))


class Duration(nn.Module):
    """The logarithm of a segment's length less `padding` samples, in ms: the burst's duration, given that padding."""

    def __init__(self, padding: int = 0) -> None:
        super().__init__()
        self.padding = padding
        self.sets = {"duration": 1}
        self.window = 0
        self.shortest = 1

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        milliseconds = (lengths.to(waveforms) - self.padding) / 16
        return milliseconds.clamp(min=1).log()[:, None]
