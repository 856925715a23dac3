"""The cells that a row gets from its word: the word's fit, and its item in the word list with that item's columns."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from stopnet.alignment.alignments import Alignment
from stopnet.alignment.lexicon import Word
from stopnet.alignment.words import GOOD_FIT
from stopnet.audio.units import in_samples
from stopnet.labels.transcripts import split_words
from stopnet.labels.word_lists import Item, WordList
from stopnet.measuring.columns import Row, is_column
from stopnet.phonetics.laryngeal import series_of
from stopnet.phonetics.phones import PhoneSet
from stopnet.phonetics.stress import stress_after, without_stress
from stopnet.phonetics.utterance import Interval, Utterance

DESCRIPTIONS = {
    "word_fit": f"How well the word's phones fit its audio, from 0 to 1. Under {GOOD_FIT}, the row is doubtful.",
    "item": "The number of the word's item in the list, counted from 1.",
    "repetition": "Which reading of that item this is in its recording, or among the speaker's clips of one item.",
    "trial": "The train of syllables that holds the stop, counted from 1 in its recording, as in trials.csv.",
    "token_id": "The stop's file and its number there, which join stops.csv and tracks.csv.",
}


class TimedWord(NamedTuple):
    """A word from the sample `start` to `end`, with any reason to `doubt` it, and the `cells` of each row in it."""

    start: int
    end: int
    doubt: str
    cells: dict[str, Any]

    @property
    def reading(self) -> tuple[int, int] | None:
        """The number of the word's item and its repetition, if it is part of one."""
        return (self.cells["item"], self.cells["repetition"]) if "item" in self.cells else None


def _list_column(name: str) -> str:
    return f"list_{name}" if is_column(name.lower()) or name.lower() in DESCRIPTIONS else name


def word_columns(is_aligned: bool, word_list: WordList | None) -> list[str]:
    of_the_list = ["item", "repetition", *map(_list_column, word_list.columns)] if word_list else []
    return ["word_fit", *of_the_list] if is_aligned else of_the_list


def list_cells(item: Item) -> Row:
    """Return the cells that the list gives an item, however often it was said."""
    return {"item": item.number} | {_list_column(name): text for name, text in item.cells.items()}


def item_cells(item: Item | None, repetition: int) -> Row:
    return list_cells(item) | {"repetition": repetition} if item else {}


def stop_cells(word: Word, phones: PhoneSet) -> list[Row]:
    """Return the cells that each stop of a word has from its first pronunciation alone."""
    labels = ["", *next(iter(word.pronunciations), ()), ""]
    return [
        {
            "word": word.label,
            "phone": without_stress(label, phones),
            "previous_phone": without_stress(previous, phones),
            "following_phone": without_stress(following, phones),
            "stress": stress_after(label, following, phones) if phones[following].kind == "vowel" else None,
            "labelled_place": phones[label].place,
            "labelled_voicing": "voiced" if phones.is_voiced(label) else "voiceless",
            "labelled_laryngeal": series_of(label, phones.is_voiced(label)),
            "word_position": "initial" if not previous else "medial" if following else "final",
        }
        for previous, label, following in zip(labels, labels[1:], labels[2:], strict=False)
        if phones[label].kind == "stop"
    ]


def aligned_words(alignment: Alignment) -> list[TimedWord]:
    words = []
    for word in alignment.words:
        cells = {"word_fit": round(word.fit, 3)} | item_cells(word.item, word.repetition)
        words.append(TimedWord(word.interval.start, word.interval.end, word.doubt, cells))
    return words


def listed_words(utterance: Utterance, word_list: WordList) -> list[TimedWord]:
    """Return the intervals of a user's word tier that hold an item of the list."""
    words = [Interval(start, end, word) for start, end, label in utterance.words for word in split_words(label)]
    found = word_list.find([word.label for word in words])
    return [TimedWord(words[at].start, words[at].end, "", item_cells(*found[at])) for at in found]


def word_at(words: Sequence[TimedWord], time: int) -> int | None:
    """Return the index of the word that holds the sample `time`, if one does."""
    index = bisect_right(words, time, key=lambda word: word.start) - 1
    return index if index >= 0 and time < words[index].end else None


def word_of(row: Row, words: Sequence[TimedWord]) -> TimedWord | None:
    """Return the word that holds a row's end, or else its start."""
    for time in (in_samples(row["end"]) - 1, in_samples(row["start"])):
        if (index := word_at(words, time)) is not None:
            return words[index]
    return None


class ClipRepetitions:
    """A counter of repetitions across a speaker's clips, in the order given, since a clip has only one reading."""

    def __init__(self) -> None:
        self._counts = Counter[tuple[str, int]]()

    def count(self, rows: list[Row]) -> int | None:
        """Return which repetition one recording's rows are, if they hold exactly one reading."""
        readings = {(row["speaker"], row["item"], row.get("repetition")) for row in rows if row.get("item")}
        if len(readings) != 1:
            return None
        speaker, item, _ = readings.pop()
        self._counts[speaker, item] += 1
        return self._counts[speaker, item]


def with_repetition(rows: list[Row], repetition: int | None) -> list[Row]:
    """Return a clip's rows with the `repetition` that `ClipRepetitions` counted, if it counted one."""
    return [row | {"repetition": repetition} if repetition and row["item"] else row for row in rows]
