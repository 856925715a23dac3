"""Landmarks as tables `(stops, 5)` of float64 samples, with NaN for unknown, in the order of `Landmarks`.

Tables are kept on the CPU, where they say which audio to read. The rules work on the device of the times they get.
"""

from collections.abc import Iterable
from dataclasses import replace

import torch
from torch import Tensor

from stopnet.corpus.audio import Audio
from stopnet.corpus.stops import Landmarks, Stop
from stopnet.corpus.utterance import MS

BURST, ONSET, OFFSET, STEADY_START, STEADY_END = range(5)
ALIGNER_ERROR = 20 * MS


def as_table(landmarks: Iterable[Landmarks]) -> Tensor:
    rows = [[torch.nan if time is None else time for time in row] for row in landmarks]
    return torch.tensor(rows, dtype=torch.float64).view(-1, len(Landmarks._fields))


def from_columns(*columns: Tensor) -> Tensor:
    """A table of the first few landmarks."""
    table = torch.stack([column.double().cpu() for column in columns], dim=1)
    return torch.nn.functional.pad(table, (0, len(Landmarks._fields) - len(columns)), value=torch.nan)


def edges(stops: Iterable[Stop]) -> Tensor:
    """`(stops, 2)`: where each closure starts and each release ends."""
    return torch.tensor([(stop.start, stop.end) for stop in stops], dtype=torch.float64).view(-1, 2)


def like_an_aligner(stops: list[Stop], seed: int) -> list[Stop]:
    """Stops as one interval with no landmarks, each edge moved at random by up to 20 ms."""
    moves = torch.randint(
        -ALIGNER_ERROR, ALIGNER_ERROR + 1, (len(stops), 2), generator=torch.Generator().manual_seed(seed)
    )
    moved = (edges(stops).long() + moves).clamp(min=0).sort(dim=1).values.tolist()
    return [replace(stop, start=a, end=b, landmarks=Landmarks()) for stop, (a, b) in zip(stops, moved, strict=True)]


def windows(audio: Audio, times: Tensor, before: int, after: int) -> Tensor:
    """`(times, samples)`: the audio from `before` ms ahead of each time to `after` ms past it, on their device."""
    starts = (times.nan_to_num().long() - before * MS).tolist()
    return torch.stack([audio.centred(start, start + (before + after) * MS) for start in starts]).to(times.device)
