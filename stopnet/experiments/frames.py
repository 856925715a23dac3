"""Classifying every frame's articulatory features."""

from dataclasses import replace
from typing import Any

from stopnet.corpus.source import Corpus
from stopnet.errors import require
from stopnet.evaluation.splits import Fold, hold_out
from stopnet.experiments.frame_scores import FrameResults
from stopnet.experiments.outcome import Outcome
from stopnet.experiments.settings import Settings
from stopnet.experiments.validation import HeldOut, cross_validate, final_model, shuffled
from stopnet.model.registry import build
from stopnet.progress import say
from stopnet.report.page import Section
from stopnet.tokens.frames import Frames, read_frames, without_context


def prepare(settings: Settings, corpus: Corpus) -> tuple[Any, Frames, list[Fold]]:
    """The front end, the labelled frames, and folds over them. A context window is gathered later, when needed."""
    front_end, seed = build(settings.features), settings.runtime.seed
    require(hasattr(front_end, "margin"), "These features are for segments. Frames need such as features=mfcc.")
    folds = settings.protocol.split([u.speaker for u in corpus.utterances], [u.split for u in corpus.utterances], seed)
    base, reach = without_context(front_end)
    frames = read_frames(corpus, settings.frames.read_table(corpus.phones), base, settings.runtime.device)
    examples = replace(frames.examples, reach=reach)
    frames = replace(frames, examples=shuffled(examples, seed) if settings.shuffle_labels else examples)
    owners = examples.utterances[examples.rows]
    folds = [Fold(name, train[owners], test[owners], validation[owners]) for name, train, test, validation in folds]
    if settings.protocol.name == "standard" and not folds[0].validation.any():
        (name, train, test, validation), rows = folds[0], examples.rows[folds[0].train]
        validation = validation.masked_scatter(
            train, hold_out(examples.speakers[rows], examples.utterances[rows], seed)
        )
        folds = [Fold(name, train & ~validation, test, validation)]
    say(f"In {corpus.title}: {len(examples):,} frames of {examples.size} features.")
    return front_end, frames, folds


def support_vectors(held: HeldOut) -> dict[str, float]:
    """The percentage of its training frames that each feature keeps, averaged over the folds."""
    shares = [notes["support_vectors"] for notes in held.notes.values() if "support_vectors" in notes]
    return {task: sum(own[task] for own in shares) / len(shares) for task in (shares[0] if shares else ())}


def run(settings: Settings, corpus: Corpus) -> Outcome:
    front_end, frames, folds = prepare(settings, corpus)
    examples = frames.examples.to(settings.runtime.device)
    held = cross_validate(settings, examples, examples, folds)
    results = FrameResults(frames, frames.examples[held.tested], held.scores, settings.frames.forgive)
    about = {"table": frames.table.saved}
    model = final_model(settings, examples, folds, held, front_end, corpus.speakers, about)
    sections = results.sections(f"Articulatory features in {corpus.title}, {settings.protocol.summary}")
    details = {"default": held.fit.default, "mean_accuracy": results.means, "significance": results.significance}
    if shares := support_vectors(held):
        details["support_vectors"] = shares
        sections.insert(2, Section("Support vectors", "", ["feature", "% of training frames"], list(shares.items())))
    lead = (
        f"{len(held.tested):,} held-out frames of {corpus.title}, in {len(results.utterances.unique()):,} utterances."
    )
    return Outcome(
        corpus.title,
        lead,
        results.by_task,
        sections,
        details | {"folds": held.notes},
        *results.table(held.folds),
        model,
    )
