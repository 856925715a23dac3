"""Folds that never score a speaker whom training heard, unless they are asked to hold out only words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from stopnet.phonetics.utterance import Utterance
from stopnet.runtime.errors import require

VALIDATION_UTTERANCES = 100
_SUMMARIES = {
    "standard": "on the standard split",
    "speakers": "speakers held out",
    "speakers_words": "speakers and words held out",
    "languages": "languages held out",
    "words": "within speakers, with only words held out",
}


class Fold(NamedTuple):
    """Masks over the rows. Without `validation` rows, a head chooses its settings on inner folds of `train`."""

    name: str
    train: Tensor
    test: Tensor
    validation: Tensor

    def select(self, rows: Tensor) -> "Fold":
        """The fold over other rows, which `rows` picks from these."""
        return Fold(self.name, self.train[rows], self.test[rows], self.validation[rows])


def number(names: Sequence[str]) -> Tensor:
    """Each name's rank among the distinct names."""
    ranks = {name: rank for rank, name in enumerate(sorted(set(names)))}
    return torch.tensor([ranks[name] for name in names], dtype=torch.long)


def deal(owners: Tensor, groups: int, seed: int) -> Tensor:
    """Deal the distinct `owners` `(rows,)` at random into at most `groups` groups, and return each row's."""
    distinct, index = owners.unique(return_inverse=True)
    order = torch.randperm(len(distinct), generator=torch.Generator().manual_seed(seed))
    return (order % groups).to(owners.device)[index]


def hold_out(speakers: Tensor, utterances: Tensor, seed: int) -> Tensor:
    """A mask of whole speakers for validation: a tenth of them, or enough for about 100 utterances if that is fewer."""
    count = len(speakers.unique())
    require(count > 1, "Validation needs at least two training speakers.")
    share = min(0.1, VALIDATION_UTTERANCES / len(utterances.unique()))
    return deal(speakers, count, seed) < max(round(share * count), 1)


@dataclass(frozen=True)
class SplitPolicy:
    """`name` is `standard`, `speakers`, `speakers_words`, `languages` or `words`.

    `languages` is as `speakers`, for a corpus that is read with each language as one speaker. `words` is for a corpus
    of too few speakers: it holds out words alone, so its figures are within speakers. With no `folds`, each speaker or
    word is held out alone.

    On the standard split, the development speakers are used to `tune`, or to `score` as part of the test set.

    Example:
        >>> folds = SplitPolicy("speakers", folds=4).split_utterances(corpus.utterances, seed=0)
    """

    name: str = "speakers"
    folds: int | None = None
    development: str = "tune"

    def __post_init__(self) -> None:
        require(self.name in _SUMMARIES, f"There is no protocol {self.name!r}.")
        require(self.folds is None or self.folds >= 2, "protocol.folds must be at least 2.")
        require(self.development in ("tune", "score"), "protocol.development must be tune or score.")

    @property
    def summary(self) -> str:
        return _SUMMARIES[self.name]

    @property
    def holds_out_words(self) -> bool:
        return self.name in ("speakers_words", "words")

    @property
    def is_within_speakers(self) -> bool:
        return self.name == "words"

    def _owners(self, speakers: Sequence[str], words: Sequence[str]) -> Sequence[str]:
        """Return the name by which each row is held out, if there are enough of them."""
        if self.is_within_speakers:
            count = len(set(words))
            problem = f"protocol=words needs the stops of at least 3 different words, but found {count}"
            require(count >= 3, f"{problem}. Labels that differ only in a final number are readings of one word.")
            return words
        count = len(set(speakers))
        advice = (
            "If there are more, put each in a folder of their own, or give corpus.speaker_pattern. Otherwise, an "
            "experiment on stops can hold out words with protocol=words, and its figures are then within speakers."
        )
        require(count >= 3, f"Cross-validation needs at least 3 speakers, but found {count}. {advice}")
        return speakers

    def split(
        self, speakers: Sequence[str], parts: Sequence[str | None], seed: int, words: Sequence[str] = ()
    ) -> list[Fold]:
        """Folds over rows that have these `speakers`, `parts` of a standard split, and `words`."""
        if self.name == "standard":
            return [self._standard(parts)]
        owners = number(self._owners(speakers, words))
        count = len(owners.unique())
        groups = owners if count <= (self.folds or count) else deal(owners, self.folds or count, seed)
        nobody = torch.zeros(len(owners), dtype=torch.bool)
        if self.name != "speakers_words":
            return [Fold(str(group), groups != group, groups == group, nobody) for group in groups.unique().tolist()]
        require(len(set(words)) > 1, "protocol=speakers_words needs tokens with word labels.")
        lexical = deal(number([word.casefold() for word in words]), self.folds or count, seed)
        cells = torch.stack([groups, lexical], dim=1).unique(dim=0).tolist()
        return [
            Fold(f"{a}.{b}", (groups != a) & (lexical != b), (groups == a) & (lexical == b), nobody) for a, b in cells
        ]

    def split_utterances(self, utterances: Sequence[Utterance], seed: int, words: Sequence[str] = ()) -> list[Fold]:
        return self.split([each.speaker for each in utterances], [each.split for each in utterances], seed, words)

    def _standard(self, parts: Sequence[str | None]) -> Fold:
        train = torch.tensor([part == "train" for part in parts])
        development = torch.tensor([part == "development" for part in parts])
        test = torch.tensor([part in ("core", "test") for part in parts])
        if self.development == "score":
            test = test | development
            development = torch.zeros_like(development)
        advice = "Use protocol=speakers to cross-validate instead."
        require(train.any() and test.any(), f"The standard split needs speakers in TRAIN and TEST folders. {advice}")
        return Fold("test", train, test, development)
