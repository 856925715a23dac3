"""A results folder saves these records. `Index` and `KnownRecording` are its format, and the rest are a cache."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from stopnet.audio.excerpts import AudioFacts
from stopnet.measuring.columns import Row
from stopnet.measuring.findings import Findings, SegmentRows, SpeakerLabels, StopRows
from stopnet.measuring.options import Choices
from stopnet.measuring.trials import Trial
from stopnet.measuring.words import TimedWord

FORMAT = 5


@dataclass(frozen=True)
class KnownRecording:
    """A recording that the folder knows. Paths are absolute, with forward slashes.

    Args:
        number: A number that never changes. It names the cached result, and decides the shard.
        name: The path of its outputs inside the folder, less their suffixes.
        grid: The path of its TextGrid inside the folder.
        file: The audio's path as it was first found, for the table.
        path: Where the audio was last seen. It is empty if it never was.
        checksums: The checksum of each version of the audio that has been there, with the present one last.
        copies: Other paths at which the same audio has been found.
        labels: Its label files, by suffix.
        label_checksums: The checksum of each version of the label files, with the present one last.
        options: The options that it was last measured with, or None if it never was.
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
        location: Where the folder was when this was saved, which shows how to find files that have moved with it.
        options: The options of the last run, which new recordings take over.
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


def _words_from_json(saved: dict[str, list[Any]]) -> dict[str, list[TimedWord]]:
    return {owner: [TimedWord(*each) for each in words] for owner, words in saved.items()}


@dataclass(frozen=True)
class Result(Findings):
    """A recording's findings as the cache keeps them. One without a `key` has only the rows of an earlier table.

    Args:
        key: A checksum of the audio, labels, options, models and code.
        checksum: The checksum of the audio.
        labels_key: A checksum of the label files, and of how they were read.
        grid_key: A checksum of what its TextGrid holds before any correction.
        options: The options that it was measured with.
        envelope: The audio's loudness over time, by which corrections follow their sound.
        files: The frame table, the plots, the cached tracks and any copy of the audio, as paths inside the folder.
    """

    key: str = ""
    checksum: str = ""
    labels_key: str = ""
    grid_key: str = ""
    options: Choices = field(default_factory=dict)
    envelope: str = ""
    files: list[str] = field(default_factory=list)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Result":
        audio = saved["audio"] and AudioFacts(**saved["audio"])
        speakers = [SpeakerLabels(*each) for each in saved["speakers"]]
        words = _words_from_json(saved["words"])
        trials = {owner: [Trial(*each) for each in trials] for owner, trials in saved["trials"].items()}
        segments = SegmentRows(*saved["segments"]) if saved.get("segments") else None
        return replace(cls(**saved), audio=audio, speakers=speakers, words=words, trials=trials, segments=segments)


@dataclass(frozen=True)
class Change:
    """The change that one correction makes to a recording's rows.

    Args:
        index: The index of the row that it replaces, or None if it adds one.
        row: The new row.
        stop: The time in samples by which the ledger knows this stop.
        added: Whether the user found the stop, and not stopnet.
        span: Where the TextGrid shows it, if that is not its VOT.
        key: A checksum of the correction, by which its row can be used again.
        before_words: The row before it got its word's labels and doubt, if those changed it.
    """

    index: int | None
    owner: str
    row: Row
    stop: int
    added: bool = False
    span: list[int] | None = None
    key: str = ""
    before_words: Row | None = None


class Unsaid(NamedTuple):
    """The number of an `item` that an `owner` did not say, and the sample by which the ledger knows that decision."""

    owner: str
    item: int | None
    stop: int


class CorrectedRow(NamedTuple):
    """A `row` as the table has it, the `automatic` one that it began as, and the `change` between them."""

    owner: str
    index_in_result: int | None
    row: Row
    automatic: Row | None
    change: Change | None


@dataclass(frozen=True)
class Corrected:
    """The changes that the ledger makes to one `Result`.

    Args:
        key: A checksum of that result and of the recording's corrections. It is empty if it has none.
        shifts: The samples by which each correction's sound has moved, by its key, or None where the sound is gone.
        placed: The keys of the corrections that have found their place, including those that later ones replace.
        words: The words of each owner for whom the user has confirmed or corrected any.
        targeted: The indices of the rows that `--target` may have left out, but keeps under their corrected words.
        unsaid: The missing items that the user has sought in vain.
    """

    key: str = ""
    result_key: str = ""
    changes: list[Change] = field(default_factory=list)
    shifts: dict[str, int | None] = field(default_factory=dict)
    placed: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    words: dict[str, list[TimedWord]] = field(default_factory=dict)
    targeted: list[int] = field(default_factory=list)
    unsaid: list[Unsaid] = field(default_factory=list)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Corrected":
        changes = [Change(**change) for change in saved["changes"]]
        unsaid = [Unsaid(*each) for each in saved["unsaid"]]
        return replace(cls(**saved), changes=changes, words=_words_from_json(saved["words"]), unsaid=unsaid)

    def untargeted(self, result: StopRows) -> set[int]:
        """Return the indices of the rows that `--target` leaves out, even after the corrections."""
        added = [change.index for change in self.changes if change.added]
        return set(result.untargeted).difference(added, self.targeted)

    def _unsorted(self, result: StopRows) -> Iterator[CorrectedRow]:
        changes = {change.index: change for change in self.changes}
        untargeted = self.untargeted(result)
        for index, owner in enumerate(result.owners or [""] * len(result.rows)):
            if index not in untargeted:
                automatic = result.row(index)
                change = changes.get(index)
                yield CorrectedRow(owner, index, change.row if change else automatic, automatic, change)
        yield from (CorrectedRow(each.owner, None, each.row, None, each) for each in self.changes if each.index is None)

    def applied_to(self, result: StopRows) -> list[CorrectedRow]:
        """Return the rows as the corrections leave them, in the order of time."""
        return sorted(self._unsorted(result), key=lambda each: each.row["start"])

    def rows(self, result: StopRows, file: str) -> list[Row]:
        corrected = self.applied_to(result)
        reworded = replace(result, words=result.words | self.words)
        rows = [each.row | {"file": file} | reworded.added_cells(each.owner, each.row) for each in corrected]
        if result.has_tracks:  # Added stops are numbered last, so that no correction changes an automatic stop's id.
            added = itertools.count(len(result.rows))
            for each, row in zip(corrected, rows, strict=True):
                index = next(added) if each.index_in_result is None else each.index_in_result
                row["token_id"] = f"{file}:{index + 1}"
        return rows
