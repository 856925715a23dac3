"""Padded waveforms, and running a front end over many of them."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from stopnet.devices import batch_samples, batch_stops, by_length, full_precision
from stopnet.features.grouped import grouped_surfaces
from stopnet.features.surfaces import SurfaceFeatures


class Segments(NamedTuple):
    """`waveforms` `(batch, samples)` at 16 kHz, padded on the right, and their `lengths` `(batch,)`."""

    waveforms: Tensor
    lengths: Tensor

    @classmethod
    def pad(cls, clips: Sequence[Tensor]) -> "Segments":
        waveforms = nn.utils.rnn.pad_sequence(list(clips), batch_first=True)
        return cls(waveforms, torch.tensor([clip.shape[0] for clip in clips]))

    def double(self) -> "Segments":
        return Segments(self.waveforms.double(), self.lengths)

    def to(self, device: torch.device) -> "Segments":
        return Segments(self.waveforms.to(device), self.lengths.to(device))


@torch.no_grad()
def extract(front_end: Callable[[Tensor, Tensor], Tensor], segments: Segments, device: torch.device) -> Tensor:
    """`(segments, features)` on `device`, in length-sorted batches so that little work goes on padding.

    Example:
        >>> segments = Segments.pad([torch.randn(800), torch.randn(1600)])
        >>> extract(SurfaceFeatures(), segments, torch.device("cpu")).shape
        torch.Size([2, 120])
    """
    if device.type == "cpu" and type(front_end) is SurfaceFeatures:
        return grouped_surfaces(front_end, *segments.to(device))
    sizes = segments.lengths.tolist()
    batches = list(by_length(sizes, batch_samples(device)))
    waveforms, lengths = segments.to(device)
    order = torch.tensor([index for batch in batches for index in batch]).to(device)
    with full_precision(device):
        parts = [
            front_end(waveforms[:, : sizes[batch[0]]].index_select(0, rows), lengths[rows])
            for rows, batch in zip(order.split(list(map(len, batches))), batches, strict=True)
        ]
    return torch.cat(parts)[order.argsort()]


@torch.no_grad()
def extract_repeatably(
    front_end: Callable[[Tensor, Tensor], Tensor], segments: Segments, device: torch.device, step: int = 1
) -> Tensor:
    """As `extract`. A segment's own length decides the shape of its batch, so its rounding depends on no other.

    It is padded to a multiple of `step` samples.
    """
    widths = -(-segments.lengths // step) * step
    order = widths.argsort(stable=True)
    distinct, counts = widths[order].unique_consecutive(return_counts=True)
    waveforms = nn.functional.pad(segments.waveforms, (0, step - 1))
    parts = [
        _in_full_batches(front_end, Segments(waveforms[rows, :width], segments.lengths[rows]), device)
        for width, rows in zip(distinct.tolist(), order.split(counts.tolist()), strict=True)
    ]
    return torch.cat(parts)[order.argsort().to(device)]


def _in_full_batches(front_end: Callable[[Tensor, Tensor], Tensor], segments: Segments, device: torch.device) -> Tensor:
    count = len(segments.lengths)
    rows = max(batch_stops(device) // 4, 1)
    padded_count = rows * math.ceil(count / rows)
    filled = torch.arange(padded_count).clamp(max=count - 1)  # the last segment fills the last batch
    waveforms, lengths = Segments(segments.waveforms[filled], segments.lengths[filled]).to(device)
    batches = zip(waveforms.split(rows), lengths.split(rows), strict=True)
    with full_precision(device):
        features = torch.cat([front_end(*batch) for batch in batches])
    return features[:count]
