"""Classifying every frame's articulatory features."""

import statistics
from dataclasses import replace
from typing import Any

from torch import nn

from stopnet.corpus.source import Corpus
from stopnet.evaluation.splits import Fold, hold_out
from stopnet.experiments.fitting import HeldOutScores, shuffled
from stopnet.experiments.frames.labelled import Frames, read_frames
from stopnet.experiments.frames.scores import FrameResults
from stopnet.experiments.frames.tables import frame_predictions, frame_sections
from stopnet.experiments.outcome import Outcome
from stopnet.experiments.settings import Settings
from stopnet.experiments.validation import final_model, fit_experiment, validation_details
from stopnet.features.protocols import FrameFrontEnd
from stopnet.report.page import Section
from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.progress import say
from stopnet.tokens.frames import without_context
from stopnet.training.examples import Examples


def _with_validation(fold: Fold, examples: Examples, seed: int) -> Fold:
    """The fold with some of its training speakers held out, as the paper does."""
    rows = examples.rows[fold.train]
    held_out = hold_out(examples.speakers[rows], examples.utterances[rows], seed)
    validation = fold.validation.masked_scatter(fold.train, held_out)
    return fold._replace(train=fold.train & ~validation, validation=validation)


def prepare(settings: Settings, corpus: Corpus) -> tuple[nn.Module, Frames, list[Fold]]:
    """The front end, the labelled frames, and folds over them. A context window is gathered later, when needed."""
    seed = settings.runtime.seed
    require(settings.rival_features is None, "rival_features is only for experiments on stops.")
    front_end = settings.front_end()
    if not isinstance(front_end, FrameFrontEnd):
        raise StopnetError(
            "These features are for segments, or lack sets, window, hop or margin. Frames need such as features=mfcc."
        )
    folds = settings.protocol.split_utterances(corpus.utterances, seed)
    base, reach = without_context(front_end)
    frames = read_frames(corpus, settings.frames.read_table(corpus.phones), base, settings.runtime.device)
    examples = replace(frames.examples, reach=reach)
    frames = replace(frames, examples=shuffled(examples, seed) if settings.shuffle_labels else examples)
    folds = [fold.select(examples.utterances[examples.rows]) for fold in folds]
    if settings.protocol.name == "standard" and not folds[0].validation.any():
        folds = [_with_validation(folds[0], examples, seed)]
    say(f"In {corpus.title}: {len(examples):,} frames of {examples.size} features.")
    return front_end, frames, folds


def support_vectors(held_out: HeldOutScores) -> dict[str, float]:
    """The percentage of its training frames that each feature keeps, averaged over the folds."""
    folds = [notes["support_vectors"] for notes in held_out.notes.values() if "support_vectors" in notes]
    return {task: statistics.fmean(shares[task] for shares in folds) for task in (folds[0] if folds else ())}


def run(settings: Settings, corpus: Corpus) -> Outcome:
    front_end, frames, folds = prepare(settings, corpus)
    examples = frames.examples.to(settings.runtime.device)
    held_out, validation, final = fit_experiment(settings, examples, examples, folds)
    results = FrameResults(frames, frames.examples[held_out.tested], held_out.scores, settings.frames.forgive)
    speakers = list(corpus.identities.values())
    model = final_model(settings, final, front_end, speakers, {"table": frames.table.saved})
    sections = frame_sections(results, f"Articulatory features in {corpus.title}, {settings.protocol.summary}")
    details: dict[str, Any] = {
        "default": held_out.fit.default,
        **validation_details(validation),
        "mean_accuracy": results.means,
        "significance": results.significance,
        "folds": held_out.notes,
    }
    if shares := support_vectors(held_out):
        details["support_vectors"] = shares
        sections.insert(2, Section("Support vectors", "", ["feature", "% of training frames"], list(shares.items())))
    utterances = len(results.utterances.unique())
    lead = f"{len(held_out.tested):,} held-out frames of {corpus.title}, in {utterances:,} utterances."
    predictions = frame_predictions(results, held_out.folds)
    return Outcome(corpus.title, lead, results.by_task, sections, details, predictions, model)
