"""A corpus by its settings."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from stopnet.corpus.aligned import Layout, read_textgrid_corpus
from stopnet.corpus.phones import PhoneSet, guess_phones, load_phones
from stopnet.corpus.stops import Stop, find_stops
from stopnet.corpus.timit import read_sample, read_timit
from stopnet.corpus.utterance import Utterance
from stopnet.errors import require


@dataclass(frozen=True)
class Corpus:
    """`title` names the corpus beside every figure that is measured on it."""

    title: str
    utterances: list[Utterance]
    phones: PhoneSet

    @property
    def speakers(self) -> list[str]:
        return sorted({utterance.speaker for utterance in self.utterances})

    @property
    def identity(self) -> object:
        """The audio, the labels and their meaning, for a cache's key."""
        return [(each.path, each.channel, each.speaker, repr(each.phones)) for each in self.utterances], self.phones

    @property
    def stops(self) -> list[Stop]:
        return [stop for utterance in self.utterances for stop in find_stops(utterance, self.phones)]

    def only(self, keep: Iterable[bool]) -> "Corpus":
        return replace(self, utterances=list(itertools.compress(self.utterances, keep)))


@dataclass(frozen=True)
class Source(Layout):
    """`hint` tells a user who gave no `root` what to supply."""

    name: str = "sample"
    root: str | None = None
    include_sa: bool = False
    phones: str | None = None
    hint: str = ""

    def read(self) -> Corpus:
        require(self.name in ("sample", "timit", "textgrid"), f"There is no corpus called {self.name!r}.")
        if self.name == "sample":
            require(self.root is None, "corpus.root needs corpus=timit or corpus=textgrid.")
            return Corpus("the 16-speaker TIMIT sample", read_sample(self.include_sa), load_phones("timit"))
        require(self.root, f"corpus={self.name} needs corpus.root=DIR. {self.hint}".strip())
        root = Path(self.root or "").expanduser()
        if self.name == "timit":
            utterances, phones = read_timit(root, self.include_sa), load_phones("timit")
        else:
            utterances = read_textgrid_corpus(root, self)
            phones = load_phones(self.phones) if self.phones else guess_phones(utterances)
        count = len({utterance.speaker for utterance in utterances})
        return Corpus(f"{root.resolve().name} ({count} speaker{'s' * (count > 1)})", utterances, phones)
