"""`stopnet adapt`: fine-tuning the detector on a user's marks, and cross-validating whether that helps."""

import copy
import itertools
import statistics
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from stopnet.evaluation.agreement import TOLERANCES
from stopnet.evaluation.splits import deal, number
from stopnet.landmarks.settings import DecoderSettings
from stopnet.marks.compare import NO_BURSTS, POSITIVE_ONLY
from stopnet.marks.pairs import Pair, agreement_of, measure_marked, settle_signs
from stopnet.marks.reading import Marked
from stopnet.measuring.models import Models
from stopnet.measuring.tokens import UtteranceAudio
from stopnet.model.model import Model
from stopnet.model.storage import with_fold_detectors
from stopnet.runtime.errors import require
from stopnet.runtime.progress import track
from stopnet.training.recipes.adaptation import AdaptationRecipe
from stopnet.training.runtime import Runtime

FEWEST_MARKS = 30
MOST_MARKS = 10_000
FOLDS = 3
METHODS = ("nothing", "timing", "network")  # what may change, from the least to the most
_CLEAR_GAIN = 1.0  # standard errors
_CLEAR_LOSS = 2.0


def _heard(detector: Model, marked: Marked) -> list[str]:
    return [name for name, speaker in marked.speakers.items() if detector.was_trained_on(speaker)]


def _sources(pairs: Iterable[Pair]) -> list[UtteranceAudio]:
    """The sources of these pairs, with only their marks."""
    runs = [list(run) for _, run in itertools.groupby(pairs, key=lambda pair: pair.source)]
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


def _with_settings(detector: Model, **changes: Any) -> Model:
    changed = copy.deepcopy(detector)
    changed.settings |= replace(DecoderSettings.of(detector), **changes).saved()
    return changed


def _shifted(detector: Model, pairs: list[Pair]) -> Model:
    """With its bursts and voicing moved by their median distances from the marks of `pairs` that it measured."""
    found = [(pair.mark, own) for pair in pairs if (own := pair.automatic(positive_only=True))]
    to_bursts = [mark.burst - own.burst for mark, own in found]
    to_onsets = [
        mark.voicing_onset - own.voicing_onset
        for mark, own in found
        if mark.voicing_onset and own.voicing_onset and mark.voicing_onset > mark.burst
    ]
    settings = DecoderSettings.of(detector)
    burst_offset = settings.burst_offset + statistics.median_low(to_bursts or [0])
    onset_offset = settings.onset_offset + statistics.median_low(to_onsets or [0])
    return _with_settings(detector, burst_offset=burst_offset, onset_offset=onset_offset)


def _gains(before: list[Pair], after: list[Pair], positive_only: bool) -> np.ndarray:
    """`(marks, tolerances)`: 1 where a mark has come within a tolerance, and -1 where it has left it."""

    def hits(pairs: list[Pair]) -> np.ndarray:
        automatic = np.array([pair.automatic_ms(positive_only) for pair in pairs], dtype=float)
        errors = np.abs(automatic - [pair.marked_ms for pair in pairs])
        return errors[:, None] <= TOLERANCES

    return hits(after).astype(int) - hits(before)


def _standard_errors(gains: np.ndarray) -> np.ndarray:
    """By how many standard errors the sum of each column of `gains` is above 0."""
    return gains.sum(0) / np.sqrt(np.square(gains).sum(0)).clip(min=1)


def _is_better(candidate: list[Pair], best: list[Pair], first: list[Pair], positive_only: bool) -> bool:
    """Whether it clearly beats the `best` so far, and leaves no speaker clearly worse than at `first`."""
    gain = _standard_errors(_gains(best, candidate, positive_only).sum(1))
    changes = _gains(first, candidate, positive_only)
    speakers = np.array([pair.source.utterance.speaker for pair in first])
    worst = min(_standard_errors(changes[speakers == speaker]).min() for speaker in set(speakers))
    return bool(gain > _CLEAR_GAIN and worst > -_CLEAR_LOSS)


def adapt(marked: Marked, models: Models, recipe: AdaptationRecipe, runtime: Runtime) -> tuple[Model, dict[str, Any]]:
    """A detector for these marks, and its agreement `before` and `after`. `changed` is one of `METHODS`."""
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
    start = _with_settings(start, positive_only=positive_only)

    def measured(detector: Model, some: list[Pair]) -> list[Pair]:
        return measure_marked(_sources(some), replace(models, landmarks=detector))

    def fit(method: str, training: list[Pair], scope: str) -> Model:
        if method == "timing":
            return _shifted(start, training)
        detector = recipe.fit(start, _sources(training), positive_only, runtime.within(scope))
        return _shifted(detector, measured(detector, training))

    held_out: dict[str, list[Pair]] = {method: [] for method in METHODS}
    for fold in track(sorted(set(folds)), "Cross-validating"):
        training = [*unscored, *(pair for pair, own in zip(scored, folds, strict=True) if own != fold)]
        tested = [pair for pair, own in zip(scored, folds, strict=True) if own == fold]
        held_out["nothing"] += tested
        for method in METHODS[1:]:
            held_out[method] += measured(fit(method, training, f"fold {fold}"), tested)
    best = "nothing"
    for method in METHODS[1:]:
        if _is_better(held_out[method], held_out[best], held_out["nothing"], positive_only):
            best = method

    detector = start
    if best != "nothing":
        detector = fit(best, pairs, "final")
        detector.add_speakers(marked.speakers.values())
    detector.settings["adapted"] = True
    if positive_only:
        warnings.append(f"{POSITIVE_ONLY} With this detector, vot_ms is never negative either.")
    tried = {method: agreement_of(own, positive_only) for method, own in held_out.items()}
    summary = {"adapted": best != "nothing", "changed": best, "before": tried["nothing"], "after": tried[best]}
    summary |= {"tried": tried, "folds_by": folds_by, "warnings": warnings}
    return detector, summary | {"measure": "release_ms" if positive_only else "vot_ms", "seed": runtime.seed}
