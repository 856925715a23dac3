"""Scoring a saved model on another corpus, clean and under noise."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from stopnet.audio.noise import Noise
from stopnet.corpus.identity import speaker_key
from stopnet.corpus.source import Corpus
from stopnet.evaluation.metrics import calibration_error, score_task
from stopnet.evaluation.splits import SplitPolicy
from stopnet.experiments.frames.labelled import label_frames
from stopnet.experiments.frames.scores import FrameResults
from stopnet.experiments.frames.tables import frame_predictions, frame_sections
from stopnet.experiments.landmarks.locate import Locator
from stopnet.experiments.landmarks.reference import Reference
from stopnet.experiments.outcome import Outcome
from stopnet.experiments.stops.reading import describe_tokens, read_tokens
from stopnet.experiments.stops.tables import token_predictions
from stopnet.model.model import Model
from stopnet.phonetics.articulation import FeatureTable
from stopnet.report import figures
from stopnet.report.page import Section
from stopnet.report.scores import MAJORITY, Scores, accuracy_table, confusion_figure, majority_of, with_interval
from stopnet.runtime.errors import require
from stopnet.runtime.files import atomic
from stopnet.runtime.progress import say_some, track
from stopnet.tokens.frames import frame_features, without_context
from stopnet.tokens.selection import Selection
from stopnet.training.runtime import Runtime

Scorer = Callable[[Noise | None], Outcome]


def _stop_scorer(model: Model, corpus: Corpus, locator: Locator, runtime: Runtime) -> Scorer:
    selection = replace(Selection(**model.settings["tokens"]), train_on_all=False)
    task, labels = next(iter(model.labels.items()))
    tokens = read_tokens(corpus, selection, locator, SplitPolicy(), runtime)
    names = tokens.classes
    tested = torch.tensor([index for index, name in enumerate(names) if name in labels], dtype=torch.long)
    require(len(tested), f"The model's classes are {', '.join(labels)}, but the corpus has {', '.join(tokens.labels)}.")
    truth = torch.tensor([labels.index(name) for name in names if name in labels])
    lead = describe_tokens(tokens)
    if len(tested) < len(names):
        lead += f" {len(names) - len(tested):,} more are of classes that the model lacks."

    def score(noise: Noise | None) -> Outcome:
        features = tokens.extract(tokens.test, model.segment_front_end, runtime.device, noise)[tested]
        logits = {}
        scores = {}
        for system, head in model.heads.items():
            logits[system] = torch.cat([head(part)[:, : len(labels)] for part in features.split(1024)]).cpu()
            probabilities = (logits[system] / model.temperatures[system][0]).softmax(1)
            scores[system] = score_task(truth, logits[system].argmax(1), labels)
            scores[system]["calibration_error"] = calibration_error(probabilities, truth)
        sections = [accuracy_table(f"{task.capitalize()} in {corpus.title}", {task: scores}, "tokens")]
        if noise is None:
            sections.append(confusion_figure({task: scores}))
        predictions = token_predictions(tokens, tested, truth, ["test"] * len(tested), logits, labels)
        return Outcome(corpus.title, lead, {task: scores}, sections, {"left_out": tokens.left_out}, predictions)

    return score


def _frame_scorer(model: Model, corpus: Corpus, locator: Locator, runtime: Runtime) -> Scorer:
    table = FeatureTable.restore(model.settings["table"])
    front_end, reach = without_context(model.frame_front_end)

    def score(noise: Noise | None) -> Outcome:
        features = frame_features(corpus.utterances, front_end, runtime.device, noise)
        frames = label_frames(corpus, table, front_end, features)
        examples = replace(frames.examples, reach=reach).to(runtime.device)
        scores = {name: examples.score(head).cpu() for name, head in model.heads.items()}
        results = FrameResults(frames, frames.examples, scores)
        sections = [] if noise else frame_sections(results, f"Articulatory features in {corpus.title}")
        predictions = frame_predictions(results, ["test"] * len(examples))
        lead = f"{len(examples):,} frames."
        return Outcome(corpus.title, lead, results.by_task, sections, {"mean_accuracy": results.means}, predictions)

    return score


def _landmark_scorer(model: Model, corpus: Corpus, locator: Locator, runtime: Runtime) -> Scorer:
    reference = Reference(corpus, torch.ones(len(corpus.utterances), dtype=torch.bool), runtime.seed)

    def score(noise: Noise | None) -> Outcome:
        found = reference.detect([model], noise)
        scores = reference.score({"": {"learned": found.inside}}, {"learned": found.detections})
        scores = {task: systems for task, systems in scores.items() if not task.endswith(("15ms", "20ms"))}
        sections = [accuracy_table(f"Landmarks in {corpus.title}", scores, "tokens")]
        return Outcome(corpus.title, "Landmarks are sought in aligner-like intervals.", scores, sections)

    return score


_SCORERS = {"stops": _stop_scorer, "frames": _frame_scorer, "landmarks": _landmark_scorer}


def _unheard(model: Model, corpus: Corpus) -> tuple[Corpus, list[str]]:
    """The corpus without the speakers whom the model was trained on, and their names."""
    heard = [name for name, speaker in corpus.identities.items() if model.was_trained_on(speaker)]
    rest = corpus.only(utterance.speaker not in heard for utterance in corpus.utterances)
    require(rest.utterances, f"The model was trained on every speaker of {corpus.title}, so it cannot be scored there.")
    names = set(map(speaker_key, model.speakers))
    namesakes = [name for name in rest.speakers if speaker_key(name) in names]
    say_some("Scored as other people, since they share only a number with a training speaker", namesakes)
    if heard:
        say_some("Left out, since the model was trained on them", heard)
        rest = replace(rest, title=f"{corpus.title} less {len(heard)} training speakers")
    return rest, heard


def _noise_section(conditions: dict[str, Scores], systems: list[str]) -> Section:
    tasks = list(conditions["clean"])
    curves = {
        system: {
            task: {name: scores[task][system]["accuracy"] for name, scores in conditions.items()} for task in tasks
        }
        for system in systems
    }
    rows = [
        [
            task,
            system,
            *(with_interval(scores[task][system]) for scores in conditions.values()),
            majority_of(conditions["clean"][task]),
        ]
        for task in tasks
        for system in systems
    ]
    header = ["task", "system", *(name if name == "clean" else f"{name} dB" for name in conditions), MAJORITY]
    text = "White noise, against each recording's mean power. A stop model's landmarks come from the clean audio."
    return Section("Accuracy under noise", text, header, rows, figures.lines(curves, "SNR, dB", "accuracy %"))


@torch.no_grad()
def evaluate(
    model: Model, corpus: Corpus, ratios: Sequence[float], directory: Path, locator: Locator, runtime: Runtime
) -> None:
    """Speakers whom the model heard are left out. `ratios` are of speech to white noise, in dB."""
    require(all(-30 <= ratio <= 120 for ratio in ratios), "--snr must be from -30 to 120 dB.")
    corpus, heard = _unheard(model, corpus)
    score = _SCORERS[model.kind](model.to(runtime.device), corpus, locator, runtime)
    outcome = score(None)
    falling = sorted(set(ratios), reverse=True)
    noisy = {f"{ratio:g}": score(Noise(ratio, runtime.seed)).scores for ratio in track(falling, "Noise")}
    section = _noise_section({"clean": outcome.scores, **noisy}, list(model.heads))
    outcome.sections.insert(1, section)
    outcome.details.update(default=model.default, noise=noisy, speakers_left_out=heard)
    with atomic(directory / "noise.png") as scratch:
        scratch.write_bytes(section.png)
    outcome.write(directory, "Evaluation", runtime.device, {"model": model.version, "seed": runtime.seed})
