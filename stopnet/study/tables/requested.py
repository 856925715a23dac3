"""The stage of merging that `--tracks` and `--segments` ask for. Only a part of either table is in memory at once."""

import csv
import functools
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from stopnet.measuring.findings import SegmentRows
from stopnet.runtime.files import as_inert, csv_lines, open_table, write_csv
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


class _TableDraft:
    """The next version of the table `name`. Recordings that are `uncached` keep their rows from the last one."""

    def __init__(self, drafts: Drafts, name: str, uncached: Collection[str], requested: Requested) -> None:
        self.drafts = drafts
        self.name = name
        self.requested = requested
        self._path = drafts.study.directory / name
        self._descriptions_name = name.replace(".csv", "_columns.csv")
        self._uncached = set(map(as_inert, uncached)) if uncached and drafts.is_ours(self._path, name) else set()
        self._kept_files: set[str] = set()

    @property
    def keeps_rows(self) -> bool:
        return any(self._kept_rows())

    def _kept_rows(self) -> Iterator[dict[str, str]]:
        if self._uncached:
            with self._path.open(encoding="utf-8", newline="") as file:
                yield from (row for row in csv.DictReader(file) if row["file"] in self._uncached)

    def write(self, descriptions: Mapping[str, str], parts: Iterable[tuple[str, int]]) -> None:
        """Draft the table and the `descriptions` of its columns. Each of the `parts` is lines, with their number."""
        size = 0
        with open_table(self.drafts.draft(self.name), list(descriptions)) as file:
            for lines, count in parts:
                file.write(lines)
                size += count
            for row in self._kept_rows():
                file.write(csv_lines([map(row.get, descriptions)]))
                self._kept_files.add(row["file"])
                size += 1
        self.requested.sizes[self.name] = size
        write_csv(self.drafts.draft(self._descriptions_name), ["column", "description"], descriptions.items())

    def note_lack(self, files: Iterable[str], cause: str) -> None:
        if lacking := [file for file in dict.fromkeys(files) if as_inert(file) not in self._kept_files]:
            warning = f"{self.name} lacks {len(lacking):,} recording(s), such as {lacking[0]}. {cause}"
            self.requested.warnings.append(warning)

    def discard(self) -> None:
        self.drafts.discard(self.name)
        self.drafts.discard(self._descriptions_name)


def _track_lines(tracks: TrackTable, part: Part) -> tuple[str, int, dict[str, np.ndarray], bool]:
    """Return a part's lines, their number, the contours of its stops that are ok, and whether any frames are lost."""
    stops = list(tracks.stops(part))
    kept = [(row, frames) for row, frames in stops if frames is not None]
    contours = {row["token_id"]: contour_of(frames) for row, frames in kept if row["status"] == "ok"}
    lines = "".join(tracks.lines(row, frames) for row, frames in kept)
    return lines, sum(len(frames) for _, frames in kept), contours, len(kept) < len(stops)


def _draft_tracks(draft: _TableDraft, table: StudyTable, cores: int) -> None:
    tracks = TrackTable(table, lambda saved: read_tracks(draft.drafts.study, saved.known, saved.result))
    lost = []

    def drafted_parts() -> Iterator[tuple[str, int]]:
        parts = tracks.parts
        drafted = map_on_cores(functools.partial(_track_lines, tracks), parts, "Merging tracks", cores)
        for (lines, count, contours, is_lost), part in zip(drafted, parts, strict=True):
            draft.requested.contours |= contours
            if is_lost:
                lost.append(table.recordings[part.position].known.file)
            yield lines, count

    draft.write(tracks.descriptions, drafted_parts())
    untracked = (known.file for known, result, _ in table.recordings if not result.has_tracks)
    draft.note_lack(untracked, "They were measured without --tracks.")
    draft.note_lack(lost, "The cache has lost their tracks, which come back when you rerun their audio.")


def _read_segments(study: Study, saved: Saved) -> SegmentRows | None:
    result = study.read_result(saved.known)
    return result.segments if result else None


def _segment_lines(segments: SegmentTable, position: int) -> tuple[str, int]:
    lines = [csv_lines([map(row.get, segments.descriptions)]) for row in segments.rows(position)]
    return "".join(lines), len(lines)


def _draft_segments(draft: _TableDraft, table: StudyTable, cores: int) -> None:
    segments = SegmentTable(table, functools.partial(_read_segments, draft.drafts.study))
    parts = map_on_cores(functools.partial(_segment_lines, segments), segments.positions, "Merging phones", cores)
    draft.write(segments.descriptions, parts)
    measured = [table.recordings[position] for position in segments.positions]
    if table.join:
        for known, result, _ in measured:
            speakers = [{"file": known.file, "speaker": each.speaker} for each in result.speakers]
            table.join.note_lacking(speakers, known.path)
    unmeasured = (known.file for known, result, _ in table.recordings if not result.segments)
    draft.note_lack(unmeasured, "They were measured without --segments.")
    unlabelled = (known.file for known, result, _ in measured if not result.label_counts)
    draft.note_lack(unlabelled, "They have neither phone labels nor aligned words.")


def draft_requested(drafts: Drafts, table: StudyTable, cores: int) -> Requested:
    """Draft each table that any recording was measured for, and delete an earlier one that none was."""
    requested = Requested()
    cached = {known.number for known, result, _ in table.recordings if result.key}
    uncached = [known.file for known in drafts.index.recordings if not known.pruned and known.number not in cached]
    stages = [
        (TRACKS, any(each.result.has_tracks for each in table.recordings), _draft_tracks),
        (SEGMENTS, any(each.result.segments for each in table.recordings), _draft_segments),
    ]
    for name, is_wanted, draft_table in stages:
        draft = _TableDraft(drafts, name, uncached, requested)
        if is_wanted or draft.keeps_rows:
            draft_table(draft, table, cores)
        else:
            draft.discard()
    return requested
