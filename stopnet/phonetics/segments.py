"""Finding every phone that an utterance's labels describe."""

import itertools
from typing import NamedTuple

from stopnet.phonetics.phones import PhoneSet
from stopnet.phonetics.stops import interval_at, is_released, join_releases, neighbour
from stopnet.phonetics.utterance import Interval, Utterance


class Segment(NamedTuple):
    """A phone from the sample `start` to `end`, with the labels that touch it and the `word` that holds it.

    `release` is the end of its closure, if that has a label of its own.
    """

    start: int
    end: int
    label: str
    kind: str
    release: int | None
    previous: Interval | None
    following: Interval | None
    word: Interval | None

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2


def find_segments(utterance: Utterance, phones: PhoneSet) -> list[Segment]:
    """Return every phone but the silences. A closure and its release are one phone, as they are for `find_stops`."""
    labels = join_releases(utterance.phones, phones)
    meanings = [phones[interval.label] for interval in labels]
    opens = [
        phone.kind == "closure" and is_released(phone, following) for phone, following in itertools.pairwise(meanings)
    ]
    segments = []
    for index, (interval, phone) in enumerate(zip(labels, meanings, strict=True)):
        if phone.kind == "silence" or (index < len(opens) and opens[index]):
            continue
        first = index - 1 if index and opens[index - 1] else index
        segment = Segment(
            start=labels[first].start,
            end=interval.end,
            label=interval.label,
            kind="stop" if phone.kind == "closure" else phone.kind,
            release=interval.start if first < index else None,
            previous=neighbour(labels, first - 1, labels[first].start),
            following=neighbour(labels, index + 1, interval.end),
            word=interval_at(utterance.words, (interval.start + interval.end) // 2),
        )
        segments.append(segment)
    return segments
