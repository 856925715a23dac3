"""Opening an unversioned results folder, as stopnet 0.1 wrote it.

Such a folder has the last run's `stops.csv`, each recording's files, and a ledger with a checksum of every TextGrid as
it was written. Its rows become results at once. Its TextGrids are taken over when their recording is next annotated,
since only the audio can show whose they are.
"""

import csv
import hashlib
import io
import itertools
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from stopnet.annotation.corrections import Original, Slot
from stopnet.annotation.measures import column_digits
from stopnet.annotation.study.folder import UNVERSIONED_LEDGER, Index, Study
from stopnet.annotation.study.grids import PLACE, VOT, Edits, by_time_saved, read_grid_edits, tier_checksum
from stopnet.annotation.study.records import Entry, GridRecord, Result, Row
from stopnet.annotation.study.register import location, placed
from stopnet.annotation.timed import vot_intervals
from stopnet.corpus.textgrid import TextGrid, Tier, read_textgrid
from stopnet.corpus.tiers import read_intervals
from stopnet.corpus.utterance import MS, SAMPLE_RATE, Mark, Utterance
from stopnet.errors import StopnetError
from stopnet.files import checksum, read_text
from stopnet.progress import say

_REQUIRED = {"file", "speaker", "start", "end", "burst", "voicing_onset", "status", "burst_probability"}
_TIMES = ("start", "end", "burst", "voicing_onset")
_SAME_END = 20 * MS
_SAME_DURATION = 0.005  # seconds


def _cell(column: str, text: str) -> Any:
    digits = column_digits(column)
    if digits is None:
        return None if column == "place" and not text else text
    if not text:
        return None
    return float(text) if digits else int(float(text))


def _read_table(path: Path) -> list[Row]:
    """The old table's rows, with their `source`. There are none if a spreadsheet has changed it past reading."""
    if not path.exists():
        return []
    try:
        reader = csv.DictReader(io.StringIO(read_text(path), newline=""), restval="")
        rows = [{column: _cell(column, text) for column, text in row.items() if column} for row in reader]
        if not set(reader.fieldnames or ()) >= _REQUIRED or any(None in (row["start"], row["end"]) for row in rows):
            raise ValueError
    except (ValueError, OverflowError, csv.Error):
        say(f"{path}: is no longer as stopnet wrote it, so its rows come back only as their recordings are rerun.")
        return []
    from_marks = all(row["burst_probability"] == (row["status"] != "no mark") for row in rows)  # as --marks left it
    return [row | {"source": "marks" if from_marks else "auto", "note": ""} for row in rows]


def _endings(audio: Path) -> list[str]:
    """Every name that an old run could have given this audio's outputs, longest first."""
    parts = [part for part in audio.parts if part not in (audio.anchor, "..")]
    paths = [Path(*parts[first:]) for first in range(len(parts))]
    return [name.as_posix() for path in paths for name in (path, path.with_suffix(""))]


def upgrade(study: Study) -> None:
    """Make an entry and a result for each recording in the old table. The caller holds the study's lock."""
    if study.index_path.exists() or not (study.directory / UNVERSIONED_LEDGER).exists():
        return
    by_file = defaultdict(list)
    for row in _read_table(study.directory / "stops.csv"):
        by_file[row["file"]].append(row)
    entries: list[Entry] = []
    taken = set()
    for number, (cell, rows) in enumerate(by_file.items()):
        file = Path(re.sub(r"^'(?=\s*[-=+@])", "", cell))
        starts = [*study.real_directory.parents, study.real_directory, Path()]  # the old run's folder is not known
        audio = next((location(start / file) for start in starts if (start / file).is_file()), None)
        free = [name for name in _endings(audio or file) if name not in taken] or [f"{file.stem}-{number}"]
        name = next((name for name in free if (study.directory / f"{name}.frames.csv").exists()), free[-1])
        taken.add(name)
        entry = Entry(number, name, str(file), "", "")
        entries.append(placed(study, entry, audio) if audio else entry)
        study.write_result(entry, Result(list(rows[0]), [list(row.values()) for row in rows]))
    study.write_index(Index(entries))
    say(f"{study.directory}: written by stopnet 0.1. Its rows for {len(entries):,} recording(s) are kept.")


def _stop_tiers(grid: TextGrid) -> dict[str, list[tuple[Tier, Tier]]]:
    """Each owner's VOT tiers that stopnet wrote, with the tier of places that follows each."""
    tiers = defaultdict(list)
    places = [tier for tier in grid.tiers if re.fullmatch(rf"(.+ - )?{PLACE}( \d+)?", tier.name)]
    for place in places:
        prefix = place.name.rpartition(PLACE)[0]
        before = grid.tiers[: grid.tiers.index(place)]
        marks = [tier for tier in before if re.fullmatch(rf"{re.escape(prefix)}{VOT}( \d+)?", tier.name)]
        if marks:
            tiers[prefix.removesuffix(" - ")].append((marks[-1], place))
    return tiers


