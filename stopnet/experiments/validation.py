"""All the fits of an experiment: its folds, those that give each fold's validation score, and its final model's."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from stopnet.corpus.identity import Speaker
from stopnet.evaluation.metrics import fit_temperature, majority, predict
from stopnet.evaluation.splits import Fold, hold_out
from stopnet.experiments.fitting import CALIBRATION, FINAL, HeldOutScores, fit_folds, score_folds, score_heads
from stopnet.experiments.settings import Settings
from stopnet.model.model import Model
from stopnet.model.registry import describe
from stopnet.report.scores import Scores
from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.progress import say
from stopnet.training.examples import Examples
from stopnet.training.recipes.base import Fit, Recipe

VALIDATION_FOLDS = 5


class FinalFit(NamedTuple):
    """The `fit` that is saved, the examples that it `heard`, and each system's `temperatures` for each task."""

    fit: Fit
    heard: Examples
    temperatures: dict[str, list[float]]


class Fitted(NamedTuple):
    """An experiment's results.

    Attributes:
        validation: For each fold, the accuracy by task and system on speakers whom that fold neither tests nor fits.
            Other folds do test them, so a fold's scores may choose settings for that fold alone. It is empty where
            that would take more fits, unless the settings ask to validate.
        final: None if no model is to be saved.
    """

    held_out: HeldOutScores
    validation: dict[str, Scores]
    final: FinalFit | None


def _validation_fold(fold: Fold, examples: Examples, seed: int) -> Fold:
    """Return a fold that tests a fifth of this one's training speakers, and trains on the others."""
    masks = examples[fold.train].inner_masks(VALIDATION_FOLDS, seed, by_words=True)
    require(masks, "Validation needs at least two training speakers.")
    inner, held_out = (fold.train.masked_scatter(fold.train, mask.cpu()) for mask in masks[0])
    return Fold(f"{fold.name} validation", inner, held_out, fold.validation)


def _validation_scores(fit: Fit, rows: Examples) -> Scores:
    """Return one fit's accuracy on its validation `rows`, for each task that has a truth there."""
    truth = rows.truth.cpu()
    by_system = score_heads(fit, rows) if len(rows) else {}
    scores: Scores = {}
    for system, values in by_system.items():
        predicted = predict(values, rows.classes)
        for column, task in enumerate(rows.labels):
            if count := int((truth[:, column] >= 0).sum()):
                hits = int((predicted[:, column] == truth[:, column]).sum())
                score = {"accuracy": 100 * hits / count, "count": count} | majority(truth[:, column])
                scores.setdefault(task, {})[system] = score
    return scores


