"""Building the bundled models, and scoring the whole recipe when it is rerun without each fold's speakers."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from stopnet.corpus.reading import keeping_decoded
from stopnet.corpus.source import Corpus
from stopnet.evaluation.metrics import fit_temperature
from stopnet.experiments.bundle.aligner import ALIGNER_TITLE, build_aligner
from stopnet.experiments.bundle.doubt import Observations, calibrate, observe
from stopnet.experiments.bundle.parts import Part
from stopnet.experiments.bundle.recipe import Bundle, BundleRecipe, marked
from stopnet.experiments.bundle.scoring import FrameScores, StopScores
from stopnet.experiments.outcome import Outcome
from stopnet.experiments.settings import Settings
from stopnet.measuring.models import Models
from stopnet.model.model import Model
from stopnet.model.storage import load_model, save_model
from stopnet.report.scores import Scores, accuracy_table
from stopnet.runtime.errors import require
from stopnet.runtime.progress import track
from stopnet.training.recipes.networks import SYSTEM
from stopnet.training.runtime import Runtime

LEAD = (
    "Tokens are plain /p t k b d g/ before vowels, as annotate measures them. One without an answer is an error. "
    "Each is scored by a run of the whole recipe that never heard its speaker."
)


def _save(models: dict[str, Model], folder: Path) -> None:
    for name, model in models.items():
        save_model(model, folder / f"{name}.safetensors", half=True)


def _systems(bundle: Bundle) -> dict[str, Models]:
    systems = {"bundled": bundle.models}
    if bundle.with_encoder:
        systems["with_encoder"] = replace(bundle.models, stops=bundle.with_encoder)
    return systems


def _temperature(held_out: dict[str, StopScores], system: str) -> float:
    """A place model's, with every corpus counting alike: the tokens of the smaller ones are repeated."""
    by_corpus = [scores.place_logits(system) for scores in held_out.values() if scores.probabilities[system]]
    if not by_corpus:
        return 1.0
    most_tokens = max(len(truth) for _, truth in by_corpus)
    all_logits = []
    all_truth = []
    for logits, truth in by_corpus:
        rows = torch.arange(most_tokens) % len(truth)
        all_logits.append(logits[rows])
        all_truth.append(truth[rows])
    return fit_temperature(torch.cat(all_logits), torch.cat(all_truth))[0]


def _observe_folds(
    recipe: BundleRecipe, bundles: dict[int, Bundle], parts: Sequence[Part], ambience: Tensor | None, runtime: Runtime
) -> dict[int, list[Observations]]:
    """What each fold's detector makes of the speakers whom it has not heard, in each corpus."""
    return {
        fold: [
            observe(
                marked(part.calibrating(fold), part.about, bundle.teacher, runtime),
                bundle.models,
                recipe.tuning.landmarks.augmentation,
                ambience,
                runtime.seed,
            )
            for part in parts
        ]
        for fold, bundle in bundles.items()
    }


def _calibrate(
    detector: Model, parts: Sequence[Part], observed: dict[int, list[Observations]], folds: Sequence[int]
) -> None:
    """On what was `observed` in some `folds`, whose speakers the detector then records as its own."""
    by_fold = [observed[fold] for fold in folds]
    by_corpus = [[each for each in corpus if len(each.cues)] for corpus in zip(*by_fold, strict=True)]
    detector.settings |= calibrate(by_corpus).saved()
    for part, fold in itertools.product(parts, folds):
        detector.add_speakers(part.calibrating(fold).identities.values())


def _build(settings: Settings, close: Corpus) -> Outcome:
    recipe = settings.bundle
    runtime = settings.runtime
    output = Path(recipe.output or "").expanduser()
    require(len(close.speakers) >= 3, f"Cross-validation needs at least 3 speakers, but found {len(close.speakers)}.")
    parts = recipe.read_parts(close, settings.landmarks.folds, runtime.seed)
    folds = sorted({fold for fold in parts[0].folds if fold is not None})
    chosen = [fold for fold in folds if recipe.only is None or fold in recipe.only]
    require(chosen, f"bundle.only must list folds from 0 to {folds[-1]}.")
    ambience = recipe.read_noise()

    pretrained = recipe.pretrain(parts, ambience, runtime.within("pretraining"))
    bundles = {
        fold: recipe.tune(pretrained, parts, fold, ambience, runtime.within(f"fold {fold}"))
        for fold in track(chosen, "Folds")
    }
    observed = _observe_folds(recipe, bundles, parts, ambience, runtime)
    stop_scores: dict[str, StopScores] = defaultdict(StopScores)
    frame_scores = FrameScores()
    for fold, bundle in bundles.items():
        others = [other for other in chosen if other != fold]
        if others:  # a fold that is run alone stays uncalibrated
            _calibrate(bundle.models.landmarks, parts, observed, others)
        for corpus in [part.scored(fold) for part in parts if fold in part.folds]:
            stop_scores[corpus.title].add(corpus, _systems(bundle))
        frame_scores.add(parts[0].scored(fold), bundle.models.frames)
    temperatures = {system: _temperature(stop_scores, system) for system in _systems(bundle)}
    classes = bundle.models.frames.classes

    aligning: Scores = {}
    if recipe.only is None:
        final = recipe.tune(pretrained, parts, None, ambience, runtime.within("final"))
        _calibrate(final.models.landmarks, parts, observed, chosen)
        for system, models in _systems(final).items():
            models.stops.temperatures = {name: [temperatures[system]] for name in models.stops.temperatures}
        final.models.frames.temperatures[SYSTEM] = frame_scores.temperatures(classes)
        fold_detectors = {f"landmarks-{fold}": bundle.models.landmarks for fold, bundle in bundles.items()}
        _save(final.by_name | fold_detectors | {"pretrained": pretrained.frames}, output)
        aligning = build_aligner(settings, parts, load_model(output / "pretrained.safetensors"), output)
    else:
        for fold, bundle in bundles.items():
            _save(bundle.by_name, output / f"fold-{fold}")

    by_corpus = {title: scores.scores(temperatures) for title, scores in stop_scores.items()}
    by_corpus[close.title] |= frame_scores.scores(classes)
    sections = [
        accuracy_table(f"The recipe in {title}, speakers held out", scores, "count")
        for title, scores in by_corpus.items()
    ]
    sections += [accuracy_table(ALIGNER_TITLE, aligning, "count")] if aligning else []
    details = {"corpora": by_corpus, "temperatures": temperatures, "aligner": aligning}
    return Outcome(close.title, LEAD, by_corpus[close.title], sections, details)


def run(settings: Settings, corpus: Corpus) -> Outcome:
    require(settings.bundle.output, "experiment=bundle needs bundle.output=DIR, the folder for its models.")
    with keeping_decoded():
        return _build(settings, corpus)
