"""From a corpus to its tokens: choosing the stops, locating their landmarks, and making examples of them."""

import itertools
from collections import Counter

import torch
from torch import Tensor

from stopnet.corpus.source import Corpus
from stopnet.errors import require
from stopnet.evaluation.splits import SplitPolicy, number
from stopnet.experiments.landmarks.locate import Located, Locator, add_steady_states
from stopnet.landmarks.table import LandmarkTable, edges
from stopnet.tokens.selection import Selection
from stopnet.tokens.tokens import Tokens
from stopnet.training.examples import Examples
from stopnet.training.runtime import Runtime


def read_tokens(
    corpus: Corpus, selection: Selection, locator: Locator, policy: SplitPolicy, runtime: Runtime
) -> Tokens:
    candidates = selection.candidates(corpus)
    objections = [selection.objection(stop, corpus.phones) for stop in candidates]
    left_out = Counter(filter(None, objections))
    labels = selection.labels([stop for stop, why in zip(candidates, objections, strict=True) if not why], corpus)
    reasons = ", ".join(f"{count} {why}" for why, count in left_out.items()) or "none"
    require(
        labels, f"{corpus.title} has no such tokens in the phone set {corpus.phones.name}. Stops left out: {reasons}."
    )
    wanted = [
        index
        for index, stop in enumerate(candidates)
        if not objections[index] or (selection.train_on_all and selection.label(stop) in labels)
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
        labels,
        scored=scored[usable],
        train=train[usable],
        test=test[usable],
        unaided=None if located.automatic is None else ~bounds(located.automatic).isnan().any(1)[usable],
        landmarks=located.source,
        left_out=dict(left_out),
    )


def token_examples(tokens: Tokens, sets: dict[str, int]) -> Examples:
    """The tokens' classes and speakers, with no features yet."""
    truth = torch.tensor([tokens.labels.index(tokens.selection.label(stop)) for stop in tokens.stops])
    return Examples(
        features=torch.zeros(0),
        targets=truth[:, None],
        labels={tokens.selection.task: tokens.labels},
        speakers=number([stop.utterance.speaker for stop in tokens.stops]),
        utterances=number([str(stop.utterance.path) for stop in tokens.stops]),
        rows=torch.arange(len(truth)),
        sets=sets,
    )


def describe_tokens(tokens: Tokens) -> str:
    counts = Counter(map(tokens.selection.label, itertools.compress(tokens.stops, tokens.scored.tolist())))
    classes = ", ".join(f"{name} {counts[name]:,}" for name in tokens.labels)
    left_out = ", ".join(f"{count:,} {why}" for why, count in tokens.left_out.items()) or "none"
    return (
        f"{counts.total():,} tokens ({classes}), interval {tokens.selection.interval}, "
        f"landmarks from {tokens.landmarks}. Not scored: {left_out}."
    )
