"""A word list holds what speakers read aloud, as one item a line or as a table from a spreadsheet."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from stopnet.labels.clip_names import ClipNames
from stopnet.labels.item_texts import CALL_IT_WORD, check_spoken, without_numbering
from stopnet.labels.transcripts import split_words, word_key
from stopnet.runtime.errors import require
from stopnet.runtime.files import from_inert, read_text
from stopnet.runtime.grouping import grouped
from stopnet.runtime.user_tables import UserTable, quoted, read_user_table
from stopnet.runtime.workbooks import is_workbook

MOST_ITEMS = 5000
LONGEST_ITEM = 50  # words
TEXT_COLUMNS = ("word", "words", "sentence", "text", "stimulus", "item", "phones")  # The first one present is used.
_MAY_HOLD_CODES = ("text", "stimulus", "item", "sentence")
_NUMBER = re.compile(r"[\W\d]*")
_CODE = re.compile(r"(?:\D*\d\S*)?")
_MOST_BYTES = 20_000_000
_MOST_LINES = 4 * MOST_ITEMS  # which leaves room for titles, and for cells of several lines
_MOST_CHARACTERS = 40 * LONGEST_ITEM  # in one item
_SHOWN = 5  # items that a run prints


class VocabularyNames(NamedTuple):
    """The options that name the words that were read, and say how they are pronounced.

    Args:
        words: The file of the list that was read.
        dictionary: A file of pronunciations.
        language: eSpeak NG's code for the language, or `ipa` if the text is IPA already.
        carrier: The phrase in which each item is said, with `_` in its place.
    """

    words: str | None = None
    dictionary: str | None = None
    language: str | None = None
    carrier: str | None = None

    @classmethod
    def of(cls, options: object) -> "VocabularyNames":
        """Take the names from anything that has them as attributes."""
        return cls(*(getattr(options, name) for name in cls._fields))


@dataclass(frozen=True)
class Item:
    """A word or a phrase of a list.

    Args:
        number: The item's position in the list, counted from 1.
        kind: The number of the first item that is just like it.
        cells: The text in the list's other columns.
    """

    number: int
    kind: int
    words: tuple[str, ...]
    phones: str
    cells: dict[str, str]

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @functools.cached_property
    def keys(self) -> tuple[str, ...]:
        return tuple(map(word_key, self.words))


@dataclass(frozen=True)
class WordList:
    """The items of a word list, and the `columns` that name each item's `cells`."""

    path: Path
    items: list[Item]
    columns: list[str]

    @functools.cached_property
    def _by_keys(self) -> dict[tuple[str, ...], list[Item]]:
        return dict(grouped(self.items, lambda item: item.keys))

    @functools.cached_property
    def _clip_names(self) -> ClipNames:
        names = ClipNames()
        for item in self.items:
            names.add(item.number, item.text, item.phones, item.cells)
        return names

    def describe(self) -> str:
        """Return a sentence that shows the first items as they were read."""
        first = ", ".join(quoted(item.text) for item in self.items[:_SHOWN])
        rest = f" and {len(self.items) - _SHOWN:,} more" if len(self.items) > _SHOWN else ""
        return f"{self.path} was read as {len(self.items):,} item(s): {first}{rest}."

    def named_by(self, name: str) -> list[Item]:
        """Return the items that a file's name holds, by their spelling, their phones or a column of file names."""
        return [self.items[number - 1] for number in self._clip_names.numbers_in(name)]

    def find(self, words: Sequence[str]) -> dict[int, tuple[Item, int]]:
        """Map the position of each of the `words` that is part of an item to that item and its repetition.

        When several items have the same words, the next in the list is taken.
        """
        found: dict[int, tuple[Item, int]] = {}
        repetitions = Counter[int]()
        keys = tuple(map(word_key, words))
        lengths = sorted({len(item_keys) for item_keys in self._by_keys}, reverse=True)
        last_number = 0
        start = 0
        while start < len(keys):
            matches = (self._by_keys.get(keys[start : start + length]) for length in lengths)
            alike = next(filter(None, matches), None)
            if alike is None:
                start += 1
                continue
            item = next((each for each in alike if each.number > last_number), alike[0])
            last_number = item.number
            repetitions[item.number] += 1
            found |= dict.fromkeys(range(start, start + len(item.words)), (item, repetitions[item.number]))
            start += len(item.words)
        return found


