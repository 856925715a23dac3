"""This module reads the corpus that a configuration describes."""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from stopnet.corpus.identity import Speaker, identify_speakers
from stopnet.corpus.textgrid_corpus import Aligner, read_textgrid_corpus
from stopnet.corpus.timit import read_sample, read_timit
from stopnet.labels.options import LabelOptions
from stopnet.labels.word_lists import VocabularyNames
from stopnet.phonetics.alphabets import count_labels, describe_reading, unknown_labels
from stopnet.phonetics.phones import PhoneSet, load_phones
from stopnet.phonetics.places import contrasts_retroflexes, count_coronals
from stopnet.phonetics.stops import Stop, find_stops
from stopnet.phonetics.utterance import Utterance
from stopnet.runtime.errors import require
from stopnet.runtime.progress import say


@dataclass(frozen=True)
class Corpus:
    """A set of labelled utterances from one `folder`. Its `title` names it beside every figure measured on it."""

    title: str
    utterances: list[Utterance]
    phones: PhoneSet
    folder: str = ""

    @functools.cached_property
    def identities(self) -> dict[str, Speaker]:
        """The identity that tells each speaker from others of their name, in the order of `speakers`."""
        return identify_speakers(self.utterances, self.folder)

    @property
    def has_marks(self) -> bool:
        return any(utterance.marks for utterance in self.utterances)

    @property
    def has_four_places(self) -> bool:
        return contrasts_retroflexes(count_coronals(self.phones, count_labels(self.utterances)))

    @property
    def speakers(self) -> list[str]:
        return sorted({utterance.speaker for utterance in self.utterances})

    @property
    def identity(self) -> object:
        """A value for a cache's key, made of the audio's paths, the labels and their phone set."""
        parts = [
            (each.path, each.channel, each.speaker, repr(each.phones), repr(each.marks)) for each in self.utterances
        ]
        return parts, self.phones

    @property
    def stops(self) -> list[Stop]:
        return [stop for utterance in self.utterances for stop in find_stops(utterance, self.phones)]

    @property
    def unknown_labels(self) -> Counter[str]:
        return unknown_labels(self.phones, count_labels(self.utterances))

    def thinned(self, most: int) -> "Corpus":
        """Return a copy that keeps at most `most` evenly spaced utterances."""
        return replace(self, utterances=self.utterances[:: math.ceil(len(self.utterances) / most) or 1])

    def only(self, keep: Iterable[bool]) -> "Corpus":
        return replace(self, utterances=list(itertools.compress(self.utterances, keep)))


@dataclass(frozen=True)
class Source(LabelOptions):
    """The `corpus` group of the configuration, which says where a corpus is and how to read it.

    Args:
        name: `sample`, `timit` or `textgrid`.
        root: The folder of the audio.
        labels: A folder of TextGrids, if they are not beside the audio.
        include_sa: Whether to keep the two sentences that all TIMIT speakers read.
        unit: What its title counts, if each of its speakers stands for something else.
        model_labelled: Whether its title says that a program made its labels.
        hint: A sentence that tells a user who gave no `root` what to supply.

    The other arguments are those of `LabelOptions`.

    Example:
        >>> from stopnet.corpus.source import Source
        >>> corpus = Source(name="sample").read()
        >>> len({utterance.speaker for utterance in corpus.utterances})
        16
    """

    name: str = "sample"
    root: str | None = None
    labels: str | None = None
    include_sa: bool = False
    hint: str = ""
    unit: str = "speaker"
    model_labelled: bool = False

    @property
    def has_vocabulary(self) -> bool:
        return any(VocabularyNames.of(self))

    def read(self, align: Aligner | None = None) -> Corpus:
        layout = self.layout
        require(self.name in ("sample", "timit", "textgrid"), f"There is no corpus called {self.name!r}.")
        require(self.name == "textgrid" or not self.labels, "corpus.labels needs corpus=textgrid.")
        needs = "corpus.words, corpus.dictionary and corpus.language need"
        require(self.name == "textgrid" or not self.has_vocabulary, f"{needs} corpus=textgrid.")
        require(align or not self.has_vocabulary, f"{needs} an aligner: use stopnet.alignment.corpora.read_corpus.")
        if self.name == "sample":
            require(self.root is None, "corpus.root needs corpus=timit or corpus=textgrid.")
            return Corpus("the 16-speaker TIMIT sample", read_sample(self.include_sa), load_phones("timit"))
        require(self.root, f"corpus={self.name} needs corpus.root=DIR. {self.hint}".strip())
        folders = [Path(folder).expanduser() for folder in (self.root, self.labels) if folder]
        if self.name == "timit":
            utterances = read_timit(folders[0], self.include_sa)
            phones = load_phones("timit")
        else:
            chosen = load_phones(self.phones) if self.phones else None
            utterances, phones = read_textgrid_corpus(folders, layout, chosen, align)
            say(describe_reading(phones, count_labels(utterances), chosen is None, "corpus.phones"))
        count = len({utterance.speaker for utterance in utterances})
        labelling = ", model-labelled" if align or self.model_labelled else ""
        title = f"{folders[0].resolve().name} ({count} {self.unit}{'s' if count > 1 else ''}{labelling})"
        return Corpus(title, utterances, phones, str(folders[0].resolve()))
