"""The stops that the bundled place models learn from, and the clips around their bursts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from stopnet.corpus.reading import by_recording
from stopnet.corpus.source import Corpus
from stopnet.landmarks.table import LandmarkTable, edges
from stopnet.model.model import Model
from stopnet.phonetics.notation import MAIN_PLACES, main_place
from stopnet.phonetics.places import CORONAL_TASK, CORONALS
from stopnet.phonetics.stops import Stop, is_vowel
from stopnet.tokens.spans import Span
from stopnet.training.detector.marking import MarkedCorpus
from stopnet.training.mixture import Mixture

LABELS = {"place": list(MAIN_PLACES)}
EXTRA_LABELS = {CORONAL_TASK: list(CORONALS)}
PLACE_COLUMNS = slice(0, len(MAIN_PLACES))
CORONAL_COLUMNS = slice(len(MAIN_PLACES), len(MAIN_PLACES) + len(CORONALS))
_NOT_PREVOCALIC = 0.35  # how often such a stop is drawn, against one before a vowel


class PlaceToken(NamedTuple):
    """A stop of the corpus numbered `source`. `coronal` is one of `CORONALS` where that corpus tells them apart."""

    stop: Stop
    source: int
    coronal: str
    is_prevocalic: bool


@dataclass(frozen=True)
class PlaceTokens:
    """Every stop of some `corpora` that has a burst and one of the main places, and each corpus's share of the draws.

    Args:
        encoded: `(tokens, size)`: each one's features from a pretrained encoder, once they have been computed.
        answers: `(tokens, 5)`: the logits of a teacher that was not trained on that token's speaker, if there is one.
    """

    corpora: list[Corpus]
    weights: list[float]
    tokens: list[PlaceToken]
    encoded: Tensor | None = None
    answers: Tensor | None = None

    @classmethod
    def of(cls, marked: Sequence[MarkedCorpus], weights: Sequence[float]) -> "PlaceTokens":
        tokens = []
        for source, (corpus, stops) in enumerate(marked):
            has_contrast = corpus.has_four_places
            for stop in stops:
                if stop.landmarks.burst is not None and main_place(stop.place):
                    coronal = stop.place if has_contrast and stop.place in CORONALS else ""
                    is_prevocalic = is_vowel(stop.following, corpus.phones)
                    tokens.append(PlaceToken(stop, source, coronal, is_prevocalic))
        return cls([each.corpus for each in marked], list(weights), tokens)

    def __getitem__(self, rows: Tensor) -> "PlaceTokens":
        return replace(
            self,
            tokens=[self.tokens[row] for row in rows.tolist()],
            encoded=None if self.encoded is None else self.encoded[rows],
            answers=None if self.answers is None else self.answers[rows],
        )

    def rows_in(self, corpora: Sequence[Corpus]) -> Tensor:
        """The indices of the tokens that lie in these parts of the same corpora."""
        utterances = {id(utterance) for corpus in corpora for utterance in corpus.utterances}
        return torch.tensor([id(token.stop.utterance) in utterances for token in self.tokens]).nonzero()[:, 0]

    def within(self, corpora: Sequence[Corpus]) -> "PlaceTokens":
        return replace(self[self.rows_in(corpora)], corpora=list(corpora))

    @property
    def identity(self) -> object:
        """With that of the corpora, all that decides the clips and their labels."""
        return self.weights, torch.tensor([token.stop.landmarks.burst for token in self.tokens])

    @property
    def has_coronals(self) -> bool:
        return any(token.coronal for token in self.tokens)

    def truth(self) -> Tensor:
        """`(tokens, 5)`: 1 at each token's place, and at its kind of coronal if that is known."""
        return torch.tensor(
            [
                [main_place(token.stop.place) == place for place in MAIN_PLACES]
                + [token.coronal == coronal for coronal in CORONALS]
                for token in self.tokens
            ]
        ).float()

    def mixture(self, epoch_size: int, rows: Tensor) -> Mixture:
        """For examples that are these `rows` of the tokens. A corpus's places are drawn equally often."""
        sources = torch.tensor([token.source for token in self.tokens])
        classes = self.truth().unique(dim=0, return_inverse=True)[1]
        preferences = torch.tensor([1.0 if token.is_prevocalic else _NOT_PREVOCALIC for token in self.tokens])
        return Mixture(sources[rows], self.weights, epoch_size, classes[rows], preferences[rows])

    def cut(self, model: Model, margin: int) -> Tensor:
        """`(tokens, samples)`: what `model` hears of each, with `margin` more samples on both sides."""
        span = Span.heard_by(model)
        stops = [token.stop for token in self.tokens]
        bounds = span.bounds(LandmarkTable.from_rows(stop.landmarks for stop in stops), edges(stops))
        clips = []
        for audio, run in by_recording([stop.utterance for stop in stops], "Cutting tokens"):
            clips.append(span.cut(audio, bounds[run], model.segment_front_end, margin).waveforms)
        return torch.cat(clips)
