"""What a results folder saves. `Index` and `KnownRecording` are its format. The rest is only a cache."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from stopnet.alignment.scripts import PHONE_TIER
from stopnet.audio.excerpts import AudioFacts
from stopnet.audio.units import SAMPLE_RATE
from stopnet.measuring.columns import Row
from stopnet.measuring.options import Choices
from stopnet.measuring.trials import Trial
from stopnet.measuring.words import TimedWord, word_cells

FORMAT = 3


@dataclass(frozen=True)
class KnownRecording:
    """A recording that the folder knows. Paths are absolute, with forward slashes.

    Args:
        number: Never changes. It names the cached result, and decides the shard.
        name: The path of its outputs inside the folder, less their suffixes.
        grid: The path of its TextGrid there.
        file: The audio's path as it was first found, for the table.
        path: Where the audio was last seen. It is empty if it never was.
        checksums: Of each version of the audio that has been there, the present one last.
        copies: Other paths at which the same audio has been found.
        labels: Its label files, by suffix.
        label_checksums: Of each version of those files, the present one last.
        options: Those that it was last measured with, or None if it never was.
        pruned: Whether it is out of the table.
    """

    number: int
    name: str
    grid: str
    file: str
    path: str
    checksums: list[str] = field(default_factory=list)
    copies: list[str] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    label_checksums: list[str] = field(default_factory=list)
    options: Choices | None = None
    pruned: bool = False

    @property
    def checksum(self) -> str:
        return self.checksums[-1] if self.checksums else ""

    @property
    def label_checksum(self) -> str:
        return self.label_checksums[-1] if self.label_checksums else ""


@dataclass
class Index:
    """The folder's `stopnet.json`.

    Args:
        location: Where the folder was then, which shows how to find files that have moved with it.
        options: Those of the last run, which new recordings take over.
        metadata: The fields of the user's `Metadata`, as it was last read.
        by: The columns by which groups are compared.
        tables: The checksums of each table's last two versions, in case a kill came between.
    """

    location: str = ""
    options: Choices = field(default_factory=dict)
    metadata: dict[str, Any] | None = None
    by: list[str] = field(default_factory=list)
    tables: dict[str, list[str]] = field(default_factory=dict)
    recordings: list[KnownRecording] = field(default_factory=list)


class SpeakerLabels(NamedTuple):
    """One speaker's labels as plain lists. `owner` is their name in their tiers' names, as in `Ann - phones`."""

    owner: str
    speaker: str
    channel: int | None
    phones: Sequence[Any]
    words: Sequence[Any]


@dataclass(frozen=True)
class Result:
    """What one recording gives before any correction. One without a `key` has only rows from an earlier table.

    Args:
        columns: The names of the cells in each of `rows`.
        owners: The owner of each row.
        key: A checksum of the audio, labels, options, models and code.
        checksum: The audio's.
        labels_key: A checksum of the label files, and of how they were read.
        models: The models' version.
        basis: A checksum of what its TextGrid holds before any correction.
        envelope: The audio's loudness over time.
        label_counts: How often each phone label occurs.
        phones: The name of the phone set that they were read in.
        said: The source of its phones. It is empty if it was measured from audio alone.
        unused_text: Whether it has a text or a list that could not be aligned, for want of pronunciations.
        vocabulary: The checksum of the list and the pronunciations.
        script_counts: How often each phone would occur in what it was aligned with.
        pronunciations: The lines of `pronunciations.csv` for its text.
        word_columns: The columns that its rows get from their `words`, which are by owner.
        trials: Each owner's trains of syllables, if they were sought.
        is_positive_only: Whether its VOTs are never negative.
        untargeted: The indices of the rows that `--target` leaves out.
        files: The frame table, the plots and any copy of the audio, as paths inside the folder.
    """

    columns: list[str]
    rows: list[list[Any]]
    owners: list[str] = field(default_factory=list)
    key: str = ""
    checksum: str = ""
    labels_key: str = ""
    models: str = ""
    basis: str = ""
    options: Choices = field(default_factory=dict)
    audio: AudioFacts | None = None
    envelope: str = ""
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
    word_columns: list[str] = field(default_factory=list)
    words: dict[str, list[TimedWord]] = field(default_factory=dict)
    trials: dict[str, list[Trial]] = field(default_factory=dict)
    is_positive_only: bool = False
    untargeted: list[int] = field(default_factory=list)
    files: list[str] = field(default_factory=list)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Result":
        audio = saved["audio"] and AudioFacts(**saved["audio"])
        speakers = [SpeakerLabels(*each) for each in saved["speakers"]]
        words = {owner: [TimedWord(*each) for each in own] for owner, own in saved.get("words", {}).items()}
        trials = {owner: [Trial(*each) for each in own] for owner, own in saved.get("trials", {}).items()}
        return replace(cls(**saved), audio=audio, speakers=speakers, words=words, trials=trials)

    @property
    def source(self) -> str:
        """As `said`, which an earlier stopnet did not save."""
        return self.said or (PHONE_TIER if self.label_counts else "")

    @property
    def for_tables(self) -> "Result":
        """With no more than its rows need."""
        names = ("owners", "word_columns", "words", "trials", "untargeted")
        speakers = [each._replace(phones=(), words=()) for each in self.speakers]
        return Result(self.columns, self.rows, speakers=speakers, **{name: getattr(self, name) for name in names})

    @property
    def added_columns(self) -> list[str]:
        """Those that a row gets from where it lies, so that they follow a correction."""
        return [*self.word_columns, *(["trial"] if self.trials else [])]

    def trial_of(self, owner: str, row: Row) -> int | None:
        """Counted from 1."""
        time = round((row["end"] if row["burst"] is None else row["burst"]) * SAMPLE_RATE)
        trials = self.trials[owner]
        number = bisect_right(trials, time, key=lambda trial: trial.start)
        return number if number and time < trials[number - 1].end else None

    def added_cells(self, owner: str, row: Row) -> Row:
        """A row's `added_columns`."""
        cells = dict.fromkeys(self.word_columns) | word_cells(row, self.words.get(owner, []))
        return cells | {"trial": self.trial_of(owner, row)} if self.trials else cells

    def bursts(self) -> dict[str, list[int]]:
        """Each owner's, as samples in order."""
        column = self.columns.index("burst")
        times = defaultdict(list)
        for owner, cells in zip(self.owners, self.rows, strict=False):
            if cells[column] is not None:
                times[owner].append(round(cells[column] * SAMPLE_RATE))
        return {owner: sorted(own) for owner, own in times.items()}

    def row(self, index: int) -> Row:
        return dict(zip(self.columns, self.rows[index], strict=True))