def _read_table(path: Path) -> UserTable:
    """Read the list's file, and refuse one that is far too long before it is parsed."""
    require(path.is_file(), f"{path}: no such word list. Give --words again, or --reset words.")
    too_many = f"{path}: a word list may have {MOST_ITEMS:,} items at most."
    if not is_workbook(path):
        require(path.stat().st_size <= _MOST_BYTES, too_many)
        filled_lines = re.finditer(r"[^\s,;][^\r\n]*", read_text(path))
        require(not any(itertools.islice(filled_lines, _MOST_LINES, None)), too_many)
    table = read_user_table(path, TEXT_COLUMNS)
    require(len(table.lines) <= MOST_ITEMS, too_many)
    return table


def _text_column(table: UserTable, rows: dict[int, dict[str, str]]) -> str:
    """Return the column of the words. A column such as `item` is not that if it holds numbers, or codes like `T01`."""
    names = {name.lower(): name for name in table.columns}
    no_word = _NUMBER if "phones" in names else _CODE  # With phones, a code is not pronounced, and may name the item.
    present = [name for name in TEXT_COLUMNS if name in names]
    for name in present:
        if name not in _MAY_HOLD_CODES or not all(no_word.fullmatch(row[names[name]]) for row in rows.values()):
            return names[name]
    assert table.header
    raise table.fault(table.header.number, f"has the column {names[present[0]]!r}, which holds numbers. {CALL_IT_WORD}")


def _plain_rows(table: UserTable) -> dict[int, dict[str, str]]:
    """Return a list of one item a line as a table with the column `word`."""
    for above, line in itertools.pairwise(table.lines):
        if line.number > above.number + 1 and [cell.lower() for cell in line.filled] == ["word"]:
            raise table.fault(line.number, f"may be an item, or a header below a title. {CALL_IT_WORD}")
    return {line.number: {"word": "\t".join(line.filled)} for line in table.lines}


def _check_length(table: UserTable, line: int, is_short: bool) -> None:
    if not is_short:
        advice = "For a text that was read through, put it in a transcript beside each recording."
        raise table.fault(line, f"is too long: an item may have {LONGEST_ITEM} words at most. {advice}")


def read_word_list(path: Path) -> WordList:
    table = _read_table(path)
    require(table.lines, f"{path}: holds no words.")
    rows = table.rows() if table.header else _plain_rows(table)
    rows = {line: {name: from_inert(cell) for name, cell in row.items()} for line, row in rows.items()}
    text_column = _text_column(table, rows) if table.header else "word"
    phones_column = next((name for name in table.columns if name.lower() == "phones"), "")
    columns = [name for name in table.columns if name not in (text_column, phones_column)]
    for line, row in rows.items():
        _check_length(table, line, len(row[text_column]) <= _MOST_CHARACTERS)
    spellings = {line: "" if text_column == phones_column else row[text_column] for line, row in rows.items()}
    spellings = without_numbering(table, spellings)
    check_spoken(table, {line: text for line, text in spellings.items() if not rows[line].get(phones_column)})
    items: list[Item] = []
    kinds: dict[tuple[str, ...], int] = {}
    for line, row in rows.items():
        phones = row.get(phones_column, "")
        words = tuple(split_words(spellings[line]) or split_words(phones.replace(" ", "")))
        _check_length(table, line, len(words) <= LONGEST_ITEM)
        if words:
            number = len(items) + 1
            cells = {name: row[name] for name in columns}
            kind = kinds.setdefault(tuple(map(word_key, [spellings[line], phones, *cells.values()])), number)
            items.append(Item(number, kind, words, phones, cells))
    require(items, f"{path}: holds no words.")
    return WordList(path, items, columns)
