"""Padded waveforms, and running a front end over many of them."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from stopnet.features.grouped import grouped_surfaces
from stopnet.features.surfaces import SurfaceFeatures
from stopnet.features.tabled import tabled_surfaces
from stopnet.runtime.devices import batch_samples, full_precision, network_samples

_SEGMENT_SHARE = 1 << 14  # the samples of a batch that one segment counts for, where batches are filled up
_SPECTRA_SCALE = 32  # a GPU's batch of spectra takes as much room as so many batches of audio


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


def _by_length(front_end: Callable[[Tensor, Tensor], Tensor], segments: Segments, cpu_lengths: Tensor) -> Tensor:
    """Run a front end over batches of similar length, so that little work goes on padding."""
    waveforms, lengths = segments
    order = lengths.argsort(descending=True, stable=True)
    widths = cpu_lengths.sort(descending=True).values
    budget = batch_samples(waveforms.device)
    parts = []
    start = 0
    while start < len(order):
        width = int(widths[start])
        rows = order[start : start + max(budget // width, 1)]
        parts.append(front_end(waveforms[:, :width].index_select(0, rows), lengths[rows]))
        start += len(rows)
    return torch.cat(parts)[order.argsort()]


@torch.no_grad()
def extract(front_end: Callable[[Tensor, Tensor], Tensor], segments: Segments, device: torch.device) -> Tensor:
    """Return `(segments, features)` on `device`, in batches that suit it, with no Python work for each segment.

    Example:
        >>> segments = Segments.pad([torch.randn(800), torch.randn(1600)])
        >>> extract(SurfaceFeatures(), segments, torch.device("cpu")).shape
        torch.Size([2, 120])
    """
    waveforms, lengths = segments.to(device)
    with full_precision(device):
        if type(front_end) is not SurfaceFeatures:
            return _by_length(front_end, Segments(waveforms, lengths), segments.lengths.cpu())
        if device.type == "cpu":
            return grouped_surfaces(front_end, waveforms, lengths)
        spectrum = waveforms.shape[1] * front_end.logmel.fft // front_end.hop  # numbers in one segment's
        rows = max(_SPECTRA_SCALE * batch_samples(device) // spectrum, 1)
        batches = zip(waveforms.split(rows), lengths.split(rows), strict=True)
        return torch.cat([tabled_surfaces(front_end, *batch) for batch in batches])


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
    rows = max(network_samples(front_end, device) // _SEGMENT_SHARE, 1)
    padded_count = rows * math.ceil(count / rows)
    filled = torch.arange(padded_count).clamp(max=count - 1)  # the last segment fills the last batch
    waveforms, lengths = Segments(segments.waveforms[filled], segments.lengths[filled]).to(device)
    batches = zip(waveforms.split(rows), lengths.split(rows), strict=True)
    with full_precision(device):
        features = torch.cat([front_end(*batch) for batch in batches])
    return features[:count]