@dataclass(frozen=True)
class Change:
    """What one correction does to a recording's rows.

    Args:
        index: Of the row that it replaces, or None if it adds one.
        row: The new row.
        stop: The time in samples by which the ledger knows this stop.
        added: Whether the user found the stop, and not stopnet.
        span: Where the TextGrid shows it, if that is not its VOT.
        key: A checksum of the correction, by which its row can be used again.
        outcome: `corrected` if the user changed a value, or `accepted` if they only vouched for stopnet's.
    """

    index: int | None
    owner: str
    row: Row
    stop: int
    added: bool
    span: list[int] | None
    key: str
    outcome: str


class CorrectedRow(NamedTuple):
    """A `row` as the table has it, the `automatic` one that it began as, and the `change` between them."""

    owner: str
    index_in_result: int | None
    row: Row
    automatic: Row | None
    change: Change | None


@dataclass(frozen=True)
class Corrected:
    """What the ledger does to one `Result`.

    Args:
        key: A checksum of that result and of the recording's corrections. It is empty if it has none.
        shifts: By how many samples the sound of each correction has moved, by its key. None where the sound is gone.
        placed: The keys of the corrections that have found their place, including those that later ones replace.
    """

    key: str = ""
    result_key: str = ""
    changes: list[Change] = field(default_factory=list)
    shifts: dict[str, int | None] = field(default_factory=dict)
    placed: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Corrected":
        return replace(cls(**saved), changes=[Change(**change) for change in saved["changes"]])

    def _unsorted(self, result: Result) -> Iterator[CorrectedRow]:
        changes = {change.index: change for change in self.changes}
        untargeted = set(result.untargeted) - {change.index for change in self.changes if change.added}
        for index, owner in enumerate(result.owners or [""] * len(result.rows)):
            if index not in untargeted:
                automatic = result.row(index)
                change = changes.get(index)
                yield CorrectedRow(owner, index, change.row if change else automatic, automatic, change)
        yield from (CorrectedRow(each.owner, None, each.row, None, each) for each in self.changes if each.index is None)

    def applied_to(self, result: Result) -> list[CorrectedRow]:
        """In the order of time."""
        return sorted(self._unsorted(result), key=lambda each: each.row["start"])

    def rows(self, result: Result, file: str) -> list[Row]:
        corrected = self.applied_to(result)
        return [each.row | {"file": file} | result.added_cells(each.owner, each.row) for each in corrected]
