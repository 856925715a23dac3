"""Applying the ledger to a recording's rows, which another model may have measured."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from stopnet.cache import fingerprint
from stopnet.corpus.audio import Audio
from stopnet.corpus.excerpts import REACH, Excerpts
from stopnet.corpus.mark_labels import USERS_DOUBT
from stopnet.corpus.phones import PhoneSet
from stopnet.corpus.stops import MARK_REACH, Stop, distances_to_stops, find_stops, label_at
from stopnet.corpus.utterance import MS, SAMPLE_RATE, Interval, Mark, Utterance
from stopnet.devices import in_groups
from stopnet.grouping import grouped
from stopnet.landmarks.timeline import group_samples, group_share
from stopnet.measuring.columns import OF_THE_LABELS, Row, choose_columns
from stopnet.measuring.models import Models
from stopnet.measuring.rows import rows_of
from stopnet.measuring.timing import time_stops
from stopnet.measuring.tokens import UtteranceAudio
from stopnet.study.entries import SAME_STOP, Correction, in_force
from stopnet.study.names import shared_ending
from stopnet.study.records import Change, Corrected, KnownRecording, Result, SpeakerLabels
from stopnet.study.shown import in_samples, nearby, overlap, vot_interval
from stopnet.study.sounds import find_shifts

_SAME_BURST = 25 * MS  # by which two models' bursts may differ
_WITHOUT_TIMES = {"deleted": "no mark", "no burst": "no burst"}  # those decisions, and the status that each gives


def _likeliest(entry: Correction, rivals: list[KnownRecording]) -> KnownRecording | None:
    """The one that last had the entry's labels, or else has the path most like its own. Equals give none."""
    file = Path(entry.file.replace("\\", "/")).with_suffix("")

    def likeness(rival: KnownRecording) -> tuple[float, int, bool]:
        newest_first = rival.label_checksums[::-1]
        age = newest_first.index(entry.labels) if entry.labels in newest_first else math.inf
        return -age, shared_ending(file, Path(rival.file).with_suffix("")), not rival.pruned

    best = max(map(likeness, rivals), default=None)
    likeliest = [rival for rival in rivals if likeness(rival) == best]
    return likeliest[0] if len(likeliest) == 1 else None


def assign(entries: Iterable[Correction], recordings: Sequence[KnownRecording]) -> dict[int, list[Correction]]:
    """Each recording's entries, by its number. An entry goes to one recording at most.

    That is the one with its very audio, or else one that had it, or else one of the same name. In the last two, the
    entry holds only if its sound is found there.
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
    return {number: sorted(own, key=lambda entry: entry.number) for number, own in assigned.items()}


def corrections_key(result: Result, corrections: Sequence[Correction]) -> str:
    return fingerprint(result.key, " ".join(each.key for each in corrections)) if corrections else ""


def _has_burst_near(bursts: Sequence[int], time: int, reach: int) -> bool:
    return bisect_left(bursts, time - reach) < bisect_left(bursts, time + reach + 1)


def _owner_of(
    correction: Correction, speakers: Sequence[SpeakerLabels], bursts: Mapping[str, list[int]], checksum: str
) -> SpeakerLabels | None:
    """Tiers get renamed, so a name yields to the one speaker who has that very stop, or who has its channel.

    `bursts` has each owner's, in order. Another channel always has another speaker.
    """
    channel = correction.channel
    possible = [each for each in speakers if None in (channel, each.channel) or channel == each.channel]

    def has_the_stop(speaker: SpeakerLabels, reach: int) -> bool:
        return not correction.added and _has_burst_near(bursts.get(speaker.owner, []), correction.stop, reach)

    is_nameless = len(speakers) == 1 and "" in (correction.owner, speakers[0].owner)
    named = [each for each in possible if each.owner == correction.owner or is_nameless]
    named_with_stop = [each for each in named if has_the_stop(each, _SAME_BURST)]
    with_stop = [each for each in possible if has_the_stop(each, SAME_STOP)]
    on_channel = [each for each in possible if channel and each.channel and correction.recording == checksum]
    choices = [named_with_stop, with_stop, named, on_channel] if len(speakers) > 1 else [named]
    return next((found[0] for found in choices if len(found) == 1), None)


def _span(correction: Correction) -> tuple[int, int]:
    times = [time for time in (correction.burst, correction.voicing_onset) if time is not None] or [correction.stop]
    return min(times), max(times)


def _fit(correction: Correction, row: Row) -> tuple[int, int]:
    """How surely a correction is of this row, as a rank from 0 to 3 and then a likeness."""
    edges = (in_samples(row["start"]), in_samples(row["end"]))
    vot = vot_interval(row)
    distance = None if row["burst"] is None else abs(in_samples(row["burst"]) - correction.stop)
    if not correction.added and distance is not None and distance <= _SAME_BURST:
        return 3, -distance
    if vot and overlap(vot, _span(correction)) > 0:
        return 2, overlap(vot, _span(correction))
    inside = overlap(edges, _span(correction) if correction.added else (correction.stop, correction.stop))
    is_near = inside >= (-MARK_REACH if row["phone"] else 0)
    return int(is_near and not (vot and correction.added)), inside


def _targets(corrections: list[Correction], result: Result, owner: str) -> list[tuple[Correction, int | None]]:
    """One speaker's corrections, each with the index of its row or None. Of two for one stop, the later holds."""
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
        is_rivals_stop = (
            rival is not None and rank > 1 and abs(corrections[rival].stop - corrections[position].stop) <= _SAME_BURST
        )
        if position in unplaced and (rival is None or is_rivals_stop):
            rows[index] = max(position, rival or 0)
            unplaced.remove(position)
    targets = {position: index for index, position in rows.items()} | dict.fromkeys(unplaced)
    return [(corrections[position], targets[position]) for position in sorted(targets)]


