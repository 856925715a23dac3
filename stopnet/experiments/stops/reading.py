"""From a corpus to its tokens: choosing the stops, locating their landmarks, and making examples of them."""

import itertools
from collections import Counter
from dataclasses import replace

import torch
from torch import Tensor, nn

from stopnet.corpus.source import Corpus
from stopnet.evaluation.splits import Fold, SplitPolicy, number
from stopnet.experiments.landmarks.locate import Located, Locator, add_steady_states
from stopnet.features.protocols import SegmentFrontEnd
from stopnet.landmarks.table import LandmarkTable, edges
from stopnet.measuring.task_columns import check_task_name
from stopnet.runtime.errors import require
from stopnet.tokens.mapping import check_stops
from stopnet.tokens.selection import Selection
from stopnet.tokens.tokens import Tokens
from stopnet.tokens.words import with_words, word_of
from stopnet.training.examples import MARGIN, Clips, Examples
from stopnet.training.runtime import Runtime

FEWEST = 3  # training tokens of each class, in every fold
_NO_WORD = "without a word's label"


def _held_out_words(tokens: Tokens, policy: SplitPolicy) -> list[str]:
    return [word_of(stop) if policy.is_within_speakers else stop.word.casefold() for stop in tokens.stops]


def read_tokens(
    corpus: Corpus, selection: Selection, locator: Locator, policy: SplitPolicy, runtime: Runtime
) -> Tokens:
    if not selection.is_by_place:
        check_task_name(selection.task)
    candidates = selection.candidates(corpus)
    if policy.is_within_speakers:
        candidates = with_words(candidates, corpus.phones)
    has_word = [not policy.is_within_speakers or bool(word_of(stop)) for stop in candidates]
    objections = [
        selection.objection(stop, corpus.phones) or (None if is_known else _NO_WORD)
        for stop, is_known in zip(candidates, has_word, strict=True)
    ]
    left_out = Counter(filter(None, objections))
    labels = selection.labels([stop for stop, why in zip(candidates, objections, strict=True) if not why], corpus)
    reasons = ", ".join(f"{count} {why}" for why, count in left_out.items()) or "none"
    require(
        labels, f"{corpus.title} has no such tokens in the phone set {corpus.phones.name}. Stops left out: {reasons}."
    )
    wanted = [
        index
        for index, stop in enumerate(candidates)
        if not objections[index]
        or (selection.train_on_all and has_word[index] and selection.label(stop, corpus.phones) in labels)
    ]
    stops = [candidates[index] for index in wanted]
    if selection.interval == "phone":
        unused = LandmarkTable.unknown(len(stops))
        located = Located(unused, unused, "the labels")
    else:
        located = locator.locate(corpus, candidates, torch.tensor(wanted), policy, runtime)

    def bounds(table: LandmarkTable) -> Tensor:
        if selection.span.needs_steady_states:
            table = add_steady_states(stops, table, runtime.device)
        return selection.span.bounds(table, edges(stops))

    train = bounds(located.train)
    test = train if located.test is located.train else bounds(located.test)
    usable = ~train.isnan().any(1)
    scored = torch.tensor([not objections[index] for index in wanted])
    require((scored & usable).any(), f"No token has the landmarks that the interval {selection.interval} needs.")
    left_out += Counter({"no landmarks": int((scored & ~usable).sum())})
    return Tokens(
        selection,
        list(itertools.compress(stops, usable.tolist())),
        corpus.phones,
        labels,
        scored=scored[usable],
        train=train[usable],
        test=test[usable],
        unaided=None if located.automatic is None else ~bounds(located.automatic).isnan().any(1)[usable],
        landmarks=located.source,
        left_out=dict(left_out),
    )


def token_examples(tokens: Tokens, sets: dict[str, int], policy: SplitPolicy) -> Examples:
    """The tokens' classes, their speakers and any words that the `policy` holds out, with no features yet."""
    truth = torch.tensor([tokens.labels.index(name) for name in tokens.classes])
    return Examples(
        features=torch.zeros(0),
        targets=truth[:, None],
        labels={tokens.selection.task: tokens.labels},
        speakers=number([stop.utterance.speaker for stop in tokens.stops]),
        utterances=number([str(stop.utterance.path) for stop in tokens.stops]),
        rows=torch.arange(len(truth)),
        sets=sets,
        words=number(_held_out_words(tokens, policy)) if policy.holds_out_words else None,
        within_speakers=policy.is_within_speakers,
    )


def _check_classes(corpus: Corpus, tokens: Tokens) -> None:
    """Refuse a task that has only one class, or lacks one that the phone set or the mapping asks for."""
    selection = tokens.selection
    if selection.mapping:
        check_stops(selection.mapping, corpus.phones)
    open_ended = corpus.phones.name in ("ipa", "xsampa") or selection.context == "diphthongs"
    needed = corpus.phones.places if selection.is_by_place and not open_ended else selection.mapping or ()
    for name in needed:
        require(name in tokens.labels, f"Too few tokens: {corpus.title} has none of the class {name}.")
    require(len(tokens.labels) > 1, f"Too few classes: every token is {tokens.labels[0]}.")


def token_folds(corpus: Corpus, tokens: Tokens, truth: Tensor, policy: SplitPolicy, seed: int) -> list[Fold]:
    """Each has enough training tokens of every class. `truth` `(tokens,)` has their classes."""
    utterances = [stop.utterance for stop in tokens.stops]
    words = _held_out_words(tokens, policy)
    folds = policy.split_utterances(utterances, seed, words)
    folds = [fold._replace(test=fold.test & tokens.scored) for fold in folds if (fold.test & tokens.scored).any()]
    require(folds, "No test speaker has a token.")
    _check_classes(corpus, tokens)
    setting = "corpus.phones" if tokens.selection.is_by_place else "tokens.mapping"
    for fold in folds:
        fewest, rarest = torch.bincount(truth[fold.train], minlength=len(tokens.labels)).min(0)
        problem = f"Too few tokens of the class {tokens.labels[rarest]}: fold {fold.name} trains on {fewest}"
        require(fewest >= FEWEST, f"{problem}, and needs {FEWEST}. Add data, or name your classes in {setting}.")
    return folds


def with_features(
    labelled: Examples, tokens: Tokens, bounds: Tensor, front_end: SegmentFrontEnd, device: torch.device, clips: bool
) -> Examples:
    """The `labelled` tokens with the features of these `bounds` `(tokens, 2)`, and if asked, with their audio."""
    assert isinstance(front_end, nn.Module)
    audio = Clips(tokens.padded(bounds, front_end, MARGIN), front_end) if clips else None
    features = tokens.features(bounds, front_end, device)
    return replace(labelled, features=features, clips=audio, sets=front_end.sets).to(device)


def describe_tokens(tokens: Tokens) -> str:
    counts = Counter(itertools.compress(tokens.classes, tokens.scored.tolist()))
    classes = ", ".join(f"{name} {counts[name]:,}" for name in tokens.labels)
    left_out = ", ".join(f"{count:,} {why}" for why, count in tokens.left_out.items()) or "none"
    has_guessed_words = any(stop.word and not stop.utterance.words for stop in tokens.stops)
    guess = " There are no word labels, so the phones between two pauses count as a word." if has_guessed_words else ""
    return (
        f"{counts.total():,} tokens ({classes}), interval {tokens.selection.interval}, "
        f"landmarks from {tokens.landmarks}. Not scored: {left_out}.{guess}"
    )
