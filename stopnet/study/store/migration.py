"""Opening the results folders of earlier releases. Nothing else knows their formats.

Formats 2 and 3 (stopnet 0.3 and 0.4) and format 4 differ from today's only in the fields of their cached results, and
in that their ledgers have fewer columns.

Format 1 (stopnet 0.2) kept its recordings, their rows and their corrections in the hidden folder. The unversioned one
(0.1) had only `stops.csv` and a list of the checksums of its TextGrids, and so has format 1 without its hidden files.

Old rows stay until their recordings are measured again. Each TextGrid gets the tier that says what it showed, after
which it is read like any other. One that a user had saved is also kept as it was.
"""

import contextlib
import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from stopnet.alignment.scripts import PHONE_TIER
from stopnet.alignment.words import GOOD_FIT, POOR_FIT, UNSURE_ITEM
from stopnet.audio.units import in_samples
from stopnet.labels.interval_marks import is_mark
from stopnet.labels.textgrid import TextGrid, read_textgrid
from stopnet.labels.tiers import read_intervals
from stopnet.measuring.columns import Row, column_digits, is_column
from stopnet.measuring.options import Options, checked
from stopnet.phonetics.utterance import Interval
from stopnet.runtime.errors import StopnetError
from stopnet.runtime.files import checksum, from_inert, read_table, write_bytes
from stopnet.runtime.progress import say, track
from stopnet.study.corrections.edits import new_corrections, vot_tiers
from stopnet.study.corrections.entries import Correction
from stopnet.study.corrections.ledger import Ledger
from stopnet.study.corrections.sounds import sound_at
from stopnet.study.corrections.vot_tier import TierStop, decide, overlap, vot_interval
from stopnet.study.store import grids
from stopnet.study.store.folder import HIDDEN, INDEX, FolderError, Study, kept_name, location, short_checksum
from stopnet.study.store.grids import Provenance
from stopnet.study.store.names import grid_path
from stopnet.study.store.records import FORMAT, Index, KnownRecording, Result

_REQUIRED = {"file", "speaker", "start", "end", "burst", "voicing_onset", "status", "burst_probability"}
_RENAMED_IN_FORMAT_4 = {"materials": "vocabulary", "basis": "grid_key"}
_BUNDLED_IN_FORMAT_1 = "v53b39f6b78"


class _OldGrid(NamedTuple):
    """A TextGrid, whether a user has saved it, and what each speaker's VOT tier showed before they did."""

    path: Path
    is_edited: bool
    records: list[tuple[Provenance, list[TierStop]]]


def _cell(column: str, text: str) -> Any:
    if column_digits(column) is not None:
        return (float(text) if column_digits(column) else int(float(text))) if text else None
    return None if column == "place" and not text else {"True": True, "False": False}.get(text, from_inert(text))


def _table(path: Path, key: str) -> list[dict[str, str]]:
    lines = read_table(path, [key]).lines if path.exists() else []
    return [dict(zip(lines[0], line, strict=False)) for line in lines[1:]]


def was_measured(study: Study) -> set[str]:
    """Return the names of the recordings that the folder's tables hold."""
    with contextlib.suppress(StopnetError, KeyError):
        return {from_inert(line["outputs"]) for line in _table(study.directory / "recordings.csv", "outputs")}
    return {each.name for each in study.read_index().recordings if each.options is not None}


def earlier_rows(study: Study, index: Index) -> dict[str, Result]:
    """Return the rows in `stops.csv` by their file, less any metadata, unless a spreadsheet has spoiled them."""
    path = study.directory / "stops.csv"
    joined = (index.metadata or {}).get("columns", [])
    by_file = defaultdict(list)
    try:
        for line in _table(path, "burst_probability"):
            row = {name: _cell(name, text) for name, text in line.items() if is_column(name) or name not in joined}
            if not row.keys() >= _REQUIRED or None in (row["start"], row["end"]):
                raise ValueError
            by_file[row["file"]].append(row)
    except (ValueError, OverflowError):
        say(f"{path}: is no longer as stopnet wrote it, so its rows come back only as their recordings are rerun.")
        return {}
    rows = [row for own in by_file.values() for row in own]
    from_marks = all(row["burst_probability"] == (row["status"] != "no mark") for row in rows)  # as 0.1's --marks did
    for row in rows:
        row |= {"source": row.get("source", "marks" if from_marks else "auto"), "note": row.get("note", "")}
    return {file: Result(list(own[0]), [list(row.values()) for row in own]) for file, own in by_file.items()}


