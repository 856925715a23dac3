"""Accuracies with intervals, significance and calibration. Figures are in percent."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from scipy.special import bdtr, stdtrit
from torch import Tensor

_RANDOM_SWAPS = 10_000
_Z = 1.959963984540054  # standard deviations that hold 95%
_MOST_ENUMERATED = 16  # groups for which a permutation test tries every swap
_ONE_TAIL = 40  # One swap in so many, or 2.5%, lies beyond each end of a 95% interval.
_PRIOR_ERRORS = 0.5  # as in Jeffreys's prior
_ABSENT_GAP = 5e3  # a true class that scores this far below the best is one that training never saw
_CALIBRATION_ROWS = 20_000


def wilson(correct: float, count: float) -> tuple[float, float]:
    """The 95% Wilson interval."""
    if not count:
        return 0.0, 100.0
    centre = correct + _Z**2 / 2
    reach = _Z * math.sqrt(correct * (count - correct) / count + _Z**2 / 4)
    scale = 100 / (count + _Z**2)
    return max(scale * (centre - reach), 0.0), min(scale * (centre + reach), 100.0)


def _sums(values: Tensor, groups: Tensor) -> Tensor:
    return torch.bincount(groups.unique(return_inverse=True)[1], values.double())


def _interval_over_groups(correct: Tensor, groups: Tensor) -> tuple[float, float]:
    """Return Wilson's interval on the number of independent rows that would vary as much as these `groups` do.

    Few errors cannot show whether a group's rows err together, so half an error is added that says they do. With no
    error at all, each group then counts as one row. The number shrinks further by Student's t, so that the interval
    still holds with few groups. One group gives the whole range.
    """
    hits = _sums(correct, groups)
    sizes = _sums(torch.ones_like(correct), groups)
    degrees = len(sizes) - 1
    if not degrees:
        return wilson(0, 0)
    count = len(correct)
    share = int(correct.sum()) / count
    group_size = float(sizes.square().sum()) / count
    variance = float((hits - share * sizes).square().sum()) * len(sizes) / degrees + _PRIOR_ERRORS * group_size
    variance_if_independent = count * share * (1 - share) + _PRIOR_ERRORS
    independent = count * min(variance_if_independent / variance, 1)
    independent *= (_Z / float(stdtrit(degrees, 0.975))) ** 2
    return wilson(share * independent, independent)


def accuracy(correct: Tensor, groups: Tensor | None = None) -> dict[str, Any]:
    """Return the `accuracy`, `count` and 95% `interval`. With `groups`, rows are independent only between those."""
    hits = int(correct.sum())
    count = len(correct)
    interval = _interval_over_groups(correct, groups) if groups is not None and count else wilson(hits, count)
    return {"accuracy": 100 * hits / max(count, 1), "count": count, "interval": list(interval)}


def accuracy_over(name: str, correct: Tensor, groups: Tensor) -> dict[str, Any]:
    """Return `accuracy` with the number of `groups` under their `name`, such as speakers. One gives no interval."""
    score = accuracy(correct, groups) | {name: len(groups.unique())}
    return score if score[name] > 1 else score | {"interval": None}


def mcnemar(first: Tensor, second: Tensor) -> float:
    """The exact two-sided p-value that two systems, right where these masks are true, are equally accurate."""
    differing = int((first != second).sum())
    wins = int((first & ~second).sum())
    return min(2 * float(bdtr(min(wins, differing - wins), differing, 0.5)), 1.0)


def _swaps(groups: int) -> Tensor:
    """Return `(swaps, groups)`, with 1 where a group swaps systems. The first row swaps none.

    A few groups get every possible swap, and more get a random sample.
    """
    if groups <= _MOST_ENUMERATED:
        return ((torch.arange(2**groups)[:, None] >> torch.arange(groups)) & 1).double()
    drawn = torch.randint(2, (_RANDOM_SWAPS, groups), generator=torch.Generator().manual_seed(0))
    return torch.cat([torch.zeros(1, groups), drawn]).double()


def permutation_test(first: Tensor, second: Tensor, groups: Tensor) -> float:
    """As `mcnemar`, for rows that are independent only between `groups`: whole groups swap systems."""
    differences = _sums(first.int() - second.int(), groups)
    as_extreme = ((1 - 2 * _swaps(len(differences))) @ differences).abs() >= differences.sum().abs()
    return int(as_extreme.sum()) / len(as_extreme)


def paired_difference(first: Tensor, second: Tensor, groups: Tensor) -> dict[str, Any]:
    """Return the first system's accuracy less the second's as `difference`, with its 95% `interval` and its `p`.

    The interval holds the differences that `permutation_test` would not reject, so the two always agree. Its ends are
    quantiles of the difference within each swap's groups. Fewer than six groups can reject nothing, and give none.
    Nor do groups that all differ alike, since an interval of no width would claim certainty.
    """
    differences = _sums(first.int() - second.int(), groups)
    sizes = _sums(torch.ones_like(first), groups)
    swaps = _swaps(len(sizes))
    within = (100 * (swaps @ differences) / (swaps @ sizes))[swaps.any(1)].sort().values
    tail = len(swaps) // _ONE_TAIL
    low, high = float(within[tail - 1]), float(within[-tail])
    return {
        "difference": 100 * float(differences.sum()) / len(first),
        "interval": [low, high] if tail and low < high else None,
        "p": permutation_test(first, second, groups),
    }


def holm(p_values: Sequence[float]) -> list[float]:
    """Correct p-values by Holm's method, which bounds the chance of even one false finding among them."""
    corrected = [1.0] * len(p_values)
    highest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        corrected[index] = min(highest, 1.0)
    return corrected


