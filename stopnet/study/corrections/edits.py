"""This module adds the edits that a user has made in the output TextGrids to the ledger."""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from stopnet.audio.audio import Audio
from stopnet.audio.units import SAMPLE_RATE
from stopnet.labels.interval_marks import is_mark
from stopnet.labels.mark_labels import LONGEST_VOT
from stopnet.labels.textgrid import TextGrid, read_textgrid
from stopnet.labels.tiers import read_intervals
from stopnet.phonetics.utterance import Interval
from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.grouping import grouped
from stopnet.runtime.progress import track
from stopnet.study.corrections.entries import THROUGH_TEXTGRID, Correction, format_time, in_force, parse_time
from stopnet.study.corrections.ledger import INSTANT, Ledger
from stopnet.study.corrections.sounds import envelope, sound_at
from stopnet.study.corrections.vot_tier import TierStop, decide, left_alone, pair_marks
from stopnet.study.store.folder import Stamp, Study, stamp_of
from stopnet.study.store.grids import Provenance, is_record_tier, is_unread, is_untouched, read_records, tier_checksum
from stopnet.study.store.records import KnownRecording

_LARGEST_COMPARED = 20_000_000  # bytes in a grid whose labels are checked for edits too


@dataclass(frozen=True)
class SavedGrid:
    """An output TextGrid that a user has saved, without its tiers of features.

    Args:
        records: The provenance and the stops that stopnet wrote for each speaker.
        record_tiers: The names of the tiers that hold the records.
        tiers: The intervals of each speaker's VOT tier now, by its name, if it is still there.
    """

    grid: TextGrid
    records: list[tuple[Provenance, list[TierStop]]]
    record_tiers: list[str]
    tiers: dict[str, tuple[Interval, ...]]


def vot_tiers(path: Path, grid: TextGrid, names: Sequence[str]) -> dict[str, tuple[Interval, ...]]:
    tiers = {}
    for name in names:
        found = [tier for tier in grid.tiers if tier.name.strip() == name and not tier.points]
        require(len(found) < 2, f"{path}: {len(found)} tiers are called {name!r}. Rename all but the right one.")
        if found:
            tiers[name] = read_intervals(path, found[0])
    return tiers


@functools.lru_cache(1)
def _read_saved(path: Path, stamp: tuple[int, ...]) -> SavedGrid:
    is_small = stamp[0] <= _LARGEST_COMPARED
    grid = read_textgrid(path, only=lambda name: is_small or is_record_tier(name) or "VOT" in name)
    by_tier = read_records(grid)
    records = list(by_tier.values())
    return SavedGrid(grid, records, list(by_tier), vot_tiers(path, grid, [provenance.vot for provenance, _ in records]))


def read_saved(path: Path) -> SavedGrid:
    return _read_saved(path.absolute(), tuple(stamp_of(path) or [0]))


def new_corrections(
    provenance: Provenance, stops: Sequence[TierStop], intervals: Sequence[Interval], earlier: Sequence[Correction]
) -> list[Correction]:
    """Return the corrections in a speaker's VOT tier that are in neither its written `stops` nor `earlier` entries.

    Reading one file twice therefore adds nothing, and cannot overrule what the user has since said in another way.
    """
    last = {(each.stop, each.added): each for each in earlier if each.owner == provenance.owner}
    corrections = []
    for stop, mark in pair_marks(stops, filter(is_mark, intervals)):
        said = last.pop((stop.stop, stop.added), None)
        if said or mark != stop.in_tier:
            before = said or decide(stop, stop.in_tier)
            after = decide(stop, mark)
            if after.verdict != before.verdict:
                corrections.append(replace(after, keeps=left_alone(before, after)))
    corrections += [Correction(stop=each.stop, added=each.added) for each in last.values() if each.decision != "undone"]
    about = {
        "speaker": provenance.speaker,
        "owner": provenance.owner,
        "channel": provenance.channel,
        "recording": provenance.recording,
        "labels": provenance.labels,
    }
    return [replace(each, **about) for each in sorted(corrections, key=lambda each: each.stop)]  # type: ignore[arg-type]


