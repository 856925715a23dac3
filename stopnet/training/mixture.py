"""Drawing training examples from several corpora by weight."""

from typing import NamedTuple

import torch
from torch import Tensor


class Mixture(NamedTuple):
    """How an epoch of `epoch_size` examples is drawn.

    Args:
        sources: `(examples,)`: the number of each example's corpus.
        weights: Each corpus's share of the draws, whatever its size. A corpus without examples gets none.
        classes: `(examples,)`. If given, a corpus's classes share its draws equally.
        preferences: `(examples,)`. If given, the examples of a class share its draws in these proportions.

    Example:
        >>> Mixture(torch.tensor([0, 0, 0, 1]), [1.0, 1.0], epoch_size=4).chances()
        tensor([0.1667, 0.1667, 0.1667, 0.5000])
    """

    sources: Tensor
    weights: list[float]
    epoch_size: int
    classes: Tensor | None = None
    preferences: Tensor | None = None

    def chances(self) -> Tensor:
        """`(examples,)`: the probability of drawing each."""
        classes = torch.zeros_like(self.sources) if self.classes is None else self.classes
        preferences = torch.ones(len(classes)) if self.preferences is None else self.preferences
        groups, group_of = torch.stack([self.sources, classes]).unique(dim=1, return_inverse=True)
        group_totals = torch.bincount(group_of, preferences)
        groups_in_source = torch.bincount(groups[0], minlength=len(self.weights))
        chances = (torch.tensor(self.weights) / groups_in_source)[self.sources] * preferences / group_totals[group_of]
        return chances / chances.sum()
