"""What measuring finds in one recording, as plain values."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from stopnet.audio.excerpts import AudioFacts
from stopnet.audio.units import SAMPLE_RATE, in_samples
from stopnet.measuring.columns import Row
from stopnet.measuring.trials import Trial
from stopnet.measuring.words import TimedWord, word_at, word_of


class SpeakerLabels(NamedTuple):
    """One speaker's labels as plain lists. `owner` is their name in their tiers' names, as in `Ann - phones`."""

    owner: str
    speaker: str
    channel: int | None
    phones: Sequence[Any]
    words: Sequence[Any]


class SegmentRows(NamedTuple):
    """A recording's `rows` of `segments.csv` in the order of time, the names of their cells, and each row's owner."""

    columns: list[str]
    rows: list[list[Any]]
    owners: list[str]


@dataclass(frozen=True)
class StopRows:
    """A recording's rows, with the words and the trials in which they lie.

    Args:
        columns: The names of the cells in each of `rows`.
        owners: The owner of each row.
        word_columns: The columns that the rows get from their `words`, which are by owner.
        trials: Each owner's trains of syllables, if they were sought.
        untargeted: The indices of the rows that `--target` leaves out.
    """

    columns: list[str]
    rows: list[list[Any]]
    owners: list[str] = field(default_factory=list)
    word_columns: list[str] = field(default_factory=list)
    words: dict[str, list[TimedWord]] = field(default_factory=dict)
    trials: dict[str, list[Trial]] = field(default_factory=dict)
    untargeted: list[int] = field(default_factory=list)

    @property
    def added_columns(self) -> list[str]:
        """The columns that a row gets from where it lies, so that they follow a correction."""
        return [*self.word_columns, *(["trial"] if self.trials else []), *(["token_id"] if self.has_tracks else [])]

    @property
    def has_tracks(self) -> bool:
        """Whether the vowels after the stops were tracked."""
        return "vowel_end" in self.columns

    @property
    def is_aligned(self) -> bool:
        """Whether stopnet found the phones from the words."""
        return "word_fit" in self.word_columns

    def trial_of(self, owner: str, row: Row) -> int | None:
        """Return the number of the trial that holds a row, counted from 1."""
        time = round((row["end"] if row["burst"] is None else row["burst"]) * SAMPLE_RATE)
        trials = self.trials[owner]
        number = bisect_right(trials, time, key=lambda trial: trial.start)
        return number if number and time < trials[number - 1].end else None

    def word_around(self, owner: str, row: Row) -> TimedWord | None:
        """Return the word that holds the middle of a row."""
        words = self.words.get(owner, [])
        index = word_at(words, in_samples((row["start"] + row["end"]) / 2))
        return None if index is None else words[index]

    def word_cells(self, word: TimedWord | None) -> Row:
        """Return the cells in the `word_columns` of a row that lies in this word."""
        return dict.fromkeys(self.word_columns) | (word.cells if word else {})

    def added_cells(self, owner: str, row: Row) -> Row:
        """Return a row's cells in the `added_columns`, but for its `token_id`, which needs its file."""
        if not (self.word_columns or self.trials):
            return {}
        cells = self.word_cells(word_of(row, self.words.get(owner, [])))
        return cells | {"trial": self.trial_of(owner, row)} if self.trials else cells

    def bursts(self) -> dict[str, list[int]]:
        """Return each owner's bursts, as samples in order."""
        column = self.columns.index("burst")
        times = defaultdict(list)
        for owner, cells in zip(self.owners, self.rows, strict=False):
            if cells[column] is not None:
                times[owner].append(round(cells[column] * SAMPLE_RATE))
        return {owner: sorted(bursts) for owner, bursts in times.items()}

    def row(self, index: int) -> Row:
        return dict(zip(self.columns, self.rows[index], strict=True))


@dataclass(frozen=True)
class Findings(StopRows):
    """A recording's rows, and the facts of how they were measured.

    Args:
        models: The models' version.
        label_counts: How often each phone label occurs.
        phones: The name of the phone set that they were read in.
        said: The source of the phones. It is empty if the recording was measured from audio alone.
        unused_text: Whether it has a text or a list that could not be aligned, for want of pronunciations.
        vocabulary: The checksum of the list and the pronunciations.
        script_counts: How often each phone would occur in what it was aligned with.
        pronunciations: The lines of `pronunciations.csv` for its text.
        is_positive_only: Whether its VOTs are never negative.
        ceilings: Each owner's formant ceiling in Hz.
        segments: The rows of its phones, if those were asked for.
    """

    models: str = ""
    audio: AudioFacts | None = None
    speakers: list[SpeakerLabels] = field(default_factory=list)
    label_counts: dict[str, int] = field(default_factory=dict)
    phones: str = ""
    unknown_labels: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    said: str = ""
    unused_text: bool = False
    vocabulary: str = ""
    script_counts: dict[str, int] = field(default_factory=dict)
    pronunciations: Sequence[Sequence[str]] = ()
    is_positive_only: bool = False
    ceilings: dict[str, int] = field(default_factory=dict)
    segments: SegmentRows | None = None
