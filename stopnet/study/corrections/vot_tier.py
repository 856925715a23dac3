"""How a TextGrid's VOT tier shows each stop, and what a user means by changing that."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from stopnet.audio.units import in_samples
from stopnet.labels.mark_labels import LONGEST_VOT, UNACCEPTED, USERS_DOUBT
from stopnet.measuring.columns import Row, doubts_of
from stopnet.phonetics.stops import MARK_REACH
from stopnet.phonetics.utterance import Interval
from stopnet.study.corrections.entries import REMARKS, Correction
from stopnet.study.corrections.tier_labels import TierLabel
from stopnet.study.store.records import CorrectedRow

_NEIGHBOURS = 4  # stops on each side of a time, among which its stop is sought
_SIGN_WORDS = {1: "pos", -1: "neg", None: ""}
_USERS_DOUBTS = {USERS_DOUBT, UNACCEPTED}


class TierStop(NamedTuple):
    """One stop in a VOT tier as stopnet wrote it.

    Args:
        stop: The time by which the ledger knows the stop, in samples.
        automatic: The stop's interval before any correction, if it has one.
        in_tier: The stop's interval in the tier, if it has one.
        added: Whether the user found the stop, and not stopnet.
        is_still_doubted: Whether stopnet doubts it even after its correction, as it may doubt its word.
    """

    stop: int
    automatic: Interval | None
    in_tier: Interval | None
    added: bool = False
    is_still_doubted: bool = False


def overlap(first: Sequence[Any], second: Sequence[Any]) -> int:
    """Return how many samples two `(start, end, ...)` spans share. A gap between them is negative."""
    return min(first[1], second[1]) - max(first[0], second[0])


def nearby(times: list[int], time: int) -> range:
    """Return the indices of the few sorted `times` on each side of `time`."""
    index = bisect_left(times, time)
    return range(max(index - _NEIGHBOURS, 0), min(index + _NEIGHBOURS, len(times)))


def vot_interval(row: Row | None, span: Sequence[int] | None = None) -> Interval | None:
    """Return a row's VOT, labelled with its sign, its note, and a `?` each for stopnet's doubt and the user's."""
    has_vot = row is not None and row["burst"] is not None and row["voicing_onset"] is not None
    if row is None or not (has_vot or span):
        return None
    start, end = span or sorted([in_samples(row["burst"]), in_samples(row["voicing_onset"])])
    if row["status"] == "excluded":
        return Interval(start, end, str(TierLabel(note=row["note"], is_excluded=True)))
    doubters = {reason in _USERS_DOUBTS for reason in doubts_of(row)}
    sign = -1 if row["voicing_onset"] < row["burst"] else 1
    return Interval(start, end, str(TierLabel(sign, row["note"], len(doubters))))


def _in_one_tier(intervals: list[Interval | None], length: int) -> list[Interval | None]:
    """Trim the intervals so that none overlaps the one before it or goes past `length` samples."""
    fitted: list[Interval | None] = [None] * len(intervals)
    taken_until = 0
    for interval, index in sorted((each, index) for index, each in enumerate(intervals) if each):
        start = max(interval.start, taken_until)
        end = min(interval.end, length)
        if start < end:
            fitted[index] = Interval(start, end, interval.label)
            taken_until = end
    return fitted


def tier_stops(rows: Sequence[CorrectedRow], length: int) -> list[TierStop]:
    """Return the stops that the VOT tier has for one speaker's `rows`, in a recording of `length` samples."""
    automatic = [vot_interval(each.automatic) for each in rows]
    in_tier = [
        vot_interval(each.row, each.change.span) if each.change else before
        for each, before in zip(rows, automatic, strict=True)
    ]
    stops = []
    for each, before, after in zip(rows, _in_one_tier(automatic, length), _in_one_tier(in_tier, length), strict=True):
        if each.change:
            is_still_doubted = not _USERS_DOUBTS.issuperset(doubts_of(each.row))
            stops.append(TierStop(each.change.stop, before, after, each.change.added, is_still_doubted))
        elif before or after:
            stops.append(TierStop(in_samples(each.row["burst"]), before, after))
    return stops


def _closeness(stop: TierStop, mark: Interval) -> int:
    """Return how much a new mark overlaps the stop's interval, corrected or automatic. A gap is negative."""
    return max((overlap(each, mark) for each in (stop.in_tier, stop.automatic) if each), default=-LONGEST_VOT)


