"""The stage of merging that `--tracks` and `--segments` ask for. Only a part of either table is in memory at once."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from stopnet.measuring.findings import SegmentRows
from stopnet.runtime.files import csv_lines, open_table, write_csv
from stopnet.runtime.parallel import map_on_cores
from stopnet.study.report.contours import contour_of
from stopnet.study.store.drafts import Drafts
from stopnet.study.store.folder import Study
from stopnet.study.store.tracks import read_tracks
from stopnet.study.tables.segments import SegmentTable
from stopnet.study.tables.table import Saved, StudyTable
from stopnet.study.tables.tracks import Part, TrackTable

TRACKS = "tracks.csv"
SEGMENTS = "segments.csv"


@dataclass
class Requested:
    """What the requested tables hold.

    Args:
        sizes: The number of rows of each table that was drafted, by its file's name.
        contours: The `contour_of` each stop that is ok, by its `token_id`.
        warnings: What the tables lack.
    """

    sizes: dict[str, int] = field(default_factory=dict)
    contours: dict[str, np.ndarray] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def note_lack(self, name: str, files: Iterable[str], cause: str) -> None:
        if lacking := list(dict.fromkeys(files)):
            self.warnings.append(f"{name} lacks {len(lacking):,} recording(s), such as {lacking[0]}. {cause}")


def _descriptions_name(name: str) -> str:
    return name.replace(".csv", "_columns.csv")


def _draft_descriptions(drafts: Drafts, name: str, descriptions: Mapping[str, str]) -> None:
    write_csv(drafts.draft(_descriptions_name(name)), ["column", "description"], descriptions.items())


def _track_lines(tracks: TrackTable, part: Part) -> tuple[str, int, dict[str, np.ndarray], bool]:
    """Return a part's lines, their number, the contours of its stops that are ok, and whether any frames are lost."""
    stops = list(tracks.stops(part))
    kept = [(row, frames) for row, frames in stops if frames is not None]
    contours = {row["token_id"]: contour_of(frames) for row, frames in kept if row["status"] == "ok"}
    lines = "".join(tracks.lines(row, frames) for row, frames in kept)
    return lines, sum(len(frames) for _, frames in kept), contours, len(kept) < len(stops)


def _draft_tracks(drafts: Drafts, table: StudyTable, requested: Requested, cores: int) -> None:
    tracks = TrackTable(table, lambda saved: read_tracks(drafts.study, saved.known, saved.result))
    parts = tracks.parts
    lost = []
    requested.sizes[TRACKS] = 0
    drafted = map_on_cores(functools.partial(_track_lines, tracks), parts, "Merging tracks", cores)
    with open_table(drafts.draft(TRACKS), list(tracks.descriptions)) as file:
        for (lines, count, contours, is_lost), part in zip(drafted, parts, strict=True):
            file.write(lines)
            requested.sizes[TRACKS] += count
            requested.contours |= contours
            lost += [table.recordings[part.position].known.file] if is_lost else []
    _draft_descriptions(drafts, TRACKS, tracks.descriptions)
    untracked = (known.file for known, result, _ in table.recordings if not result.has_tracks)
    requested.note_lack(TRACKS, untracked, "They were measured without --tracks.")
    requested.note_lack(TRACKS, lost, "The cache has lost their tracks, which come back when you rerun their audio.")


def _read_segments(study: Study, saved: Saved) -> SegmentRows | None:
    result = study.read_result(saved.known)
    return result.segments if result else None


def _segment_lines(segments: SegmentTable, position: int) -> tuple[str, int]:
    lines = [csv_lines([map(row.get, segments.descriptions)]) for row in segments.rows(position)]
    return "".join(lines), len(lines)


def _draft_segments(drafts: Drafts, table: StudyTable, requested: Requested, cores: int) -> None:
    segments = SegmentTable(table, functools.partial(_read_segments, drafts.study))
    requested.sizes[SEGMENTS] = 0
    drafted = map_on_cores(functools.partial(_segment_lines, segments), segments.positions, "Merging phones", cores)
    with open_table(drafts.draft(SEGMENTS), list(segments.descriptions)) as file:
        for lines, count in drafted:
            file.write(lines)
            requested.sizes[SEGMENTS] += count
    _draft_descriptions(drafts, SEGMENTS, segments.descriptions)
    measured = [table.recordings[position] for position in segments.positions]
    for known, result, _ in measured if table.join else ():
        assert table.join
        table.join.note_lacking([{"file": known.file, "speaker": each.speaker} for each in result.speakers], known.path)
    unmeasured = (known.file for known, result, _ in table.recordings if not result.segments)
    requested.note_lack(SEGMENTS, unmeasured, "They were measured without --segments.")
    unlabelled = (known.file for known, result, _ in measured if not result.label_counts)
    requested.note_lack(SEGMENTS, unlabelled, "They have neither phone labels nor aligned words.")


def draft_requested(drafts: Drafts, table: StudyTable, cores: int) -> Requested:
    """Draft each table that any recording was measured for, and delete an earlier one that none was."""
    requested = Requested()
    if any(each.result.has_tracks for each in table.recordings):
        _draft_tracks(drafts, table, requested, cores)
    if any(each.result.segments for each in table.recordings):
        _draft_segments(drafts, table, requested, cores)
    for name in {TRACKS, SEGMENTS}.difference(requested.sizes):
        drafts.discard(name)
        drafts.discard(_descriptions_name(name))
    return requested
