"""Matching each entry of the ledger to its recording, its speaker and its row."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from stopnet.audio.audio import Audio
from stopnet.audio.units import in_samples
from stopnet.measuring.columns import Row
from stopnet.measuring.findings import SpeakerLabels
from stopnet.phonetics.stops import MARK_REACH, any_between
from stopnet.runtime.grouping import grouped
from stopnet.study.corrections.entries import SAME_BURST, SAME_STOP, Correction, in_force, in_order
from stopnet.study.corrections.sounds import find_shifts
from stopnet.study.corrections.vot_tier import nearby, overlap, vot_interval
from stopnet.study.store.names import shared_ending
from stopnet.study.store.records import KnownRecording, Result


def _likeliest(entry: Correction, rivals: list[KnownRecording]) -> KnownRecording | None:
    """Return the recording that last had the entry's labels, or else has the most similar path. A tie gives None."""
    file = Path(entry.file.replace("\\", "/")).with_suffix("")

    def likeness(rival: KnownRecording) -> tuple[float, int, bool]:
        newest_first = rival.label_checksums[::-1]
        age = newest_first.index(entry.labels) if entry.labels in newest_first else math.inf
        return -age, shared_ending(file, Path(rival.file).with_suffix("")), not rival.pruned

    best = max(map(likeness, rivals), default=None)
    likeliest = [rival for rival in rivals if likeness(rival) == best]
    return likeliest[0] if len(likeliest) == 1 else None


def assign(entries: Iterable[Correction], recordings: Sequence[KnownRecording]) -> dict[int, list[Correction]]:
    """Return each recording's entries, by the recording's number. An entry goes to one recording at most.

    It goes to the recording with the same audio, or else to one that once had that audio, or else to one of the same
    name. In the last two cases, the entry holds only if its sound is found there.
    """
    clues = defaultdict(list)
    for each in recordings:
        for clue in [("is", each.checksum), *(("was", old) for old in each.checksums), ("name", Path(each.file).stem)]:
            clues[clue].append(each)
    assigned: dict[int, list[Correction]] = defaultdict(list)
    for alike in grouped(entries, lambda entry: (entry.recording, entry.labels, entry.file)).values():
        entry = alike[0]
        name = PureWindowsPath(entry.file).stem
        candidates = [clues["is", entry.recording], clues["was", entry.recording], clues["name", name]]
        rivals = next((found for found in candidates if not all(each.pruned for each in found)), [])
        if (recording := _likeliest(entry, rivals)) and not recording.pruned:
            assigned[recording.number] += alike
    return {number: in_order(matched) for number, matched in assigned.items()}


def _owner_of(
    correction: Correction, speakers: Sequence[SpeakerLabels], bursts: Mapping[str, list[int]], checksum: str
) -> SpeakerLabels | None:
    """Return the speaker that a correction belongs to, or None. `bursts` has each owner's bursts, in order.

    Tiers get renamed, so the one speaker who has that very stop is preferred to one who only has the name, and the one
    who has its channel is the last resort. A speaker on another channel is never chosen.
    """
    channel = correction.channel
    possible = [each for each in speakers if None in (channel, each.channel) or channel == each.channel]

    def has_the_stop(speaker: SpeakerLabels, reach: int) -> bool:
        times = bursts.get(speaker.owner, [])
        return not correction.added and any_between(times, correction.stop - reach, correction.stop + reach + 1)

    is_nameless = len(speakers) == 1 and "" in (correction.owner, speakers[0].owner)
    named = [each for each in possible if each.owner == correction.owner or is_nameless]
    named_with_stop = [each for each in named if has_the_stop(each, SAME_BURST)]
    with_stop = [each for each in possible if has_the_stop(each, SAME_STOP)]
    on_channel = [each for each in possible if channel and each.channel and correction.recording == checksum]
    choices = [named_with_stop, with_stop, named, on_channel] if len(speakers) > 1 else [named]
    return next((found[0] for found in choices if len(found) == 1), None)


def span_of(correction: Correction) -> tuple[int, int]:
    times = [time for time in (correction.burst, correction.voicing_onset) if time is not None] or [correction.stop]
    return min(times), max(times)


def _fit(correction: Correction, row: Row) -> tuple[int, int]:
    """Return how surely a correction belongs to this row, as a rank from 0 to 3 and then a likeness."""
    edges = (in_samples(row["start"]), in_samples(row["end"]))
    vot = vot_interval(row)
    burst = correction.burst if correction.added else correction.stop
    distance = None if row["burst"] is None or burst is None else abs(in_samples(row["burst"]) - burst)
    if distance is not None and distance <= SAME_BURST:
        return 3, -distance
    if vot and overlap(vot, span_of(correction)) > 0:
        return 2, overlap(vot, span_of(correction))
    inside = overlap(edges, span_of(correction) if correction.added else (correction.stop, correction.stop))
    is_near = inside >= (-MARK_REACH if row["phone"] else 0)
    return int(is_near and not (vot and correction.added)), inside


