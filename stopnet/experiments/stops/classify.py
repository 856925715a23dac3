"""Classifying stop tokens."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor

from stopnet.corpus.source import Corpus
from stopnet.evaluation.baselines import from_context
from stopnet.evaluation.metrics import accuracy, compare_systems, majority, mcnemar, score_task
from stopnet.evaluation.splits import Fold, number
from stopnet.experiments.fitting import cross_validate, shuffled
from stopnet.experiments.outcome import Outcome
from stopnet.experiments.papers.published import published_context
from stopnet.experiments.settings import Settings
from stopnet.experiments.stops import within_speakers
from stopnet.experiments.stops.reading import describe_tokens, read_tokens, token_examples, token_folds, with_features
from stopnet.experiments.stops.start import check_starts
from stopnet.experiments.stops.tables import example_token, token_predictions
from stopnet.experiments.validation import final_model, fit_experiment, validation_details
from stopnet.features.protocols import SegmentFrontEnd
from stopnet.report.scores import Scores, accuracy_table, confusion_figure, significance_table, speaker_table
from stopnet.runtime.errors import require
from stopnet.runtime.progress import say
from stopnet.tokens.tokens import Tokens
from stopnet.training.examples import Examples
from stopnet.training.recipes.base import Recipe
from stopnet.training.recipes.gmm import EndToEndRecipe

MCNEMAR = (
    "A small p says that two systems differ by more than chance. The test is exact and two-sided, and treats tokens as "
    "independent. For a test over speakers, corrected for several pairs, use stopnet compare RUN:SYSTEM RUN:SYSTEM."
)


def _guesses_without_audio(tokens: Tokens, truth: Tensor, folds: list[Fold]) -> dict[str, Tensor]:
    words = number([stop.word for stop in tokens.stops])
    previous = number([stop.previous.label if stop.previous else "" for stop in tokens.stops])
    following = number([stop.following.label if stop.following else "" for stop in tokens.stops])
    systems = {"commonest": [], "word": [words], "neighbours": [previous, following]}
    return {f"no_audio_{name}": from_context(cues, truth, len(tokens.labels), folds) for name, cues in systems.items()}


def _subsets(settings: Settings, tokens: Tokens, tested: Tensor) -> dict[str, Tensor]:
    """Masks over the tested tokens. On the standard split, the development and core sets are tasks of their own."""
    task = tokens.selection.task
    if settings.protocol.name != "standard":
        return {task: torch.ones_like(tested, dtype=torch.bool)}
    parts = [tokens.stops[index].utterance.split for index in tested.tolist()]
    development = torch.tensor([part == "development" for part in parts])
    core = torch.tensor([part == "core" for part in parts])
    return {task: ~development, f"{task}_development": development, f"{task}_core": core}


def _score(
    settings: Settings, tokens: Tokens, tested: Tensor, truth: Tensor, predicted: dict[str, Tensor]
) -> tuple[Scores, dict[str, dict[str, float]]]:
    """Scores and McNemar's p-values."""
    correct = {system: classes == truth for system, classes in predicted.items()}
    scores = {}
    significance = {}
    for name, rows in _subsets(settings, tokens, tested).items():
        if rows.any():
            scores[name] = {
                system: score_task(truth[rows], predicted[system][rows], tokens.labels) for system in correct
            }
            significance[name] = compare_systems({system: right[rows] for system, right in correct.items()}, mcnemar)
    if tokens.unaided is not None:  # a stop that the HMMs missed is an error
        found = tokens.unaided[tested]
        automatic = {system: accuracy(right & found) | majority(truth) for system, right in correct.items()}
        scores[f"{tokens.selection.task}_automatic"] = automatic
    return scores, significance


def _segment_front_end(settings: Settings) -> Any:
    front_end = settings.front_end()
    advice = "they need sets, window and shortest. For stops, use such as features=surfaces."
    require(isinstance(front_end, SegmentFrontEnd), f"These features are not for segments: {advice}")
    return front_end


