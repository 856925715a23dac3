"""Marks of VOT from point tiers: which points are bursts, which are voicing onsets, and which belong together."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from stopnet.audio.units import SAMPLE_RATE
from stopnet.labels.mark_labels import LONGEST_VOT, phone_of
from stopnet.labels.textgrid import Tier
from stopnet.labels.tiers import read_intervals
from stopnet.phonetics.phones import PhoneSet
from stopnet.phonetics.stops import Stop
from stopnet.phonetics.utterance import Mark
from stopnet.runtime.errors import require

_ROLES = {  # a name takes the first role that it matches
    "burst": re.compile(r"b|bst|r|rel|(?!.*(?:off|end)).*(?:burst|release).*", re.IGNORECASE),
    "other": re.compile(r"c|cl|clo|.*(?:closure|off|end).*|(?:stop|word|consonant|syllable)\W*onset", re.IGNORECASE),
    "voicing": re.compile(r"v|vo|von|vot|.*(?:voic|onset).*", re.IGNORECASE),
}
_CROWDED = LONGEST_VOT // 2  # how near a third point must be to cast doubt on a pair
_LEAD_WEIGHT = 4  # voicing may start long after a label that ends at its release, but seldom long before one


class _Point(NamedTuple):
    """A point of a tier of marks. `role` is a key of `_ROLES`, or None if neither its label nor its tier gives one."""

    time: int
    role: str | None
    phone: str
    label: str


def _role(name: str) -> str | None:
    return next((role for role, pattern in _ROLES.items() if pattern.fullmatch(name.strip("0123456789_ "))), None)


def _tier_role(tier: Tier) -> str | None:
    """Return the role that a tier's name gives, or None. A tier named for the measure, as `VOT`, may hold both ends."""
    name = tier.name.rpartition(" - ")[2].strip()
    roles = [role for role in ("burst", "voicing") if _ROLES[role].fullmatch(name) and _role(name) != "other"]
    return roles[0] if len(roles) == 1 and not re.search("vot|time", name, re.IGNORECASE) else None


def _points(path: Path, tiers: Sequence[Tier], phones: PhoneSet | None) -> list[_Point]:
    """Return the points of the tiers in order of time, with their roles.

    Of two tiers, the first has the bursts, unless their names say otherwise. In a tier that has a role, a label of
    one letter may be a phone.
    """
    roles = [_tier_role(tier) for tier in tiers]
    if len(tiers) == 2:
        is_reversed = roles[0] != roles[1] and (roles[0] == "voicing" or roles[1] == "burst")
        roles = ["voicing", "burst"] if is_reversed else ["burst", "voicing"]
    points = []
    for tier, tier_role in zip(tiers, roles, strict=True):
        for time, _, label in read_intervals(path, tier):
            label_role = None if tier_role and len(label) == 1 else _role(label)
            points.append(_Point(time, label_role or tier_role, "" if label_role else phone_of(label, phones), label))
    if {"burst", "voicing"} <= {point.role for point in points}:  # then other labels mark something else
        points = [point for point in points if point.role or point.phone or not point.label]
    return sorted((point for point in points if point.role != "other"), key=lambda point: point.time)


def _pair(first: _Point, second: _Point) -> Mark | None:
    """Return the mark that two neighbouring points make, or None if they have the same role."""
    phone = first.phone or second.phone
    if first.role is None and second.role is None:
        return Mark(burst=first.time, voicing_onset=second.time, signed=False, phone=phone)
    if first.role == second.role:
        return None
    if first.role == "burst" or second.role == "voicing":
        return Mark(burst=first.time, voicing_onset=second.time, phone=phone)
    return Mark(burst=second.time, voicing_onset=first.time, phone=phone)


def _last_stop_by(stops: Sequence[Stop], time: int) -> int:
    """Return the index of the last stop that has started by `time`, or -1."""
    return bisect_right(stops, time, key=lambda stop: stop.start) - 1


