"""Fitting on some speakers and scoring others: the loop that tokens and frames share."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from stopnet.corpus.identity import Speaker
from stopnet.errors import StopnetError, require
from stopnet.evaluation.metrics import accuracy, fit_temperature, majority, predict
from stopnet.evaluation.splits import Fold
from stopnet.experiments.settings import Settings
from stopnet.model.model import Model
from stopnet.model.registry import describe
from stopnet.progress import say, track
from stopnet.report.scores import Scores
from stopnet.training.examples import Examples
from stopnet.training.recipes.base import Fit, Recipe

VALIDATION_FOLDS = 5


def _renamed(fit: Fit, default: str) -> Fit:
    """With another name for its default system."""
    heads = {default if name == fit.default else name: head for name, head in fit.heads.items()}
    front_ends = {default if name == fit.default else name: module for name, module in fit.front_ends.items()}
    return Fit(heads, default, fit.notes, front_ends)


def fit_heads(settings: Settings, train: Examples, validation: Examples, part: str) -> Fit:
    """The head's systems, and the rival's. `part` names this fit in the logs."""
    runtime = settings.runtime.within(part)
    fit = settings.head.fit(train, validation, runtime)
    if settings.system:
        fit = _renamed(fit, settings.system)
    if settings.rival:
        rival = settings.rival.fit(train, validation, runtime.within("rival"))
        rival = _renamed(rival, "rival") if rival.default in fit.heads else rival
        heads = fit.heads | {rival.default: rival.heads[rival.default]}
        fit = Fit(heads, fit.default, rival.notes | fit.notes, {**fit.front_ends, **rival.front_ends})
    return fit


def score_heads(fit: Fit, rows: Examples) -> dict[str, Tensor]:
    return {name: rows.score(head, fit.front_ends.get(name)).cpu() for name, head in fit.heads.items()}


def shuffled(examples: Examples, seed: int) -> Examples:
    """Labels dealt to the rows at random, as a control: every system should fall to chance."""
    order = torch.randperm(len(examples), generator=torch.Generator().manual_seed(seed))
    targets = examples.targets.clone()
    targets[examples.rows] = examples.truth[order]
    return replace(examples, targets=targets)


@dataclass(frozen=True)
class HeldOutScores:
    """The `tested` positions in the examples, with their folds and each system's scores. `fit` is the last fold's."""

    tested: Tensor
    folds: list[str]
    scores: dict[str, Tensor]
    notes: dict[str, dict[str, Any]]
    fit: Fit


def cross_validate(
    settings: Settings, train: Examples, test: Examples, folds: list[Fold], heads: Mapping[str, Recipe] | None = None
) -> HeldOutScores:
    """`train` and `test` are the same rows, whose features may differ by their landmarks.

    `heads` gives each fold, by its name, a recipe in place of the settings' own.
    """
    folds = [fold for fold in folds if fold.test.any()]
    by_fold = []
    notes = {}
    for fold in track(folds, "Folds"):
        of_fold = replace(settings, head=heads[fold.name]) if heads else settings
        fit = fit_heads(of_fold, train[fold.train], train[fold.validation], f"fold {fold.name}")
        by_fold.append(score_heads(fit, test[fold.test]))
        notes[fold.name] = fit.notes
    tested, order = torch.cat([fold.test.nonzero()[:, 0] for fold in folds]).sort()
    names = [fold.name for fold in folds for _ in range(int(fold.test.sum()))]
    scores = {system: torch.cat([part[system] for part in by_fold])[order] for system in fit.heads}
    return HeldOutScores(tested, [names[index] for index in order.tolist()], scores, notes, fit)


def _validated(settings: Settings, train: Examples, fold: Fold, tested_fit: Fit) -> tuple[Fit, Tensor]:
    """A fit for one fold, and a mask of the rows that validate it. Without its own, a fifth of its training rows do."""
    if fold.validation.any():
        return tested_fit, fold.validation
    masks = train[fold.train].inner_masks(VALIDATION_FOLDS, settings.runtime.seed, by_words=True)
    require(masks, "Validation needs at least two training speakers.")
    inner, held_out = (fold.train.masked_scatter(fold.train, mask.cpu()) for mask in masks[0])
    return fit_heads(settings, train[inner], train[:0], f"fold {fold.name} validation"), held_out


def validation_scores(
    settings: Settings,
    train: Examples,
    test: Examples,
    folds: list[Fold],
    tested_fit: Fit,
    scored: Tensor | None = None,
) -> Scores:
    """Accuracy by task and system on speakers whom each fold neither tests nor fits, for choosing between settings.

    It is empty where that would take more fits, unless `settings.validate`. Only the `scored` rows count.
    """
    if not settings.validate and not all(fold.validation.any() for fold in folds):
        return {}
    truths = []
    predictions = defaultdict(list)
    for fold in track(folds, "Validating"):
        fit, held_out = _validated(settings, train, fold, tested_fit)
        rows = test[held_out if scored is None else held_out & scored]
        truths.append(rows.truth.cpu())
        for system, scores in score_heads(fit, rows).items() if len(rows) else ():
            predictions[system].append(predict(scores, rows.classes))
    truth = torch.cat(truths)
    right = {system: torch.cat(parts) == truth for system, parts in predictions.items()}
    return {
        task: {
            system: accuracy(hits[truth[:, column] >= 0, column]) | majority(truth[:, column])
            for system, hits in right.items()
        }
        for column, task in enumerate(test.labels)
    }


def temperatures(scores: dict[str, Tensor], rows: Examples) -> dict[str, list[float]]:
    """Each system's calibration for each task."""
    truths = rows.truth.T.cpu()
    return {
        system: [fit_temperature(*task)[0] for task in zip(values.split(rows.classes, dim=1), truths, strict=True)]
        for system, values in scores.items()
    }


def final_model(
    settings: Settings,
    examples: Examples,
    folds: list[Fold],
    held_out: HeldOutScores,
    front_end: nn.Module,
    speakers: list[Speaker],
    about: dict[str, Any],
) -> Model | None:
    """After cross-validation, a fit on all speakers, calibrated on the held-out scores.

    On the standard split it is the scored fit, calibrated without the test speakers. `speakers` are those of the
    examples' speaker numbers. A model has one front end, so it keeps the systems that share the default's.
    """
    if not settings.save_model:
        return None
    try:
        describe([front_end, *held_out.fit.heads.values()])
    except StopnetError as reason:
        say(f"No model is saved. {reason}")
        return None
    if settings.protocol.name != "standard":
        say("Fitting the final model on all speakers.")
        heard = examples
        fit = fit_heads(settings, examples, examples[:0], "final")
        calibration = temperatures(held_out.scores, examples[held_out.tested])
    else:
        heard = examples[folds[0].train | folds[0].validation]
        fit = to_calibrate = held_out.fit
        validation = examples[folds[0].validation]
        if not len(validation):
            rest, validation = heard.split(settings.runtime.seed)
            to_calibrate = fit_heads(settings, rest, rest[:0], "calibration")
        calibration = temperatures(score_heads(to_calibrate, validation), validation)
    learned = fit.front_ends.get(fit.default)
    return Model(
        settings.kind,
        front_end=learned or front_end,
        heads={name: head for name, head in fit.heads.items() if fit.front_ends.get(name) is learned},
        default=fit.default,
        labels=examples.labels,
        trained_on=[speakers[number] for number in heard.speakers[heard.rows].unique().tolist()],
        settings=about | {"experiment": settings.name},
        temperatures=calibration,
    )
