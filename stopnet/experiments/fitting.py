"""Fitting on some speakers and scoring others: the cross-validation that tokens and frames share."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from stopnet.evaluation.splits import Fold
from stopnet.experiments.settings import Settings
from stopnet.training.examples import Examples
from stopnet.training.recipes.base import Fit, Recipe, Split, fit_each

FINAL = "final"
CALIBRATION = "calibration"


@dataclass(frozen=True)
class HeldOutScores:
    """The `tested` positions in the examples, with their folds and each system's scores. `fit` is the last fold's."""

    tested: Tensor
    folds: list[str]
    scores: dict[str, Tensor]
    notes: dict[str, dict[str, Any]]
    fit: Fit


def _renamed(fit: Fit, default: str) -> Fit:
    """Return the fit with another name for its default system."""
    heads = {default if name == fit.default else name: head for name, head in fit.heads.items()}
    front_ends = {default if name == fit.default else name: module for name, module in fit.front_ends.items()}
    return Fit(heads, default, fit.notes, front_ends)


def _with_rival(fit: Fit, rival: Fit) -> Fit:
    rival = _renamed(rival, "rival") if rival.default in fit.heads else rival
    heads = fit.heads | {rival.default: rival.heads[rival.default]}
    return Fit(heads, fit.default, rival.notes | fit.notes, {**fit.front_ends, **rival.front_ends})


def _scope(fold: Fold) -> str:
    """Name a fold in logs. The fits that a saved model needs go by their own names."""
    return fold.name if fold.name in (FINAL, CALIBRATION) else f"fold {fold.name}"


def fit_folds(
    settings: Settings, examples: Examples, folds: Sequence[Fold], heads: Mapping[str, Recipe] | None = None
) -> Iterator[Fit]:
    """Yield the head's systems and the rival's for each fold. A recipe is handed all of its folds at once.

    `heads` gives some folds, by their names, a recipe in place of the settings' own.
    """
    runtime = settings.runtime
    splits = [Split(examples[each.train], examples[each.validation], runtime.within(_scope(each))) for each in folds]
    recipes = [(heads or {}).get(fold.name, settings.head) for fold in folds]
    runs = itertools.groupby(zip(recipes, splits, strict=True), lambda pair: pair[0])
    fits: Iterator[Fit] = (fit for recipe, run in runs for fit in fit_each(recipe, [split for _, split in run]))
    if system := settings.system:
        fits = (_renamed(fit, system) for fit in fits)
    if settings.rival:
        rivals = fit_each(settings.rival, [split._replace(runtime=split.runtime.within("rival")) for split in splits])
        fits = map(_with_rival, fits, rivals)
    return fits


def score_heads(fit: Fit, rows: Examples) -> dict[str, Tensor]:
    return {name: rows.score(head, fit.front_ends.get(name)).cpu() for name, head in fit.heads.items()}


def score_folds(test: Examples, folds: Sequence[Fold], fits: Iterable[Fit]) -> HeldOutScores:
    """Score each fold's test rows with its fit."""
    by_fold = []
    notes = {}
    for fold, fit in zip(folds, fits, strict=True):
        by_fold.append(score_heads(fit, test[fold.test]))
        notes[fold.name] = fit.notes
    tested, order = torch.cat([fold.test.nonzero()[:, 0] for fold in folds]).sort()
    names = [fold.name for fold in folds for _ in range(int(fold.test.sum()))]
    scores = {system: torch.cat([part[system] for part in by_fold])[order] for system in fit.heads}
    return HeldOutScores(tested, [names[index] for index in order.tolist()], scores, notes, fit)


def cross_validate(settings: Settings, train: Examples, test: Examples, folds: Sequence[Fold]) -> HeldOutScores:
    """Fit and score every fold. `train` and `test` are the same rows, whose features may differ by their landmarks."""
    folds = [fold for fold in folds if fold.test.any()]
    return score_folds(test, folds, fit_folds(settings, train, folds))


def shuffled(examples: Examples, seed: int) -> Examples:
    """Deal the labels to the rows at random, as a control: every system should fall to chance."""
    order = torch.randperm(len(examples), generator=torch.Generator().manual_seed(seed))
    targets = examples.targets.clone()
    targets[examples.rows] = examples.truth[order]
    return replace(examples, targets=targets)
