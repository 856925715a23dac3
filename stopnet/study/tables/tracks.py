"""`tracks.csv`: a row for each frame of the vowel after each stop."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from stopnet.measuring.columns import Row, describe_column
from stopnet.measuring.requested.vowel_tracks import FRAME_COLUMNS, VowelTracks, frame_cells, span_of
from stopnet.measuring.words import DESCRIPTIONS
from stopnet.runtime.files import csv_lines
from stopnet.study.tables.table import Saved, StudyTable

_OF_THE_STOP = (
    *("file", "speaker", "word", "phone", "previous_phone", "following_phone", "stress", "word_position"),
    *("labelled_place", "labelled_voicing", "labelled_laryngeal", "place", "vot_ms", "status", "doubt"),
)
_STOPS_IN_A_PART = 1000
_DIGITS = [digits for digits, _ in FRAME_COLUMNS.values()]
_LINE = ",".join(f"%.{digits}f" for digits in _DIGITS) + "\n"


def _rounded(value: float, digits: int) -> float | None:
    return None if math.isnan(value) else round(value, digits)


class Part(NamedTuple):
    """Some `stops` of the recording at a `position` in the table. A part's frames are few enough to hold as text."""

    position: int
    stops: slice


class TrackedStop(NamedTuple):
    """A stop's `row` of `stops.csv`, and its `frames` `(frames, columns)`, or None if the cache has lost them."""

    row: Row
    frames: np.ndarray | None


class TrackTable:
    """The frames of the stops of a `table`. `read` gives a recording's tracks, and only one's are held at a time."""

    def __init__(self, table: StudyTable, read: Callable[[Saved], VowelTracks]) -> None:
        self.table = table
        self._read = read
        self._recording = functools.lru_cache(1)(self._read_recording)
        users_columns = table.users_columns(FRAME_COLUMNS)
        self._headers = {name: name for name in ("token_id", *_OF_THE_STOP)} | users_columns
        self.descriptions = {"token_id": DESCRIPTIONS["token_id"]}
        self.descriptions |= {name: describe_column(name) for name in _OF_THE_STOP}
        self.descriptions |= {header: table.descriptions[name] for name, header in users_columns.items()}
        self.descriptions |= {name: description for name, (_, description) in FRAME_COLUMNS.items()}

    @property
    def parts(self) -> list[Part]:
        return [
            Part(position, slice(first, first + _STOPS_IN_A_PART))
            for position, (_, result, corrected) in enumerate(self.table.recordings)
            if result.has_tracks
            for first in range(0, len(result.rows) + len(corrected.changes), _STOPS_IN_A_PART)
        ]

    def _read_recording(self, position: int) -> tuple[list[tuple[str, Row]], VowelTracks]:
        saved = self.table.recordings[position]
        owners = [each.owner for each in saved.corrected.applied_to(saved.result)]
        return list(zip(owners, self.table.rows(position), strict=True)), self._read(saved)

    def stops(self, part: Part) -> Iterator[TrackedStop]:
        """Yield each stop of a part that a vowel follows."""
        rows, tracks = self._recording(part.position)
        for owner, row in rows[part.stops]:
            if span := span_of(owner, row):
                yield TrackedStop(row, frame_cells(row, span, tracks[span]) if span in tracks else None)

    def lines(self, row: Row, frames: np.ndarray) -> str:
        """Return a stop's lines. Its own cells are written once, and all its numbers in one step."""
        labels = csv_lines([[*map(row.get, self._headers), ""]]).removesuffix("\n")
        numbers = (_LINE * len(frames)) % tuple(frames.ravel().tolist())
        return labels + labels.join(numbers.replace("nan", "").splitlines(keepends=True))

    def __iter__(self) -> Iterator[Row]:
        for row, frames in (stop for part in self.parts for stop in self.stops(part)):
            labels = {header: row.get(name) for name, header in self._headers.items()}
            for frame in [] if frames is None else frames.tolist():
                yield labels | dict(zip(FRAME_COLUMNS, map(_rounded, frame, _DIGITS), strict=True))
