"""Building the bundled models, and scoring the whole recipe when it is rerun without each fold's speakers."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from stopnet.corpus.reading import keeping_decoded
from stopnet.corpus.source import Corpus
from stopnet.experiments.bundle.aligner import ALIGNER_TITLE, build_aligner
from stopnet.experiments.bundle.doubt import Observations, calibrate, observe
from stopnet.experiments.bundle.parts import Part
from stopnet.experiments.bundle.places import (
    LEAD,
    as_systems,
    corpus_tables,
    place_temperature,
    save_all,
    set_temperatures,
)
from stopnet.experiments.bundle.recipe import Bundle, BundleRecipe, marked
from stopnet.experiments.bundle.scoring import FrameScores, StopScores
from stopnet.experiments.outcome import Outcome
from stopnet.experiments.settings import Settings
from stopnet.model.model import Model
from stopnet.model.storage import load_model
from stopnet.report.scores import Scores, accuracy_table
from stopnet.runtime.errors import require
from stopnet.runtime.progress import track
from stopnet.training.recipes.networks import SYSTEM
from stopnet.training.runtime import Runtime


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
    recipe = settings.bundle_recipe()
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
            stop_scores[corpus.title].add(corpus, as_systems(bundle.places, bundle.models))
        frame_scores.add(parts[0].scored(fold), bundle.models.frames)
    temperatures = {name: place_temperature(stop_scores, name) for name in bundle.places}
    classes = bundle.models.frames.classes

    aligning: Scores = {}
    if recipe.only is None:
        final = recipe.tune(pretrained, parts, None, ambience, runtime.within("final"))
        _calibrate(final.models.landmarks, parts, observed, chosen)
        set_temperatures(final.places, temperatures)
        final.models.frames.temperatures[SYSTEM] = frame_scores.temperatures(classes)
        fold_detectors = {f"landmarks-{fold}": bundle.models.landmarks for fold, bundle in bundles.items()}
        save_all(final.models.by_kind | final.places | fold_detectors | {"pretrained": pretrained.frames}, output)
        aligning = build_aligner(settings, parts, load_model(output / "pretrained.safetensors"), output)
    else:
        for fold, bundle in bundles.items():
            save_all(bundle.models.by_kind | bundle.places, output / f"fold-{fold}")

    by_corpus = {title: scores.scores(temperatures) for title, scores in stop_scores.items()}
    by_corpus[close.title] |= frame_scores.scores(classes)
    sections = corpus_tables(by_corpus)
    sections += [accuracy_table(ALIGNER_TITLE, aligning, "count")] if aligning else []
    details = {"corpora": by_corpus, "temperatures": temperatures, "aligner": aligning}
    return Outcome(close.title, LEAD, by_corpus[close.title], sections, details)


def run(settings: Settings, corpus: Corpus) -> Outcome:
    require(settings.bundle_recipe().output, "experiment=bundle needs bundle.output=DIR, the folder for its models.")
    with keeping_decoded():
        return _build(settings, corpus)
