"""Running a frame-wise module over recordings of any length and number, in batches of their chunks."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn

from stopnet.features.encoder import EncoderFrames
from stopnet.features.protocols import FrameFrontEnd
from stopnet.runtime.devices import by_length, in_groups, network_samples
from stopnet.runtime.grouping import grouped
from stopnet.runtime.progress import track
from stopnet.runtime.threads import for_each_batch

CHUNK = 20 * 16000  # samples whose frames are kept, beside the module's margins
_SECONDS = (0.5, 0.625, 0.75, 1, 1.25, 1.5, 2, 3, 4, 4.8, 6, 8, 12, 16, 24, 45)
_WIDTHS = [round(16000 * seconds) for seconds in _SECONDS]
_FEW_BATCHES = 64  # which need no progress bar of their own


class Recording(Protocol):
    @property
    def length(self) -> int: ...

    def centred(self, start: int, end: int) -> Tensor: ...


class _Chunk(NamedTuple):
    """`length` samples of a recording from the sample `first`. The frames from the sample `start` are kept."""

    recording: int
    first: int
    start: int
    length: int


class _Batch(NamedTuple):
    chunks: list[_Chunk]
    rows: int
    width: int


def _chunk_length(module: FrameFrontEnd) -> int:
    """Longer chunks spend less on margins, but a pretrained encoder's frames depend on their length."""
    has_encoder = isinstance(module, nn.Module) and any(isinstance(part, EncoderFrames) for part in module.modules())
    return CHUNK if has_encoder else 2 * CHUNK


def _chunks(module: FrameFrontEnd, recordings: Sequence[Recording], length: int) -> Iterator[_Chunk]:
    window = module.window
    margin = module.margin
    for index, recording in enumerate(recordings):
        for start in range(0, recording.length - window + 1, length):
            first = max(start - margin, 0)
            yield _Chunk(index, first, start, min(start + length + margin + window, recording.length) - first)


def _sorted_batches(chunks: list[_Chunk], budget: int) -> list[_Batch]:
    """Chunks of similar length together, with the least padding."""
    batches = [[chunks[index] for index in indices] for indices in by_length([each.length for each in chunks], budget)]
    return [_Batch(members, len(members), members[0].length) for members in batches]


def _padded_length(chunk: _Chunk, budget: int) -> int:
    width = next((width for width in _WIDTHS if width >= chunk.length), chunk.length)
    return width if 2 * width <= budget else chunk.length  # a row alone needs no padding


def _repeatable_batches(chunks: list[_Chunk], budget: int) -> list[_Batch]:
    """Each chunk in a batch whose shape its own length decides."""
    batches = []
    for width, members in grouped(chunks, lambda chunk: _padded_length(chunk, budget)).items():
        rows = max(budget // width, 1)
        batches += [_Batch(group, rows, width) for group in in_groups(members, lambda _: 1, rows)]
    return batches


def scan(
    module: FrameFrontEnd,
    recordings: Sequence[Recording],
    device: torch.device,
    output: torch.device | None = None,
    repeatable: bool = False,
) -> Iterator[tuple[int, int, Tensor]]:
    """For every chunk, in any order: its recording's index, its first frame, and its outputs `(frames, size)`.

    Each chunk is read with the module's `margin`, so the frames are those of one pass over the whole recording.

    Args:
        device: The module's.
        output: Where the outputs are wanted, if elsewhere.
        repeatable: Kernels are chosen by shape, and so is their rounding. This fixes the shapes, so that a chunk's
            outputs are the same to the last bit whatever else is in its batch.
    """
    window = module.window
    hop = module.hop
    length = _chunk_length(module)
    chunks = list(_chunks(module, recordings, length))
    budget = network_samples(module, device) // 2
    batches = _repeatable_batches(chunks, budget) if repeatable else _sorted_batches(chunks, budget)

    def run(batch: _Batch) -> Tensor:
        waveforms = torch.zeros(batch.rows, batch.width)
        for row, chunk in zip(waveforms, batch.chunks, strict=False):
            row[: chunk.length] = recordings[chunk.recording].centred(chunk.first, chunk.first + chunk.length)
        lengths = [chunk.length for chunk in batch.chunks] + [window] * (batch.rows - len(batch.chunks))
        return module(waveforms.to(device), torch.tensor(lengths).to(device)).to(output or device)

    results: Iterable[tuple[_Batch, Tensor]] = zip(batches, for_each_batch(run, batches, device), strict=True)
    if len(batches) > _FEW_BATCHES:
        results = track(results, "Scanning", len(batches))
    for batch, outputs in results:
        for chunk, frames in zip(batch.chunks, outputs, strict=False):
            skipped = (chunk.start - chunk.first) // hop
            end = min((chunk.length - window) // hop + 1, skipped + length // hop)
            yield chunk.recording, chunk.start // hop, frames[skipped:end]


def scan_whole(
    module: FrameFrontEnd, recordings: Sequence[Recording], device: torch.device, repeatable: bool = False
) -> list[Tensor]:
    """As `scan`, giving each recording's outputs `(frames, size)` on the CPU."""
    window = module.window
    hop = module.hop
    size = sum(module.sets.values())
    outputs = [torch.empty(max((recording.length - window) // hop + 1, 0), size) for recording in recordings]
    for recording, first_frame, frames in scan(module, recordings, device, torch.device("cpu"), repeatable):
        outputs[recording][first_frame : first_frame + len(frames)] = frames
    return outputs