def _mean_score(scores: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the mean of several folds' scores. Its `count` is their sum, so it has a row once for each validation."""
    means = {name: statistics.fmean(score[name] for score in scores) for name in ("accuracy", "majority")}
    return means | {"count": sum(score["count"] for score in scores)}


def validation_details(by_fold: dict[str, Scores]) -> dict[str, Any]:
    """Return the entries of `metrics.json`. The mean over folds has no interval, since folds share validation rows."""
    gathered: dict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
    for scores in by_fold.values():
        for task, systems in scores.items():
            for system, score in systems.items():
                gathered[task, system].append(score)
    means: Scores = {}
    for (task, system), of_folds in gathered.items():
        means.setdefault(task, {})[system] = _mean_score(of_folds)
    return {"validation": means, "validation_by_fold": by_fold}


def fold_validation(metrics: dict[str, Any]) -> dict[str, float]:
    """Return the validation accuracy of a run's default system in each fold, as a mean over the reported tasks."""
    means = {}
    for fold, scores in metrics.get("validation_by_fold", {}).items():
        if tasks := [task for task in scores if task in metrics["scores"]]:
            means[fold] = statistics.fmean(scores[task][metrics["default"]]["accuracy"] for task in tasks)
    return means


def _temperatures(scores: dict[str, Tensor], rows: Examples) -> dict[str, list[float]]:
    """Return each system's calibration for each task."""
    truths = rows.truth.T.cpu()
    return {
        system: [fit_temperature(*task)[0] for task in zip(values.split(rows.classes, dim=1), truths, strict=True)]
        for system, values in scores.items()
    }


def _fold_for_model(settings: Settings, examples: Examples, fold: Fold) -> Fold | None:
    """Return the one more fit that a saved model needs, if it needs one. `fold` is the first that is tested."""
    nobody = torch.zeros_like(fold.train)
    if settings.protocol.name != "standard":
        return Fold(FINAL, ~nobody, nobody, nobody)
    if fold.validation.any():
        return None
    rows = examples[fold.train].rows
    held_out = hold_out(examples.speakers[rows], examples.utterances[rows], settings.runtime.seed)
    calibrating = nobody.masked_scatter(fold.train, held_out.cpu())
    return Fold(CALIBRATION, fold.train & ~calibrating, calibrating, nobody)


def fit_experiment(
    settings: Settings,
    train: Examples,
    test: Examples,
    folds: Sequence[Fold],
    heads: Mapping[str, Recipe] | None = None,
    scored: Tensor | None = None,
) -> Fitted:
    """Hand the recipe every fit that the experiment needs, at once.

    After cross-validation, the final fit is on all speakers, and is calibrated on the held-out scores. On the standard
    split it is the scored fit, calibrated without the test speakers.

    Args:
        test: The same rows as `train`, whose features may differ by their landmarks.
        heads: As for `fit_folds`.
        scored: `(rows,)`: which rows count in validation, if not all.
    """
    tested = [fold for fold in folds if fold.test.any()]
    first = tested[0]
    has_validation = bool(first.validation.any())  # only the standard split has, and it has one fold
    needs_validation = settings.validate and not has_validation
    validating = [_validation_fold(fold, train, settings.runtime.seed) for fold in tested if needs_validation]
    for_model = _fold_for_model(settings, train, first) if settings.save_model else None
    fits = fit_folds(settings, train, [*tested, *validating, *([for_model] if for_model else [])], heads)

    held_out = score_folds(test, tested, itertools.islice(fits, len(tested)))
    masks = [first.validation] if has_validation else [fold.test for fold in validating]
    validated = [held_out.fit] if has_validation else itertools.islice(fits, len(validating))
    validation = {
        fold.name: _validation_scores(fit, test[mask if scored is None else mask & scored])
        for fold, mask, fit in zip(tested, masks, validated, strict=False)  # without validation, there are no masks
    }
    if not settings.save_model:
        return Fitted(held_out, validation, None)
    (last_fit,) = fits if for_model else [held_out.fit]
    if settings.protocol.name != "standard":
        final = FinalFit(last_fit, train, _temperatures(held_out.scores, train[held_out.tested]))
    else:
        rows = train[for_model.test if for_model else first.validation]
        heard = train[first.train | first.validation]
        final = FinalFit(held_out.fit, heard, _temperatures(score_heads(last_fit, rows), rows))
    return Fitted(held_out, validation, final)


def final_model(
    settings: Settings, final: FinalFit | None, front_end: nn.Module, speakers: list[Speaker], about: dict[str, Any]
) -> Model | None:
    """Return any model to save. It has one front end, so it keeps the systems that share the default's.

    `speakers` are those of the examples' speaker numbers.
    """
    if final is None:
        return None
    fit, heard, temperatures = final
    try:
        describe([front_end, *fit.heads.values()])
    except StopnetError as reason:
        say(f"No model is saved. {reason}")
        return None
    learned = fit.front_ends.get(fit.default)
    return Model(
        settings.kind,
        front_end=learned or front_end,
        heads={name: head for name, head in fit.heads.items() if fit.front_ends.get(name) is learned},
        default=fit.default,
        labels=heard.labels,
        trained_on=[speakers[number] for number in heard.speakers[heard.rows].unique().tolist()],
        settings=about | {"experiment": settings.name},
        temperatures=temperatures,
    )
