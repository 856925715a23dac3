"""The bundled place models: scoring and calibrating them in folds, and building them without the other models."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import torch

from stopnet.corpus.reading import keeping_decoded
from stopnet.corpus.source import Corpus
from stopnet.evaluation.metrics import fit_temperature
from stopnet.experiments.bundle.scoring import StopScores
from stopnet.experiments.outcome import Outcome
from stopnet.experiments.settings import Settings
from stopnet.measuring.models import Models
from stopnet.model.model import Model
from stopnet.model.storage import load_bundled, save_model
from stopnet.report.page import Section
from stopnet.report.scores import Scores, accuracy_table
from stopnet.runtime.errors import require
from stopnet.runtime.progress import track

LEAD = (
    "Tokens are plain /p t k b d g/ before vowels, as annotate measures them. One without an answer is an error. "
    "Each is scored by a run of the whole recipe that never heard its speaker."
)


def save_all(models: dict[str, Model], folder: Path) -> None:
    for name, model in models.items():
        save_model(model, folder / f"{name}.safetensors", half=True)


def as_systems(places: dict[str, Model], others: Models) -> dict[str, Models]:
    """Return each of the `places` together with the `others`, which find the bursts."""
    return {name: replace(others, stops=model) for name, model in places.items()}


def place_temperature(held_out: dict[str, StopScores], name: str) -> float:
    """Fit a place model's temperature. Every corpus counts alike, since the tokens of the smaller ones are repeated."""
    by_corpus = [scores.place_logits(name) for scores in held_out.values() if scores.probabilities[name]]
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


def set_temperatures(places: dict[str, Model], temperatures: dict[str, float]) -> None:
    for name, model in places.items():
        model.temperatures = {head: [temperatures[name]] for head in model.temperatures}


def corpus_tables(by_corpus: dict[str, Scores]) -> list[Section]:
    return [
        accuracy_table(f"The recipe in {title}, speakers held out", scores, "count")
        for title, scores in by_corpus.items()
    ]


def _build(settings: Settings, close: Corpus) -> Outcome:
    recipe = settings.bundle_recipe()
    runtime = settings.runtime
    parts = recipe.read_parts(close, settings.landmarks.folds, runtime.seed)
    ambience = recipe.read_noise()
    frames = load_bundled("pretrained").to(runtime.device)
    pretraining = runtime.within("pretraining")
    _, everyone = recipe.mark_everyone(frames, parts, ambience, pretraining)
    pretrained = recipe.pretrain_places(frames, everyone, parts, ambience, pretraining)

    stop_scores: dict[str, StopScores] = defaultdict(StopScores)
    for fold in track(sorted({fold for fold in parts[0].folds if fold is not None}), "Folds"):
        places = recipe.tune_places(pretrained, parts, fold, ambience, runtime.within(f"fold {fold}"))
        others = Models(places["stops"], frames, load_bundled(f"landmarks-{fold}").to(runtime.device))
        for corpus in [part.scored(fold) for part in parts if fold in part.folds]:
            stop_scores[corpus.title].add(corpus, as_systems(places, others))
    final = recipe.tune_places(pretrained, parts, None, ambience, runtime.within("final"))
    temperatures = {name: place_temperature(stop_scores, name) for name in final}
    set_temperatures(final, temperatures)
    save_all(final, Path(recipe.output or "").expanduser())

    by_corpus = {title: scores.scores(temperatures) for title, scores in stop_scores.items()}
    details = {"corpora": by_corpus, "temperatures": temperatures}
    return Outcome(close.title, LEAD, by_corpus[close.title], corpus_tables(by_corpus), details)


def run(settings: Settings, close: Corpus) -> Outcome:
    """Build the place models alone, from the bundled `pretrained`. The bundled fold detectors score them."""
    recipe = settings.bundle_recipe()
    require(recipe.output and recipe.data, "experiment=places needs bundle.data=DIR and bundle.output=DIR.")
    with keeping_decoded():
        return _build(settings, close)
