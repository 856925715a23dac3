"""The user's edits to an output's VOT tier: telling what they changed, and applying it to later runs.

A correction is tied to the stop that it corrects, and not to a time alone, so it holds under another model.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from stopnet.corpus.mark_labels import LONGEST_VOT, note_of, sign_of
from stopnet.corpus.stops import MARK_REACH
from stopnet.corpus.utterance import MS, Interval

SAME_BURST = 25 * MS
DOUBT_SIGN = "?"  # ends the label of a doubtful stop
_NEIGHBOURS = 4  # on each side of a time, among which its stop is sought


def overlap(first: Sequence[Any], second: Sequence[Any]) -> int:
    """The samples shared by two things that begin with a start and an end. A gap between them is negative."""
    return min(first[1], second[1]) - max(first[0], second[0])


def nearby(starts: list[int], time: int) -> range:
    """The indices of the few among sorted `starts` that lie nearest to `time`."""
    index = bisect_left(starts, time)
    return range(max(index - _NEIGHBOURS, 0), min(index + _NEIGHBOURS, len(starts)))


class Original(NamedTuple):
    """A stop as it was before any correction, in samples. `vot` is its interval in the VOT tier, if it got one."""

    start: int
    end: int
    burst: int | None
    vot: Interval | None

    def is_same_stop(self, other: "Original") -> bool:
        if (self.start, self.end) == (other.start, other.end):
            return True
        return self.burst is not None and other.burst is not None and abs(self.burst - other.burst) <= SAME_BURST


@dataclass(frozen=True)
class Slot:
    """What the VOT tier of the speaker `owner` shows for one stop. A mark that the user added has no `original`.

    `channel` is the one that the stop was measured on, or None for the mix.
    """

    owner: str
    original: Original | None
    shown: Interval | None
    channel: int | None = None

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Slot":
        original = None
        if saved["original"]:
            *times, vot = saved["original"]
            original = Original(times[0], times[1], times[2], Interval(*vot) if vot else None)
        return cls(saved["owner"], original, Interval(*saved["shown"]) if saved["shown"] else None, saved["channel"])

    @property
    def _was_doubtful(self) -> bool:
        return bool(self.original and self.original.vot and self.original.vot.label.endswith(DOUBT_SIGN))

    @property
    def note(self) -> str:
        """The text in the mark's label, less its sign and stopnet's own sign of doubt."""
        label = self.shown.label if self.shown else ""
        return note_of(label.replace(DOUBT_SIGN, " ", 1) if self._was_doubtful else label)

    @property
    def is_moved(self) -> bool:
        """Whether the user moved, added or deleted the mark, changed its sign, or vouched for a doubtful one."""
        before = self.original.vot if self.original else None
        if before is None or self.shown is None:
            return before != self.shown
        vouched_for = self._was_doubtful and DOUBT_SIGN not in self.shown.label
        return (
            vouched_for
            or before[:2] != self.shown[:2]
            or sign_of(self.shown.label) not in (None, sign_of(before.label))
        )

    @property
    def is_correction(self) -> bool:
        """Whether the mark was moved, or got a note."""
        if self.is_moved or not (self.original and self.original.vot and self.shown):
            return self.is_moved
        return self.note != replace(self, shown=self.original.vot).note

    def suits(self, channel: int | None) -> bool:
        """Whether it holds on `channel`. Another single channel has another speaker."""
        return None in (self.channel, channel) or self.channel == channel

    def concerns_same_stop(self, other: "Slot") -> bool:
        if self.owner != other.owner or not self.suits(other.channel):
            return False
        if self.original and other.original:
            return self.original.is_same_stop(other.original)
        return bool(self.shown and other.shown and overlap(self.shown, other.shown) > 0)


def _closeness(slot: Slot, mark: Interval) -> tuple[int, int]:
    """How much a new `mark` overlaps what the slot showed, and then its stop."""
    before = slot.shown or (slot.original.vot if slot.original else None)
    with_mark = overlap(before, mark) if before else -LONGEST_VOT
    with_stop = overlap(slot.original, mark) if slot.original else with_mark
    return max(with_mark, 0), with_stop


def _start(slot: Slot) -> int:
    return (slot.original or slot.shown or (0,))[0]


def read_edits(
    owner: str, slots: list[Slot], marks: Iterable[Interval], channel: int | None
) -> list[tuple[Slot, Slot]]:
    """Each of a tier's `slots` before and after the user left it with these labelled `marks`, and any new ones."""
    present = set(marks)
    kept = [slot for slot in slots if slot.shown in present]
    vacant = sorted((slot for slot in slots if slot.shown not in present), key=_start)
    starts = [_start(slot) for slot in vacant]
    added = present - {slot.shown for slot in kept}
    offers = [(_closeness(vacant[index], mark), index, mark) for mark in added for index in nearby(starts, mark.start)]
    filled: dict[int, Interval] = {}
    for (with_mark, with_stop), index, mark in sorted(offers, reverse=True):
        if (with_mark > 0 or with_stop >= -MARK_REACH) and index not in filled and mark in added:
            filled[index] = mark
            added.remove(mark)
    pairs = [(slot, slot) for slot in kept]
    pairs += [(slot, replace(slot, shown=filled.get(index))) for index, slot in enumerate(vacant)]
    pairs += [(Slot(owner, None, None, channel), Slot(owner, None, mark, channel)) for mark in sorted(added)]
    return pairs


def update_corrections(corrections: list[Slot], edits: list[tuple[Slot, Slot]]) -> list[Slot]:
    """The latest word on each stop: an edit replaces what was said before, and undoing it leaves nothing."""
    changed = [(before, after) for before, after in edits if before != after]
    touched = sorted((slot for pair in changed for slot in pair), key=_start)
    starts = [_start(slot) for slot in touched]
    kept = [
        correction
        for correction in corrections
        if not any(correction.concerns_same_stop(touched[index]) for index in nearby(starts, _start(correction)))
    ]
    return sorted([*kept, *(after for _, after in changed if after.is_correction)], key=_start)


def unlabelled_marks(intervals: Sequence[Interval], slots: list[Slot]) -> list[Interval]:
    """Short empty intervals with new edges between two other empty ones: marks whose label was forgotten."""
    known = {time for slot in slots if slot.shown for time in slot.shown[:2]}
    return [
        middle
        for before, middle, after in zip(intervals, intervals[1:], intervals[2:], strict=False)
        if not (before.label or middle.label or after.label)
        and middle.end - middle.start <= LONGEST_VOT
        and known.isdisjoint(middle[:2])
    ]
