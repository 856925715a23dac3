"""What may be said: some words in order, each in any of its pronunciations or not at all, with pauses between them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from stopnet.alignment.lexicon import Word
from stopnet.alignment.scores import ANYTHING, NAT, NOTHING, PAUSE, PhoneClasses

UNKNOWN_WORD = "spn"  # its one phone, as other aligners call it
_SHORTEST_SOUND = 2  # frames
_USUAL_SOUND = 8
# What a sound pays for lasting its shortest, a frame more, and so on. It is the lower tail of a log-normal duration.
HURRY_COSTS = [round(4 * NAT * math.log(_USUAL_SOUND / frames) ** 2) for frames in range(_SHORTEST_SOUND, _USUAL_SOUND)]
_SHORTEST_PAUSE = 8  # so that none takes the place of a closure
_OMISSION_COST = 24 * NAT  # for a word that is not said, so that no short one is left out only for being reduced
_OMITTED_PHONE_COST = 7 * NAT
_STRAY_COST = 100 * NAT  # for other speech between two words, which would otherwise scatter over a long recording


class Arc(NamedTuple):
    source: int
    cost: int = 0


class Node(NamedTuple):
    """At least `shortest` frames of the class `sound`. It may be part of a `phone`, by its position in a `word`."""

    sound: int
    shortest: int
    sources: list[Arc]
    word: int | None = None
    phone: int = 0
    label: str = ""


class Graph:
    """Paths start in the first of the `nodes` and end in the last. Every arc comes from an earlier node."""

    def __init__(self, words: Sequence[Word], classes: PhoneClasses, may_omit: bool) -> None:
        self.nodes = [Node(NOTHING, 0, [Arc(0)])]
        boundary = self._add(Node(ANYTHING, 0, [Arc(0)]))
        for position, word in enumerate(words):
            pronunciations = word.pronunciations or ((UNKNOWN_WORD,),)
            ends = [self._add_phones(phones, position, boundary, classes) for phones in pronunciations]
            omission = [Arc(boundary.source, _OMISSION_COST + _OMITTED_PHONE_COST * word.length)] if may_omit else []
            pause = self._add(Node(PAUSE, _SHORTEST_PAUSE, ends))
            stray = self._add(Node(ANYTHING, _SHORTEST_PAUSE, ends))._replace(cost=_STRAY_COST)
            boundary = self._add(Node(NOTHING, 0, [*ends, pause, stray, *omission]))
        self._add(Node(ANYTHING, 0, [boundary]))

    def _add(self, node: Node) -> Arc:
        """The arc that leaves the new node."""
        self.nodes.append(node)
        return Arc(len(self.nodes) - 1)

    def _add_phones(self, phones: Sequence[str], word: int, arc: Arc, classes: PhoneClasses) -> Arc:
        for position, label in enumerate(phones):
            for sound in classes.of(label):
                arc = self._add(Node(sound, _SHORTEST_SOUND, [arc], word, position, label))
        return arc
