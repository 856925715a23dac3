"""These tables say how each of a study's words was pronounced, and which items each speaker lacks."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from stopnet.alignment.vocabulary import Vocabulary, load_vocabulary, pronunciation_lines
from stopnet.labels.transcripts import word_key
from stopnet.labels.word_lists import VocabularyNames
from stopnet.measuring.columns import Row
from stopnet.measuring.options import Options
from stopnet.runtime.errors import StopnetError
from stopnet.study.report.groups import NOT_SAID
from stopnet.study.store.records import KnownRecording
from stopnet.study.tables.missing import Missing, Reader, Session, sessions_of
from stopnet.study.tables.table import Saved

PRONUNCIATION_COLUMNS = ["word", "phones", "source"]


class WordTables:
    """A collector of the words of every result, from which the tables are made."""

    def __init__(self) -> None:
        self._lines: dict[tuple[str, str], tuple[str, str, str]] = {}
        self._vocabularies: dict[VocabularyNames, Vocabulary | None] = {}
        self._readers: list[Reader] = []

    def _note(self, lines: Iterable[Any]) -> None:
        for word, phones, source in lines:
            self._lines.setdefault((word_key(word), phones), (word, phones, source))

    def vocabulary_of(self, options: Options) -> Vocabulary | None:
        """Load a vocabulary once. Return None if its files can no longer be read, which planning has reported."""
        names = VocabularyNames.of(options)
        if names not in self._vocabularies:
            self._vocabularies[names] = None
            with contextlib.suppress(StopnetError):
                vocabulary = self._vocabularies[names] = load_vocabulary(names)
                self._note([] if vocabulary.lexicon.is_empty else pronunciation_lines(vocabulary.listed_words))
        return self._vocabularies[names]

    def add(self, saved: Saved) -> None:
        vocabulary = self.vocabulary_of(Options(**saved.result.options))
        self._note(saved.result.pronunciations)
        if vocabulary and vocabulary.word_list and vocabulary.checksum == saved.result.vocabulary:
            self._readers += [Reader(saved, speaker, vocabulary) for speaker in saved.result.speakers]

    @property
    def pronunciations(self) -> list[tuple[str, str, str]]:
        return list(self._lines.values())

    @property
    def sources(self) -> list[str]:
        """The distinct sources that the pronunciations came from."""
        return list(dict.fromkeys(source for _, phones, source in self._lines.values() if phones))

    @property
    def sessions(self) -> list[Session]:
        return sessions_of(self._readers)

    def unsaid_stops(self) -> Iterator[tuple[Row, KnownRecording]]:
        """Yield a row for each target stop of a reading that was not found, with one of its session's recordings."""
        for session in self.sessions:
            known = session.readers[0].saved.known
            for row in session.unsaid_stops():
                yield row | {"status": NOT_SAID, "speaker": session.speaker, "file": known.file}, known

    def lacking(self) -> list[Missing]:
        return [missing for session in self.sessions for missing in session.missing()]