def _forgotten_labels(intervals: Sequence[Interval], stops: Sequence[TierStop]) -> list[Interval]:
    """Return the short unlabelled intervals that have new edges and lie between two other unlabelled ones."""
    known = {time for stop in stops if stop.in_tier for time in stop.in_tier[:2]}
    return [
        middle
        for before, middle, after in zip(intervals, intervals[1:], intervals[2:], strict=False)
        if not (before.label or middle.label or after.label)
        and middle.end - middle.start <= LONGEST_VOT
        and known.isdisjoint(middle[:2])
    ]


def _notices(path: Path, saved: SavedGrid) -> list[str]:
    """Return notices about the edits that do not count as corrections."""
    if not saved.records:
        cause = "has no tier 'stopnet', since that was removed or an earlier stopnet wrote the file"
        return [f"{path}: {cause}, so its edits cannot be told. It is kept: make them again in the new TextGrid."]
    notices = []
    for provenance, stops in saved.records:
        if provenance.vot not in saved.tiers:
            notices.append(f"{path}: its tier {provenance.vot!r} was removed or renamed, so it gives no corrections.")
        for start, _, _ in _forgotten_labels(saved.tiers.get(provenance.vot, ()), stops):
            notices.append(f"{path}: the interval at {start / SAMPLE_RATE:.3f} s has no label, so it is not a mark.")
    written = saved.records[0][0].written
    copied = [tier for tier in saved.grid.tiers if tier.entries and written.get(tier.name)]
    if changed := [tier for tier in copied if written[tier.name] != tier_checksum(tier)]:
        names = ", ".join(repr(tier.name) for tier in changed)
        notices.append(f"{path}: the edits to {names} are kept, but only those to the VOT tier reach the table.")
    return notices


@dataclass
class GridScan:
    """The outcome of scanning the output TextGrids for edits.

    Args:
        seen: The stamp of each grid whose edits are all in the ledger, and whether a user saved it, by its path.
        grid_keys: The `grid_key` of each grid that a user has saved since the last run, by the number of its recording.
        unreadable: The error of each grid that could not be read, by the number of its recording.
    """

    seen: dict[str, list[Any]]
    grid_keys: dict[int, str] = field(default_factory=dict)
    unreadable: dict[int, Exception] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)


def _envelope_of(study: Study, checksum: str, recordings: Sequence[KnownRecording]) -> str:
    """Return the envelope of the audio with this checksum, from the cache or its file, or "" if both are gone."""
    for recording in recordings:
        if (result := study.read_result(recording)) and result.checksum == checksum and result.envelope:
            return result.envelope
    for recording in recordings:
        with contextlib.suppress(StopnetError, OSError):
            if recording.checksum == checksum:
                return envelope(Audio.open(Path(recording.path)))
    return study.read_cached(f"envelope-{checksum}") or ""


def _is_another_copy(new: Sequence[Correction], earlier: Sequence[Correction]) -> bool:
    """Say whether a file with `new` corrections never had the `earlier` ones, as when a colleague sends it back.

    Such a file keeps none of them and has other edits. A mark that was added and then moved counts as kept.
    """
    changed = {(each.owner, each.stop) for each in new}
    edits = [each for each in new if each.decision != "undone"]
    undone = [each for each in new if each.decision == "undone"]
    keeps_one = any((each.owner, each.stop) not in changed for each in in_force(earlier))
    moves_one = any(
        old.added and edit.added and abs(old.stop - edit.stop) <= LONGEST_VOT for old in undone for edit in edits
    )
    return bool(edits and undone) and not (keeps_one or moves_one)


def _time_of_saving(stamp: Stamp) -> datetime:
    """Return when a file was written. A time in the future is a wrong clock's, and counts as now."""
    _, nanoseconds, _ = stamp
    now = datetime.now(UTC)
    return datetime.fromtimestamp(min(max(nanoseconds / 1e9, 0), now.timestamp()), UTC)


