"""Accuracies with intervals, significance and calibration. Figures are in percent."""

import math
from typing import Any

import torch
from torch import Tensor, nn

Z = 1.959963984540054
RESAMPLES = 2000


def wilson(correct: int, count: int) -> tuple[float, float]:
    """The 95% Wilson interval."""
    centre = (correct + Z**2 / 2) / (count + Z**2)
    half = Z * math.sqrt(correct * (count - correct) / max(count, 1) + Z**2 / 4) / (count + Z**2)
    return 100 * max(centre - half, 0), 100 * min(centre + half, 1)


def _sums(values: Tensor, groups: Tensor) -> Tensor:
    return torch.bincount(groups.unique(return_inverse=True)[1], values.double())


def accuracy(correct: Tensor, groups: Tensor | None = None) -> dict[str, Any]:
    """`accuracy`, `count` and the 95% `interval`. Rows that are not independent are resampled by their `groups`."""
    hits, count = int(correct.sum()), len(correct)
    interval = list(wilson(hits, count))
    if groups is not None and count:
        own, sizes = _sums(correct, groups), _sums(torch.ones_like(correct), groups)
        draws = torch.randint(len(own), (RESAMPLES, len(own)), generator=torch.Generator().manual_seed(0))
        interval = (100 * own[draws].sum(1) / sizes[draws].sum(1)).quantile(own.new_tensor([0.025, 0.975])).tolist()
    return {"accuracy": 100 * hits / max(count, 1), "count": count, "interval": interval}


def mcnemar(first: Tensor, second: Tensor) -> float:
    """The exact two-sided p-value that two systems, right where these masks are true, are equally accurate."""
    only_first, only_second = int((first & ~second).sum()), int((second & ~first).sum())
    differing = only_first + only_second
    return min(2 * sum(math.comb(differing, k) for k in range(min(only_first, only_second) + 1)) / 2**differing, 1.0)


def permutation_test(first: Tensor, second: Tensor, groups: Tensor) -> float:
    """As `mcnemar`, for rows that are independent only between `groups`: whole groups swap systems at random."""
    differences = _sums(first.int() - second.int(), groups)
    signs = 2.0 * torch.randint(2, (5 * RESAMPLES, len(differences)), generator=torch.Generator().manual_seed(0)) - 1
    return (1 + int(((signs.double() @ differences).abs() >= differences.sum().abs()).sum())) / (len(signs) + 1)


def confusions(truth: Tensor, predicted: Tensor, rows: int, columns: int | None = None) -> Tensor:
    """Counts `(true classes, predicted classes)`."""
    columns = columns or rows
    return torch.bincount(truth * columns + predicted, minlength=rows * columns).view(rows, columns)


def fit_temperature(scores: Tensor, truth: Tensor) -> tuple[float, float]:
    """The temperature that gives held-out `scores` `(rows, classes)` the least log loss, and that loss.

    Targets are smoothed by Laplace's rule, so that a few rows without an error do not claim certainty.
    """
    usable = (truth >= 0) & (scores.amax(1) - scores.gather(1, truth.clamp(min=0)[:, None])[:, 0] < 5e3)  # a seen class
    step = len(truth) // 20000 + 1
    scores, truth = scores[usable][::step].float(), truth[usable][::step]
    if not len(truth):
        return 1.0, 0.0
    temperatures = torch.logspace(-1.5, 2.5, 81, device=scores.device)
    gaps = (scores - scores.amax(1, keepdim=True)).T / temperatures[:, None, None]
    losses = nn.functional.cross_entropy(
        gaps.clamp(min=-30), truth.expand(len(gaps), -1), reduction="none", label_smoothing=1 / (len(truth) + 2)
    ).mean(1)
    return float(temperatures[losses.argmin()]), float(losses.min())


def calibration_error(probabilities: Tensor, truth: Tensor) -> float:
    """The expected gap between confidence and accuracy, over ten bins of confidence."""
    confidence, predicted = probabilities.max(1)
    return (
        100 * float(_sums(confidence - (predicted == truth).float(), (10 * confidence).long()).abs().sum()) / len(truth)
    )


def bhattacharyya(first: Tensor, second: Tensor) -> Tensor:
    """The distance between Gaussians fitted to each column of two sets of rows."""
    (one, mean_one), (two, mean_two) = torch.var_mean(first, dim=0), torch.var_mean(second, dim=0)
    return (mean_one - mean_two).square() / (4 * (one + two)) + 0.5 * torch.log((one + two) / (2 * (one * two).sqrt()))
