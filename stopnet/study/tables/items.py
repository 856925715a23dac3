"""These tables say how each of a study's words was pronounced, and which items each speaker lacks."""

import contextlib
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from stopnet.alignment.vocabulary import Vocabulary, load_vocabulary, pronunciation_lines
from stopnet.labels.transcripts import word_key
from stopnet.labels.word_lists import Item, VocabularyNames
from stopnet.measuring.columns import Row
from stopnet.measuring.options import Options
from stopnet.measuring.targets import is_target
from stopnet.measuring.words import list_cells
from stopnet.runtime.errors import StopnetError
from stopnet.study.report.groups import NOT_SAID
from stopnet.study.store.records import KnownRecording, Result

PRONUNCIATION_COLUMNS = ["word", "phones", "source"]
LACKING_COLUMNS = ["speaker", "item", "word", "reason"]


def _stops_of(item: Item, vocabulary: Vocabulary) -> Iterator[Row]:
    """Yield the cells that each stop of an item would have from its labels alone."""
    for word in vocabulary.words_of(item):
        labels = ["", *next(iter(word.pronunciations), ()), ""]
        for previous, label, following in zip(labels, labels[1:], labels[2:], strict=False):
            phone = vocabulary.lexicon.phones[label]
            if phone.kind == "stop":
                yield list_cells(item) | {
                    "status": NOT_SAID,
                    "word": word.label,
                    "phone": label,
                    "previous_phone": previous,
                    "following_phone": following,
                    "labelled_place": phone.place,
                    "labelled_voicing": "voiced" if phone.voiced else "voiceless",
                    "word_position": "initial" if not previous else "medial" if following else "final",
                }


@dataclass
class _Readings:
    """The counts of a speaker's readings by `Item.kind`, with one `known` recording and its `target` option."""

    known: KnownRecording
    target: list[str]
    sure: Counter[int] = field(default_factory=Counter)
    doubtful: Counter[int] = field(default_factory=Counter)


class WordTables:
    """A collector of the words of every result, from which the tables are made."""

    def __init__(self) -> None:
        self._lines: dict[tuple[str, str], tuple[str, str, str]] = {}
        self._vocabularies: dict[VocabularyNames, Vocabulary | None] = {}
        self._readings: dict[tuple[Vocabulary, str], _Readings] = {}

    def _note(self, lines: Iterable[Any]) -> None:
        for word, phones, source in lines:
            self._lines.setdefault((word_key(word), phones), (word, phones, source))

    def _vocabulary_of(self, names: VocabularyNames) -> Vocabulary | None:
        """Load a vocabulary once. Return None if its files can no longer be read, which planning has reported."""
        if names not in self._vocabularies:
            self._vocabularies[names] = None
            with contextlib.suppress(StopnetError):
                vocabulary = self._vocabularies[names] = load_vocabulary(names)
                self._note([] if vocabulary.lexicon.is_empty else pronunciation_lines(vocabulary.listed_words))
        return self._vocabularies[names]

    def add(self, known: KnownRecording, result: Result) -> None:
        options = Options(**result.options)
        vocabulary = self._vocabulary_of(VocabularyNames.of(options))
        self._note(result.pronunciations)
        if vocabulary is None or vocabulary.word_list is None or vocabulary.checksum != result.vocabulary:
            return
        for speaker in result.speakers:
            words = [word for word in result.words.get(speaker.owner, []) if "item" in word.cells]
            readings = {(word.cells["item"], word.cells["repetition"]) for word in words}
            doubtful = {(word.cells["item"], word.cells["repetition"]) for word in words if word.is_doubtful}
            counts = self._readings.setdefault((vocabulary, speaker.speaker), _Readings(known, options.target))
            counts.sure.update(vocabulary.items[number - 1].kind for number, _ in readings - doubtful)
            counts.doubtful.update(vocabulary.items[number - 1].kind for number, _ in doubtful)

    @property
    def pronunciations(self) -> list[tuple[str, str, str]]:
        return list(self._lines.values())

    @property
    def sources(self) -> list[str]:
        """The distinct sources that the pronunciations came from."""
        return list(dict.fromkeys(source for _, phones, source in self._lines.values() if phones))

    def unsaid_stops(self) -> Iterator[tuple[Row, KnownRecording]]:
        """Yield a row for each target stop of a reading that was not found, with one of its speaker's recordings.

        An item is expected as often as the speaker usually read a line of the list.
        """
        for (vocabulary, speaker), readings in self._readings.items():
            listed = Counter(item.kind for item in vocabulary.items)
            said = readings.sure + readings.doubtful
            usual = max(statistics.median_low([said[kind] // listed[kind] for kind in said] or [1]), 1)
            for kind, count in listed.items():
                rows = _stops_of(vocabulary.items[kind - 1], vocabulary)
                targets = [row for row in rows if is_target(row, readings.target, vocabulary.lexicon.phones)]
                for row in targets * (usual * count - said[kind]):
                    yield row | {"speaker": speaker, "file": readings.known.file}, readings.known

    def lacking(self) -> Iterator[list[Any]]:
        """Yield a row of `LACKING_COLUMNS` for each missing reading. An item listed three times needs three."""
        for (vocabulary, speaker), readings in self._readings.items():
            needed = Counter[int]()
            for item in vocabulary.items:
                needed[item.kind] += 1
                shortfall = needed[item.kind] - readings.sure[item.kind]
                if shortfall > readings.doubtful[item.kind]:
                    is_known = any(word.pronunciations for word in vocabulary.words_of(item))
                    yield [speaker, item.number, item.text, "not found" if is_known else "no pronunciation"]
                elif shortfall > 0:
                    yield [speaker, item.number, item.text, "doubtful"]
