"""Measures for frames in sequence. Every argument has a row for each frame."""

import torch
from torch import Tensor


def chance(truth: Tensor, speech: Tensor) -> float:
    """The accuracy of always naming the commonest value. As in the paper, silence is left out."""
    counts = torch.bincount(truth[speech & (truth >= 0)], minlength=1)
    return 100 * int(counts.max()) / max(int(counts.sum()), 1)


def changes(values: Tensor, utterances: Tensor) -> int:
    """How often two frames in a row of one utterance have different values."""
    return int(((values[1:] != values[:-1]) & (utterances[1:] == utterances[:-1])).sum())


def forgiven(truth: Tensor, predicted: Tensor, positions: Tensor, utterances: Tensor, reach: int) -> Tensor:
    """Whether each prediction is the truth of some frame within `reach` frames of its position."""
    near = (torch.arange(len(truth))[:, None] + torch.arange(-reach, reach + 1)).clamp(0, len(truth) - 1)
    valid = (utterances[near] == utterances[:, None]) & ((positions[near] - positions[:, None]).abs() <= reach)
    return ((truth[near] == predicted[:, None]) & valid).any(1)
