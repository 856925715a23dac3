"""Scoring a saved model on another corpus, clean and under noise."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from stopnet.corpus.articulation import FeatureTable
from stopnet.corpus.noise import Noise
from stopnet.corpus.source import Corpus
from stopnet.errors import require
from stopnet.evaluation.metrics import calibration_error
from stopnet.evaluation.splits import Protocol
from stopnet.experiments.frame_scores import FrameResults
from stopnet.experiments.landmarks import Reference
from stopnet.experiments.outcome import Outcome
from stopnet.experiments.stops import describe_tokens, prediction_table
from stopnet.experiments.validation import score_task
from stopnet.files import atomic
from stopnet.landmarks.locate import Locator
from stopnet.model.model import Model
from stopnet.progress import say, track
from stopnet.report import figures
from stopnet.report.page import Section
from stopnet.report.scores import accuracy_table, confusion_figure, with_interval
from stopnet.tokens.frames import frame_features, label_frames, without_context
from stopnet.tokens.selection import Selection
from stopnet.tokens.stops import read_tokens
from stopnet.training.recipe import Runtime

Scorer = Callable[[Noise | None], Outcome]


def _stops(model: Model, corpus: Corpus, runtime: Runtime) -> Scorer:
    selection = replace(Selection(**model.settings["tokens"]), train_on_all=False)
    ((task, labels),) = model.labels.items()
    tokens = read_tokens(corpus, selection, Locator(), Protocol(), runtime)
    truth = torch.tensor(
        [labels.index(name) if (name := selection.label(stop)) in labels else -1 for stop in tokens.stops]
    )
    tested = (truth >= 0).nonzero()[:, 0]
    require(len(tested), f"The model's classes are {', '.join(labels)}, but the corpus has {', '.join(tokens.labels)}.")
    lead = describe_tokens(tokens) + f" {len(truth) - len(tested):,} more are of classes that the model lacks." * (
        len(tested) < len(truth)
    )
    truth = truth[tested]

    def score(noise: Noise | None) -> Outcome:
        features = tokens.extract(tokens.test, model.front_end, runtime.device, noise)[tested]
        logits = {
            system: torch.cat([head(part) for part in features.split(1024)]).cpu()
            for system, head in model.heads.items()
        }
        scores = {
            system: score_task(truth, own.argmax(1), labels)
            | {"calibration_error": calibration_error((own / model.temperatures[system][0]).softmax(1), truth)}
            for system, own in logits.items()
        }
        sections = [accuracy_table(f"{task.capitalize()} in {corpus.title}", {task: scores}, "tokens")]
        sections += [] if noise else [confusion_figure({task: scores})]
        table = prediction_table(tokens, tested, truth, ["test"] * len(tested), logits, labels)
        return Outcome(corpus.title, lead, {task: scores}, sections, {"left_out": tokens.left_out}, *table)

    return score


def _frames(model: Model, corpus: Corpus, runtime: Runtime) -> Scorer:
    table = FeatureTable.restore(model.settings["table"])
    base, reach = without_context(model.front_end)

    def score(noise: Noise | None) -> Outcome:
        frames = label_frames(corpus, table, base, *frame_features(corpus.utterances, base, runtime.device, noise))
        examples = replace(frames.examples, reach=reach).to(runtime.device)
        results = FrameResults(
            frames, frames.examples, {name: examples.score(head).cpu() for name, head in model.heads.items()}
        )
        sections = [] if noise else results.sections(f"Articulatory features in {corpus.title}")
        details, folds = {"mean_accuracy": results.means}, ["test"] * len(examples)
        return Outcome(
            corpus.title, f"{len(examples):,} frames.", results.by_task, sections, details, *results.table(folds)
        )

    return score


def _landmarks(model: Model, corpus: Corpus, runtime: Runtime) -> Scorer:
    reference = Reference(corpus, torch.ones(len(corpus.utterances), dtype=torch.bool), runtime.seed)

    def score(noise: Noise | None) -> Outcome:
        inside, _, detected = reference.detect([model], noise)
        scores = reference.score({"": {"learned": inside}}, {"learned": detected})
        scores = {task: own for task, own in scores.items() if not task.endswith(("15ms", "20ms"))}
        sections = [accuracy_table(f"Landmarks in {corpus.title}", scores, "tokens")]
        return Outcome(corpus.title, "Landmarks are sought in aligner-like intervals.", scores, sections)

    return score


@torch.no_grad()
def evaluate(model: Model, corpus: Corpus, ratios: Sequence[float], directory: Path, runtime: Runtime) -> None:
    """Speakers whom the model heard are left out. `ratios` are of speech to white noise, in dB."""
    require(all(-30 <= ratio <= 120 for ratio in ratios), "--snr must be from -30 to 120 dB.")
    heard = {speaker for speaker in corpus.speakers if model.heard(speaker)}
    corpus = corpus.only(utterance.speaker not in heard for utterance in corpus.utterances)
    require(
        corpus.utterances, f"The model was trained on every speaker of {corpus.title}, so it cannot be scored there."
    )
    if heard:
        say(f"Left out {len(heard)} speaker(s) whom the model was trained on.")
        corpus = replace(corpus, title=f"{corpus.title} less {len(heard)} training speakers")
    score = {"stops": _stops, "frames": _frames, "landmarks": _landmarks}[model.kind](
        model.to(runtime.device), corpus, runtime
    )
    outcome = score(None)
    noisy = {
        f"{ratio:g}": score(Noise(ratio, runtime.seed)).scores
        for ratio in track(sorted(set(ratios), reverse=True), "Noise")
    }
    conditions = {"clean": outcome.scores, **noisy}
    curves = {
        system: {
            task: {name: own[task][system]["accuracy"] for name, own in conditions.items()} for task in outcome.scores
        }
        for system in model.heads
    }
    rows = [
        [task, system, *(with_interval(own[task][system]) for own in conditions.values())]
        for task in outcome.scores
        for system in model.heads
    ]
    text = "White noise, against each recording's mean power. A stop model's landmarks come from the clean audio."
    section = Section(
        "Accuracy under noise",
        text,
        ["task", "system", "clean", *(f"{name} dB" for name in noisy)],
        rows,
        figures.lines(curves, "SNR, dB", "accuracy %"),
    )
    outcome.sections.insert(1, section)
    outcome.details |= {"noise": noisy, "speakers_left_out": sorted(heard)}
    with atomic(directory / "noise.png") as scratch:
        scratch.write_bytes(section.png)
    outcome.write(directory, "Evaluation", runtime.device, {"model": model.version, "seed": runtime.seed})