def _adopt(study: Study, known: KnownRecording, old: list[_OldGrid], envelope: str) -> tuple[str, list[Correction]]:
    """Make the latest of a recording's grids its one TextGrid. Return that one's path, and the edits in the others."""
    corrections = []
    old = sorted(old, key=lambda each: each.path.stat().st_mtime)
    latest = next((each for each in reversed(old) if each.is_edited), old[-1] if old else None)
    content = b""
    for each in old:
        grid = read_textgrid(each.path)
        tiers = vot_tiers(each.path, grid, [provenance.vot for provenance, _ in each.records])
        for provenance, stops in each.records:
            if each is latest:
                name = grids.free_name(provenance.owner, grids.RECORD, [tier.name for tier in grid.tiers])
                provenance = replace(provenance, written=provenance.written | {name: ""})
                grid = grids.with_tiers(grid, [grids.record_tier(name, grid.start, grid.end, provenance, stops)])
            elif provenance.vot in tiers:
                corrections += new_corrections(provenance, stops, tiers[provenance.vot], [])
        if each is latest:
            content = grids.sealed(grid) + grids.UNREAD * each.is_edited
    for each in old:
        if each.is_edited:
            write_bytes(kept_name(each.path), each.path.read_bytes(), durable=True)
    first = min((each.path for each in old), key=lambda path: len(path.name), default=None)
    if first is None:
        return grid_path(study, known.name, known.path), []
    write_bytes(first, content)
    for path in {each.path for each in old} - {first}:
        path.unlink()
    about = [
        replace(each, file=known.file, through="upgrade", sound=sound_at(envelope, each.stop)) for each in corrections
    ]
    return first.relative_to(study.directory).as_posix(), about


def _format_1_stop(slot: dict[str, Any]) -> TierStop:
    _, _, burst, vot = slot["original"] or [0, 0, None, None]
    in_tier = slot["shown"] and Interval(*slot["shown"])
    if vot is None:
        return TierStop(in_tier.start if in_tier else 0, None, in_tier, added=True)
    return TierStop(burst, Interval(*vot), in_tier)


def _format_1_grid(study: Study, saved: dict[str, Any], provenance: Provenance) -> _OldGrid:
    """A window that stayed open may have saved an earlier version, which is the one that has most of its marks."""
    path = study.directory / saved["path"]
    grid = read_textgrid(path)
    tiers = vot_tiers(path, grid, list(saved["vot_tiers"].values()))
    ours = [name for name in saved["tiers"] if not grids.is_record_tier(name)]
    records = []
    for owner, name in saved["vot_tiers"].items():
        versions = [
            [_format_1_stop(slot) for slot in slots if slot["owner"] == owner]
            for slots in [saved["slots"], *saved["earlier_slots"]]
        ]
        present = set(tiers.get(name, ()))
        stops = max(versions, key=lambda stops: sum(stop.in_tier in present for stop in stops))
        written = dict.fromkeys([*ours, *saved["vot_tiers"].values()], "")
        own = replace(provenance, speaker=owner or provenance.speaker, owner=owner, vot=name, written=written)
        records.append((replace(own, channel=saved["channels"].get(owner)), [each for each in stops if any(each[1:3])]))
    return _OldGrid(path, saved["edited"] or checksum(path) not in (saved["checksum"], saved["replaced"]), records)


