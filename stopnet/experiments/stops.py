"""Classifying stop tokens."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import torch
from torch import Tensor

from stopnet.corpus.source import Corpus
from stopnet.corpus.utterance import MS, SAMPLE_RATE
from stopnet.errors import require
from stopnet.evaluation.baselines import from_context
from stopnet.evaluation.metrics import accuracy, mcnemar
from stopnet.evaluation.splits import Fold, number
from stopnet.experiments.outcome import Outcome
from stopnet.experiments.settings import Settings
from stopnet.experiments.validation import compare, cross_validate, final_model, score_task, shuffled
from stopnet.features.segments import Segments
from stopnet.features.surfaces import SurfaceFeatures
from stopnet.model.registry import build
from stopnet.progress import say
from stopnet.report import figures
from stopnet.report.page import Section
from stopnet.report.scores import Scores, accuracy_table, confusion_figure, significance_table, speaker_table
from stopnet.tokens.stops import Tokens, read_tokens
from stopnet.training.discriminative import EndToEndRecipe
from stopnet.training.examples import MARGIN, Clips, Examples

FEWEST = 3  # training tokens of each class, in every fold


def _folds(settings: Settings, corpus: Corpus, tokens: Tokens, truth: Tensor) -> list[Fold]:
    owners = [stop.utterance for stop in tokens.stops]
    words = [stop.word for stop in tokens.stops]
    folds = settings.protocol.split(
        [u.speaker for u in owners], [u.split for u in owners], settings.runtime.seed, words
    )
    folds = [fold._replace(test=fold.test & tokens.scored) for fold in folds if (fold.test & tokens.scored).any()]
    require(folds, "No test speaker has a token.")
    open_ended = corpus.phones.name in ("ipa", "xsampa") or settings.tokens.context == "diphthongs"
    for name in [] if open_ended else corpus.phones.places:
        require(name in tokens.labels, f"Too few tokens: {corpus.title} has none of the class {name}.")
    require(len(tokens.labels) > 1, f"Too few classes: every token is {tokens.labels[0]}.")
    for fold in folds:
        fewest, at = torch.bincount(truth[fold.train], minlength=len(tokens.labels)).min(0)
        problem = f"Too few tokens of the class {tokens.labels[at]}: fold {fold.name} trains on {fewest}"
        require(fewest >= FEWEST, f"{problem}, and needs {FEWEST}. Add data, or name your classes in corpus.phones.")
    return folds


def _without_audio(tokens: Tokens, truth: Tensor, folds: list[Fold]) -> dict[str, Tensor]:
    sides = [
        number([near.label if near else "" for near in own])
        for own in zip(*((s.previous, s.following) for s in tokens.stops), strict=True)
    ]
    cues = {"commonest": [], "word": [number([stop.word for stop in tokens.stops])], "neighbours": sides}
    return {f"no_audio_{name}": from_context(own, truth, len(tokens.labels), folds) for name, own in cues.items()}


def _example(tokens: Tokens, front_end: Any) -> list[Section]:
    """One token's spectrogram beside its two reconstructions."""
    surfaces = next(
        (part for part in [front_end, *getattr(front_end, "parts", [])] if isinstance(part, SurfaceFeatures)), None
    )
    if surfaces is None:
        return []
    at = int(tokens.scored.byte().argmax())
    stop = tokens.stops[at]
    segments: Segments = replace(tokens, stops=[stop]).padded(tokens.train[at : at + 1], surfaces)
    logmel = surfaces.logmel(*segments).detach()
    frames = torch.tensor([logmel.shape[2]])
    pictures = {"log-mel spectrogram": logmel[0], "2D-DCT": surfaces.dct.reconstruct(logmel, frames)[0]}
    pictures["polynomial"] = surfaces.bvp.reconstruct(logmel, frames)[0]
    text = f"The {stop.phone} of '{stop.word}', by {stop.utterance.speaker}. Overlapping blocks are averaged."
    return [Section("A token and its two surfaces", text, image=figures.images(pictures, surfaces.hop / MS))]


def prediction_table(
    tokens: Tokens, tested: Tensor, truth: Tensor, folds: list[str], scores: dict[str, Tensor], labels: list[str]
) -> tuple[list[str], Iterator[list[Any]]]:
    """Class scores are log-probabilities, before calibration."""
    header = ["file", "speaker", "start", "end", "label", "fold", *scores, "phone", "word"]
    header += [f"{system}_{label}" for system in scores for label in labels]
    predicted = torch.stack([own.argmax(1) for own in scores.values()], dim=1).tolist()
    numbers = torch.cat([own.log_softmax(1) for own in scores.values()], dim=1).double().round(decimals=4).tolist()

    def rows() -> Iterator[list[Any]]:
        for row, at in enumerate(tested.tolist()):
            stop, times = tokens.stops[at], (tokens.test[at] / SAMPLE_RATE).round(decimals=6).tolist()
            names = [labels[truth[row]], folds[row], *(labels[own] for own in predicted[row]), stop.phone, stop.word]
            yield [str(stop.utterance.path), stop.utterance.speaker, *times, *names, *numbers[row]]

    return header, rows()