def _old_paths(study: Study, name: str) -> list[str]:
    numbered = (f"{name}.stopnet-{number}.TextGrid" for number in itertools.count(2))
    later = itertools.takewhile(lambda path: (study.directory / path).exists(), numbered)
    first = [path for path in (f"{name}.TextGrid", f"{name}.stopnet.TextGrid") if (study.directory / path).exists()]
    return [*first, *later]


def adopt_grids(study: Study, entry: Entry, labels: TextGrid | None, length: int) -> list[GridRecord]:
    """The old grids that may be this recording's, by name and by duration. Their slots are not known yet."""
    ledger = study.directory / UNVERSIONED_LEDGER
    if not ledger.exists():
        return []
    folder = Path(entry.absolute).parent
    label_files = {(folder / path).resolve() for path in entry.labels.values()}
    durations = [length / SAMPLE_RATE, *([labels.end] if labels else [])]
    written = ledger.read_text()
    records = []
    for name in dict.fromkeys([entry.name, *_endings(Path(entry.absolute))]):
        for path in _old_paths(study, name):
            file = study.directory / path
            if file.resolve() in label_files:
                continue
            found = checksum(file)
            edited = hashlib.sha256(bytes.fromhex(found)).hexdigest() not in written
            if name != entry.name and (not edited or any(other.name == name for other in study.read_index().entries)):
                continue
            try:
                grid = read_textgrid(file)
            except StopnetError:
                if name == entry.name:
                    raise
                continue
            if _stop_tiers(grid) and min(abs(grid.end - duration) for duration in durations) <= _SAME_DURATION:
                ours = {owner: pairs[0][0].name for owner, pairs in _stop_tiers(grid).items()}
                tiers = {tier.name: tier_checksum(tier) for tier in (labels.tiers if labels else ())}
                records.append(GridRecord(path, found, edited, ours, None, tiers))
    return records


def _table_slots(result: Result | None, owner: str, utterance: Utterance, alone: bool) -> list[Slot]:
    """What the old table's rows put in a VOT tier."""
    rows = [row for row in result.named_rows("") if alone or row["speaker"] == utterance.speaker] if result else []
    samples = [{name: None if row[name] is None else round(row[name] * SAMPLE_RATE) for name in _TIMES} for row in rows]
    marks = [None if row["burst"] is None else Mark(row["burst"], row["voicing_onset"]) for row in samples]
    return [
        Slot(owner, Original(row["start"] or 0, row["end"] or 0, row["burst"], vot), vot)
        for row, vot in zip(samples, vot_intervals(marks), strict=True)
    ]


def _has_these_stops(path: Path, places: list[Tier], slots: list[Slot]) -> bool:
    """Whether most intervals of the tiers of places end where one of these stops does."""
    ends = [slot.original.end for slot in slots if slot.original]
    intervals = [interval for tier in places for interval in read_intervals(path, tier) if interval.label]
    agreeing = sum(any(abs(interval.end - end) <= _SAME_END for end in ends) for interval in intervals)
    return 2 * agreeing >= len(intervals)


def read_old_edits(
    study: Study, edits: Edits, old: Result | None, utterances: dict[str, Utterance], fresh: list[Slot]
) -> Edits:
    """Take corrections from the adopted grids, by comparing them with the old table if it was automatic.

    Otherwise they are compared with the `fresh` slots of this run, and whatever differs counts as the user's.
    """
    alone = len(utterances) == 1
    table = [slot for owner, each in utterances.items() for slot in _table_slots(old, owner, each, alone)]
    automatic = bool(old and old.rows and old.named_rows("")[0]["source"] == "auto")
    for record in by_time_saved(study, [grid for grid in edits.grids if grid.slots is None]):
        path = study.directory / record.path
        grid = read_textgrid(path)
        tiers = {owner: pairs for owner, pairs in _stop_tiers(grid).items() if owner in utterances}
        places = [pairs[0][1] for pairs in tiers.values()]
        others = [other for other in edits.grids if other.path != record.path]
        if not tiers or not _has_these_stops(path, places, [*table, *fresh]):
            edits = replace(edits, grids=others)
            continue
        names = {owner: _edited_tier(path, pairs, table) for owner, pairs in tiers.items()}
        unread = {tier.name: tier_checksum(tier) for tier in grid.tiers if tier.name not in names.values()}
        record = replace(record, vot_tiers=names, slots=table if automatic else fresh, tiers=unread | record.tiers)
        edits = replace(edits, grids=[*others, record])
        if record.edited:
            edits = read_grid_edits(study, record, edits, None)
    return edits


def _edited_tier(path: Path, pairs: list[tuple[Tier, Tier]], table: list[Slot]) -> str:
    """A run from marks left the user's tier and a copy, both like its table. The one that now differs was edited."""
    in_table = {slot.shown for slot in table if slot.shown}
    differences = {
        tier.name: len(in_table ^ {interval for interval in read_intervals(path, tier) if interval.label})
        for tier, _ in pairs
    }
    return max(differences, key=differences.__getitem__)
