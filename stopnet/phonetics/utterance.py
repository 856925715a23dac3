"""The records that every corpus reader returns. Times are integer samples at 16 kHz."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


class Interval(NamedTuple):
    start: int
    end: int
    label: str


@dataclass(frozen=True)
class Mark:
    """A VOT that the user has marked.

    Args:
        note: The rest of its label.
        signed: Whether the VOT's sign is known. Until it is, the earlier edge only stands in as the burst.
        phone: The stop that its label names, if it names one.
        has_burst: False if the user marked only the voicing. The end of the stop's label then stands in as the burst.
        wanted_sign: -1 or 1 if the user gave only the burst and the sign, so that the voicing is still to be found.
        doubt: Why its times cannot be trusted, if they cannot.
        closure_start: The start of the closure, if the user marked it.
    """

    burst: int
    voicing_onset: int | None = None
    note: str = ""
    signed: bool = True
    phone: str = ""
    has_burst: bool = True
    wanted_sign: int = 0
    doubt: str = ""
    closure_start: int | None = None

    @property
    def span(self) -> tuple[int, int]:
        other = self.burst if self.voicing_onset is None else self.voicing_onset
        return min(self.burst, other), max(self.burst, other)


@dataclass(frozen=True)
class Utterance:
    """One speaker's labels for one recording.

    `channel` counts from 1, and None mixes them all. `split` is `train`, `development`, `core` or `test` where the
    corpus has a standard split. `marks` are the user's VOT marks, or None if they gave no tier of them. `doubts`
    are the aligned words that cannot be trusted, each labelled with its reason.
    """

    speaker: str
    path: Path
    phones: tuple[Interval, ...]
    words: tuple[Interval, ...] = ()
    channel: int | None = None
    split: str | None = None
    marks: tuple[Mark, ...] | None = None
    doubts: tuple[Interval, ...] = ()