def compare_systems(correct: dict[str, Tensor], test: Callable[[Tensor, Tensor], float]) -> dict[str, float]:
    """The p-value of each pair of systems."""
    pairs = itertools.combinations(correct, 2)
    return {f"{first}_vs_{second}": test(correct[first], correct[second]) for first, second in pairs}


def predict(scores: Tensor, classes: list[int]) -> Tensor:
    """`(rows, sum(classes))` to `(rows, tasks)`."""
    return torch.stack([part.argmax(1) for part in scores.split(classes, dim=1)], dim=1)


def confusions(truth: Tensor, predicted: Tensor, rows: int, columns: int | None = None) -> Tensor:
    """Counts `(true classes, predicted classes)`."""
    columns = columns or rows
    return torch.bincount(truth * columns + predicted, minlength=rows * columns).view(rows, columns)


def majority(truth: Tensor) -> dict[str, float]:
    """The accuracy of always naming the commonest class of the rows that have a truth."""
    counts = torch.bincount(truth[truth >= 0], minlength=1)
    return {"majority": 100 * int(counts.max()) / max(int(counts.sum()), 1)}


def score_task(truth: Tensor, predicted: Tensor, labels: list[str], groups: Tensor | None = None) -> dict[str, Any]:
    """Accuracy, the majority class's, and confusions over the rows that have a truth."""
    scored = truth >= 0
    score = accuracy((truth == predicted)[scored], None if groups is None else groups[scored]) | majority(truth)
    return score | {"labels": labels, "confusions": confusions(truth[scored], predicted[scored], len(labels)).tolist()}


def _losses_by_temperature(scores: Tensor, truth: Tensor, temperatures: Tensor) -> Tensor:
    """Return the log loss of each of the systems' `scores` `(systems, rows, classes)`, as `(systems, temperatures)`."""
    gaps = (scores.float() - scores.float().amax(2, keepdim=True)).mT
    is_true = truth == torch.arange(scores.shape[2], device=scores.device)[:, None]
    usable = (is_true & (gaps > -_ABSENT_GAP)).any(1, keepdim=True)
    counts = usable.sum(2, keepdim=True)
    smoothing = 1 / (counts + 2)
    targets = (is_true * (1 - smoothing) + smoothing / len(is_true)) * usable / counts.clamp(min=1)
    logits = (gaps[:, None] / temperatures[:, None, None]).clamp(min=-30)
    return -(logits.log_softmax(2) * targets[:, None]).sum((2, 3))


def fit_temperatures(scores: Tensor, truth: Tensor) -> tuple[list[float], list[float]]:
    """Find the temperature that gives each system's held-out `scores` `(systems, rows, classes)` the least log loss.

    Targets are smoothed by Laplace's rule, so that a few rows without an error do not claim certainty.

    Returns:
        The temperatures and their losses. A system with no row to go by has the temperature 1.
    """
    step = len(truth) // _CALIBRATION_ROWS + 1
    truth = truth[::step]
    temperatures = torch.logspace(-1.5, 2.5, 81, device=scores.device)
    parts = scores[:, ::step].split(max(_CALIBRATION_ROWS // max(len(truth), 1), 1))
    losses, best = torch.cat([_losses_by_temperature(part, truth, temperatures) for part in parts]).min(1)
    return temperatures[best].where(losses > 0, 1.0).tolist(), losses.tolist()


def fit_temperature(scores: Tensor, truth: Tensor) -> tuple[float, float]:
    """Return the temperature and the loss of one system's `scores` `(rows, classes)`, as `fit_temperatures` does."""
    (temperature,), (loss,) = fit_temperatures(scores[None], truth)
    return temperature, loss


def calibration_error(probabilities: Tensor, truth: Tensor) -> float:
    """The expected gap between confidence and accuracy, over ten bins of confidence."""
    confidence, predicted = probabilities.max(1)
    excess = _sums(confidence - (predicted == truth).float(), (10 * confidence).long())
    return 100 * float(excess.abs().sum()) / len(truth)


def crossover(above: Tensor, below: Tensor) -> tuple[float, float]:
    """The accuracy on two classes' scores, at the threshold where their densities cross: the best mean of the two."""
    thresholds = torch.cat([above, below, above.new_tensor([torch.inf])])
    right_above = 1 - torch.searchsorted(above.sort().values, thresholds) / max(len(above), 1)
    right_below = torch.searchsorted(below.sort().values, thresholds) / max(len(below), 1)
    best = (right_above + right_below).argmax()
    return 100 * float(right_above[best]), 100 * float(right_below[best])


def bhattacharyya(first: Tensor, second: Tensor) -> Tensor:
    """The distance between Gaussians fitted to each column of two sets of rows."""
    first_variance, first_mean = torch.var_mean(first, dim=0)
    second_variance, second_mean = torch.var_mean(second, dim=0)
    variances = first_variance + second_variance
    of_means = (first_mean - second_mean).square() / (4 * variances)
    of_variances = 0.5 * torch.log(variances / (2 * (first_variance * second_variance).sqrt()))
    return of_means + of_variances
