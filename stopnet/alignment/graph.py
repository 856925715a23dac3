"""What may be said: some words in order, each in any of its pronunciations or not at all, with pauses between them."""

from collections.abc import Sequence
from typing import NamedTuple

from stopnet.alignment.lexicon import Word
from stopnet.alignment.scores import ANYTHING, NAT, NOTHING, PhoneClasses

UNKNOWN_WORD = "spn"  # its one phone, as other aligners call it
HURRY_COST = 8 * NAT  # for a sound that lasts less than twice its shortest
_SHORTEST_PHONE = 3  # frames
_SHORTEST_LATER_PART = 2  # of a phone with several classes
_SHORTEST_PAUSE = 8  # so that none takes the place of a closure
_OMISSION_COST = 10 * NAT  # for each phone of a word that is not said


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

    @property
    def usual(self) -> int:
        """The frames that it must last to be spared `HURRY_COST`."""
        return self.shortest if self.word is None else 2 * self.shortest


class Graph:
    """Paths start in the first of the `nodes` and end in the last. Every arc comes from an earlier node."""

    def __init__(self, words: Sequence[Word], classes: PhoneClasses, may_omit: bool) -> None:
        self.nodes = [Node(NOTHING, 0, [Arc(0)])]
        boundary = self._add(Node(ANYTHING, 0, [Arc(0)]))
        for position, word in enumerate(words):
            pronunciations = word.pronunciations or ((UNKNOWN_WORD,),)
            ends = [self._add_phones(phones, position, boundary, classes) for phones in pronunciations]
            omission = [Arc(boundary.source, _OMISSION_COST * word.length)] if may_omit else []
            pause = self._add(Node(ANYTHING, _SHORTEST_PAUSE, ends))
            boundary = self._add(Node(NOTHING, 0, [*ends, pause, *omission]))
        self._add(Node(ANYTHING, 0, [boundary]))

    def _add(self, node: Node) -> Arc:
        """The arc that leaves the new node."""
        self.nodes.append(node)
        return Arc(len(self.nodes) - 1)

    def _add_phones(self, phones: Sequence[str], word: int, arc: Arc, classes: PhoneClasses) -> Arc:
        for position, label in enumerate(phones):
            for part, sound in enumerate(classes.of(label)):
                shortest = _SHORTEST_LATER_PART if part else _SHORTEST_PHONE
                arc = self._add(Node(sound, shortest, [arc], word, position, label))
        return arc