def _labels_near(intervals: Sequence[Sequence[Any]], first: int, last: int) -> tuple[Interval, ...]:
    reach = REACH * SAMPLE_RATE
    start, end = (bisect_left(intervals, time, key=lambda each: each[0]) for time in (first - reach, last + reach))
    return tuple(Interval(*each) for each in intervals[max(start - 1, 0) : end])


def _as_label(correction: Correction, speaker: SpeakerLabels, phones: PhoneSet, excerpts: Excerpts) -> UtteranceAudio:
    """The few seconds around a remark on a stop that these models did not find. It is sought there, as in a label."""
    start = correction.stop - _SAME_BURST
    end = correction.stop + _SAME_BURST
    utterance = Utterance(speaker.speaker, excerpts.path, (Interval(start, end, ""),), channel=speaker.channel)
    word = label_at(_labels_near(speaker.words, start, end), correction.stop)
    audio, first = excerpts.around(start, end, speaker.channel)
    return UtteranceAudio(utterance, phones, audio, first, stops=[Stop(utterance, start, end, word=word)])


def _as_source(
    correction: Correction, row: Row | None, speaker: SpeakerLabels, phones: PhoneSet, excerpts: Excerpts
) -> UtteranceAudio:
    """The few seconds around a correction, with its mark as the only one."""
    if correction.burst is None:
        return _as_label(correction, speaker, phones, excerpts)
    onset = correction.voicing_onset
    if onset is None and correction.sign == "pos" and row and row["release_ms"]:
        onset = (
            correction.burst + round(row["release_ms"] * MS) if in_samples(row["burst"]) == correction.burst else None
        )
    mark = Mark(correction.burst, onset, signed=bool(correction.sign), phone=row["phone"] if row else "")
    if onset is None:
        mark = replace(mark, signed=True, wanted_sign={"neg": -1, "pos": 1, "": 0}[correction.sign])
    if correction.closure_start is not None and correction.closure_start < correction.burst:
        mark = replace(mark, closure_start=correction.closure_start)
    labels = _labels_near(speaker.phones, *mark.span)
    words = _labels_near(speaker.words, *mark.span)
    utterance = Utterance(speaker.speaker, excerpts.path, labels, words, channel=speaker.channel, marks=(mark,))
    stops = find_stops(utterance, phones) if row and row["phone"] else []
    middle = in_samples((row["start"] + row["end"]) / 2) if row else 0
    own = [stop for stop in stops if stop.start < stop.end and distances_to_stops([stop], [middle]) == [0]][:1]
    audio, first = excerpts.around(*mark.span, speaker.channel)
    return UtteranceAudio(utterance, phones, audio, first, stops=own)


