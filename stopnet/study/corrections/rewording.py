"""What a user has heard: a word that they confirm loses its doubt, and one that they correct relabels its stops.

A decision about a word is made on one of its stops, and holds for all of them.
"""

from bisect import bisect_right, insort
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from stopnet.alignment.vocabulary import Vocabulary
from stopnet.alignment.words import FAULTS
from stopnet.audio.units import SAMPLE_RATE, in_samples
from stopnet.labels.transcripts import split_words, word_key
from stopnet.labels.word_lists import LONGEST_ITEM, Item
from stopnet.measuring.columns import Row, doubts_of
from stopnet.measuring.words import TimedWord, list_cells, stop_cells, word_at, word_of
from stopnet.phonetics.stops import intervals_near
from stopnet.study.corrections.decided import with_doubts
from stopnet.study.corrections.entries import Correction

NOT_IN_ITS_WORD = "no such stop in its word"
_OF_THE_PHONE = (
    "phone",
    "previous_phone",
    "following_phone",
    "labelled_place",
    "labelled_voicing",
    "labelled_laryngeal",
    "word_position",
)
NEIGHBOURS = 8  # rows on each side of a row, among which are the others of its word
_LONGEST_WORD = SAMPLE_RATE  # samples between two added stops of one word


class Heard(NamedTuple):
    """A word that a user has heard, its `item` if it is listed, and the cells of its `stops`, if it is pronounced."""

    label: str
    item: Item | None
    stops: list[Row] | None

    @classmethod
    def of(cls, label: str, number: int | None, vocabulary: Vocabulary) -> "Heard":
        """Look a word up. Of several items that have it, take the one with this `number`, or else the first."""
        listed = vocabulary.items_with(label)
        preferred = [pair for pair in listed if pair[0].number == number]
        item, word = next(iter(preferred or listed), (None, vocabulary.lexicon[label]))
        return cls(word.label, item, stop_cells(word, vocabulary.lexicon.phones) if word.pronunciations else None)

    def is_in(self, row: Row, word: TimedWord, vocabulary: Vocabulary) -> bool:
        """Say whether this is the word that stopnet found there."""
        kind = vocabulary.kind_of(word.cells.get("item"))
        is_that_item = kind is None or (self.item is not None and self.item.kind == kind)
        return word_key(self.label) == word_key(row["word"]) and is_that_item


def _same_stop(row: Row, neighbours: Sequence[Row], stops: Sequence[Row]) -> Row | None:
    """Return the one of another word's `stops` that has the row's position, among the `neighbours` in its word."""
    if not row["phone"]:
        return None
    alike = [stop for stop in stops if stop["word_position"] == row["word_position"]]
    starts = [each["start"] for each in neighbours if each["word_position"] == row["word_position"]]
    return alike[sorted(starts).index(row["start"])] if len(alike) == len(starts) else None


def _relabelled(row: Row, stop: Row | None) -> Row:
    """Return the row with the labels of another `stop`, or with none. A neighbour outside the word stays."""
    cells = {name: stop[name] if stop else "" for name in _OF_THE_PHONE}
    for name, position in (("previous_phone", "initial"), ("following_phone", "final")):
        if cells["word_position"] == row["word_position"] == position:
            cells[name] = row[name]
    if cells["following_phone"] != row["following_phone"]:
        cells |= {"stress": None, "vowel_ms": None}
    elif stop and stop["following_phone"]:  # The vowel is the same, but its stress may not be.
        cells["stress"] = stop["stress"]
    return row | cells


def _renumbered(words: Sequence[TimedWord]) -> list[TimedWord]:
    """Count each item's readings again, in the order of time, but with those last that are probably not its own."""
    counts = Counter[int]()
    repetitions: dict[tuple[int, int], int] = {}
    for word in sorted(words, key=lambda word: word.doubt in FAULTS):
        if (reading := word.reading) and reading not in repetitions:
            counts[reading[0]] += 1
            repetitions[reading] = counts[reading[0]]
    return [
        word._replace(cells=word.cells | {"repetition": repetitions[word.reading]}) if word.reading else word
        for word in words
    ]


