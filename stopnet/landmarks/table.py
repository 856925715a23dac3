"""The landmarks of many stops, as one tensor for each landmark."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from stopnet.audio.units import MS
from stopnet.phonetics.stops import Landmarks, Stop

ALIGNER_ERROR = 20 * MS


@dataclass(frozen=True)
class LandmarkTable:
    """Each field is `(stops,)` float64 samples at 16 kHz, with NaN for unknown. `Landmarks` says what they mean.

    Tables are kept on the CPU, where they say which audio to read. The rules work on the device of the times they get.

    Example:
        >>> table = LandmarkTable.from_rows(stop.landmarks for stop in corpus.stops)
        >>> vot_ms = (table.voicing_onset - table.burst) / MS
    """

    burst: Tensor
    voicing_onset: Tensor
    voicing_offset: Tensor
    steady_start: Tensor
    steady_end: Tensor

    @classmethod
    def of(cls, burst: Tensor, **others: Tensor) -> "LandmarkTable":
        """A table on the CPU, in which the landmarks that are not given are unknown."""
        columns = {name: times.double().cpu() for name, times in others.items()}
        return replace(cls.unknown(len(burst)), burst=burst.double().cpu(), **columns)

    @classmethod
    def unknown(cls, stops: int) -> "LandmarkTable":
        return cls.from_rows([Landmarks()] * stops)

    @classmethod
    def from_rows(cls, landmarks: Iterable[Landmarks]) -> "LandmarkTable":
        times = as_times(time for row in landmarks for time in row)
        return cls.from_matrix(times.view(-1, len(Landmarks._fields)))

    @classmethod
    def from_matrix(cls, matrix: Tensor) -> "LandmarkTable":
        return cls(*matrix.unbind(1))

    @classmethod
    def concatenate(cls, tables: Sequence["LandmarkTable"]) -> "LandmarkTable":
        return cls.from_matrix(torch.cat([table.matrix for table in [cls.unknown(0), *tables]]))

    @property
    def matrix(self) -> Tensor:
        """`(stops, 5)`, for work that treats all landmarks alike."""
        return torch.stack([getattr(self, name) for name in Landmarks._fields], dim=1)

    def rows(self) -> list[Landmarks]:
        return [Landmarks(*as_samples(row)) for row in self.matrix]

    def __len__(self) -> int:
        return len(self.burst)

    def __getitem__(self, stops: Tensor | slice) -> "LandmarkTable":
        return self.from_matrix(self.matrix[stops])

    def __sub__(self, other: "LandmarkTable") -> "LandmarkTable":
        return self.from_matrix(self.matrix - other.matrix)

    def to(self, device: torch.device | str) -> "LandmarkTable":
        return self.from_matrix(self.matrix.to(device))

    def filled_from(self, other: "LandmarkTable") -> "LandmarkTable":
        """This table, with each unknown landmark taken from `other`."""
        return self.from_matrix(torch.where(self.matrix.isnan(), other.matrix, self.matrix))

    def with_rows(self, stops: Tensor, other: "LandmarkTable") -> "LandmarkTable":
        """This table, with the rows of `other` at the indices `stops`."""
        return self.from_matrix(self.matrix.index_copy(0, stops, other.matrix))


def as_times(samples: Iterable[float | None]) -> Tensor:
    """`(times,)` float64, with NaN for None."""
    return torch.tensor([torch.nan if time is None else time for time in samples], dtype=torch.float64)


def as_samples(times: Tensor) -> list[int | None]:
    """The inverse of `as_times`."""
    return [None if time != time else round(time) for time in times.tolist()]


def edges(stops: Iterable[Stop]) -> Tensor:
    """`(stops, 2)`: where each closure starts and each release ends."""
    return torch.tensor([(stop.start, stop.end) for stop in stops], dtype=torch.float64).view(-1, 2)


def like_an_aligner(stops: list[Stop], seed: int) -> list[Stop]:
    """Stops as one interval with no landmarks, each edge moved at random by up to 20 ms."""
    generator = torch.Generator().manual_seed(seed)
    moves = torch.randint(-ALIGNER_ERROR, ALIGNER_ERROR + 1, (len(stops), 2), generator=generator)
    moved = (edges(stops).long() + moves).clamp(min=0).sort(dim=1).values.tolist()
    return [
        replace(stop, start=start, end=end, landmarks=Landmarks())
        for stop, (start, end) in zip(stops, moved, strict=True)
    ]


def distance_outside(intervals: Tensor, times: Tensor) -> Tensor:
    """How far each of `times` `(stops,)` lies outside its interval `(stops, 2)`. It is negative inside."""
    starts, ends = intervals.unbind(1)
    return torch.maximum(starts - times, times - ends)
