"""Finding the stops that an utterance's labels describe, and matching the user's marks to them."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from stopnet.audio.units import MS
from stopnet.phonetics.notation import SONORANTS, Phone
from stopnet.phonetics.phones import PhoneSet
from stopnet.phonetics.utterance import Interval, Mark, Utterance

MARK_REACH = 50 * MS
_ADJACENT = 5 * MS


class Landmarks(NamedTuple):
    """A stop's landmarks, in samples at 16 kHz, or None where unknown. A prevoiced stop is voiced before its burst.

    `steady_start` starts the following vowel's steady state, and `steady_end` ends the previous vowel's.
    """

    burst: int | None = None
    voicing_onset: int | None = None
    voicing_offset: int | None = None
    steady_start: int | None = None
    steady_end: int | None = None


@dataclass(frozen=True)
class Stop:
    """A closure and its release, from `start` to `end`. `landmarks` holds only what the labels or marks say."""

    utterance: Utterance
    start: int
    end: int
    phone: str = ""
    place: str = ""
    voiced: bool = False
    previous: Interval | None = None
    following: Interval | None = None
    word: str = ""
    landmarks: Landmarks = field(default_factory=Landmarks)

    @property
    def edges(self) -> tuple[int, int]:
        return self.start, self.end


def before_sonorant(stop: Stop, phones: PhoneSet) -> bool:
    return stop.following is not None and phones[stop.following.label].kind in SONORANTS


def is_vowel(interval: Interval | None, phones: PhoneSet) -> bool:
    return interval is not None and phones[interval.label].kind == "vowel"


def interval_at(intervals: Sequence[Interval], time: int) -> Interval | None:
    """Return the labelled interval that holds `time`, or None."""
    index = bisect_right(intervals, time, key=lambda interval: interval.start) - 1
    if index < 0 or time >= intervals[index].end or not intervals[index].label:
        return None
    return intervals[index]


def intervals_near(intervals: Sequence[Sequence[Any]], start: int, end: int) -> tuple[Interval, ...]:
    """Return the intervals that start between the samples `start` and `end`, and the interval before them."""
    first, last = (bisect_left(intervals, time, key=lambda each: each[0]) for time in (start, end))
    return tuple(Interval(*each) for each in intervals[max(first - 1, 0) : last])


def any_between(times: Sequence[int], start: int, end: int) -> bool:
    """Say whether any of the sorted `times` lies in `[start, end)`."""
    return bisect_left(times, start) < bisect_left(times, end)


def label_at(intervals: Sequence[Interval], time: int) -> str:
    interval = interval_at(intervals, time)
    return interval.label if interval else ""


def _h_is_release(labels: Sequence[Interval], phones: PhoneSet) -> bool:
    """Say whether `H` is EMU's release, which follows only obstruents, and not X-SAMPA's glide of French *puis*."""
    positions = [index for index, interval in enumerate(labels) if interval.label == "H"]
    if phones["H"].kind != "semivowel" or not positions:
        return False
    released = ("stop", "affricate", "fricative")
    before = [phones[labels[index - 1].label].kind if index else "" for index in positions]
    after = [labels[index + 1].label if index + 1 < len(labels) else "" for index in positions]
    return all(kind in released for kind in before) and any(label != "i" for label in after)


def join_releases(labels: Sequence[Interval], phones: PhoneSet) -> list[Interval]:
    """Return the labels, with each release that has a separate interval joined to the stop before it."""
    h_is_release = _h_is_release(labels, phones)
    joined: list[Interval] = []
    for interval in labels:
        is_release = phones[interval.label].kind == "release" or (h_is_release and interval.label == "H")
        follows = joined and interval.start - joined[-1].end <= _ADJACENT
        if is_release and follows and phones[joined[-1].label].kind in ("stop", "affricate"):
            joined[-1] = joined[-1]._replace(end=interval.end)
        else:
            joined.append(interval)
    return joined


def neighbour(labels: list[Interval], index: int, edge: int) -> Interval | None:
    """Return the label at `index` if it touches `edge`, and otherwise None."""
    if not 0 <= index < len(labels):
        return None
    gap = min(abs(labels[index].start - edge), abs(labels[index].end - edge))
    return labels[index] if gap <= _ADJACENT else None


def is_released(closure: Phone, following: Phone) -> bool:
    return following == closure._replace(kind="stop") or (following.kind == "affricate" and closure.place == "alveolar")


def find_stops(utterance: Utterance, phones: PhoneSet) -> list[Stop]:
    """Return every stop, released or not. The closure of an affricate is not a stop."""
    labels = join_releases(utterance.phones, phones)
    meanings = [phones[interval.label] for interval in labels]
    stops = []
    for index, (interval, phone) in enumerate(zip(labels, meanings, strict=True)):
        first = index
        if phone.kind == "closure":
            if index + 1 < len(labels) and is_released(phone, meanings[index + 1]):
                continue
            landmarks = Landmarks(voicing_offset=interval.start)
        elif phone.kind != "stop":
            continue
        elif index > 0 and meanings[index - 1] == phone._replace(kind="closure"):
            first = index - 1
            landmarks = Landmarks(interval.start, interval.end, labels[first].start)
        else:
            landmarks = Landmarks(interval.start, interval.end) if phones.has_closures else Landmarks()
        stop = Stop(
            utterance,
            start=labels[first].start,
            end=interval.end,
            phone=interval.label,
            place=phone.place,
            voiced=phone.voiced,
            previous=neighbour(labels, first - 1, labels[first].start),
            following=neighbour(labels, index + 1, interval.end),
            word=label_at(utterance.words, (interval.start + interval.end) // 2),
            landmarks=landmarks,
        )
        stops.append(stop)
    return stops


def _nearby(stops: Sequence[Stop], time: int) -> list[tuple[int, int]]:
    """Return the distance in samples and the index of the stop on each side of `time`."""
    after = bisect_right(stops, time, key=lambda stop: stop.start)
    sides = [index for index in (after - 1, after) if 0 <= index < len(stops)]
    return [(max(stops[index].start - time, time - stops[index].end, 0), index) for index in sides]


def distances_to_stops(stops: Sequence[Stop], times: Sequence[int]) -> list[float]:
    return [float(min((distance for distance, _ in _nearby(stops, time)), default=math.inf)) for time in times]


def assign_marks(
    stops: Sequence[Stop], marks: Sequence[Mark], reach: float = MARK_REACH
) -> tuple[list[Mark | None], list[Mark]]:
    """Return each stop's mark, and the marks that are left over. The nearest bursts and stops are paired first."""
    pairs = [
        (distance, stop_index, mark_index)
        for mark_index, mark in enumerate(marks)
        for distance, stop_index in _nearby(stops, mark.burst)
        if distance <= reach
    ]
    assigned: list[Mark | None] = [None] * len(stops)
    left_over = dict(enumerate(marks))
    for _, stop_index, mark_index in sorted(pairs):
        if assigned[stop_index] is None and mark_index in left_over:
            assigned[stop_index] = left_over.pop(mark_index)
    return assigned, list(left_over.values())