def _each_burst_once(corrections: list[Correction]) -> list[Correction]:
    """Leave out the earlier of two corrections that mark one burst, if either has added its stop."""
    marked = sorted((each.burst, position) for position, each in enumerate(corrections) if each.burst is not None)
    replaced = set()
    for (burst, position), (next_burst, next_position) in itertools.pairwise(marked):
        if next_burst - burst <= SAME_BURST and (corrections[position].added or corrections[next_position].added):
            replaced.add(min(position, next_position))
    return [each for position, each in enumerate(corrections) if position not in replaced]


def _are_one_stop(first: Correction, second: Correction) -> bool:
    """Say whether two entries that fit one row are about one stop. One that was added beside a moved one is not."""
    if (first.added or second.added) and first.burst is not None and second.burst is not None:
        return overlap(span_of(first), span_of(second)) > 0
    return abs(first.stop - second.stop) <= SAME_BURST


def find_rows(entries: list[Correction], result: Result, owner: str) -> list[tuple[Correction, int | None]]:
    """Pair one speaker's entries, which are in order, with their rows' indices or None. A stop keeps its latest."""
    corrections = _each_burst_once([each for each in entries if each.decision != "not said"])
    indices = [index for index, each in enumerate(result.owners) if each == owner]
    column = result.columns.index("start")
    starts = [in_samples(result.rows[index][column]) for index in indices]
    offers = []
    for position, correction in enumerate(corrections):
        for index in (indices[near] for near in nearby(starts, correction.stop)):
            rank, likeness = _fit(correction, result.row(index))
            offers += [(rank, likeness, position, index)] if rank else []
    rows: dict[int, int] = {}
    unplaced = set(range(len(corrections)))
    for rank, _, position, index in sorted(offers, reverse=True):
        rival = rows.get(index)
        is_rivals_stop = rival is not None and rank > 1 and _are_one_stop(corrections[rival], corrections[position])
        if position in unplaced and (rival is None or is_rivals_stop):
            rows[index] = max(position, rival or 0)
            unplaced.remove(position)
    targets = {position: index for index, position in rows.items()} | dict.fromkeys(unplaced)
    unsaid = [(each, None) for each in entries if each.decision == "not said"]
    return [*((corrections[position], targets[position]) for position in sorted(targets)), *unsaid]


def entries_by_owner(
    entries: Sequence[Correction],
    checksum: str,
    speakers: Sequence[SpeakerLabels],
    bursts: Mapping[str, list[int]],
    known_shifts: dict[str, int | None],
    audio: Callable[[], Audio],
) -> tuple[dict[str, list[Correction]], dict[str, int | None], list[str]]:
    """Return the entries that are about the audio with this `checksum`, shifted to its times and by owner.

    Also return the `shifts` and the keys of the entries that are `placed`, as in `Corrected`.
    """
    shifts = {each.key: 0 for each in entries if each.recording == checksum} | known_shifts
    if moved := [each for each in entries if each.key not in shifts]:
        shifts |= dict(zip((each.key for each in moved), find_shifts(moved, audio()), strict=True))
    placed = []
    by_owner = defaultdict(list)
    for entry in entries:
        shift = shifts[entry.key]
        if shift is not None and (speaker := _owner_of(entry.shifted(shift), speakers, bursts, checksum)):
            placed.append(entry.key)
            by_owner[speaker.owner].append(
                replace(entry.shifted(shift), owner=speaker.owner, channel=None, id=entry.identity)
            )
    return by_owner, shifts, placed


class Placing(NamedTuple):
    """The entries that hold in a result, each with its row's index or None. The other fields are `Corrected`'s."""

    targets: list[tuple[Correction, int | None]]
    shifts: dict[str, int | None]
    placed: list[str]


def place_entries(
    result: Result, entries: Sequence[Correction], known_shifts: dict[str, int | None], audio: Callable[[], Audio]
) -> Placing:
    """Match entries to a result's rows. `audio` is called only for an entry of other audio with no known shift."""
    bursts = result.bursts()
    by_owner, shifts, placed = entries_by_owner(entries, result.checksum, result.speakers, bursts, known_shifts, audio)
    targets = [pair for owner, owned in by_owner.items() for pair in find_rows(in_force(owned), result, owner)]
    return Placing(targets, shifts, placed)
