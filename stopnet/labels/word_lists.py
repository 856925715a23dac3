"""A word list holds what speakers read aloud, as one item a line or as a table from a spreadsheet."""

import functools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from stopnet.labels.transcripts import split_words, word_key
from stopnet.runtime.errors import require
from stopnet.runtime.files import from_inert, read_table, read_text
from stopnet.runtime.grouping import grouped

MOST_ITEMS = 5000
LONGEST_ITEM = 50  # words
TEXT_COLUMNS = ("word", "words", "sentence", "text", "stimulus", "item", "phones")  # The first one present is used.
_MOST_BYTES = 20_000_000
_NUMBERING = re.compile(r"^\s*[0-9]+[.)]\s+")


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


def _letter_runs(text: str) -> tuple[str, ...]:
    """Return the keys of a text's words, splitting also at digits, hyphens and full stops, as file names do."""
    return tuple(map(word_key, split_words(re.sub(r"[-0-9.]", " ", text))))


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
    def _by_letters(self) -> dict[tuple[str, ...], list[Item]]:
        return dict(grouped(self.items, lambda item: _letter_runs(item.text)))

    def named_by(self, name: str) -> list[Item]:
        """Return the items that a file's name holds, keeping only those with the most words."""
        runs = _letter_runs(name)
        for length in range(len(runs), 0, -1):
            parts = dict.fromkeys(runs[start : start + length] for start in range(len(runs) - length + 1))
            if items := [item for part in parts for item in self._by_letters.get(part, [])]:
                return items
        return []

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


def _read_rows(path: Path) -> list[dict[str, str]]:
    """Return each line's cells by their columns' names. A plain list has the one column `word`."""
    lines = [line for line in read_text(path).splitlines() if line.strip()]
    header, *body = read_table(path, TEXT_COLUMNS).lines or [[]]
    names = [name for name in header if name]
    is_saved_table = path.suffix.lower() in (".csv", ".tsv")
    if len(names) > 1 or (names and is_saved_table and len(body) == len(lines) - 1):
        folded = [name.lower() for name in names]
        repeated = [name for name in names if folded.count(name.lower()) > 1]
        require(not repeated, f"{path}: has more than one column called {next(iter(repeated), '')!r}.")
        for line in body:
            require(not any(line[len(header) :]), f"{path}: the row of {line[0]!r} has more cells than the header.")
        padded = [line + [""] * len(header) for line in body if line != header or len(names) == 1]
        return [{name: from_inert(cell) for name, cell in zip(header, line, strict=False) if name} for line in padded]
    delimiters = r"\w.*[,;\t].*\w" if is_saved_table else r"\w.*\t.*\w"
    advice = "Call the column of the words `word`, in its first line."
    require(not all(re.search(delimiters, line) for line in lines or [""]), f"{path}: has several columns. {advice}")
    return [{"word": _NUMBERING.sub("", line)} for line in lines]


def read_word_list(path: Path) -> WordList:
    require(path.is_file(), f"{path}: no such word list. Give --words again, or --reset words.")
    too_many = f"{path}: a word list may have {MOST_ITEMS:,} items at most."
    require(path.stat().st_size <= _MOST_BYTES, too_many)
    require(path.suffix.lower() not in (".xlsx", ".xls", ".ods", ".numbers"), f"{path}: save it as CSV.")
    rows = _read_rows(path)
    require(len(rows) <= MOST_ITEMS, too_many)
    require(rows, f"{path}: holds no words.")
    names = {name.lower(): name for name in rows[0]}
    text_column = next(names[name] for name in TEXT_COLUMNS if name in names)
    phones_column = names.get("phones", "")
    columns = [name for name in rows[0] if name not in (text_column, phones_column)]
    items: list[Item] = []
    kinds: dict[tuple[str, ...], int] = {}
    for row in rows:
        phones = row.get(phones_column, "")
        spelling = "" if text_column == phones_column else row[text_column]
        words = tuple(split_words(spelling) or split_words(phones.replace(" ", "")))
        advice = "For a text that was read through, put it in a transcript beside each recording."
        require(len(words) <= LONGEST_ITEM, f"{path}: an item may have {LONGEST_ITEM} words at most. {advice}")
        if words:
            number = len(items) + 1
            kind = kinds.setdefault(tuple(map(word_key, row.values())), number)
            items.append(Item(number, kind, words, phones, {name: row[name] for name in columns}))
    require(items, f"{path}: holds no words.")
    return WordList(path, items, columns)
