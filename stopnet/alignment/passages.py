"""Cutting a long passage into short ones, at phrases that are found in its audio without doubt.

A few phrases are spotted in the whole passage, and then a few in each of its parts, and so on. So the work grows about
as the length does, and speech that the text lacks costs nothing.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from stopnet.alignment.lexicon import Word
from stopnet.alignment.scores import ANYTHING, SILENT, PhoneClasses
from stopnet.alignment.spotting import STEP, Phrases, Spots, in_steps, spot

SHORT = 500_000  # phones times frames in a passage that needs no cutting, which is about 20 s of speech
LONGEST = 15_000_000  # in one that can be searched at all
_OVERHEAD = 20  # phones that cost as much as the scores do
_ANCHOR_PHONES = 24
_MOST_ANCHORS = 32  # in one cut
_ANCHOR_SPACING = 3 * _ANCHOR_PHONES
_CANDIDATES = 64  # for each anchor
_PACE_COST = 0.1  # nats for a step of speech between two anchors, more or fewer than their text needs
_MARGIN = 10  # frames beyond an anchor


@dataclass(frozen=True)
class Passage:
    """Some `words` that lie between two frames. Only those in `kept` count: the rest are also a neighbour's."""

    words: Sequence[Word]
    start: int
    end: int
    kept: range
    first: int = 0

    @property
    def size(self) -> int:
        """What its search costs."""
        return (sum(word.length for word in self.words) + _OVERHEAD) * (self.end - self.start)


class _Anchor(NamedTuple):
    """The positions of some `words` in a passage, and the frames where they were heard."""

    words: range
    start: int
    end: int


def _phrases(phones_before: Tensor) -> list[range]:
    """Evenly spaced runs of words. `phones_before` `(words + 1,)` counts the phones before each word."""
    total = int(phones_before[-1])
    count = min(max(total // _ANCHOR_SPACING, 1), _MOST_ANCHORS)
    middles = (torch.arange(count) + 0.5) * total / count
    starts = torch.searchsorted(phones_before, middles - _ANCHOR_PHONES / 2).tolist()
    ends = torch.searchsorted(phones_before, middles + _ANCHOR_PHONES / 2).clamp(max=len(phones_before) - 1).tolist()
    return [range(start, end) for start, end in zip(starts, ends, strict=True) if start < end]


def _best_chain(spots: Spots, leads: Tensor) -> list[int]:
    """The spots with the most gain that are in the order of their phrases, by which they are sorted.

    `leads` `(spots,)` is how much more speech comes before each than its text would need, in steps.
    """
    totals = spots.gains - _PACE_COST * leads.abs()
    previous = torch.full((len(totals),), -1)
    for phrase in spots.phrases.unique().tolist():
        own = (spots.phrases == phrase).nonzero()[:, 0]
        may_precede = (spots.phrases < phrase) & (spots.ends <= spots.starts[own, None])
        through = (totals - _PACE_COST * (leads[own, None] - leads).abs()).where(may_precede, -torch.inf)
        best, earlier = through.max(1)
        is_better = best + spots.gains[own] > totals[own]
        totals[own] = (best + spots.gains[own]).where(is_better, totals[own])
        previous[own] = earlier.where(is_better, -1)
    chain = [int((totals - _PACE_COST * leads.abs()).argmax())]
    while previous[chain[-1]] >= 0:
        chain.append(int(previous[chain[-1]]))
    return chain[::-1]


def _anchors(passage: Passage, scores: Tensor, classes: PhoneClasses) -> list[_Anchor]:
    phones_before = torch.tensor([0, *itertools.accumulate(word.length for word in passage.words)])
    phrases = _phrases(phones_before)
    steps = in_steps(scores[:, passage.start : passage.end])
    spots = spot(steps, Phrases([passage.words[each.start : each.stop] for each in phrases], classes))
    if not len(spots.gains):
        return []
    speech_before = (steps[:ANYTHING].argmax(0) != SILENT).cumsum(0)
    shares = phones_before[[each.start for each in phrases]] / phones_before[-1]
    leads = speech_before[spots.starts] - shares[spots.phrases] * speech_before[-1]
    best_first = (spots.gains - _PACE_COST * leads.abs()).argsort(descending=True, stable=True)
    rows = torch.cat([best_first[spots.phrases[best_first] == phrase][:_CANDIDATES] for phrase in range(len(phrases))])
    chain = spots.only(rows[_best_chain(spots.only(rows), leads[rows])])
    return [
        _Anchor(phrases[phrase], passage.start + STEP * start, passage.start + STEP * end)
        for phrase, start, end in zip(chain.phrases.tolist(), chain.starts.tolist(), chain.ends.tolist(), strict=True)
    ]


def _between(passage: Passage, before: _Anchor, after: _Anchor) -> Passage:
    """It holds both anchors, so that its own words are far from its ends, which are only roughly known."""
    first_kept, end_of_kept = (passage.first + (each.words.start + each.words.stop) // 2 for each in (before, after))
    return replace(
        passage,
        words=passage.words[before.words.start : after.words.stop],
        start=max(before.start - _MARGIN, passage.start),
        end=min(after.end + _MARGIN, passage.end),
        kept=range(max(first_kept, passage.kept.start), min(end_of_kept, passage.kept.stop)),
        first=passage.first + before.words.start,
    )


def cut_short(passage: Passage, scores: Tensor, classes: PhoneClasses) -> Iterator[Passage]:
    """Its parts, in a recording with `scores` `(classes, frames)`. A long one without any anchor is left out."""
    count = len(passage.words)
    anchors = _anchors(passage, scores, classes) if passage.size > SHORT else []
    ends = [_Anchor(range(0), passage.start, passage.start), _Anchor(range(count, count), passage.end, passage.end)]
    parts = [_between(passage, *pair) for pair in itertools.pairwise([ends[0], *anchors, ends[1]])]
    for part in (part for part in parts if part.kept):
        if part.size < 0.9 * passage.size:
            yield from cut_short(part, scores, classes)
        elif part.size <= LONGEST:
            yield part
