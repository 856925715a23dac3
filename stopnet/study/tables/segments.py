"""`segments.csv`: a row for each phone, with its word as the user has confirmed or corrected it."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from stopnet.measuring.columns import Row
from stopnet.measuring.findings import SegmentRows
from stopnet.measuring.requested.segment_columns import SEGMENT_COLUMNS
from stopnet.measuring.words import ClipRepetitions, word_of
from stopnet.study.store.records import Corrected, Result
from stopnet.study.tables.table import Saved, StudyTable

ANOTHER_WORD = "aligned as another word"
_OF_STOPS_ALONE = ("trial",)


def _item_rows(result: Result) -> list[Row]:
    """Return the speaker and the cells of each word."""
    speakers = {each.owner: each.speaker for each in result.speakers}
    return [word.cells | {"speaker": speakers[owner]} for owner, words in result.words.items() for word in words]


def _heard_words(reworded: Result, corrected: Corrected) -> dict[tuple[str, int], str]:
    """Return the label of each word that the user has heard to be another, by its owner and its start."""
    heard = {}
    for change in corrected.changes:
        word = word_of(change.row, reworded.words.get(change.owner, []))
        if word and change.before_words and change.before_words["word"] != change.row["word"]:
            heard[change.owner, word.start] = change.row["word"]
    return heard


def _with_doubt(row: Row, doubt: str) -> Row:
    return row | {"doubt": "; ".join(filter(None, [row["doubt"], doubt])), "status": "doubtful"} if doubt else row


class SegmentTable:
    """The phones of the recordings of a `table`. `read` gives a recording's, and only one's are held at a time."""

    def __init__(self, table: StudyTable, read: Callable[[Saved], SegmentRows | None]) -> None:
        self.table = table
        self._read = read
        self.positions = [position for position, each in enumerate(table.recordings) if each.result.segments]
        self.descriptions = {column.name: column.description for column in SEGMENT_COLUMNS}
        users_columns = table.users_columns(self.descriptions)
        self._headers = {name: header for name, header in users_columns.items() if name not in _OF_STOPS_ALONE}
        self.descriptions |= {header: table.descriptions[name] for name, header in self._headers.items()}
        repetitions = ClipRepetitions()
        self._repetitions = [repetitions.count(_item_rows(self._reworded(each))) for each in table.recordings]

    @staticmethod
    def _reworded(saved: Saved) -> Result:
        return replace(saved.result, words=saved.result.words | saved.corrected.words)

    def rows(self, position: int) -> Iterator[Row]:
        """Yield the rows of the recording at a `position` in the table."""
        saved = self.table.recordings[position]
        result = self._reworded(saved)
        heard = _heard_words(result, saved.corrected)
        columns, rows, owners = self._read(saved) or SegmentRows([], [], [])
        for owner, cells in zip(owners, rows, strict=True):
            row = dict(zip(columns, cells, strict=True)) | {"file": saved.known.file}
            word = result.word_around(owner, row)
            if word and (owner, word.start) in heard:
                row = _with_doubt(row | {"word": heard[owner, word.start]}, ANOTHER_WORD if result.is_aligned else "")
            added = result.word_cells(word) | (self.table.join.cells(row, saved.known.path) if self.table.join else {})
            if added.get("item") and self._repetitions[position]:
                added["repetition"] = self._repetitions[position]
            users_cells = {header: added.get(name) for name, header in self._headers.items()}
            yield _with_doubt(row, word.doubt if word else "") | users_cells

    def __iter__(self) -> Iterator[Row]:
        return (row for position in self.positions for row in self.rows(position))
