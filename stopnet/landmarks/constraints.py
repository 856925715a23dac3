"""What is known of each stop before the detector's output is read: its label, its burst, or a user's mark."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import torch
from torch import Tensor

from stopnet.phonetics.phones import PhoneSet
from stopnet.phonetics.stops import Stop, before_sonorant


@dataclass(frozen=True)
class Columns:
    """A table with a row for each stop, in which every field is a tensor `(stops, ...)`."""

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self, stops: Tensor | slice) -> Self:
        return type(self)(**{name: column[stops] for name, column in vars(self).items()})

    def with_rows(self, stops: Tensor, other: Self) -> Self:
        """Return this table with the rows of `other` at the indices `stops`."""
        return type(self)(**{name: own.index_copy(0, stops, getattr(other, name)) for name, own in vars(self).items()})

    @classmethod
    def concatenate(cls, tables: Sequence[Self]) -> Self:
        return cls(**{field.name: torch.cat([getattr(table, field.name) for table in tables]) for field in fields(cls)})


@dataclass(frozen=True)
class Constraints(Columns):
    """Times are float64 samples on a timeline, with NaN for unknown. A stop has a label, a burst, or both.

    One speaker's stops are next to each other, in the order of time.

    Args:
        label_start: The start of an interval that holds the closure and the release.
        label_end: Its end.
        burst: Where the burst is known to be, so that it is not sought.
        is_marked: Whether a user gave that burst, so that it is neither moved nor doubted.
        voicing_onset: Where a user marked the voicing.
        closure_start: Where a user marked that.
        previous_burst: The same speaker's, where it is needed. No closure or voice bar starts before it.
        sign: -1 or 1 where a user says which sign the VOT has, and otherwise 0.
        before_sonorant: Whether the labels say that a sonorant follows.
        must_be_released: Whether they say that there is a burst, however faint.
        is_ejective: Whether they say that it is an ejective, whose burst may be followed by silence.
        follows_speech: Whether another phone is labelled just before it, so that its closure starts with its label.
        speaker: A number that differs between speakers, and between recordings.
    """

    label_start: Tensor
    label_end: Tensor
    burst: Tensor
    is_marked: Tensor
    voicing_onset: Tensor
    closure_start: Tensor
    previous_burst: Tensor
    sign: Tensor
    before_sonorant: Tensor
    must_be_released: Tensor
    is_ejective: Tensor
    follows_speech: Tensor
    speaker: Tensor

    @classmethod
    def of(cls, stops: int, **columns: Tensor) -> "Constraints":
        """With nothing known but the `columns` that are given. Without a `speaker`, no stop bears on another."""
        unknown = torch.full((stops,), torch.nan, dtype=torch.float64)
        no = torch.zeros(stops, dtype=torch.bool)
        names = ["label_start", "label_end", "burst", "voicing_onset", "closure_start", "previous_burst"]
        times = dict.fromkeys(names, unknown)
        flags = dict.fromkeys(["is_marked", "before_sonorant", "must_be_released", "is_ejective", "follows_speech"], no)
        return cls(**times | flags | {"sign": no.long(), "speaker": torch.arange(stops)} | columns)

    @classmethod
    def in_labels(cls, edges: Tensor) -> "Constraints":
        """A stop inside each interval `(stops, 2)`."""
        return cls.of(len(edges), label_start=edges[:, 0], label_end=edges[:, 1])

    @classmethod
    def at_bursts(cls, bursts: Tensor) -> "Constraints":
        return cls.of(len(bursts), burst=bursts)

    @property
    def is_labelled(self) -> Tensor:
        return ~self.label_start.isnan()


def must_be_released(stop: Stop, phones: PhoneSet) -> bool:
    return before_sonorant(stop, phones) and phones[stop.phone].kind == "stop"
