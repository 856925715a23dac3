"""The stops that an utterance's labels describe."""

from bisect import bisect_right
from dataclasses import dataclass, field
from typing import NamedTuple

from stopnet.corpus.phones import PhoneSet
from stopnet.corpus.utterance import MS, Interval, Utterance

_ADJACENT = 5 * MS
_MARK_REACH = 50 * MS
_LONGEST_VOT = 200 * MS


class Landmarks(NamedTuple):
    """Samples at 16 kHz, or None where unknown. A prevoiced stop's voicing onset precedes its burst.

    The steady state that starts is the following vowel's, and the one that ends is the previous vowel's.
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


def before_sonorant(stop: Stop, phones: PhoneSet) -> bool:
    return stop.following is not None and phones[stop.following.label].kind in ("vowel", "semivowel", "nasal")


def word_at(utterance: Utterance, time: int) -> str:
    index = bisect_right(utterance.words, time, key=lambda word: word.start) - 1
    return utterance.words[index].label if index >= 0 and time < utterance.words[index].end else ""


def find_stops(utterance: Utterance, phones: PhoneSet) -> list[Stop]:
    """Every stop, released or not. The closure of an affricate is not one."""
    labels, separate = utterance.phones, phones.has_closures
    kinds = [phones[interval.label] for interval in labels]

    def neighbour(index: int, edge: int) -> Interval | None:
        inside = 0 <= index < len(labels)
        return labels[index] if inside and min(abs(time - edge) for time in labels[index][:2]) <= _ADJACENT else None

    stops = []
    for last, (interval, phone) in enumerate(zip(labels, kinds, strict=True)):
        first = last
        if phone.kind == "closure":
            after = kinds[last + 1] if last + 1 < len(labels) else phone
            if after == phone._replace(kind="stop") or (after.kind == "affricate" and phone.place == "alveolar"):
                continue
            landmarks = Landmarks(voicing_offset=interval.start)
        elif phone.kind == "stop":
            closed = last > 0 and kinds[last - 1] == phone._replace(kind="closure")
            first -= closed
            offset = labels[first].start if closed else None
            landmarks = Landmarks(interval.start, interval.end, offset) if separate else Landmarks()
        else:
            continue
        start, end = labels[first].start, interval.end
        context = neighbour(first - 1, start), neighbour(last + 1, end)
        word = word_at(utterance, (interval.start + end) // 2)
        stops.append(Stop(utterance, start, end, interval.label, phone.place, phone.voiced, *context, word, landmarks))
    return stops


def mark_landmarks(mark: Interval) -> Landmarks:
    """An interval runs from burst to voicing onset, or the other way if its label starts with `neg` or `-`."""
    if mark.label.lower().startswith(("neg", "-")):
        return Landmarks(mark.end, mark.start)
    return Landmarks(mark.start, mark.end)


def _owners(stops: list[Stop], marks: tuple[Interval, ...]) -> list[int | None]:
    """The stop that each mark lies in, or is nearest, if any is near."""
    starts, owners = [stop.start for stop in stops], []
    for mark in marks:
        time = mark_landmarks(mark).burst or 0
        index = bisect_right(starts, time)
        sides = [at for at in (index - 1, index) if 0 <= at < len(stops)]
        near = [(max(stops[at].start - time, time - stops[at].end, 0), at) for at in sides]
        owners.append(min(near)[1] if near and min(near)[0] <= _MARK_REACH else None)
    return owners


def marked_landmarks(stops: list[Stop], marks: tuple[Interval, ...]) -> list[Landmarks]:
    """Each stop's marks: an interval, or points for its burst and then its voicing onset."""
    assigned: list[list[Interval]] = [[] for _ in stops]
    for mark, owner in zip(marks, _owners(stops, marks), strict=True):
        if owner is not None:
            assigned[owner].append(mark)
    found = []
    for own in assigned:
        own.sort(key=lambda mark: mark.label.lower() in ("closure", "burst") and mark.end > mark.start)
        if own and own[0].end > own[0].start:
            found.append(mark_landmarks(own[0]))
        else:
            found.append(Landmarks(*(point.start for point in own[:2])))
    return found


def unclaimed_marks(stops: list[Stop], marks: tuple[Interval, ...]) -> list[Landmarks]:
    """The marks that are near no stop. A point that closely follows a burst's point is its voicing onset."""
    found: list[Landmarks] = []
    for mark, owner in zip(marks, _owners(stops, marks), strict=True):
        if owner is not None:
            continue
        if mark.end > mark.start:
            found.append(mark_landmarks(mark))
        elif found and found[-1].voicing_onset is None and mark.start - (found[-1].burst or 0) <= _LONGEST_VOT:
            found[-1] = found[-1]._replace(voicing_onset=mark.start)
        else:
            found.append(Landmarks(mark.start))
    return found
