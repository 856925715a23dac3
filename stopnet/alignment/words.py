"""Timing the words of short passages, and judging how well each fits its audio."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from stopnet.alignment.graph import Graph
from stopnet.alignment.lexicon import Word
from stopnet.alignment.passages import Passage
from stopnet.alignment.scores import NAT, PhoneClasses, start_of
from stopnet.alignment.search import Segment, best_paths
from stopnet.labels.word_lists import Item
from stopnet.phonetics.utterance import Interval

GOOD_FIT = 0.2
SURE_ITEM = 0.95
POOR_FIT = "poor fit to its word"
UNSURE_ITEM = "may be another item"
UNSURE_WORD = "may be another word"
ANOTHER_WORD = "probably another word"
ANOTHER_VOICE = "another voice"
FAULTS = (ANOTHER_WORD, ANOTHER_VOICE)


@dataclass(frozen=True)
class AlignedWord:
    """A word that was found, with its `phones` in samples.

    Args:
        fit: From 0 to 1: the geometric mean over its phones of their frames' likelihood against the best class's.
        item: The one of a list that it is part of.
        repetition: Which reading of that item this is, counted from 1.
        probability: That the reading is of that item, or that a word of a text is the one that was said there.
        fault: One of `FAULTS`, if the reading is probably not the speaker's reading of its item.
    """

    word: Word
    phones: tuple[Interval, ...]
    fit: float
    item: Item | None = None
    repetition: int = 0
    probability: float = 1.0
    fault: str = ""

    @property
    def interval(self) -> Interval:
        return Interval(self.phones[0].start, self.phones[-1].end, self.word.label)

    @property
    def doubt(self) -> str:
        if self.fault or self.fit < GOOD_FIT:
            return self.fault or POOR_FIT
        if self.probability < SURE_ITEM:
            return UNSURE_ITEM if self.item else UNSURE_WORD
        return ""


def _aligned_word(word: Word, segments: list[Segment], graph: Graph, first_frame: int) -> AlignedWord:
    phones = []
    mean_scores = []
    for _, run in itertools.groupby(segments, lambda segment: graph.nodes[segment.node].phone):
        parts = list(run)
        start = first_frame + parts[0].start
        end = first_frame + parts[-1].end
        phones.append(Interval(start_of(start), start_of(end), graph.nodes[parts[0].node].label))
        mean_scores.append(sum(part.score for part in parts) / (end - start))
    return AlignedWord(word, tuple(phones), math.exp(sum(mean_scores) / len(mean_scores) / NAT))


def _kept_words(passage: Passage, graph: Graph, path: list[Segment]) -> dict[int, AlignedWord]:
    words = {}
    for position, segments in itertools.groupby(path, lambda segment: graph.nodes[segment.node].word):
        if position is not None and passage.first + position in passage.kept:
            word = passage.words[position]
            words[passage.first + position] = _aligned_word(word, list(segments), graph, passage.start)
    return words


def time_words(
    passages: Sequence[Passage], scores: Sequence[Tensor], classes: PhoneClasses
) -> list[dict[int, AlignedWord]]:
    """For each passage, the words that it keeps and that are found, by their positions.

    Each passage has its recording's `scores` `(classes, frames)`.
    """
    graphs = [Graph(passage.words, classes, may_omit=len(passage.words) > 1) for passage in passages]
    heard = [own[:, passage.start : passage.end] for passage, own in zip(passages, scores, strict=True)]
    return list(map(_kept_words, passages, graphs, best_paths(graphs, heard)))