def pair_marks(stops: Sequence[TierStop], marks: Iterable[Interval]) -> list[tuple[TierStop, Interval | None]]:
    """Pair each of `stops` with its mark among a tier's `marks`, or None. Each mark left over gets a new stop."""
    present = set(marks)
    vacant = sorted((stop for stop in stops if stop.in_tier not in present), key=lambda stop: stop.stop)
    times = [stop.stop for stop in vacant]
    new = present - {stop.in_tier for stop in stops}
    offers = [(_closeness(vacant[index], mark), index, mark) for mark in new for index in nearby(times, mark.start)]
    filled: dict[int, Interval] = {}
    for closeness, index, mark in sorted(offers, reverse=True):
        if closeness >= -2 * MARK_REACH and index not in filled and mark in new:
            filled[index] = mark
            new.remove(mark)
    return [
        *((stop, stop.in_tier) for stop in stops if stop.in_tier in present),
        *((stop, filled.get(index)) for index, stop in enumerate(vacant)),
        *((TierStop(mark.start, None, None, added=True), mark) for mark in sorted(new)),
    ]


def _burst_of(interval: Interval) -> int:
    return interval.end if TierLabel.parse(interval.label).sign == -1 else interval.start


def _stopnet_doubts(stop: TierStop, mark: Interval) -> bool:
    """Say whether one question mark in the label is stopnet's own, as it is until someone marks a doubtful stop."""
    automatic = stop.automatic
    if automatic is None or not TierLabel.parse(automatic.label).doubts:
        return stop.is_still_doubted
    return stop.is_still_doubted or automatic[:2] in (mark[:2], stop.in_tier and stop.in_tier[:2])


def decide(stop: TierStop, mark: Interval | None) -> Correction:
    """Return the correction that the user means by leaving this `mark`, or no mark, for the stop."""
    correction = Correction(stop=stop.stop, added=stop.added)
    automatic = stop.automatic
    if mark is None:
        return replace(correction, decision="deleted" if automatic or not stop.added else "undone")
    label = TierLabel.parse(mark.label)
    is_unmoved = automatic is not None and automatic[:2] == mark[:2]
    if label.is_excluded:
        correction = replace(correction, decision="excluded", note=label.note)
        return correction if is_unmoved else replace(correction, burst=mark.start, voicing_onset=mark.end)

    stopnet_doubts = _stopnet_doubts(stop, mark)
    is_doubted = label.doubts > stopnet_doubts
    sign = label.sign
    correction = replace(correction, decision="doubted" if is_doubted else "marked", note=label.note)
    before = automatic if is_unmoved else None if stop.added else stop.in_tier
    if before and before[:2] == mark[:2] and sign and TierLabel.parse(before.label).sign == -sign:
        return replace(correction, burst=_burst_of(before), sign=_SIGN_WORDS[sign])
    if automatic and is_unmoved:
        automatic_label = TierLabel.parse(automatic.label)
        if not stopnet_doubts or label.doubts:
            is_noted = label.note != automatic_label.note
            return replace(correction, decision="doubted" if is_doubted else "noted" if is_noted else "undone")
        correction = replace(correction, decision="accepted")
        sign = automatic_label.sign
    burst, onset = (mark.end, mark.start) if sign == -1 else (mark.start, mark.end)
    return replace(correction, burst=burst, voicing_onset=onset, sign=_SIGN_WORDS[sign])


def left_alone(before: Correction, after: Correction) -> str:
    """Return the `keeps` of an edit, from what its mark meant `before` and `after` it."""
    edges = [{each.burst, each.voicing_onset} for each in (before, after)]
    has_same_lines = edges[0] == edges[1] and after.sign in ("", before.sign) and before.decision != "deleted"
    has_same_decision = before.decision == after.decision or {before.decision, after.decision} <= set(REMARKS)
    says_nothing_of_lines = has_same_decision or after.decision in (*REMARKS, "doubted", "excluded")
    loses_label = after.decision != before.decision and after.decision in ("excluded", "deleted")
    kept = {
        "decision": has_same_lines and has_same_decision,
        "lines": has_same_lines and says_nothing_of_lines,
        "note": loses_label or after.note == before.note,
    }
    return " ".join(name for name, is_kept in kept.items() if is_kept)