def _is_measured(correction: Correction, index: int | None) -> bool:
    """Whether it needs the audio: it gives times that count, or it remarks on a stop that has no row."""
    if correction.burst is None:
        return index is None and correction.decision in ("noted", "doubted")
    return correction.decision != "excluded" or index is None


def _decided(correction: Correction, row: Row) -> Row:
    """A row with its note, its place, and the status that the decision gives it."""
    if status := _WITHOUT_TIMES.get(correction.decision):
        row = row | {name: None for name in row if name not in OF_THE_LABELS}
        row |= {"status": status, "source": "marks", "doubt": "", "place_status": ""}
    row = row | {"note": correction.note}
    if correction.place:
        row |= {"place": correction.place, "place_status": "ok", "confidence": None}
    if correction.decision == "doubted":
        doubts = dict.fromkeys(filter(None, [*row["doubt"].split("; "), USERS_DOUBT]))
        return row | {"status": "doubtful", "doubt": "; ".join(doubts)}
    return row | {"status": "excluded"} if correction.decision == "excluded" else row


def _outcome(correction: Correction) -> str:
    """What a report counts it as: `corrected`, `accepted`, or nothing."""
    if correction.place or correction.decision in ("marked", *_WITHOUT_TIMES):
        return "corrected"
    return "accepted" if correction.decision == "accepted" else ""


def _overruled(result: Result, targets: Iterable[tuple[Correction, int | None]], file: Path) -> list[str]:
    """A notice for each correction that holds over a mark in the user's own tier."""
    rows = [(correction, result.row(index)) for correction, index in targets if index is not None]
    return [
        f"{file}: at {row['burst']:.3f} s, your correction is used, and not your own tier."
        for correction, row in rows
        if row["source"] == "marks" and row["burst"] is not None and _is_measured(correction, 0)
    ]


def located(
    entries: Sequence[Correction],
    checksum: str,
    speakers: Sequence[SpeakerLabels],
    bursts: Mapping[str, list[int]],
    known_shifts: dict[str, int | None],
    audio: Callable[[], Audio],
) -> tuple[dict[str, list[Correction]], dict[str, int | None], list[str]]:
    """The corrections that hold in the audio with this `checksum`, at its times and by owner.

    Then the `shifts` and the keys of the entries that are `placed`, as in `Corrected`.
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
            by_owner[speaker.owner].append(replace(entry.shifted(shift), owner=speaker.owner, channel=None))
    return {owner: in_force(own) for owner, own in by_owner.items()}, shifts, placed


def correct(
    result: Result,
    entries: Sequence[Correction],
    earlier: Corrected,
    excerpts: Excerpts,
    phones: PhoneSet,
    models: Models,
) -> Corrected:
    """What a recording's `entries` do to its `result`. What the `earlier` answer has worked out is used again."""
    by_owner, shifts, placed = located(
        entries, result.checksum, result.speakers, result.bursts(), earlier.shifts, excerpts.everything
    )
    speakers = {speaker.owner: speaker for speaker in result.speakers}
    targets = [pair for owner, own in by_owner.items() for pair in _targets(own, result, owner)]

    rows = {change.key: change.row for change in earlier.changes}
    automatic = {each.key: None if index is None else result.row(index) for each, index in targets}
    keys = {each.key: fingerprint(each.key, index)[:16] for each, index in targets}
    to_measure = [each for each, index in targets if _is_measured(each, index) and keys[each.key] not in rows]
    sources = (
        (each, _as_source(each, automatic[each.key], speakers[each.owner], phones, excerpts)) for each in to_measure
    )
    columns = choose_columns(models.places, result.options.get("features", False))
    for group in in_groups(sources, lambda pair: group_share(pair[1].audio), group_samples(models.device)):
        measured = rows_of(time_stops([source for _, source in group], models), columns)
        rows |= {keys[each.key]: _decided(each, row) for (each, _), row in zip(group, measured, strict=True)}

    changes = []
    for each, index in targets:
        own_row = automatic[each.key]
        if row := rows.get(keys[each.key]) or (own_row and _decided(each, own_row)):
            span = list(_span(each)) if each.decision == "excluded" and each.burst is not None else None
            changes.append(Change(index, each.owner, row, each.stop, each.added, span, keys[each.key], _outcome(each)))
    notices = _overruled(result, targets, excerpts.path)
    return Corrected(corrections_key(result, entries), result.key, changes, shifts, placed, notices)