def _from_format_1(study: Study, saved: dict[str, Any], ledger: Ledger) -> Index:
    metadata = study.hidden / "metadata.json"
    index = Index(tables=saved["tables"], metadata=json.loads(metadata.read_bytes()) if metadata.exists() else None)
    other_models = 0
    for entry in track(saved["entries"], "Upgrading"):
        beside = (study.real_directory / entry["relative"]).resolve()
        path = location(study.real_directory / entry["relative"]) if entry["absolute"] and beside.exists() else ""
        path = path or (entry["absolute"] and Path(entry["absolute"]).as_posix())
        labels = {suffix: location(Path(path).parent / label) for suffix, label in entry["labels"].items()}
        known = KnownRecording(
            entry["number"], entry["name"], "", entry["file"], path, labels=labels, pruned=entry["pruned"]
        )
        result_path = study.hidden / "results" / f"{known.number}.json"
        old = json.loads(result_path.read_bytes()) if result_path.exists() else None
        if old is None or not old["key"]:  # 0.2 had not measured it, though 0.1 may have
            result = old and Result(old["columns"], old["rows"])
            index.recordings.append(_with_old_table_grids(study, known, result, ledger))
            continue
        recording = short_checksum(old["audio"]["checksum"])
        envelope = old["audio"]["envelope"]
        options = Options().updated(checked(old["options"])).choices
        kept = {name: old[name] for name in ("label_counts", "phones", "unknown_labels", "notices", "files", "models")}
        said = PHONE_TIER if old["label_counts"] else ""
        result = Result(old["columns"], old["rows"], checksum=recording, envelope=envelope, said=said, **kept)
        speaker = result.row(0)["speaker"] if result.rows else ""
        about: dict[str, Any] = {"file": known.file, "recording": recording, "through": "upgrade"}
        corrections = []
        for slot in old["corrections"]:
            stop = _format_1_stop(slot)
            whose = {"owner": slot["owner"], "speaker": slot["owner"] or speaker, "channel": slot["channel"]}
            corrections.append(
                replace(decide(stop, stop.in_tier), **about, **whose, sound=sound_at(envelope, stop.stop))
            )
        ledger.add(corrections)
        provenance = Provenance(recording, Path(path).name, speaker)
        present = [each for each in old["grids"] if _is_old_grid(study.directory / each["path"])]
        grid, edits = _adopt(study, known, [_format_1_grid(study, each, provenance) for each in present], envelope)
        ledger.add(edits)
        study.write_result(known, result)
        index.recordings.append(replace(known, grid=grid, checksums=[recording], options=options))
        index.options = options
        other_models += old["models"] != _BUNDLED_IN_FORMAT_1
    if other_models:
        say(f"{other_models:,} recording(s) had models that 0.2 did not note. To keep them, give --model.")
    return index


def _is_old_grid(path: Path) -> bool:
    """Say whether a TextGrid needs upgrading. One that cannot be read, or was upgraded before a kill, does not."""
    try:
        grid = read_textgrid(path)
    except (StopnetError, OSError):
        return False
    return not grids.read_records(grid) and any(_stop_tiers(grid))


def _stop_tiers(grid: TextGrid) -> Iterator[tuple[str, str, str]]:
    """Yield `(owner, VOT, places)`: each tier of places that stopnet wrote, its owner, and the VOT tier before it."""
    names = [tier.name for tier in grid.tiers]
    for position, name in enumerate(names):
        if place := re.fullmatch(rf"(?:(.+) - )?{grids.PLACE}( \d+)?", name):
            pattern = re.escape(f"{place[1]} - " if place[1] else "") + rf"{grids.VOT}( \d+)?"
            if marks := [each for each in names[:position] if re.fullmatch(pattern, each)]:
                yield place[1] or "", marks[-1], name


