"""The rows of `stops.csv`, from each recording's saved result and what comes from outside it."""

import functools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from stopnet.measuring.columns import Row, describe_column, in_table_order
from stopnet.measuring.options import Options
from stopnet.measuring.task_columns import task_descriptions, tasks_in
from stopnet.measuring.words import DESCRIPTIONS, ClipRepetitions, with_repetition
from stopnet.runtime.parallel import map_on_cores
from stopnet.study.speakers import Speakers
from stopnet.study.store.folder import Study
from stopnet.study.store.records import Corrected, Index, KnownRecording, Result
from stopnet.study.tables.metadata import Join, Metadata


class Saved(NamedTuple):
    known: KnownRecording
    result: Result
    corrected: Corrected


def _read_saved(study: Study, with_labels: bool, known: KnownRecording) -> tuple[Result, Corrected] | None:
    result = study.read_result(known)
    if result and result.segments:  # A whole study's are too many to hold, so their table reads them again.
        result = replace(result, segments=result.segments._replace(rows=[], owners=[]))
    if result and not with_labels:
        result = replace(result, envelope="", speakers=[each._replace(phones=(), words=()) for each in result.speakers])
    return (result, study.read_corrected(known, result)) if result else None


def saved_results(study: Study, index: Index, with_labels: bool = True, cores: int = 1) -> Iterator[Saved]:
    """Yield what is saved of each recording in the table, in its order. The tables can do without the labels."""
    recordings = [known for known in index.recordings if not known.pruned]
    recordings.sort(key=lambda known: Path(known.path or known.file).parts)
    read = functools.partial(_read_saved, study, with_labels)
    for saved, known in zip(map_on_cores(read, recordings, "Reading results", cores), recordings, strict=True):
        if saved:
            yield Saved(known, *saved)


class StudyTable:
    """The table of these `recordings`. `descriptions` has each of its columns, which are `columns` if it is empty."""

    def __init__(self, recordings: Sequence[Saved], metadata: Metadata | None, columns: Sequence[str] = ()) -> None:
        self.recordings = recordings
        measured = in_table_order(column for each in recordings for column in each.result.columns) or columns
        added = dict.fromkeys(column for each in recordings for column in each.result.added_columns)
        self._added = [column for column in added if column != "token_id"]
        repetitions = ClipRepetitions()
        self._repetitions = [
            repetitions.count(corrected.rows(result, "")) if "item" in result.word_columns else None
            for _, result, corrected in recordings
        ]
        self.join = Join(metadata, [*measured, *added]) if metadata else None
        self.tasks = tasks_in(measured)
        self.descriptions = {column: describe_column(column) for column in measured} | task_descriptions(self.tasks)
        self.descriptions |= {column: DESCRIPTIONS.get(column, "From your word list.") for column in added}
        if self.join:
            self.descriptions |= dict.fromkeys(self.join.columns, f"From your metadata, by {self.join.metadata.key}.")

    def users_columns(self, taken: Collection[str]) -> dict[str, str]:
        """Return another table's header for each column of the words and the metadata. A `taken` name gets a prefix."""
        prefixes = dict.fromkeys(self._added, "list_")
        prefixes |= dict.fromkeys(self.join.columns if self.join else (), "metadata_")
        return {column: prefix + column if column in taken else column for column, prefix in prefixes.items()}

    def with_metadata(self, row: Row, known: KnownRecording) -> Row:
        return row | self.join.cells(row, known.path) if self.join else row

    def speakers(self) -> Speakers:
        """Return the table's speakers. Rows that came with an earlier table have no labels, and name their own."""
        speakers = Speakers([self.join] if self.join else [])
        for known, result, _ in self.recordings:
            voices = {(each.owner, each.speaker) for each in result.speakers}
            voices = voices or {("", result.row(index)["speaker"]) for index in range(len(result.rows))}
            speakers.add(voices, Options(**result.options or known.options or {}), known.labels)
        return speakers

    def rows(self, position: int) -> list[Row]:
        """Return the rows of one of the `recordings`: one for each of its `corrected.applied_to(result)`."""
        known, result, corrected = self.recordings[position]
        rows = with_repetition(corrected.rows(result, known.file), self._repetitions[position])
        return [self.with_metadata(row, known) for row in rows]

    def __iter__(self) -> Iterator[tuple[Saved, list[Row]]]:
        return ((saved, self.rows(position)) for position, saved in enumerate(self.recordings))
