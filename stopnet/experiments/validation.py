"""Fitting on some speakers and scoring others: the loop that tokens and frames share."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from stopnet.evaluation.metrics import accuracy, confusions, fit_temperature
from stopnet.evaluation.splits import Fold
from stopnet.experiments.settings import Settings
from stopnet.model.model import Model
from stopnet.progress import say, track
from stopnet.training.examples import Examples
from stopnet.training.recipe import Fit


def fit_heads(settings: Settings, train: Examples, validation: Examples) -> Fit:
    fit = settings.head.fit(train, validation, settings.runtime)
    if settings.system:
        heads = {settings.system if name == fit.default else name: head for name, head in fit.heads.items()}
        fit = fit._replace(heads=heads, default=settings.system)
    if settings.rival:
        rival = settings.rival.fit(train, validation, settings.runtime)
        name = "rival" if rival.default in fit.heads else rival.default
        fit = fit._replace(heads=fit.heads | {name: rival.heads[rival.default]}, notes=rival.notes | fit.notes)
    return fit


def score_heads(fit: Fit, rows: Examples) -> dict[str, Tensor]:
    return {
        name: rows.score(head, fit.front_end if name == fit.default else None).cpu() for name, head in fit.heads.items()
    }


def shuffled(examples: Examples, seed: int) -> Examples:
    """Labels dealt to the rows at random, as a control: every system should fall to chance."""
    targets = examples.targets.clone()
    targets[examples.rows] = examples.truth[
        torch.randperm(len(examples), generator=torch.Generator().manual_seed(seed))
    ]
    return replace(examples, targets=targets)


def predict(scores: Tensor, classes: list[int]) -> Tensor:
    """`(rows, sum(classes))` to `(rows, tasks)`."""
    return torch.stack([part.argmax(1) for part in scores.split(classes, dim=1)], dim=1)


def score_task(truth: Tensor, predicted: Tensor, labels: list[str], groups: Tensor | None = None) -> dict[str, Any]:
    """Accuracy and confusions over the rows that have a truth."""
    scored = truth >= 0
    truth, predicted = truth[scored], predicted[scored]
    result = accuracy(truth == predicted, None if groups is None else groups[scored])
    return result | {"labels": labels, "confusions": confusions(truth, predicted, len(labels)).tolist()}


def compare(correct: dict[str, Tensor], test: Callable[[Tensor, Tensor], float]) -> dict[str, float]:
    return {f"{a}_vs_{b}": test(correct[a], correct[b]) for a, b in itertools.combinations(correct, 2)}


@dataclass(frozen=True)
class HeldOut:
    """The `tested` positions in the examples, with their folds and each system's scores. `fit` is the last fold's."""

    tested: Tensor
    folds: list[str]
    scores: dict[str, Tensor]
    notes: dict[str, dict[str, Any]]
    fit: Fit


def cross_validate(settings: Settings, train: Examples, test: Examples, folds: list[Fold]) -> HeldOut:
    """`train` and `test` are the same rows, whose features may differ by their landmarks."""
    folds, results, notes = [fold for fold in folds if fold.test.any()], [], {}
    for fold in track(folds, "Folds"):
        fit = fit_heads(settings, train[fold.train], train[fold.validation])
        results.append(score_heads(fit, test[fold.test]))
        notes[fold.name] = fit.notes
    tested, order = torch.cat([fold.test.nonzero()[:, 0] for fold in folds]).sort()
    names = [fold.name for fold in folds for _ in range(int(fold.test.sum()))]
    scores = {system: torch.cat([result[system] for result in results])[order] for system in fit.heads}
    return HeldOut(tested, [names[at] for at in order.tolist()], scores, notes, fit)


def temperatures(scores: dict[str, Tensor], rows: Examples) -> dict[str, list[float]]:
    return {
        system: [
            fit_temperature(*pair)[0] for pair in zip(own.split(rows.classes, dim=1), rows.truth.T.cpu(), strict=True)
        ]
        for system, own in scores.items()
    }


def final_model(
    settings: Settings,
    examples: Examples,
    folds: list[Fold],
    held: HeldOut,
    front_end: Any,
    speakers: list[str],
    about: dict[str, Any],
) -> Model | None:
    """After cross-validation, a fit on all speakers, calibrated on the held-out scores.

    On the standard split it is the scored fit, calibrated without the test speakers. `speakers` are the names of the
    examples' speaker numbers.
    """
    if not settings.save_model:
        return None
    if settings.protocol.name != "standard":
        say("Fitting the final model on all speakers.")
        fit, heard = fit_heads(settings, examples, examples[:0]), examples
        calibration = temperatures(held.scores, examples[held.tested])
    else:
        fit, trial, heard = held.fit, held.fit, examples[folds[0].train | folds[0].validation]
        if not len(validation := examples[folds[0].validation]):
            rest, validation = heard.split(settings.runtime.seed)
            trial = fit_heads(settings, rest, rest[:0])
        calibration = temperatures(score_heads(trial, validation), validation)
    heads = {fit.default: fit.heads[fit.default]} if fit.front_end else fit.heads
    names = [speakers[at] for at in heard.speakers[heard.rows].unique().tolist()]
    about = about | {"experiment": settings.name}
    return Model(
        settings.kind, fit.front_end or front_end, heads, fit.default, examples.labels, names, about, calibration
    )
