"""The places in a review's queue at which a stop may be missing: an item that was not found, or an empty recording."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from stopnet.alignment.graph import UNKNOWN_WORD
from stopnet.audio.units import SAMPLE_RATE
from stopnet.measuring.columns import Row
from stopnet.measuring.words import list_cells
from stopnet.review.recordings import ReviewedRecording
from stopnet.review.stops import QueuedStop
from stopnet.review.verdicts import Json, Verdict
from stopnet.runtime.errors import require
from stopnet.runtime.grouping import grouped
from stopnet.study.corrections.entries import SAME_BURST, Correction
from stopnet.study.tables.missing import DOUBTFUL, Missing, Reader, Session

MISSING = "missing"  # the status by which `--where` knows a gap
_APART = 2 * SAME_BURST  # between the times by which the ledger knows two gaps


@dataclass(eq=False, slots=True)
class QueuedGap(QueuedStop):
    """A `span` of a recording's samples. The only decision about it is that nothing was said.

    Args:
        cells: Those that the missing stop would have, with which of its word's stops it is as `word_stop`.
        needed: How many readings of its item the speaker has in this recording, once this one is found.
    """

    span: tuple[int, int]
    cells: Row
    needed: int = 0

    @property
    def row(self) -> Row:
        return self.cells

    @property
    def focus(self) -> list[float]:
        return [time / SAMPLE_RATE for time in self.span]

    @property
    def is_found(self) -> bool:
        if "item" not in self.cells:
            return any(history.holding and history.holding.burst for history in self.recording.histories.values())
        return self.recording.count_readings(self.owner, self.cells["item"]) >= self.needed

    @property
    def is_done(self) -> bool:
        return bool(self.history.holding) or self.is_found

    def shown(self) -> Json:
        about_word = {name: self.cells[name] for name in ("word", "item", "word_stop") if name in self.cells}
        found = {"decision": "found"} if self.is_found else {}
        return QueuedStop.shown(self) | about_word | found | {"is_gap": True, "is_added": False}

    def decided(self, verdict: Verdict) -> Correction:
        require(verdict.decision == "not said", "Place the stop's burst, or press N if it was not said.")
        return replace(self.blank_entry(), decision="not said", note=verdict.note, word=verdict.word, item=verdict.item)


class _Between(NamedTuple):
    """The stretch between two of a reader's items, by their numbers, with the stray speech in it."""

    reader: Reader
    before: int
    after: int
    span: tuple[int, int]
    stray: list[tuple[int, int]]

    def fit(self, item: int, list_length: int) -> tuple[bool, int, bool, int]:
        """Return a key by which the likeliest stretch for an item is the greatest. The list may be read again."""
        skipped = (self.after - self.before) % (list_length + 1)
        is_skipped = 0 < (item - self.before) % (list_length + 1) < skipped
        return is_skipped, -skipped if is_skipped else 0, bool(self.stray), self.span[1] - self.span[0]


def _stretches(reader: Reader, recording: ReviewedRecording) -> Iterator[_Between]:
    """Yield the stretches before, between and after a reader's items."""
    phones = recording.speaker(reader.speaker.owner).phones
    stray = [(start, end) for start, end, label in phones if label == UNKNOWN_WORD]
    length = recording.facts.length
    items = [(0, 0, 0), *((word.cells["item"], word.start, word.end) for word in reader.words), (0, length, length)]
    for (before, _, start), (after, end, _) in itertools.pairwise(items):
        yield _Between(reader, before, after, (start, end), [each for each in stray if start <= each[0] < end])


def _free_time(start: int, taken: list[int]) -> int:
    """Return a time from `start` on by which the ledger can know a new gap, and add it to those that are `taken`."""
    times = itertools.count(start, _APART)
    taken.append(next(time for time in times if all(abs(time - other) >= _APART for other in taken)))
    return taken[-1]


def _gap(
    missing: Missing, stretch: _Between, turn: int, recording: ReviewedRecording, taken: list[int]
) -> QueuedGap | None:
    """Return the gap for the item whose `turn` it is in a stretch, unless it has no stop that the study is about."""
    reader = stretch.reader
    vocabulary = reader.vocabulary
    item = missing.item
    words = vocabulary.words_of(item)
    cells, word_stop = next(missing.session.target_stops(item), (list_cells(item) | {"word": words[0].label}, None))
    if word_stop is None and all(word.pronunciations for word in words):
        return None
    start, end = stretch.stray[turn] if turn < len(stretch.stray) else stretch.span
    unsaid = [each.stop for each in reader.unsaid if vocabulary.kind_of(each.item) == item.kind]
    known_by = unsaid[missing.rank] if missing.rank < len(unsaid) else _free_time(start, taken)
    needed = sum(kind == item.kind for kind, _ in reader.readings) + missing.rank + 1
    cells = cells | {"word_stop": word_stop, "status": MISSING}
    return QueuedGap(recording, reader.speaker.owner, None, known_by, (start, end), cells, needed)


def item_gaps(session: Session, recordings: Mapping[int, ReviewedRecording]) -> Iterator[QueuedGap]:
    """Yield a gap for each missing item, where the list's order puts it. Among clips of one item, it has no place."""
    missing = [each for each in session.missing() if each.reason != DOUBTFUL]
    readers = [each for each in session.readers if len(each.readings) > 1 or len(session.readers) == 1]
    audible = [each for each in readers if each.saved.known.number in recordings]
    stretches = [each for reader in audible for each in _stretches(reader, recordings[reader.saved.known.number])]
    if not (missing and stretches):
        return
    list_length = len(session.vocabulary.items)

    def likeliest(each: Missing) -> int:
        return max(range(len(stretches)), key=lambda index: stretches[index].fit(each.item.number, list_length))

    taken = {reader.saved.known.number: [each.stop for each in reader.unsaid] for reader in audible}
    for index, sharing in grouped(missing, likeliest).items():
        number = stretches[index].reader.saved.known.number
        for turn, each in enumerate(sharing):
            if gap := _gap(each, stretches[index], turn, recordings[number], taken[number]):
                yield gap


def empty_gaps(recording: ReviewedRecording, other_gaps: Sequence[QueuedGap]) -> Iterator[QueuedGap]:
    """Yield a gap for each speaker of a recording in which no stop was found, unless it has gaps for its items."""
    if not recording.result.rows and not other_gaps:
        for speaker in recording.result.speakers:
            yield QueuedGap(recording, speaker.owner, None, 0, (0, recording.facts.length), {"status": MISSING})
