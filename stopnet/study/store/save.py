"""One recording's files. No input is ever replaced, and a TextGrid that someone has saved is first kept aside."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from stopnet.audio.copies import is_copy, write_copy
from stopnet.audio.units import SAMPLE_RATE
from stopnet.labels.interval_marks import is_mark
from stopnet.labels.mark_labels import DOUBT_SIGN
from stopnet.labels.textgrid import TextGrid, Tier, interval_tier, read_textgrid
from stopnet.measuring.columns import has_doubtful_place
from stopnet.measuring.frames import FrameColumns, frame_tiers
from stopnet.measuring.models import Models
from stopnet.measuring.pipeline import Measurement
from stopnet.measuring.requested.vowel_tracks import VowelTracks
from stopnet.phonetics.utterance import Interval
from stopnet.runtime.files import write_bytes, write_numbers
from stopnet.runtime.progress import track
from stopnet.study.corrections.edits import GridScan, read_saved
from stopnet.study.corrections.tier_labels import TierLabel
from stopnet.study.corrections.vot_tier import TierStop, tier_stops
from stopnet.study.jobs import Job
from stopnet.study.store import grids
from stopnet.study.store.folder import Study, keep_aside, stamp_of
from stopnet.study.store.grids import Provenance
from stopnet.study.store.records import Corrected, CorrectedRow, Result
from stopnet.study.store.tracks import tracks_file, write_tracks

_FRAMES_AT_ONCE = 4096


def _new_grid(
    job: Job, result: Result, measured: Measurement, models: Models, users_tiers: Sequence[Tier]
) -> tuple[TextGrid, dict[str, Provenance]]:
    """Return a grid whose tiers of stops are still empty, and each speaker's provenance by the name of its tier.

    The labels come first, as they were, and last the `users_tiers` that were added to an earlier output.
    """
    duration = measured.loaded.audio.clock.duration
    labels = measured.loaded.labels.grid or TextGrid(0.0, duration, ())
    start = min(labels.start, 0.0)
    end = duration if duration > labels.end + 0.001 else labels.end
    written = {tier.name: grids.tier_checksum(tier) for tier in labels.tiers}
    edited_marks = [tier for tier in job.mark_tiers.grid.tiers if tier.name in written] if job.mark_tiers else []
    tiers = list(grids.with_tiers(labels, edited_marks).tiers)
    users_tiers = [tier for tier in users_tiers if tier.name not in written]

    def add(owner: str, name: str, entries: list[tuple[float, float, str]]) -> str:
        name = grids.free_name(owner, name, [tier.name for tier in [*tiers, *users_tiers]])
        tiers.append(interval_tier(name, start, end, entries))
        written[name] = ""
        return name

    for owner, alignment in measured.loaded.alignments.items():
        aligned = {grids.ALIGNED_WORDS: alignment.utterance.words, grids.ALIGNED_PHONES: alignment.utterance.phones}
        for kind, intervals in aligned.items():
            name = add(
                owner, kind, [(left / SAMPLE_RATE, right / SAMPLE_RATE, text) for left, right, text in intervals]
            )
            written[name] = grids.tier_checksum(tiers[-1])  # so that an edit to it gets a notice
    names = [(add(each.owner, grids.VOT, []), add(each.owner, grids.PLACE, [])) for each in result.speakers]
    if job.options.frames and measured.frame_table is not None:
        for feature, entries in frame_tiers(models.frame_columns, measured.frame_table, end).items():
            add("", feature, entries)
    assert job.known
    audio = job.known_as[-1].name
    provenance = Provenance(
        result.checksum, audio, "", labels=job.known.label_checksum, basis=result.grid_key, written=written
    )
    provenances = {
        add(each.owner, grids.RECORD, []): replace(
            provenance, speaker=each.speaker, owner=each.owner, channel=each.channel, vot=vot, place=place
        )
        for each, (vot, place) in zip(result.speakers, names, strict=True)
    }
    return TextGrid(start, end, (*tiers, *users_tiers)), provenances


def _place_tier(name: str, grid: TextGrid, rows: Sequence[CorrectedRow]) -> Tier:
    placed = [each.row for each in rows if each.row["place"] and each.row["status"] != "excluded"]
    entries = [(row["start"], row["end"], row["place"] + DOUBT_SIGN * has_doubtful_place(row)) for row in placed]
    return interval_tier(name, grid.start, grid.end, entries)


def _essence(marks: Sequence[Interval]) -> set[tuple[int, int, str]]:
    return {(start, end, TierLabel.parse(label).note) for start, end, label in marks}


def _says_it_all(path: Path, result: Result, stops: dict[str, list[TierStop]]) -> bool:
    """Say whether a grid that the user has saved shows what a new one would, so that it can stay as it is."""
    saved = read_saved(path)
    return len(saved.records) == len(stops) and all(
        provenance.basis == result.grid_key
        and provenance.vot in saved.tiers
        and _essence(list(filter(is_mark, saved.tiers[provenance.vot])))
        == _essence([stop.in_tier for stop in stops.get(provenance.owner, []) if stop.in_tier])
        for provenance, _ in saved.records
    )


def _users_tiers(path: Path) -> tuple[str, list[Tier]]:
    """Return the recording that an output is of, and the tiers that a user has added to it."""
    outline = read_textgrid(path, only=grids.is_record_tier)
    provenance = next((provenance for provenance, _ in grids.read_records(outline).values()), None)
    if provenance is None or all(tier.name in provenance.written for tier in outline.tiers):
        return "", []
    grid = read_textgrid(path, only=lambda name: name not in provenance.written)
    return provenance.recording, [tier for tier in grid.tiers if tier.name not in provenance.written]


def _save_grid(
    path: Path,
    seen: list | None,
    job: Job,
    result: Result,
    corrected: Corrected,
    measured: Measurement | None,
    models: Models,
) -> list[str]:
    """Write the TextGrid, if it is out of date, and give notices. Without `measured`, only its stops are renewed."""
    assert result.audio
    rows = corrected.applied_to(result)
    rows_by_owner = {each.owner: [row for row in rows if row.owner == each.owner] for each in result.speakers}
    stops = {owner: tier_stops(owned, result.audio.length) for owner, owned in rows_by_owner.items()}
    stamp = stamp_of(path)
    is_known = seen is not None and seen[0] == stamp
    is_users = stamp is not None and (seen[1] if seen and is_known else not grids.is_untouched(path.read_bytes()))
    if is_users and not is_known:
        return [f"{path}: was saved during this run, so the next run will read it."]
    if is_users and _says_it_all(path, result, stops):
        return []

    if measured:
        recording, users_tiers = _users_tiers(path) if stamp else ("", [])
        is_carried = recording in ("", result.checksum)
        is_users |= not is_carried
        grid, provenances = _new_grid(job, result, measured, models, users_tiers if is_carried else [])
    else:
        saved = read_saved(path)
        is_whole = all(tier.entries or tier.unread for tier in saved.grid.tiers)
        grid = saved.grid if is_whole else read_textgrid(path)
        provenances = dict(zip(saved.record_tiers, (provenance for provenance, _ in saved.records), strict=True))
    for name, provenance in provenances.items():
        in_tier = stops[provenance.owner]
        latest = job.corrections[-1].when if job.corrections else ""
        counted = replace(provenance, entries=len(job.corrections), latest=latest)
        record = grids.record_tier(name, grid.start, grid.end, counted, in_tier)
        places = _place_tier(provenance.place, grid, rows_by_owner[provenance.owner])
        grid = grids.with_tiers(grid, [grids.vot_tier(provenance.vot, grid.start, grid.end, in_tier), places, record])
    content = grids.sealed(grid)
    if stamp_of(path) != stamp:
        return [f"{path}: was saved during this run, so the next run will read it."]
    notices = (
        [f"{path}: is renewed, and the file that you saved is kept as {keep_aside(path).name}."] if is_users else []
    )
    if is_users or stamp is None or path.read_bytes() != content:
        write_bytes(path, content)
    return notices


def _save_copy(study: Study, measured: Measurement, name: str) -> tuple[list[str], list[str]]:
    """Write a WAV for Praat, if it needs one. Return the files that were written, and the notices."""
    loaded = measured.loaded
    path = study.directory / name
    if loaded.audio.fits_praat:
        return [], []
    cause = f"{loaded.given.recording.audio}: Praat times this file differently, or cannot open it"
    if path.exists() and not is_copy(path):
        return [], [f"{cause}. A WAV for its TextGrid cannot be written, since {path} is taken."]
    write_copy(path, loaded.audio.channel(loaded.options.channel))
    return [name], [f"{cause}, so open its TextGrid with {path}."]


def write_frames(path: Path, columns: FrameColumns, table: np.ndarray) -> None:
    times = columns.times(len(table))
    blocks = (slice(start, start + _FRAMES_AT_ONCE) for start in range(0, len(table), _FRAMES_AT_ONCE))
    write_numbers(path, ["time", *columns.names], (np.column_stack([times[rows], table[rows]]) for rows in blocks))


def _save_frames_and_plots(
    study: Study, measured: Measurement, corrected: Corrected, name: str, models: Models
) -> list[str]:
    loaded = measured.loaded
    options = loaded.options
    table = measured.frame_table
    files = []
    if options.frames and table is not None:
        files.append(f"{name}.frames.csv")
        write_frames(study.directory / files[-1], models.frame_columns, table)
    if options.plot and table is not None:
        from stopnet.study.report.plot import PAGE, draw  # matplotlib is slow to import

        audio = loaded.audio.channel(options.channel)
        rows = corrected.rows(measured.findings, name)
        utterances = list(loaded.labels.utterances.values())
        for page, first in enumerate(track(range(0, audio.length, PAGE), "Drawing"), 1):
            files.append(f"{name}.plot-{page:03}.png" if audio.length > PAGE else f"{name}.plot.png")
            draw(study.directory / files[-1], name, audio, first, utterances, rows, models.frame_columns, table)
    return files


def save(
    study: Study,
    grid_scan: GridScan,
    job: Job,
    result: Result,
    corrected: Corrected,
    measured: Measurement | None,
    tracks: VowelTracks | None,
    models: Models,
) -> tuple[Result, list[str]]:
    """Write a recording's files, and last its cache, so that a kill before then has it all done again.

    Without `measured`, only the corrections are new, and any `tracks`. The notices that are returned are of this run
    alone.
    """
    known = job.known
    assert known
    with study.locked(known):
        previous = study.read_result(known) if measured else None
        if tracks is not None:
            write_tracks(study, known, result, tracks)
        if measured:
            copies, notices = _save_copy(study, measured, known.grid.removesuffix(".TextGrid") + ".wav")
            files = [*copies, *_save_frames_and_plots(study, measured, corrected, known.name, models)]
            files += [tracks_file(known, result)] if result.has_tracks else []
            result = replace(result, files=files, notices=[*result.notices, *notices])
            if previous and previous.checksum != result.checksum:  # for edits to its old TextGrid that are yet to come
                study.write_cached(f"envelope-{previous.checksum}", previous.envelope)
            if previous and (previous.checksum, previous.models) != (result.checksum, result.models):
                for path in (study.directory / name for name in set(previous.files) - set(files)):
                    if path.suffix != ".wav" or is_copy(path):
                        path.unlink(missing_ok=True)
        seen = grid_scan.seen.get(known.grid)
        notices = _save_grid(study.directory / known.grid, seen, job, result, corrected, measured, models)
        study.write_corrected(known, corrected)
        if measured:
            study.write_result(known, result)
        if previous and previous.key != result.key:
            (study.directory / tracks_file(known, previous)).unlink(missing_ok=True)
    return result, notices
