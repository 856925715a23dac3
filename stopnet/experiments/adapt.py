"""`stopnet adapt`: fine-tuning the detector on a user's marks, and cross-validating whether that helps."""

import copy
import itertools
import statistics
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import torch

from stopnet.errors import require
from stopnet.evaluation.splits import deal, number
from stopnet.landmarks.settings import DecoderSettings
from stopnet.marks.compare import NO_BURSTS, POSITIVE_ONLY
from stopnet.marks.pairs import Pair, agreement_of, measure_marked, settle_signs
from stopnet.marks.reading import Marked
from stopnet.measuring.models import Models
from stopnet.measuring.tokens import UtteranceAudio
from stopnet.model.model import Model
from stopnet.model.storage import with_fold_detectors
from stopnet.progress import track
from stopnet.training.recipes.adaptation import AdaptationRecipe
from stopnet.training.runtime import Runtime

FEWEST_MARKS = 30
MOST_MARKS = 10_000
FOLDS = 3


def _heard(detector: Model, marked: Marked) -> list[str]:
    return [name for name, speaker in marked.speakers.items() if detector.was_trained_on(speaker)]


def _sources(pairs: Iterable[Pair]) -> list[UtteranceAudio]:
    """The sources of these pairs, with only their marks."""
    runs = [list(run) for _, run in itertools.groupby(pairs, key=lambda pair: id(pair.source))]
    marks = [tuple(pair.mark for pair in run) for run in runs]
    sources = [run[0].source for run in runs]
    return [
        replace(each, utterance=replace(each.utterance, marks=own)) for each, own in zip(sources, marks, strict=True)
    ]


def _folds(pairs: list[Pair], seed: int) -> tuple[list[int], str]:
    """Each pair's fold, and what the folds are of."""
    speakers = number([pair.source.utterance.speaker for pair in pairs])
    if len(speakers.unique()) > 1:
        return deal(speakers, FOLDS, seed).tolist(), "speakers"
    return (torch.arange(len(pairs)) * FOLDS // len(pairs)).tolist(), "parts of one speaker's marks"


def _score(figures: dict[str, Any]) -> float:
    return statistics.mean(figures["within_ms"].values())


def adapt(marked: Marked, models: Models, recipe: AdaptationRecipe, runtime: Runtime) -> tuple[Model, dict[str, Any]]:
    """A detector for these marks, and its agreement `before` and `after`. If it did not gain, it is not `adapted`."""
    count = sum(len(source.utterance.marks or ()) for source in marked.sources)
    limits = f"Adapting takes {FEWEST_MARKS} to {MOST_MARKS:,} marks, but there are {count:,}."
    require(FEWEST_MARKS <= count <= MOST_MARKS, limits)
    start = models.landmarks
    if _heard(start, marked):
        start = min(with_fold_detectors(start), key=lambda detector: len(_heard(detector, marked)))
    heard = _heard(start, marked)
    warnings = list(marked.warnings)
    if heard:
        warnings.append(f"The detector was already trained on {', '.join(heard)}, so their marks are not scored.")
        require(len(heard) < len(marked.speakers), f"{warnings[-1]} Start from the bundled one, with all your marks.")

    pairs, positive_only = settle_signs(measure_marked(marked.sources, replace(models, landmarks=start)))
    require(len(pairs) >= FEWEST_MARKS, f"{limits} {NO_BURSTS}")
    unscored = [pair for pair in pairs if pair.source.utterance.speaker in heard]
    scored = [pair for pair in pairs if pair.source.utterance.speaker not in heard]
    folds, folds_by = _folds(scored, runtime.seed)
    held_out = []
    for fold in track(sorted(set(folds)), "Cross-validating"):
        training = [pair for pair, its_fold in zip(scored, folds, strict=True) if its_fold != fold]
        tested = [pair for pair, its_fold in zip(scored, folds, strict=True) if its_fold == fold]
        detector = recipe.fit(start, _sources([*unscored, *training]), positive_only, runtime.within(f"fold {fold}"))
        held_out += measure_marked(_sources(tested), replace(models, landmarks=detector))

    before = agreement_of(scored, positive_only)
    after = agreement_of(held_out, positive_only)
    adapted = _score(after) > _score(before)
    if adapted:
        detector = recipe.fit(start, _sources(pairs), positive_only, runtime.within("final"))
        detector.add_speakers(marked.speakers.values())
    else:
        detector = copy.deepcopy(start)
        detector.settings |= replace(DecoderSettings.of(start), positive_only=positive_only).saved()
    detector.settings["adapted"] = True
    if positive_only:
        warnings.append(f"{POSITIVE_ONLY} With this detector, vot_ms is never negative either.")
    summary = {"adapted": adapted, "before": before, "after": after, "folds_by": folds_by, "warnings": warnings}
    return detector, summary | {"measure": "release_ms" if positive_only else "vot_ms", "seed": runtime.seed}
