"""A speaker's stops with their times: what timing gives, and what corrections and measures take."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from stopnet.annotation.corrections import DOUBT_SIGN, Original, Slot
from stopnet.corpus.phones import PhoneSet
from stopnet.corpus.stops import Landmarks, Stop, find_stops, word_at
from stopnet.corpus.utterance import Interval, Mark, Utterance
from stopnet.landmarks.table import as_times, edges


@dataclass(frozen=True)
class Speech:
    """One speaker's `utterance`, whose audio starts at `offset` on a timeline and has `length` samples.

    `stops` replaces the stops that the labels give.
    """

    utterance: Utterance
    phones: PhoneSet
    offset: int
    length: int
    stops: list[Stop] | None = None

    def labelled_stops(self) -> list[Stop]:
        return find_stops(self.utterance, self.phones) if self.stops is None else self.stops


@dataclass(frozen=True)
class TimedStop:
    """A stop with its times, in samples of its own recording.

    Args:
        mark: Its burst and voicing onset, or None if it has no burst.
        landmarks: What a stop model is given. There, the voicing onset is the release's end.
        closure_start: Only where it can be heard.
        voicing_after: Where voicing follows the release, if it does.
        closure_voicing: The share of the closure that is voiced.
        doubts: Why its values cannot be trusted.
        source: `marks` if the user gave the times, or took them away, and otherwise `auto`.
        correction: The user's edit of an output TextGrid that made it so.
    """

    stop: Stop
    mark: Mark | None
    landmarks: Landmarks = Landmarks()  # noqa: RUF009 (a tuple, so nothing is shared)
    closure_start: int | None = None
    voicing_after: int | None = None
    closure_voicing: float | None = None
    burst_probability: float | None = None
    doubts: tuple[str, ...] = ()
    source: str = "auto"
    correction: Slot | None = None

    @property
    def vot_span(self) -> tuple[int, int] | None:
        return self.mark.span if self.mark and self.mark.voicing_onset is not None else None


def unlabelled_stop(utterance: Utterance, start: int, end: int) -> Stop:
    return Stop(utterance, start, end, word=word_at(utterance, end - 1) or word_at(utterance, start))


def edges_on_timeline(pairs: Sequence[tuple[Speech, Stop]]) -> Tensor:
    """`(stops, 2)`: where each stop starts and ends, in samples of its speech's timeline."""
    offsets = as_times(speech.offset for speech, _ in pairs)
    return edges(stop for _, stop in pairs) + offsets[:, None]


def in_order(timed: list[TimedStop]) -> list[TimedStop]:
    return sorted(timed, key=lambda each: each.stop.start)


def vot_intervals(marks: Sequence[Mark | None]) -> list[Interval | None]:
    """The interval of each mark that has a voicing onset. In a tier they cannot overlap, so each yields to the last."""
    intervals: list[Interval | None] = [None] * len(marks)
    whole = [(mark.span, index, mark) for index, mark in enumerate(marks) if mark and mark.voicing_onset is not None]
    taken_until = 0
    for (start, end), index, mark in sorted(whole):
        if end > max(start, taken_until):
            sign = "pos" if mark.burst == start else "neg"
            intervals[index] = Interval(max(start, taken_until), end, f"{sign} {mark.note}".strip())
            taken_until = end
    return intervals


def as_slots(owner: str, timed: list[TimedStop], speech: Speech) -> list[Slot]:
    """What the VOT tier shows for each of one speaker's stops."""
    slots = []
    for each, shown in zip(timed, vot_intervals([each.mark for each in timed]), strict=True):
        if shown and shown.end > speech.length:
            shown = shown._replace(end=speech.length) if shown.start < speech.length else None
        uncorrected = shown._replace(label=shown.label.split()[0]) if shown and each.correction else shown
        if shown and uncorrected and each.doubts:
            shown = shown._replace(label=shown.label + DOUBT_SIGN)
            uncorrected = uncorrected._replace(label=uncorrected.label + DOUBT_SIGN)
        burst = each.mark.burst if each.mark else None
        original: Original | None = Original(each.stop.start, each.stop.end, burst, uncorrected)
        if each.correction and each.correction.is_moved:
            original = each.correction.original
        slots.append(Slot(owner, original, shown, speech.utterance.channel))
    return slots