def _edits_in(saved: SavedGrid, checksum: str, stamp: Stamp, by_way: dict[str, list[Correction]]) -> list[Correction]:
    """Return a grid's new corrections, dated by when it was saved. `by_way` groups the ledger's entries by `through`.

    Each copy of one run's TextGrid has a different `through`, so that it can undo only the corrections that it made.
    """

    def against(through: str) -> list[Correction]:
        new = []
        for provenance, stops in (record for record in saved.records if record[0].vot in saved.tiers):
            provenance = replace(provenance, recording=provenance.recording or checksum)
            new += new_corrections(provenance, stops, saved.tiers[provenance.vot], by_way.get(through, []))
        known = [parse_time(saved.records[0][0].latest), *(each.time for each in by_way.get(through, []))]
        when = format_time(max(_time_of_saving(stamp), max(known) + INSTANT))
        return [replace(each, through=through, when=when) for each in new]

    first = f"{THROUGH_TEXTGRID} {saved.records[0][0].run}"
    copies = [way for way in by_way if way.partition(",")[0] == first]
    readings = [new for way in reversed(copies) if not _is_another_copy(new := against(way), by_way[way])]
    return min(readings, key=len) if readings else against(f"{first}, copy {len(copies) + 1}" if copies else first)


def _with_their_sounds(
    new: list[Correction], study: Study, recording: KnownRecording, recordings: Sequence[KnownRecording]
) -> list[Correction]:
    """Add `file` and `sound` to the corrections from `recording`'s grid, using the audio that the grid names."""
    if not new:
        return []
    with_that_audio = [each for each in [recording, *recordings] if each.checksum == new[0].recording]
    levels = _envelope_of(study, new[0].recording, [recording, *with_that_audio])
    file = with_that_audio[0].file if with_that_audio else recording.file
    return [replace(each, file=file, sound=sound_at(levels, each.stop)) for each in new]


def _touched(
    study: Study, recordings: Sequence[KnownRecording], grid_scan: GridScan
) -> list[tuple[KnownRecording, Stamp]]:
    """Return the recordings whose TextGrid has changed since the last run, in the order in which they were saved."""
    touched = []
    for recording in recordings:
        stamp = stamp_of(study.directory / recording.grid)
        seen_stamp, _ = grid_scan.seen.get(recording.grid, [None, False])
        if stamp is not None and stamp != seen_stamp:
            touched.append((recording, stamp))
    return sorted(touched, key=lambda pair: pair[1][1:])


def take_in_edits(study: Study, recordings: Sequence[KnownRecording], ledger: Ledger) -> GridScan:
    """Read every TextGrid that has been saved since the last run. The caller holds the study's lock."""
    grid_scan = GridScan(study.read_cached("grids") or {})
    touched = _touched(study, recordings, grid_scan)
    by_way = grouped(ledger.entries, lambda entry: entry.through)
    corrections = []
    for recording, stamp in track(touched, "Reading edits"):
        path = study.directory / recording.grid
        try:
            content = path.read_bytes()
            saved = None if is_untouched(content) else read_saved(path)
        except (StopnetError, OSError) as error:
            grid_scan.unreadable[recording.number] = error
            continue
        if saved is None:
            grid_scan.seen[recording.grid] = [stamp, False]
        elif recording.checksum:  # Otherwise stopnet 0.1 wrote the grid, and its audio has not been seen yet
            new = _edits_in(saved, recording.checksum, stamp, by_way) if saved.records else []
            corrections += _with_their_sounds(new, study, recording, recordings)
            if undone := sum(each.decision == "undone" and not each.added for each in new):
                grid_scan.notices.append(
                    f"{path}: {undone:,} mark(s) are as stopnet gave them, so they count as automatic."
                )
            grid_scan.notices += _notices(path, saved)
            grid_scan.seen[recording.grid] = [stamp, not is_unread(content)]
            grid_scan.grid_keys[recording.number] = saved.records[0][0].basis if saved.records else ""
    ledger.add(corrections)
    if touched:
        study.write_cached("grids", grid_scan.seen)
    return grid_scan