def _examples(
    settings: Settings, labelled: Examples, tokens: Tokens, front_end: SegmentFrontEnd
) -> tuple[Examples, Examples]:
    """For training and for testing. They differ where their landmarks do."""
    device = settings.runtime.device
    learns_front_end = any(isinstance(recipe, EndToEndRecipe) for recipe in (settings.head, settings.rival))
    train = with_features(labelled, tokens, tokens.train, front_end, device, clips=learns_front_end)
    if tokens.test.equal(tokens.train):
        return train, train
    return train, with_features(labelled, tokens, tokens.test, front_end, device, clips=learns_front_end)


def _rival_scores(
    rival: Settings, corpus: Corpus, tokens: Tokens, labelled: Examples, folds: list[Fold]
) -> dict[str, Tensor]:
    """Of a rival with features of its own, on the same tokens and folds."""
    front_end = _segment_front_end(rival)
    own = read_tokens(corpus, rival.tokens, rival.landmarks, rival.protocol, rival.runtime)
    require(own.stops == tokens.stops, "rival_interval must need the same landmarks as tokens.interval.")
    held_out = cross_validate(rival, *_examples(rival, labelled, own, front_end), folds)
    return {held_out.fit.default: held_out.scores[held_out.fit.default]}


def run(settings: Settings, corpus: Corpus, heads: Mapping[str, Recipe] | None = None) -> Outcome:
    """`heads` is as for `fit_folds`."""
    runtime = settings.runtime
    settings, rival = settings.parted()
    front_end = _segment_front_end(settings)
    tokens = read_tokens(corpus, settings.tokens, settings.landmarks, settings.protocol, runtime)
    description = f"In {corpus.title}: {describe_tokens(tokens)}"
    say(description)
    settings, heard_by_start = check_starts(settings, corpus, tokens, front_end)
    labelled = token_examples(tokens, front_end.sets, settings.protocol)
    labelled = shuffled(labelled, runtime.seed) if settings.shuffle_labels else labelled
    folds = token_folds(corpus, tokens, labelled.truth[:, 0], settings.protocol, runtime.seed)
    of_rival = _rival_scores(rival, corpus, tokens, labelled, folds) if rival else {}
    train, test = _examples(settings, labelled, tokens, front_end)
    held_out, validation, final = fit_experiment(settings, train, test, folds, heads, tokens.scored)
    names = sorted({stop.utterance.speaker for stop in tokens.stops})
    about = {"tokens": asdict(settings.tokens), "phones": corpus.phones.name}
    model = final_model(settings, final, front_end, [corpus.identities[name] for name in names], about)
    if model:
        model.add_speakers(heard_by_start)

    tested = held_out.tested
    truth = labelled.truth[tested, 0]
    by_system = held_out.scores | of_rival
    predicted = {system: values.argmax(1) for system, values in by_system.items()}
    correct = {system: classes == truth for system, classes in predicted.items()}
    if settings.baselines:
        guesses = _guesses_without_audio(tokens, labelled.truth[:, 0], folds)
        predicted |= {name: classes[tested] for name, classes in guesses.items()}
    scores, significance = _score(settings, tokens, tested, truth, predicted)
    test_name = ("McNemar's test", MCNEMAR)
    if settings.protocol.is_within_speakers:
        scores, significance = within_speakers.score_over_words(tokens, truth, predicted, labelled[tested].owners)
        test_name = within_speakers.TEST
    first_task = next(iter(scores))
    title = f"{settings.tokens.task.capitalize()} in {corpus.title}, {settings.protocol.summary}"
    context = published_context(settings.tokens, int(tokens.scored.sum())) if corpus.phones.name == "timit" else ""
    sections = [
        accuracy_table(title, scores, "tokens"),
        *significance_table(*test_name, significance),
        confusion_figure({first_task: scores[first_task]}),
        speaker_table(names, labelled.speakers[tested], correct, "tokens", truth[:, None]),
        *example_token(tokens, front_end.cpu()),
    ]
    details = {
        "default": held_out.fit.default,
        **validation_details(validation),
        "significance": significance,
        "left_out": tokens.left_out,
        "folds": held_out.notes,
    }
    predictions = token_predictions(tokens, tested, truth, held_out.folds, by_system, tokens.labels)
    return Outcome(corpus.title, description, scores, sections, details, predictions, model, context)
