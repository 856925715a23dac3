"""Padded waveforms, and running a front end over many of them."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from stopnet.features.grouped import grouped_surfaces
from stopnet.features.protocols import FrameFrontEnd
from stopnet.features.surfaces import SurfaceFeatures
from stopnet.progress import track

CHUNK = 20 * 16000


class Segments(NamedTuple):
    """`waveforms` `(batch, samples)` at 16 kHz, padded on the right, and their `lengths` `(batch,)`."""

    waveforms: Tensor
    lengths: Tensor

    @classmethod
    def pad(cls, clips: Sequence[Tensor]) -> "Segments":
        waveforms = nn.utils.rnn.pad_sequence(list(clips), batch_first=True)
        return cls(waveforms, torch.tensor([clip.shape[0] for clip in clips]))

    def to(self, device: torch.device) -> "Segments":
        return Segments(self.waveforms.to(device), self.lengths.to(device))


def batch_samples(device: torch.device) -> int:
    """Samples in a batch: few enough for a CPU's cache, or a share of a GPU's memory that suits any front end."""
    return torch.cuda.get_device_properties(device).total_memory // 4096 if device.type == "cuda" else 1 << 19


def _batches(lengths: Tensor, budget: int) -> Iterator[tuple[Tensor, int]]:
    """Rows of similar length, longest first, with that length."""
    ordered, order = lengths.sort(descending=True, stable=True)
    start = 0
    while start < len(order):
        longest = int(ordered[start])
        rows = order[start : start + max(budget // longest, 1)]
        yield rows, longest
        start += len(rows)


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
    batches = list(_batches(segments.lengths.cpu(), batch_samples(device)))
    waveforms, lengths = segments.to(device)
    order = torch.cat([rows for rows, _ in batches]).to(device)
    parts = [
        front_end(waveforms[:, :longest].index_select(0, rows), lengths[rows])
        for rows, (_, longest) in zip(order.split([len(rows) for rows, _ in batches]), batches, strict=True)
    ]
    return torch.cat(parts)[order.argsort()]


@torch.no_grad()
def scan(
    module: FrameFrontEnd,
    read: Callable[[int, int], Tensor],
    length: int,
    device: torch.device,
    description: str = "Scanning",
) -> Iterator[Tensor]:
    """Run a frame-wise module over a recording of any `length`, yielding `(frames, size)` a chunk at a time.

    `read(start, end)` gives samples. Each chunk is read with the module's `margin`, which covers all that a frame
    depends on, so the frames are those of one pass over the whole recording.
    """
    starts = range(0, length - module.window + 1, CHUNK)
    for start in track(starts, description) if len(starts) > 3 else starts:
        first = max(start - module.margin, 0)
        waveform = read(first, min(start + CHUNK + module.margin + module.window, length)).to(device)
        frames = module(waveform[None], torch.full((1,), len(waveform), device=device))[0]
        in_margin = (start - first) // module.hop
        yield frames[in_margin : in_margin + CHUNK // module.hop]
