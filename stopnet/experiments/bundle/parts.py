"""The corpora of the bundled models, and which of their speakers each stage may hear."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from stopnet.audio.units import MS
from stopnet.corpus.source import Corpus
from stopnet.evaluation.splits import deal, number
from stopnet.phonetics.utterance import Interval
from stopnet.runtime.errors import require

_GROUPS = 16  # into which a corpus's speakers are dealt


@dataclass(frozen=True)
class Weights:
    """A corpus's share of the examples of each model."""

    stops: float = 1.0
    landmarks: float = 1.0
    frames: float = 1.0
    aligner: float = 1.0


@dataclass(frozen=True)
class AlignedCorpus:
    """A corpus with TextGrids, in the `folder` of that name.

    Args:
        pretraining: The share of its speakers whom pretraining hears. Only the others are dealt into folds and scored.
        corrected: Whether people corrected its labels, so that they are trusted over a detector.
        delay: The ms by which its labels are early. Many aligners time a frame by its window's start.
        reserved: Speakers whom no model hears.
    """

    folder: str
    weights: Weights = field(default_factory=Weights)
    pretraining: float = 0.0
    corrected: bool = False
    delay: int = 0
    reserved: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        require(0 <= self.pretraining <= 1, f"{self.folder}: pretraining must be a share from 0 to 1.")

    def in_time(self, corpus: Corpus) -> Corpus:
        """With its phones moved by the `delay`."""

        def moved(phone: Interval) -> Interval:
            return phone._replace(start=phone.start + self.delay * MS, end=phone.end + self.delay * MS)

        utterances = [replace(each, phones=tuple(map(moved, each.phones))) for each in corpus.utterances]
        return replace(corpus, utterances=utterances)


class Part(NamedTuple):
    """A corpus with its settings. `folds` has the fold that scores each utterance, or None if it is for pretraining."""

    corpus: Corpus
    about: AlignedCorpus
    folds: list[int | None]

    @classmethod
    def dealt(cls, corpus: Corpus, about: AlignedCorpus, folds: int, seed: int) -> "Part":
        groups = deal(number([utterance.speaker for utterance in corpus.utterances]), _GROUPS, seed).tolist()
        scored_groups = round((1 - about.pretraining) * len(set(groups)))
        return cls(corpus, about, [group % folds if group < scored_groups else None for group in groups])

    def _unreserved(self, chosen: list[bool]) -> Corpus:
        pairs = zip(self.corpus.utterances, chosen, strict=True)
        return self.corpus.only(keep and each.speaker not in self.about.reserved for each, keep in pairs)

    @property
    def pretraining(self) -> Corpus:
        return self._unreserved([fold is None for fold in self.folds])

    def training(self, fold: int | None) -> Corpus:
        """Without a `fold`, it is all that the saved models hear."""
        return self._unreserved([fold is None or own != fold for own in self.folds])

    def calibrating(self, fold: int) -> Corpus:
        """The speakers on whom the doubt of a `fold`'s detector is observed."""
        return self._unreserved([own == fold for own in self.folds])

    def scored(self, fold: int) -> Corpus:
        return self.corpus.only(own == fold for own in self.folds)