def _table_grid(path: Path, known: KnownRecording, rows: list[Row], written: str | None) -> _OldGrid:
    """An edited grid is held against the table's automatic rows. Without any, all its marks count as the user's."""
    grid = read_textgrid(path)
    tiers = {tier.name: read_intervals(path, tier) for tier in grid.tiers}
    is_edited = written is None or hashlib.sha256(bytes.fromhex(checksum(path))).hexdigest() not in written
    pairs = list(_stop_tiers(grid))
    records = []
    for owner in dict.fromkeys(owner for owner, _, _ in pairs):
        own = [row for row in rows if not owner or row["speaker"].endswith(owner)]
        in_table = {vot_interval(row) for row in own}
        _, vot, places = max(  # 0.1's --marks left two tiers like its table, and the one that now differs was edited
            (pair for pair in pairs if pair[0] == owner), key=lambda pair: len(set(tiers[pair[1]]) - in_table)
        )
        marks = list(filter(is_mark, tiers[vot]))
        automatic: list[Row] = [row | {"note": ""} for row in own if row["source"] == "auto" and row["vot_ms"]]
        in_tier = [(in_samples(row["burst"]), vot_interval(row)) for row in automatic]
        cleared = [
            Interval(in_samples(row["start"]), in_samples(row["end"]), "pos")
            for row in own
            if row["status"] == "no mark"
        ]
        if not in_tier:
            cleared += [each._replace(label="pos") for each in tiers[places] if each.label]
        in_tier += [(sum(each[:2]) // 2, each) for each in cleared if all(overlap(each, mark) < 0 for mark in marks)]
        if not is_edited:
            in_tier = [(each.start, each) for each in marks]
        speaker = own[0]["speaker"] if own else owner
        provenance = Provenance(
            known.checksum, Path(known.file).name, speaker, owner=owner, vot=vot, written=dict.fromkeys(tiers, "")
        )
        records.append((provenance, [TierStop(time, interval, interval) for time, interval in in_tier]))
    return _OldGrid(path, is_edited, records)


def _with_old_table_grids(study: Study, known: KnownRecording, result: Result | None, ledger: Ledger) -> KnownRecording:
    """Upgrade a recording that only the table knows. A grid of its name is its own if it has the audio's duration."""
    folder = (study.directory / known.name).parent
    pattern = re.compile(re.escape(Path(known.name).name) + r"(\.stopnet(-\d+)?)?\.TextGrid")
    paths = [path for path in folder.glob("*.TextGrid") if pattern.fullmatch(path.name) and _is_old_grid(path)]
    if known.path and Path(known.path).is_file():
        known = replace(known, checksums=[short_checksum(checksum(Path(known.path)))])
        paths = [path for path in paths if grids.fits_audio(path, Path(known.path))]
    listed = study.directory / ".stopnet-written"
    written = listed.read_text("ascii", "replace") if listed.exists() else None
    rows = [result.row(index) for index in range(len(result.rows))] if result else []
    grid, edits = _adopt(study, known, [_table_grid(path, known, rows, written) for path in paths], "")
    ledger.add(edits if known.checksum else [])
    if result:
        study.write_result(known, result)
    return replace(known, grid=grid, options={} if result else None)


def _from_tables(study: Study, ledger: Ledger) -> Index:
    """An old run's folder is not known, so its audio is sought from the folders around the results."""
    results = earlier_rows(study, Index())
    lines = _table(study.directory / "recordings.csv", "outputs")
    names = {from_inert(line["outputs"]): from_inert(line["file"]) for line in lines}
    for file in (file for file in results if file not in names.values()):
        parts = [part for part in Path(file).parts if part not in (Path(file).anchor, "..")]
        endings = [Path(*parts[first:]) for first in range(len(parts))]
        free = [
            name.as_posix() for path in endings for name in (path, path.with_suffix("")) if name.as_posix() not in names
        ]
        with_frames = [name for name in free if (study.directory / f"{name}.frames.csv").exists()]
        names[(with_frames or free[-1:] or [f"{Path(file).stem}-{len(names)}"])[0]] = file
    for table in sorted(study.directory.rglob("*.frames.csv")):  # 0.1's stops.csv held its last run alone
        name = table.relative_to(study.directory).as_posix().removesuffix(".frames.csv")
        names.setdefault(name, name)
    index = Index()
    starts = [*study.real_directory.parents, study.real_directory, Path()]
    for number, (name, file) in enumerate(track(names.items(), "Upgrading")):
        path = next((location(start / file) for start in starts if (start / file).is_file()), "")
        known = KnownRecording(number, name, "", file, path)
        index.recordings.append(_with_old_table_grids(study, known, results.get(file), ledger))
    return index


def _has_early_tables(folder: Path) -> bool:
    """Say whether stopnet 0.1 wrote here, or a later one whose other files are gone."""
    has_tables = all((folder / name).is_file() for name in ("stops.csv", "recordings.csv", "columns.csv"))
    return has_tables or (folder / ".stopnet-written").is_file()


def is_results_folder(folder: Path) -> bool:
    return (folder / INDEX).is_file() or (folder / HIDDEN).is_dir() or _has_early_tables(folder)


def _upgraded_word(start: int, end: int, doubt: bool | str, cells: Row) -> list[Any]:
    """Return a cached word with its reason for doubt, where up to format 4 it had only a flag."""
    if isinstance(doubt, bool):
        doubt = "" if not doubt else POOR_FIT if cells["word_fit"] < GOOD_FIT else UNSURE_ITEM
    return [start, end, doubt, cells]


def _upgraded_result(saved: dict[str, Any]) -> dict[str, Any]:
    """Return a cached result of format 2, 3 or 4 with today's names, and with the fields that it lacked."""
    renamed = {_RENAMED_IN_FORMAT_4.get(name, name): value for name, value in saved.items()}
    said = saved.get("said") or (PHONE_TIER if saved.get("label_counts") else "")
    words = {owner: [_upgraded_word(*word) for word in words] for owner, words in saved.get("words", {}).items()}
    return {"trials": {}, **renamed, "said": said, "words": words}


def _upgraded_changes(saved: dict[str, Any]) -> dict[str, Any]:
    """Return cached corrections whose rows say how they were reviewed, which was once each change's `outcome`."""
    for change in saved.get("changes", []):
        change["row"].setdefault("review", change.pop("outcome", ""))
    return {"words": {}, "unsaid": [], **saved}


def _upgrade_cache(study: Study) -> None:
    """Upgrade a folder of format 2, 3 or 4, whose index is as today's."""
    index = study.read_index()
    for known in track(index.recordings, "Upgrading"):
        for name, upgraded in ((f"{known.number}", _upgraded_result), (f"{known.number}-corrected", _upgraded_changes)):
            if isinstance(saved := study.read_cached(name), dict):
                study.write_cached(name, upgraded(saved))
    study.write_index(index)


def _build_index(study: Study, marker: Path) -> None:
    """Upgrade a folder that has no index, if it has format 1 or the unversioned one."""
    try:
        saved = json.loads(marker.read_bytes()) if marker.exists() else {"format": 0}
    except ValueError:
        raise FolderError(f"{marker}: damaged. Restore it from a backup, or use another output folder.") from None
    if saved["format"] > FORMAT:
        raise FolderError(f"{study.directory}: has format {saved['format']}, which is newer. Upgrade stopnet.")
    if saved["format"] == 1 or (saved["format"] == 0 and _has_early_tables(study.directory)):
        ledger = Ledger(study)
        index = _from_format_1(study, saved, ledger) if saved["format"] else _from_tables(study, ledger)
        index.location = study.real_directory.as_posix()
        study.write_index(index)
        marker.unlink(missing_ok=True)
        say(f"{study.directory}: is upgraded from an earlier stopnet, with {len(index.recordings):,} recording(s).")


def migrate(study: Study) -> None:
    """Bring a folder of an earlier format to today's. The index is written last, so after a kill this starts again."""
    marker = study.hidden / "study.json"  # Stopnet 0.2 looks here, and so learns to leave a later folder alone.
    if study.has_todays_index() and marker.exists():
        return
    with study.locked():
        if not study.index_path.exists():
            _build_index(study, marker)
        elif not study.has_todays_index():
            _upgrade_cache(study)
        if not marker.exists():
            write_bytes(marker, json.dumps({"format": FORMAT}).encode())
