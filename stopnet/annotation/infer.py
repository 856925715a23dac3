"""The fourth stage: the networks' outputs for many recordings, from batches of their chunks.

A chunk's batch always has one shape, which its own length decides. Kernels are chosen by shape, so the chunk's outputs
are the same to the last bit whatever else is in the batch.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from stopnet.corpus.audio import Audio
from stopnet.corpus.utterance import MS, SAMPLE_RATE
from stopnet.features import segments
from stopnet.landmarks.detector import NOTHING, Convention, DetectorOutput
from stopnet.model.model import Model
from stopnet.progress import track

GAP = 2048 * MS  # between recordings on a timeline: more than anything reads beyond a recording's ends
_WIDTHS = [round(seconds * SAMPLE_RATE) for seconds in (0.5, 0.75, 1, 1.5, 2, 3, 4, 4.8, 6, 8, 12, 16, 24)]
_BATCHES_IN_A_GROUP = 16
_FEW_BATCHES = 64  # which need no progress bar of their own


def batch_samples(device: torch.device) -> int:
    """The samples in a batch: few enough for a CPU's cache, or enough to fill a GPU."""
    return segments.batch_samples(device) // 2 if device.type == "cuda" else _WIDTHS[-1]


def group_samples(device: torch.device) -> int:
    """The samples in a group of recordings that go through the stages together."""
    return batch_samples(device) * (_BATCHES_IN_A_GROUP if device.type == "cpu" else 4)


class _Chunk(NamedTuple):
    """Samples `[first, last)` of a recording, of which the frames from the sample `start` are kept."""

    recording: int
    first: int
    start: int
    last: int


class _Batch(NamedTuple):
    chunks: list[_Chunk]
    rows: int
    width: int


def _batches(model: Model, recordings: Sequence[Audio]) -> list[_Batch]:
    by_shape = defaultdict(list)
    budget = batch_samples(model.device)
    for index, audio in enumerate(recordings):
        for start in range(0, audio.length - model.window + 1, segments.CHUNK):
            first = max(start - model.margin, 0)
            last = min(start + segments.CHUNK + model.margin + model.window, audio.length)
            width = next((width for width in _WIDTHS if width >= last - first), last - first)
            by_shape[max(budget // width, 1), width].append(_Chunk(index, first, start, last))
    return [
        _Batch(chunks[offset : offset + rows], rows, width)
        for (rows, width), chunks in by_shape.items()
        for offset in range(0, len(chunks), rows)
    ]


def _scan(model: Model, recordings: Sequence[Audio], device: torch.device) -> Iterator[tuple[int, int, Tensor]]:
    """For every chunk: its recording's index, its first frame, and its outputs `(frames, size)` on `device`."""
    batches = _batches(model, recordings)
    for chunks, rows, width in track(batches, f"Finding {model.kind}") if len(batches) > _FEW_BATCHES else batches:
        waveforms = torch.zeros(rows, width)
        for row, chunk in zip(waveforms, chunks, strict=False):
            row[: chunk.last - chunk.first] = recordings[chunk.recording].centred(chunk.first, chunk.last)
        lengths = [chunk.last - chunk.first for chunk in chunks]
        lengths += [model.window] * (rows - len(chunks))
        outputs = model(waveforms.to(model.device), torch.tensor(lengths).to(model.device)).to(device)
        for chunk, length, output in zip(chunks, lengths, outputs, strict=False):
            frames = (length - model.window) // model.hop + 1
            skipped = (chunk.start - chunk.first) // model.hop
            yield chunk.recording, chunk.start // model.hop, output[skipped:frames][: segments.CHUNK // model.hop]


class Timeline:
    """Recordings end to end, with gaps between them, so that all their stops can be measured in one batch.

    The sample `time` of recording `k` lies at `offsets[k] + time`.
    """

    def __init__(self, recordings: Sequence[Audio]) -> None:
        self.recordings = recordings
        self.offsets = []
        self.length = 0
        for audio in recordings:
            self.offsets.append(self.length)
            self.length += math.ceil(audio.length / (2 * MS)) * 2 * MS + GAP  # even, since half a ms rounds to even

    def recording_at(self, time: int) -> int:
        return max(bisect_right(self.offsets, time + GAP // 2) - 1, 0)

    def centred(self, start: int, end: int) -> Tensor:
        index = self.recording_at((start + end) // 2)
        return self.recordings[index].centred(start - self.offsets[index], end - self.offsets[index])


@torch.no_grad()
def detect(detector: Model, timeline: Timeline) -> DetectorOutput:
    """The detector's output along the whole timeline, on its device."""
    logits = torch.full((timeline.length // MS, sum(detector.classes)), NOTHING, device=detector.device)
    for recording, first_frame, output in _scan(detector, timeline.recordings, detector.device):
        start = timeline.offsets[recording] // MS + first_frame
        logits[start : start + len(output)] = output
    return DetectorOutput(logits, Convention.of(detector))


@torch.no_grad()
def classify_frames(model: Model, recordings: Sequence[Audio]) -> list[Tensor]:
    """Each recording's logits `(frames, classes)`, on the CPU."""
    counts = [max((audio.length - model.window) // model.hop + 1, 0) for audio in recordings]
    logits = [torch.empty(frames, sum(model.classes)) for frames in counts]
    for recording, first_frame, output in _scan(model, recordings, torch.device("cpu")):
        logits[recording][first_frame : first_frame + len(output)] = output
    return logits
