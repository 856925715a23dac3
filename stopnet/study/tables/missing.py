"""Which items of the list each session lacks, after the user's corrections."""

import functools
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from stopnet.alignment.vocabulary import Vocabulary
from stopnet.labels.word_lists import Item
from stopnet.measuring.columns import Row
from stopnet.measuring.findings import SpeakerLabels
from stopnet.measuring.targets import is_target
from stopnet.measuring.words import TimedWord, list_cells, stop_cells
from stopnet.runtime.grouping import grouped
from stopnet.study.store.records import Unsaid
from stopnet.study.tables.table import Saved

MISSING_COLUMNS = ["speaker", "item", "word", "reason", "file"]
DOUBTFUL = "doubtful"


@dataclass(frozen=True)
class Reader:
    """One speaker of one recording, who may have read items of the list in `vocabulary`."""

    saved: Saved
    speaker: SpeakerLabels
    vocabulary: Vocabulary

    @property
    def words(self) -> list[TimedWord]:
        """The speaker's words that are parts of items, as the user has corrected them."""
        words = (self.saved.result.words | self.saved.corrected.words).get(self.speaker.owner, [])
        return [word for word in words if word.reading]

    @property
    def unsaid(self) -> list[Unsaid]:
        return [each for each in self.saved.corrected.unsaid if each.owner == self.speaker.owner]

    @functools.cached_property
    def readings(self) -> list[tuple[int | None, bool]]:
        """Each reading's `Item.kind`, and whether it is in doubt."""
        by_reading = grouped(self.words, lambda word: word.reading).values()
        kind_of = self.vocabulary.kind_of
        return [(kind_of(words[0].cells["item"]), any(word.doubt for word in words)) for words in by_reading]


class Missing(NamedTuple):
    """A reading of an `item` that a `session` lacks for some `reason`. `rank` counts those of its kind, from 0."""

    session: "Session"
    item: Item
    reason: str
    rank: int

    def __str__(self) -> str:
        return f"{self.session.file or self.session.speaker}: {self.item.text} ({self.reason})"

    @property
    def cells(self) -> list[Any]:
        """The line of `missing_items.csv`, under `MISSING_COLUMNS`."""
        return [self.session.speaker, self.item.number, self.item.text, self.reason, self.session.file]


class Session:
    """The `readers` who together should have read the whole list. They are one speaker, in one recording or more."""

    def __init__(self, readers: Sequence[Reader]) -> None:
        self.readers = readers
        self.vocabulary = readers[0].vocabulary
        self.speaker = readers[0].speaker.speaker
        self.file = readers[0].saved.known.file if len(readers) == 1 else ""
        readings = [reading for reader in readers for reading in reader.readings]
        self._said = Counter(kind for kind, _ in readings)
        self._doubtful = Counter(kind for kind, is_doubtful in readings if is_doubtful)

    def target_stops(self, item: Item) -> Iterator[tuple[Row, int]]:
        """Yield the cells of each stop of an item that the study is about, and which stop of its word that is."""
        phones = self.vocabulary.lexicon.phones
        target = self.readers[0].saved.result.options.get("target", [])
        for word in self.vocabulary.words_of(item):
            for number, cells in enumerate(stop_cells(word, phones), 1):
                if is_target(row := list_cells(item) | cells, target, phones):
                    yield row, number

    def unsaid_stops(self) -> Iterator[Row]:
        """Yield each target stop of a reading that was not found. An item is expected as often as is usual here."""
        listed = Counter(item.kind for item in self.vocabulary.items)
        repetitions = [self._said[kind] // count for kind, count in listed.items() if self._said[kind]]
        usual = max(statistics.median_low(repetitions or [1]), 1)
        for kind, count in listed.items():
            targets = [row for row, _ in self.target_stops(self.vocabulary.items[kind - 1])]
            yield from targets * (usual * count - self._said[kind])

    def missing(self) -> Iterator[Missing]:
        """Yield each reading that is missing or in doubt. An item that is listed three times needs three."""
        unsaid = Counter(self.vocabulary.kind_of(each.item) for reader in self.readers for each in reader.unsaid)
        needed = Counter[int]()
        for item in self.vocabulary.items:
            rank = needed[item.kind] - self._said[item.kind]
            needed[item.kind] += 1
            if rank >= 0:
                is_known = any(word.pronunciations for word in self.vocabulary.words_of(item))
                reason = "not found" if is_known else "no pronunciation"
                yield Missing(self, item, "not said" if rank < unsaid[item.kind] else reason, rank)
            elif rank >= -self._doubtful[item.kind]:
                yield Missing(self, item, DOUBTFUL, rank)


def sessions_of(readers: Iterable[Reader]) -> list[Session]:
    """Return the sessions. A speaker's recordings are one, unless most of them each have over half of the items."""
    sessions = []
    for own in grouped(readers, lambda reader: (reader.vocabulary, reader.speaker.speaker)).values():
        listed = len({item.kind for item in own[0].vocabulary.items})
        usually_read = statistics.median_low(len({kind for kind, _ in reader.readings}) for reader in own)
        sessions += [Session([reader]) for reader in own] if 2 * usually_read > listed else [Session(own)]
    return sessions
