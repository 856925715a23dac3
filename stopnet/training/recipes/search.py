"""Choosing an encoder's layers, and then a head, on training speakers alone."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from stopnet.evaluation.metrics import fit_temperature
from stopnet.heads import Select
from stopnet.heads.standardise import Standardise
from stopnet.runtime.errors import require
from stopnet.runtime.progress import track
from stopnet.training.examples import Examples
from stopnet.training.recipes.base import Fit, Recipe, Split, fit_each
from stopnet.training.recipes.ridge import indicators, solve_ridge
from stopnet.training.runtime import Runtime

PROBE_ROWS = 4000
PROBE_RIDGE = 0.5
PROBE_FOLDS = 3


def _probe_error(gram: Tensor, targets: Tensor, folds: list[tuple[Tensor, Tensor]]) -> Tensor:
    """The summed squared error of ridge regression on each fold's held-out rows."""
    errors = []
    for inner, held_out in folds:
        coefficients, bias = solve_ridge(gram[inner][:, inner], targets[inner], PROBE_RIDGE)
        predicted = gram[held_out][:, inner] @ coefficients + bias
        errors.append((predicted - targets[held_out]).square().sum())
    return torch.stack(errors).sum()


def choose_sets(train: Examples, seed: int) -> list[str]:
    """Sets of features, added one at a time for as long as a linear probe gains on held-out speakers."""
    sample = train.sample(PROBE_ROWS, seed)
    parts = Standardise(sample.size).fit(sample.inputs()).split(list(train.sets.values()), dim=1)
    grams = {name: part @ part.T for name, part in zip(train.sets, parts, strict=True)}
    targets = indicators(sample)
    folds = sample.inner_masks(PROBE_FOLDS, seed, by_words=True)
    chosen: list[str] = []
    lowest = torch.inf
    while remaining := [name for name in train.sets if name not in chosen]:
        errors = []
        for name in remaining:
            size = sum(train.sets[each] for each in [*chosen, name])
            gram = sum((grams[each] for each in chosen), grams[name]) / size
            errors.append(_probe_error(gram, targets, folds))
        error, best = torch.stack(errors).min(0)
        if error >= lowest:
            break
        lowest = float(error)
        chosen.append(remaining[best])
    return [name for name in train.sets if name in chosen]


@dataclass(frozen=True)
class SearchRecipe:
    """The best of some `heads`, on the sets of features that `choose_sets` picks.

    Args:
        heads: The candidates by name. They are compared by calibrated log loss. One that is None is left out.
        inner_folds: On which they are compared, where there are no validation speakers. With 1, a tenth of the
            training speakers are held out once.

    Example:
        >>> SearchRecipe({"linear": RidgeRecipe(), "svm": SVMRecipe()}).fit(train, train[:0], Runtime()).notes["head"]
        'svm'
    """

    heads: dict[str, Recipe | None]
    inner_folds: int = 3

    def __post_init__(self) -> None:
        recipes = [recipe for recipe in self.heads.values() if recipe is not None]
        require(recipes and all(isinstance(each, Recipe) for each in recipes), "head.heads must name some heads.")
        require(self.inner_folds >= 1, "head.inner_folds must be at least 1.")

    def _pairs(self, train: Examples, validation: Examples, seed: int) -> list[tuple[Examples, Examples]]:
        if len(validation):
            return [(train, validation)]
        if self.inner_folds == 1:
            return [train.split(seed)]
        return train.inner_folds(self.inner_folds, seed, by_words=True)

    def _loss(self, recipe: Recipe, pairs: list[tuple[Examples, Examples]], runtime: Runtime) -> float:
        fits = fit_each(recipe, [Split(inner, inner[:0], runtime) for inner, _ in pairs])
        parts = [held_out.score(fit.heads[fit.default]) for (_, held_out), fit in zip(pairs, fits, strict=True)]
        scores = torch.cat(parts).split(pairs[0][0].classes, dim=1)
        truths = torch.cat([held_out.truth for _, held_out in pairs]).T
        return sum(fit_temperature(*task)[1] for task in zip(scores, truths, strict=True))

    def fit(self, train: Examples, validation: Examples, runtime: Runtime) -> Fit:
        require(train.inner_masks(2, runtime.seed, by_words=True), "Choosing a head needs more training speakers.")
        sets = choose_sets(train, runtime.seed) if len(train.sets) > 1 and not train.reach else []
        spans = train.spans(sets)
        if sets:
            train = train.only(sets)
            validation = replace(train, rows=validation.rows)
        recipes = {name: recipe for name, recipe in self.heads.items() if recipe is not None}
        best = next(iter(recipes))
        if len(recipes) > 1:
            pairs = self._pairs(train, validation, runtime.seed)
            candidates = track(recipes.items(), "Choosing a head")
            losses = {name: self._loss(recipe, pairs, runtime.within(f"inner {name}")) for name, recipe in candidates}
            best = min(losses, key=losses.__getitem__)
        fit = recipes[best].fit(train, validation, runtime)
        head = Select(spans, fit.heads[fit.default]) if sets else fit.heads[fit.default]
        return Fit({"search": head}, "search", {"sets": list(train.sets), "head": best, **fit.notes})
