"""Finding trains of syllables, as in pa-ta-ka: from long labels, or from the pauses around them."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from torch import Tensor

from stopnet.audio.units import MS, SAMPLE_RATE
from stopnet.corpus.labels import Labels
from stopnet.phonetics.phones import PhoneSet
from stopnet.phonetics.stops import any_between
from stopnet.phonetics.utterance import Interval

Span = tuple[int, int]  # in samples
_LONG_LABEL = 1000 * MS
PAUSE = 600 * MS  # between the vowels of two trials
_SHORTEST_GAP = 20  # ms between two vowels
_SHORTEST_VOWEL = 20  # ms
FEWEST_SYLLABLES = 5  # in a trial without a label
LEAST_WITH_STOPS = 0.6  # the share of its syllables that start with a burst
_LONGEST_RELEASE = 250 * MS
_LEEWAY = 10 * MS  # by which a burst may lie inside a vowel


class Trial(NamedTuple):
    """A train of syllables, with the start and the end of each one's vowel in samples."""

    start: int
    end: int
    label: str
    vowels: Sequence[Sequence[int]]

    def burst_spans(self) -> list[Span]:
        """Return the span in which each syllable's burst may lie."""
        ends_before = [self.start, *(end for _, end in self.vowels)]
        return [
            (max(before, start - _LONGEST_RELEASE) - _LEEWAY, start + _LEEWAY)
            for before, (start, _) in zip(ends_before, self.vowels, strict=False)
        ]


def long_labels(intervals: Sequence[Interval], phones: PhoneSet) -> tuple[Interval, ...]:
    spoken = (each for each in intervals if each.label and phones[each.label].kind != "silence")
    return tuple(each for each in spoken if each.end - each.start >= _LONG_LABEL)


def with_trial_labels(labels: Labels, phones: PhoneSet) -> Labels | None:
    """Return the labels with each speaker's long intervals as their words, or None if there are no long ones.

    The intervals come from the phone tier, whose phones are then dropped, or else from the word tier, or else, for a
    single speaker, from the first tier that has any.
    """
    other_tiers = [
        [
            Interval(round(start * SAMPLE_RATE), round(end * SAMPLE_RATE), text.strip())
            for start, end, text in tier.entries
        ]
        for tier in (labels.grid.tiers if labels.grid and len(labels.utterances) == 1 else ())
    ]
    utterances = {}
    for owner, utterance in labels.utterances.items():
        tiers = (long_labels(tier, phones) for tier in (utterance.phones, utterance.words, *other_tiers))
        if long := next(filter(None, tiers), None):
            keeps_phones = not long_labels(utterance.phones, phones)
            utterances[owner] = replace(utterance, words=long, phones=utterance.phones if keeps_phones else ())
    return replace(labels, utterances=labels.utterances | utterances, notices=[]) if utterances else None


def vowel_spans(is_vowel: Tensor, bursts: Sequence[int]) -> list[Span]:
    """Return the vowels in `is_vowel` `(milliseconds,)`. Each burst parts two vowels, however weak its closure."""
    flags = is_vowel.numpy().copy()
    for burst in bursts:
        flags[max(burst // MS - _SHORTEST_GAP, 0) : burst // MS] = False
    starts, ends = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).T
    is_gap = starts[1:] - ends[:-1] >= _SHORTEST_GAP
    joined = zip([*starts[:1], *starts[1:][is_gap]], [*ends[:-1][is_gap], *ends[-1:]], strict=True)
    return [(int(start) * MS, int(end) * MS) for start, end in joined if end - start >= _SHORTEST_VOWEL]


def _between_pauses(vowels: list[Span], bursts: Sequence[int]) -> list[Trial]:
    gaps = [next_start - end for (_, end), (next_start, _) in itertools.pairwise(vowels)]
    breaks = [index for index, gap in enumerate(gaps, 1) if gap > PAUSE]
    trials = []
    for run in (vowels[first:last] for first, last in itertools.pairwise([0, *breaks, len(vowels)])):
        if len(run) < FEWEST_SYLLABLES:
            continue
        first_start, _ = run[0]
        _, last_end = run[-1]
        trial = Trial(max(first_start - _LONGEST_RELEASE, 0), last_end, "", run)
        with_stops = sum(any_between(bursts, start, end) for start, end in trial.burst_spans())
        trials += [trial] if with_stops >= LEAST_WITH_STOPS * len(run) else []
    return trials


def find_trials(is_vowel: Tensor, bursts: Sequence[int], labels: Sequence[Interval]) -> list[Trial]:
    """Return a trial for each label, or else find them by pauses. `is_vowel` is `(milliseconds,)`, `bursts` sorted."""
    vowels = vowel_spans(is_vowel, bursts)
    if not labels:
        return _between_pauses(vowels, bursts)
    return [Trial(*label, [vowel for vowel in vowels if label.start <= sum(vowel) / 2 < label.end]) for label in labels]
