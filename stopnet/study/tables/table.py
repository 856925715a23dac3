"""The rows of `stops.csv`, from each recording's saved result and what comes from outside it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from stopnet.measuring.columns import Row, describe_column, in_table_order
from stopnet.measuring.words import DESCRIPTIONS, ClipRepetitions
from stopnet.study.store.folder import Study
from stopnet.study.store.records import Corrected, Index, KnownRecording, Result
from stopnet.study.tables.metadata import Join, Metadata


class Saved(NamedTuple):
    known: KnownRecording
    result: Result
    corrected: Corrected


def saved_results(study: Study, index: Index) -> Iterator[Saved]:
    """Of each recording that is in the table, in its order."""
    for known in sorted(index.recordings, key=lambda each: Path(each.path or each.file).parts):
        if not known.pruned and (result := study.read_result(known)):
            yield Saved(known, result, study.read_corrected(known, result))


class StudyTable:
    """The table of these `recordings`. `descriptions` has each of its columns, which are `columns` if it is empty."""

    def __init__(self, recordings: Sequence[Saved], metadata: Metadata | None, columns: Sequence[str] = ()) -> None:
        self.recordings = recordings
        measured = in_table_order(column for each in recordings for column in each.result.columns) or columns
        added = dict.fromkeys(column for each in recordings for column in each.result.added_columns)
        self.join = Join(metadata, added) if metadata else None
        self.descriptions = {column: describe_column(column) for column in measured}
        self.descriptions |= {column: DESCRIPTIONS.get(column, "From your word list.") for column in added}
        if self.join:
            self.descriptions |= dict.fromkeys(self.join.columns, f"From your metadata, by {self.join.metadata.key}.")

    def with_metadata(self, row: Row, known: KnownRecording) -> Row:
        return row | self.join.cells(row, known.path) if self.join else row

    def __iter__(self) -> Iterator[tuple[Saved, list[Row]]]:
        """Each recording with a row for each of its `corrected.applied_to(result)`."""
        with_repetitions = ClipRepetitions()
        for saved in self.recordings:
            rows = with_repetitions(saved.corrected.rows(saved.result, saved.known.file))
            yield saved, [self.with_metadata(row, saved.known) for row in rows]
