"""What the page says of a stop, checked before anything is saved."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from stopnet.audio.units import SAMPLE_RATE, in_samples
from stopnet.runtime.errors import require
from stopnet.study.corrections.entries import Correction
from stopnet.study.corrections.lines import Lines

Json = dict[str, Any]
_DECISIONS = ("accepted", "noted", "doubted", "excluded", "not said")
_LONGEST_STOP = 2 * SAMPLE_RATE  # between its lines
_LONGEST_TEXT = 1000  # characters


def one_line(text: str) -> str:
    require(len(text) <= _LONGEST_TEXT, f"A note or a word may have {_LONGEST_TEXT:,} characters at most.")
    return " ".join(text.split())


def _count(value: Any) -> int | None:
    require(value is None or (type(value) is int and value > 0), "An item and a stop are counted from 1.")
    return value


class Verdict(NamedTuple):
    """A `decision` about these `lines`. `reason` is why a stop is excluded, and the rest are as in `Correction`.

    `word_when` is empty if the user has only now named the word.
    """

    decision: str
    lines: Lines
    place: str
    note: str
    reason: str
    word: str
    item: int | None
    word_stop: int | None
    word_when: str

    def filled_from(self, held: Correction) -> "Verdict":
        """Return the verdict with the note, the place and the word that hold already, where it gives none."""
        filled = self._replace(note=self.note or held.note, place=self.place or held.place)
        if self.word:
            return filled
        return filled._replace(word=held.word, item=held.item, word_stop=held.word_stop, word_when=held.word_when)

    @classmethod
    def parse(cls, sent: Json, places: Sequence[str]) -> "Verdict":
        seconds = [sent["marks"][line] for line in Lines._fields]
        require(all(time is None or math.isfinite(time) for time in seconds), "A time must be a number.")
        lines = Lines(*(None if time is None else in_samples(time) for time in seconds))
        note, reason, word, word_when = (
            one_line(sent.get(name, "")) for name in ("note", "reason", "word", "word_when")
        )
        item, word_stop = (_count(sent.get(name)) if word else None for name in ("item", "word_stop"))
        verdict = cls(sent["decision"], lines, sent["place"], note, reason, word, item, word_stop, word_when)
        require(verdict.decision in _DECISIONS, "There is no such decision.")
        require(verdict.place in ("", *places), "There is no such place.")
        if lines.burst is None:
            require(not lines.times or verdict.decision == "excluded", "Place the burst first.")
            return verdict._replace(lines=Lines())
        require(lines.closure is None or lines.closure < lines.burst, "The closure must start before the burst.")
        require(max(lines.times) - min(lines.times) <= _LONGEST_STOP, "These lines are too far apart for one stop.")
        return verdict