def _in_two_stops(stops: Sequence[Stop], first: int, second: int) -> bool:
    indices = [_last_stop_by(stops, time) for time in (first, second)]
    return 0 <= indices[0] < indices[1] and first < stops[indices[0]].end and second < stops[indices[1]].end


def _paired(points: list[_Point], stops: Sequence[Stop]) -> tuple[list[Mark], list[_Point]]:
    """Pair each point with its nearer neighbour, unless they lie in two stops. Return the marks and the lone points."""
    gaps = sorted((points[index + 1].time - points[index].time, index) for index in range(len(points) - 1))
    marks = []
    unpaired = set(range(len(points)))
    for gap, index in gaps:
        first, second = points[index : index + 2]
        if gap > LONGEST_VOT or not {index, index + 1} <= unpaired or _in_two_stops(stops, first.time, second.time):
            continue
        if mark := _pair(first, second):
            marks.append(mark)
            unpaired -= {index, index + 1}
    return marks, [points[index] for index in sorted(unpaired)]


def _with_their_stops(onsets: list[_Point], stops: Sequence[Stop]) -> tuple[list[Mark], list[_Point]]:
    """Pair each lone voicing onset with the nearest free labelled stop. Return the marks and the unpaired onsets."""
    offers = []
    for onset in onsets:
        last = _last_stop_by(stops, onset.time)
        for index in range(max(last, 0), min(last + 2, len(stops))):
            distance = max(_LEAD_WEIGHT * (stops[index].start - onset.time), onset.time - stops[index].end, 0)
            offers.append((distance, index, onset.time))
    marks: dict[int, Mark] = {}
    unpaired = {onset.time: onset for onset in onsets}
    for distance, index, time in sorted(offers):
        if distance <= LONGEST_VOT and index not in marks and time in unpaired:
            marks[index] = Mark(burst=stops[index].end, voicing_onset=time, has_burst=False)
            del unpaired[time]
    return list(marks.values()), list(unpaired.values())


def _check_pairs(path: Path, marks: list[Mark], alone: list[_Point]) -> None:
    """Refuse three points of a stop, such as closure, burst and voicing, if nothing says which is which."""
    edges = sorted(time for mark in marks if not mark.signed for time in mark.span)
    for point in (point for point in alone if point.role is None):
        is_crowded = bisect_right(edges, point.time - _CROWDED) < bisect_right(edges, point.time + _CROWDED)
        advice = "Label them 'burst' and 'voicing', and any other 'closure'."
        cause = (
            f"three points lie together at {point.time / SAMPLE_RATE:.3f} s, and nothing shows which two are the VOT"
        )
        require(not is_crowded, f"{path}: {cause}. {advice}")


def _notice(path: Path, points: list[_Point], outcome: str) -> list[str]:
    if not points:
        return []
    return [f"{path}: {len(points):,} point(s), the first at {points[0].time / SAMPLE_RATE:.3f} s, {outcome}"]


def marks_from_points(
    path: Path, tiers: Sequence[Tier], stops: Sequence[Stop], phones: PhoneSet | None
) -> tuple[list[Mark], list[str]]:
    """Return the marks in one point tier or in two, and notices of the points that have no partner."""
    marks, alone = _paired(_points(path, tiers, phones), stops)
    _check_pairs(path, marks, alone)
    bursts = [point for point in alone if point.role != "voicing"]
    voicing_marks, left_out = _with_their_stops([point for point in alone if point.role == "voicing"], stops)
    marks += [*voicing_marks, *(Mark(burst=point.time, phone=point.phone) for point in bursts)]
    advice = "Give --marks again for a tier of voicing onsets, or call this one 'voicing' if it holds them."
    notices = [
        *_notice(path, bursts, f"are bursts without a voicing onset. {advice if len(tiers) == 1 else ''}".strip()),
        *_notice(path, left_out, "are voicing onsets without a burst or a labelled stop, so they are left out."),
    ]
    return sorted(marks, key=lambda mark: mark.burst), notices
