"""The tables about a study's words: how each was pronounced, and which items each speaker lacks."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from stopnet.alignment.lexicon import Word
from stopnet.alignment.materials import Materials, load_materials
from stopnet.corpus.transcripts import word_key
from stopnet.corpus.word_lists import MaterialNames
from stopnet.errors import StopnetError
from stopnet.study.options import Options
from stopnet.study.records import Result

PRONUNCIATION_COLUMNS = ["word", "phones", "source"]
LACKING_COLUMNS = ["speaker", "item", "word", "reason"]


def pronunciation_lines(words: Iterable[Word]) -> list[tuple[str, str, str]]:
    """Under `PRONUNCIATION_COLUMNS`. An unknown word has a line without phones, which a user can fill."""
    lines = {
        (word_key(word.label), phones): (word.label, " ".join(phones), word.source)
        for word in words
        for phones in word.pronunciations or [()]
    }
    return list(lines.values())


@dataclass
class _Readings:
    """How often a speaker said each item, by its number."""

    sure: Counter[int] = field(default_factory=Counter)
    doubtful: Counter[int] = field(default_factory=Counter)


class Vocabulary:
    """Gathers the words of every result."""

    def __init__(self) -> None:
        self._lines: dict[tuple[str, str], tuple[str, str, str]] = {}
        self._materials: dict[MaterialNames, Materials | None] = {}
        self._readings: dict[tuple[Materials, str], _Readings] = defaultdict(_Readings)

    def _note(self, lines: Iterable[Any]) -> None:
        for word, phones, source in lines:
            self._lines.setdefault((word_key(word), phones), (word, phones, source))

    def _materials_of(self, names: MaterialNames) -> Materials | None:
        """None if they can no longer be read, which planning has said."""
        if names not in self._materials:
            self._materials[names] = None
            with contextlib.suppress(StopnetError):
                materials = self._materials[names] = load_materials(names)
                self._note([] if materials.lexicon.is_empty else pronunciation_lines(materials.listed_words))
        return self._materials[names]

    def add(self, result: Result) -> None:
        materials = self._materials_of(MaterialNames.of(Options(**result.options)))
        self._note(result.pronunciations)
        if materials is None or materials.word_list is None or materials.checksum != result.materials:
            return
        for speaker in result.speakers:
            words = [word for word in result.words.get(speaker.owner, []) if "item" in word.cells]
            readings = {(word.cells["item"], word.cells["repetition"]) for word in words}
            doubtful = {(word.cells["item"], word.cells["repetition"]) for word in words if word.is_doubtful}
            own = self._readings[materials, speaker.speaker]
            own.sure.update(materials.items[number - 1].kind for number, _ in readings - doubtful)
            own.doubtful.update(materials.items[number - 1].kind for number, _ in doubtful)

    @property
    def pronunciations(self) -> list[tuple[str, str, str]]:
        return list(self._lines.values())

    def lacking(self) -> Iterator[list[Any]]:
        """Under `LACKING_COLUMNS`. An item that the list has three times needs three readings."""
        for (materials, speaker), readings in self._readings.items():
            needed = Counter[int]()
            for item in materials.items:
                needed[item.kind] += 1
                shortfall = needed[item.kind] - readings.sure[item.kind]
                if shortfall > readings.doubtful[item.kind]:
                    is_known = any(word.pronunciations for word in materials.words_of(item))
                    yield [speaker, item.number, item.text, "not found" if is_known else "no pronunciation"]
                elif shortfall > 0:
                    yield [speaker, item.number, item.text, "doubtful"]