def describe_tokens(tokens: Tokens) -> str:
    counts = Counter(
        tokens.selection.label(stop) for stop, scored in zip(tokens.stops, tokens.scored, strict=True) if scored
    )
    text = f"{counts.total():,} tokens (" + ", ".join(f"{name} {counts[name]:,}" for name in tokens.labels) + ")"
    left_out = ", ".join(f"{count:,} {why}" for why, count in tokens.left_out.items()) or "none"
    return f"{text}, interval {tokens.selection.interval}, landmarks from {tokens.landmarks}. Not scored: {left_out}."


def _score(
    settings: Settings, tokens: Tokens, tested: Tensor, truth: Tensor, predicted: dict[str, Tensor]
) -> tuple[Scores, dict[str, dict[str, float]]]:
    """Scores and McNemar's p-values. On the standard split, the development and core sets are tasks of their own."""
    task, parts = tokens.selection.task, [tokens.stops[at].utterance.split for at in tested.tolist()]
    subsets = {task: torch.ones_like(truth, dtype=torch.bool)}
    if settings.protocol.name == "standard":
        subsets = {f"{task}_{name}": torch.tensor([part == name for part in parts]) for name in ("development", "core")}
        subsets = {task: ~subsets[f"{task}_development"], **subsets}
    scores, significance = {}, {}
    for name, rows in subsets.items():
        if rows.any():
            scores[name] = {
                system: score_task(truth[rows], own[rows], tokens.labels) for system, own in predicted.items()
            }
            significance[name] = compare({system: (own == truth)[rows] for system, own in predicted.items()}, mcnemar)
    if tokens.unaided is not None:  # a stop that the HMMs missed is an error
        found = tokens.unaided[tested]
        scores[f"{task}_automatic"] = {system: accuracy((own == truth) & found) for system, own in predicted.items()}
    return scores, significance


def run(settings: Settings, corpus: Corpus) -> Outcome:
    runtime, task, front_end = settings.runtime, settings.tokens.task, build(settings.features)
    require(hasattr(front_end, "shortest"), "These features are for frames. Stops need such as features=surfaces.")
    tokens = read_tokens(corpus, settings.tokens, settings.landmarks, settings.protocol, runtime)
    say(description := f"In {corpus.title}: {describe_tokens(tokens)}")
    labelled = tokens.examples(front_end.sets)
    labelled = shuffled(labelled, runtime.seed) if settings.shuffle_labels else labelled
    folds = _folds(settings, corpus, tokens, labelled.truth[:, 0])

    def heard_within(bounds: Tensor) -> Examples:
        learns = isinstance(settings.head, EndToEndRecipe)
        clips = Clips(tokens.padded(bounds, front_end, MARGIN), front_end) if learns else None
        features = tokens.features(bounds, front_end.to(runtime.device), runtime.device)
        return replace(labelled, features=features, clips=clips).to(runtime.device)

    train = heard_within(tokens.train)
    held = cross_validate(settings, train, heard_within(tokens.test), folds)
    speakers = sorted({stop.utterance.speaker for stop in tokens.stops})
    about = {"tokens": asdict(settings.tokens), "phones": corpus.phones.name}
    model = final_model(settings, train, folds, held, front_end, speakers, about)

    truth, predicted = labelled.truth[held.tested, 0], {system: own.argmax(1) for system, own in held.scores.items()}
    if settings.baselines:
        guesses = _without_audio(tokens, labelled.truth[:, 0], folds)
        predicted |= {name: own[held.tested] for name, own in guesses.items()}
    scores, significance = _score(settings, tokens, held.tested, truth, predicted)
    correct = {system: predicted[system] == truth for system in held.scores}
    sections = [
        accuracy_table(f"{task.capitalize()} in {corpus.title}, {settings.protocol.summary}", scores, "tokens"),
        *significance_table("McNemar's test", "Exact and two-sided.", significance),
        confusion_figure(dict([next(iter(scores.items()))])),
        speaker_table(speakers, labelled.speakers[held.tested], correct, "tokens"),
        *_example(tokens, front_end.cpu()),
    ]
    details = {"default": held.fit.default, "significance": significance, "left_out": tokens.left_out}
    table = prediction_table(tokens, held.tested, truth, held.folds, held.scores, tokens.labels)
    return Outcome(corpus.title, description, scores, sections, details | {"folds": held.notes}, *table, model)
