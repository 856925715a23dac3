"""This module pairs each of the user's marks with what stopnet measures there without seeing it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from stopnet.audio.units import MS, SAMPLE_RATE
from stopnet.evaluation.agreement import agreement
from stopnet.landmarks.timeline import group_samples, group_share
from stopnet.measuring.columns import COLUMNS, Row
from stopnet.measuring.models import Models
from stopnet.measuring.rows import rows_of
from stopnet.measuring.timing import time_stops
from stopnet.measuring.tokens import Token, UtteranceAudio
from stopnet.phonetics.stops import Stop, assign_marks
from stopnet.phonetics.stress import without_stress
from stopnet.phonetics.utterance import Mark
from stopnet.runtime.devices import in_groups
from stopnet.runtime.grouping import grouped
from stopnet.runtime.progress import track

_STRAY_SIGNS = 0.05  # the share of unsigned marks that the audio may call negative, in marks that are all positive
_NAMES = ("word", "burst", "voicing_onset", "release_ms", "status", "doubt", "vot_probability")
_NEEDED = [each for each in COLUMNS if each.name in _NAMES]


@dataclass(frozen=True)
class Pair:
    """A `mark` of a `source`, and the `row` of the stop that was found there, if one was.

    Args:
        guessed: Whether the mark's sign was inferred from the audio.
        phone: The stop's phone, from the labels or from the mark.
    """

    source: UtteranceAudio
    mark: Mark
    guessed: bool
    phone: str
    row: Row | None

    @property
    def marked_ms(self) -> float:
        assert self.mark.voicing_onset is not None
        return (self.mark.voicing_onset - self.mark.burst) / MS

    @property
    def status(self) -> str:
        return self.row["status"] if self.row else "not found"

    def automatic(self, positive_only: bool) -> Mark | None:
        """Return the automatic mark. With `positive_only`, it ends at the voicing after the release."""
        if self.row is None or self.row["burst"] is None:
            return None
        burst = round(self.row["burst"] * SAMPLE_RATE)
        if positive_only:
            return Mark(burst, self.row["release_ms"] and burst + round(self.row["release_ms"] * MS))
        return Mark(burst, self.row["voicing_onset"] and round(self.row["voicing_onset"] * SAMPLE_RATE))

    def automatic_ms(self, positive_only: bool) -> float | None:
        mark = self.automatic(positive_only)
        return None if mark is None or mark.voicing_onset is None else (mark.voicing_onset - mark.burst) / MS


def _where_found(token: Token) -> Stop:
    """Return the stop, placed at its burst if it has no label, since its closure may start beside another stop."""
    if token.stop.phone or token.burst is None:
        return token.stop
    return replace(token.stop, start=token.burst, end=token.burst)


def _pairs(source: UtteranceAudio, marked: list[Token], found: list[tuple[Stop, Row]]) -> list[Pair]:
    """Pair marks with the stops `found`. Skip a mark whose burst came from the detector, which it cannot test."""
    given_signs = {mark.span: mark.signed for mark in source.utterance.marks or ()}
    tokens = [token for token in marked if token.mark and token.mark.has_burst]
    marks = [token.mark for token in tokens if token.mark]
    assigned, _ = assign_marks([stop for stop, _ in found], marks)
    rows = {id(mark): row for mark, (_, row) in zip(assigned, found, strict=True) if mark}
    pairs = [
        Pair(
            source,
            mark,
            not given_signs[mark.span],
            without_stress(token.stop.phone, source.phones),
            rows.get(id(mark)),
        )
        for token, mark in zip(tokens, marks, strict=True)
    ]
    return sorted(pairs, key=lambda pair: pair.mark.span)


def measure_marked(sources: Sequence[UtteranceAudio], models: Models) -> list[Pair]:
    """Return a pair for every mark, in order. Stops are timed from the phone labels or the audio, as in `annotate`."""
    pairs = []
    budget = group_samples(models.device)
    for group in in_groups(track(sources, "Measuring"), lambda source: group_share(source.audio), budget):
        blind = [replace(source, utterance=replace(source.utterance, marks=None)) for source in group]
        stops = time_stops([*group, *blind], models)
        timed = grouped(zip(stops.tokens, rows_of(stops, _NEEDED), strict=True), lambda pair: pair[0].source)
        for source, unmarked in zip(group, blind, strict=True):
            found = [(_where_found(token), row) for token, row in timed[unmarked]]
            pairs += _pairs(source, [token for token, _ in timed[source]], found)
    return pairs


def settle_signs(pairs: list[Pair]) -> tuple[list[Pair], bool]:
    """Return the pairs and whether their marks are all positive. If so, flip the few that were guessed negative."""
    negative = [pair for pair in pairs if pair.marked_ms < 0]
    if any(not pair.guessed for pair in negative) or len(negative) > _STRAY_SIGNS * len(pairs):
        return pairs, False
    return [replace(pair, mark=Mark(*pair.mark.span, note=pair.mark.note)) for pair in pairs], True


def agreement_of(pairs: Sequence[Pair], positive_only: bool) -> dict[str, Any]:
    automatic = [pair.automatic_ms(positive_only) for pair in pairs]
    return agreement([pair.marked_ms for pair in pairs], automatic, signed=not positive_only)