class Rewording:
    """One speaker's words in a recording, after their `entries` about words, of which each comes with its row.

    If the phones were `aligned` from the words, they change with them. A user's own phone labels stay. `labels` is
    the speaker's tier of words, which has the edges of any word that is neither aligned nor listed.
    """

    def __init__(
        self,
        words: Sequence[TimedWord],
        entries: Sequence[tuple[Correction, Row]],
        vocabulary: Vocabulary,
        aligned: bool,
        labels: Sequence[Sequence[Any]],
    ) -> None:
        self.vocabulary = vocabulary
        self.is_aligned = aligned
        self.automatic_words = words
        self.words = list(words)
        self._entries: dict[int, Correction] = {}  # the latest about each word, by the word's start
        self._corrections: dict[int, Heard] = {}  # each word that was heard to be another, by its start
        for entry, row in sorted(entries, key=lambda pair: pair[1]["start"]):
            if self._index_of(row) is None:
                self._make_room(entry, row, labels)
        for number, (entry, row) in enumerate(sorted(entries, key=lambda pair: pair[0].time_of_word), 1):
            self._take_in(entry, row, repetition=-number)
        if entries:
            self.words = _renumbered(self.words)

    def _index_of(self, row: Row) -> int | None:
        return word_at(self.words, max(in_samples(row["end"]) - 1, in_samples(row["start"])))

    def _make_room(self, entry: Correction, row: Row, labels: Sequence[Sequence[Any]]) -> None:
        """Give a word to a stop that lies in none.

        That is its interval among the `labels`, or the word of the stop before it, if this is another of its stops.
        """
        start = in_samples(row["start"])
        end = in_samples(row["end"]) + 1
        for first, last, label in intervals_near(labels, start, end):
            if first < end - 1 <= last and len(split_words(label)) == 1 and label == row["word"]:
                insort(self.words, TimedWord(first, last, "", {}), key=lambda word: word.start)
                return
        index = bisect_right(self.words, start, key=lambda word: word.start)
        before = self.words[index - 1] if index else None
        if before and (other := self._entries.get(before.start)) and start - before.end < _LONGEST_WORD:
            is_later_stop = (entry.word_stop or 0) > (other.word_stop or 0)
            if is_later_stop and (entry.word, entry.item) == (other.word, other.item):
                self.words[index - 1] = before._replace(end=end)
                return
        self.words.insert(index, TimedWord(start, end, "", {}))
        self._entries[start] = entry

    def _take_in(self, entry: Correction, row: Row, repetition: int) -> None:
        """Confirm or correct a row's word, with the whole reading of an item. A new reading gets this `repetition`."""
        index = self._index_of(row)
        if index is None:  # Another added word has cut this one short.
            return
        word = self.words[index]
        heard = Heard.of(entry.word, entry.item, self.vocabulary)
        is_confirmed = word.start not in self._corrections and heard.is_in(row, word, self.vocabulary)
        new_reading = list_cells(heard.item) | {"repetition": repetition} if heard.item else {}
        for position in range(max(index - LONGEST_ITEM, 0), min(index + LONGEST_ITEM, len(self.words))):
            each = self.words[position]
            if position == index or (heard.item and word.reading and each.reading == word.reading):
                self.words[position] = each._replace(doubt="", cells=each.cells if is_confirmed else new_reading)
        if not is_confirmed:
            self._corrections[word.start] = heard

    def doubt_of(self, row: Row) -> str:
        """Return any reason that is left to doubt a row's word."""
        word = word_of(row, self.words)
        return word.doubt if word else ""

    def heard_in(self, row: Row, entry: Correction | None) -> tuple[Heard | None, int | None]:
        """Return any word by which a row is relabelled, and which of its stops the row's `entry` says it is."""
        word = word_of(row, self.words)
        heard = self._corrections.get(word.start) if word else None
        if entry and entry.word_stop and (heard is None or word_key(heard.label) == word_key(entry.word)):
            return Heard.of(entry.word, entry.item, self.vocabulary), entry.word_stop
        return heard, None

    def applied_to(self, row: Row, entry: Correction | None, nearby: Sequence[Row]) -> Row:
        """Return a row with the labels and the doubt of its word. `nearby` has the row itself, and those around it."""
        automatic_word = word_of(row, self.automatic_words)
        doubts = [reason for reason in doubts_of(row) if not automatic_word or reason != automatic_word.doubt]
        heard, chosen = self.heard_in(row, entry)
        if heard and (self.is_aligned or not row["phone"]):
            stops = heard.stops or []
            word = word_of(row, self.words)
            neighbours = [each for each in nearby if each["phone"] and word_of(each, self.words) == word]
            stop = stops[chosen - 1] if chosen and chosen <= len(stops) else _same_stop(row, neighbours, stops)
            doubts += [NOT_IN_ITS_WORD] if row["phone"] and stop is None and heard.stops is not None else []
            row = _relabelled(row, stop)
        if heard:
            row = row | {"word": heard.label, "review": "corrected"}
        doubts += filter(None, [self.doubt_of(row)])
        return row if set(doubts) == set(doubts_of(row)) else with_doubts(row, doubts)
