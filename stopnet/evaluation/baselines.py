"""Guesses made without any audio, which a result has to beat."""

import torch
from torch import Tensor, nn

from stopnet.evaluation.splits import Fold


def from_context(cues: list[Tensor], truth: Tensor, classes: int, folds: list[Fold]) -> Tensor:
    """Each tested row's class by naive Bayes on categorical `cues` `(rows,)`. With none, the commonest class."""
    predicted = torch.zeros_like(truth)
    members = nn.functional.one_hot(truth, classes).double()
    for fold in folds:
        prior = (members[fold.train].sum(0) + 1) / (fold.train.sum() + classes)
        scores = prior.log().repeat(len(truth), 1)
        for cue in cues:
            counts = members.new_zeros(int(cue.max()) + 1, classes).index_add_(0, cue[fold.train], members[fold.train])
            scores += ((counts + prior) / prior).log()[cue]
        predicted[fold.test] = scores.argmax(1)[fold.test]
    return predicted
