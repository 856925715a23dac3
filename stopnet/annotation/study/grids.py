"""Output TextGrids: building one, reading what the user changed in it, and choosing a file that is free to write."""

import hashlib
import itertools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from stopnet.annotation.corrections import Slot, read_edits, unlabelled_marks, update_corrections
from stopnet.annotation.study.folder import Study
from stopnet.annotation.study.records import Entry, GridRecord
from stopnet.corpus.interval_marks import is_mark
from stopnet.corpus.textgrid import TextGrid, Tier, interval_tier, read_textgrid
from stopnet.corpus.tiers import read_intervals
from stopnet.corpus.utterance import SAMPLE_RATE, Interval
from stopnet.errors import require
from stopnet.files import checksum, encode

Entries = list[tuple[float, float, str]]
VOT = "VOT"
PLACE = "stop place"
SECOND_NAME = re.compile(r".*\.stopnet(-\d+)?\.TextGrid", re.DOTALL)


def tier_checksum(tier: Tier) -> str:
    """Of the labelled entries to the sample, which saving in Praat does not change."""
    entries = [
        (round(start * SAMPLE_RATE), round(end * SAMPLE_RATE), text.strip())
        for start, end, text in tier.entries
        if text.strip() or tier.points
    ]
    return hashlib.sha256(encode(repr(entries))).hexdigest()[:16]


def owned_name(owner: str, name: str) -> str:
    return f"{owner} - {name}" if owner else name


def extend_grid(grid: TextGrid | None, duration: float, new: dict[str, Entries]) -> tuple[TextGrid, dict[str, str]]:
    """The user's tiers as they were, then the `new` ones, and the name that each of those got: if taken, a number."""
    grid = grid or TextGrid(0.0, duration, ())
    start = min(grid.start, 0.0)
    end = duration if duration > grid.end + 0.001 else grid.end
    tiers = list(grid.tiers)
    names = {}
    for name, entries in new.items():
        taken = {tier.name.strip().casefold() for tier in tiers}
        numbered = itertools.chain([name], (f"{name} {number}" for number in itertools.count(2)))
        names[name] = next(candidate for candidate in numbered if candidate.casefold() not in taken)
        tiers.append(interval_tier(names[name], start, end, entries))
    return TextGrid(start, end, tuple(tiers)), names


def grid_paths(study: Study, entry: Entry) -> Iterator[str]:
    """Paths inside the folder, in order of preference. Beside its audio, the plain name would pass for labels."""
    if (study.directory / entry.name).parent.resolve() != Path(entry.absolute).parent:
        yield f"{entry.name}.TextGrid"
    yield f"{entry.name}.stopnet.TextGrid"
    for number in itertools.count(2):
        yield f"{entry.name}.stopnet-{number}.TextGrid"


def current_checksum(study: Study, grid: GridRecord) -> str | None:
    try:
        return checksum(study.directory / grid.path)
    except FileNotFoundError:
        return None


def is_edited_since(study: Study, grid: GridRecord) -> bool:
    return current_checksum(study, grid) not in (None, grid.checksum, grid.replaced)


def choose_path(study: Study, entry: Entry, grids: list[GridRecord], basis: str) -> str | None:
    """Where to write a grid: over stopnet's own, or else in a new file. None if an edited grid already says it all."""
    present = {grid.path: found for grid in grids if (found := current_checksum(study, grid))}
    for grid in grids:
        if not grid.edited and present.get(grid.path) in (grid.checksum, grid.replaced):
            return grid.path
    if any(grid.basis == basis and grid.path in present for grid in grids):
        return None
    return next(path for path in grid_paths(study, entry) if not os.path.lexists(study.directory / path))


@dataclass(frozen=True)
class Edits:
    """A recording's output grids as they are now, and its corrections with all that the grids have added."""

    grids: list[GridRecord] = field(default_factory=list)
    corrections: list[Slot] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def _vot_intervals(path: Path, grid: TextGrid, name: str) -> tuple[Interval, ...] | None:
    tiers = [tier for tier in grid.tiers if tier.name.strip() == name and not tier.points]
    require(len(tiers) < 2, f"{path}: {len(tiers)} tiers are called {name!r}. Rename all but the one that is right.")
    return read_intervals(path, tiers[0]) if tiers else None


def _slots_edited(record: GridRecord, owner: str, intervals: tuple[Interval, ...]) -> list[Slot]:
    """The owner's slots in the version of the grid that has most of these `intervals`, or else in the latest."""
    present = set(intervals)
    versions = [[slot for slot in each if slot.owner == owner] for each in [record.slots or [], *record.earlier_slots]]
    return max(versions, key=lambda slots: sum(slot.shown in present for slot in slots))


def read_grid_edits(study: Study, record: GridRecord, edits: Edits, marks_tier: str | None) -> Edits:
    """Add to `edits` what the user changed in one grid, since it showed the slots of `record`."""
    path = study.directory / record.path
    seen = checksum(path)  # before reading, so that a save in between is read again by the next run
    grid = read_textgrid(path)
    corrections = edits.corrections
    notices = list(edits.notices)
    slots = []
    for owner, name in record.vot_tiers.items():
        intervals = _vot_intervals(path, grid, name)
        shown = _slots_edited(record, owner, intervals or ())
        if intervals is None:
            notices.append(f"{path}: its tier {name!r} was removed or renamed, so no corrections are read from it.")
            slots += shown
            continue
        pairs = read_edits(
            owner, shown, [interval for interval in intervals if is_mark(interval)], record.channels.get(owner)
        )
        corrections = update_corrections(corrections, pairs)
        slots += [after for _, after in pairs if after.original or after.shown]
        for interval in unlabelled_marks(intervals, shown):
            time = interval.start / SAMPLE_RATE
            notices.append(f"{path}: the interval at {time:.3f} s in {name!r} has no label, so it is not a mark.")
    ignored = [name for name in changed_tiers(record, grid) if name in record.tiers and name != marks_tier]
    if ignored:
        names = ", ".join(map(repr, ignored))
        notices.append(f"{path}: the edits to {names} are kept there, but only those to the VOT tier reach the table.")
    updated = replace(record, checksum=seen, edited=True, slots=slots, earlier_slots=[], replaced="")
    return Edits([updated if grid.path == record.path else grid for grid in edits.grids], corrections, notices)


def changed_tiers(record: GridRecord, grid: TextGrid) -> list[str]:
    """The tiers of `grid` that the user edited or added, other than stopnet's VOT tiers."""
    others = {tier.name: tier for tier in grid.tiers if tier.name not in record.vot_tiers.values()}
    return [name for name, tier in others.items() if record.tiers.get(name) != tier_checksum(tier)]


def by_time_saved(study: Study, grids: list[GridRecord]) -> list[GridRecord]:
    return sorted(grids, key=lambda grid: (study.directory / grid.path).stat().st_mtime)


def read_all_edits(study: Study, grids: list[GridRecord], corrections: list[Slot], marks_tier: str | None) -> Edits:
    """Read every grid that was saved since the last run. Where two disagree, the one saved last holds."""
    edits = Edits([grid for grid in grids if (study.directory / grid.path).exists()], corrections)
    for record in by_time_saved(study, [grid for grid in edits.grids if is_edited_since(study, grid)]):
        edits = read_grid_edits(study, record, edits, marks_tier)
    return edits
