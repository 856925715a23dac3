"""Building the bundled models, and scoring the whole recipe when it is rerun without each fold's speakers."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import torch

from stopnet.corpus.audio import keeping_decoded
from stopnet.corpus.source import Corpus
from stopnet.errors import require
from stopnet.evaluation.metrics import fit_temperature
from stopnet.evaluation.splits import deal, number
from stopnet.experiments.bundle.recipe import Bundle, Part
from stopnet.experiments.bundle.scoring import FrameScores, StopScores
from stopnet.experiments.outcome import Outcome
from stopnet.experiments.settings import Settings
from stopnet.measuring.models import Models
from stopnet.model.model import Model
from stopnet.model.storage import load_model, save_model
from stopnet.progress import track
from stopnet.report.scores import accuracy_table
from stopnet.training.recipes.networks import SYSTEM

LEAD = (
    "Tokens are plain /p t k b d g/ before vowels, as annotate measures them. One without an answer is an error. "
    "Each is scored by a run of the whole recipe that never heard its speaker."
)


def _split(part: Part, fold: int | None, folds: int, seed: int) -> tuple[Part, Corpus]:
    """What a fold trains on, and what it scores. The final models, with no `fold`, train on all but the reserved."""
    corpus, about = part
    groups = deal(number([utterance.speaker for utterance in corpus.utterances]), folds, seed).tolist()
    scored = not about.pretraining and len(corpus.speakers) >= folds
    held_out = [scored and group == fold for group in groups]
    heard = [
        not out and each.speaker not in about.reserved for each, out in zip(corpus.utterances, held_out, strict=True)
    ]
    return Part(corpus.only(heard), about), corpus.only(held_out)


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


def _build(settings: Settings, close: Corpus) -> Outcome:
    recipe = settings.bundle
    runtime = settings.runtime
    output = Path(recipe.output or "").expanduser()
    folds = settings.landmarks.split(close, settings.protocol, runtime.seed)
    parts = recipe.read_corpora()
    ambience = recipe.read_noise()
    everything = [_split(part, None, len(folds), runtime.seed)[0] for part in parts]

    start = None
    start_file = Path(recipe.pretrained) if recipe.pretrained else output / "pretrained.safetensors"
    to_pretrain = [part.corpus for part in everything if part.about.pretraining]
    if to_pretrain and not recipe.pretrained:
        save_model(recipe.pretrain(to_pretrain, ambience, runtime), start_file, half=True)
    if to_pretrain or recipe.pretrained:
        start = load_model(start_file)

    stop_scores: dict[str, StopScores] = defaultdict(StopScores)
    frame_scores = FrameScores()
    files = {}
    chosen = [index for index in range(len(folds)) if recipe.only is None or index in recipe.only]
    require(chosen, f"bundle.only must list folds from 0 to {len(folds) - 1}.")
    for index in track(chosen, "Folds"):
        fold = folds[index]
        splits = [_split(part, index, len(folds), runtime.seed) for part in parts]
        training = [part for part, _ in splits]
        within = runtime.within(f"fold {fold.name}")
        bundle = recipe.fit(close.only(fold.train.tolist()), training, start, start_file, ambience, within)
        tested = close.only(fold.test.tolist())
        for corpus in [tested, *(held_out for _, held_out in splits if held_out.utterances)]:
            stop_scores[corpus.title].add(corpus, _systems(bundle))
        frame_scores.add(tested, bundle.models.frames)
        if recipe.only is not None:
            _save(bundle.by_name, output / f"fold-{fold.name}")
        files[f"landmarks-{fold.name}"] = bundle.models.landmarks  # for experiments on speakers whom the main one heard
    temperatures = {system: _temperature(stop_scores, system) for system in _systems(bundle)}
    classes = bundle.models.frames.classes

    if recipe.only is None:
        final = recipe.for_final_models().fit(close, everything, start, start_file, ambience, runtime.within("final"))
        for system, models in _systems(final).items():
            models.stops.temperatures[SYSTEM] = [temperatures[system]]
        final.models.frames.temperatures[SYSTEM] = frame_scores.temperatures(classes)
        if start and recipe.pretrained:
            files["pretrained"] = start
        _save(files | final.by_name, output)

    by_corpus = {title: scores.scores(temperatures) for title, scores in stop_scores.items()}
    by_corpus[close.title] |= frame_scores.scores(classes)
    sections = [
        accuracy_table(f"The recipe in {title}, speakers held out", scores, "count")
        for title, scores in by_corpus.items()
    ]
    return Outcome(
        close.title, LEAD, by_corpus[close.title], sections, {"corpora": by_corpus, "temperatures": temperatures}
    )


def run(settings: Settings, corpus: Corpus) -> Outcome:
    require(settings.bundle.output, "experiment=bundle needs bundle.output=DIR, the folder for its models.")
    with keeping_decoded():
        return _build(settings, corpus)
