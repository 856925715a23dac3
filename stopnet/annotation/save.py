"""The sixth stage: one recording's files. No input, and no TextGrid that someone has edited, is ever replaced."""

import hashlib
from dataclasses import asdict, replace

from stopnet.annotation.corrections import DOUBT_SIGN, Slot
from stopnet.annotation.frames import frame_tiers, write_frames
from stopnet.annotation.measure import Measured
from stopnet.annotation.measures import choose_measures
from stopnet.annotation.models import Models
from stopnet.annotation.study.folder import Study
from stopnet.annotation.study.grids import (
    PLACE,
    VOT,
    Entries,
    choose_path,
    current_checksum,
    extend_grid,
    owned_name,
    tier_checksum,
)
from stopnet.annotation.study.records import AudioRecord, Entry, GridRecord, Result, Row
from stopnet.cache import fingerprint
from stopnet.corpus.alphabets import unknown_labels
from stopnet.corpus.textgrid import format_textgrid
from stopnet.corpus.utterance import SAMPLE_RATE
from stopnet.files import encode, write_text
from stopnet.progress import track

_VERSIONS_KEPT = 2


def as_result(measured: Measured, models: Models) -> Result:
    """The result, as yet without its files."""
    decoded = measured.decoded
    job = decoded.job
    columns = [measure.name for measure in choose_measures(models.places, job.options.features)]
    rows = sorted((row for owned in measured.rows.values() for row in owned), key=lambda row: row["start"])
    notices = [*decoded.notices, *measured.edits.notices]
    if absent := {correction.owner for correction in measured.edits.corrections} - {"", *measured.rows}:
        notices.append(f"{job.recording.audio}: corrections wait for the speaker(s) {', '.join(sorted(absent))}.")
    return Result(
        columns,
        [[row[column] for column in columns] for row in rows],
        key=decoded.key,
        labels_key=job.labels_key,
        models=models.version,
        options=asdict(job.options),
        audio=decoded.audio_record or AudioRecord(),
        label_counts=dict(decoded.labels.counts),
        phones=job.phones.name,
        unknown_labels=list(unknown_labels(job.phones, decoded.labels.counts)),
        notices=notices,
        corrections=measured.edits.corrections,
    )


def _place_entry(row: Row) -> tuple[float, float, str]:
    return row["start"], row["end"], row["place"] + (DOUBT_SIGN if row["doubt"] else "")


def _build_grid(measured: Measured, models: Models) -> tuple[str, GridRecord]:
    """The output TextGrid's text, and its record, as yet without a path."""
    decoded = measured.decoded
    labels = decoded.labels.grid
    duration = decoded.audio.length / SAMPLE_RATE
    new: dict[str, Entries] = {}
    for owner, rows in measured.rows.items():
        marks = [slot.shown for slot in measured.slots if slot.owner == owner and slot.shown]
        new[owned_name(owner, VOT)] = [(start / SAMPLE_RATE, end / SAMPLE_RATE, label) for start, end, label in marks]
        new[owned_name(owner, PLACE)] = [_place_entry(row) for row in rows if row["place"]]
    if decoded.job.options.frames and measured.frame_table is not None:
        new |= frame_tiers(models.frame_columns, measured.frame_table, max(duration, labels.end if labels else 0))
    grid, names = extend_grid(labels, duration, new)
    text = format_textgrid(grid)
    vot_tiers = {owner: names[owned_name(owner, VOT)] for owner in measured.rows}
    tiers = {tier.name: tier_checksum(tier) for tier in grid.tiers if tier.name not in vot_tiers.values()}
    places = {names[owned_name(owner, PLACE)] for owner in measured.rows}
    unaffected = {name: value for name, value in tiers.items() if name not in places}
    basis = fingerprint(unaffected, repr(measured.uncorrected), models.stops.version)
    checksum = hashlib.sha256(encode(text)).hexdigest()
    channels = {owner: utterance.channel for owner, utterance in decoded.labels.utterances.items()}
    return text, GridRecord("", checksum, False, vot_tiers, measured.slots, tiers, channels, basis)


def _write_frames_and_plots(
    study: Study, entry: Entry, measured: Measured, result: Result, models: Models
) -> list[str]:
    options = measured.decoded.job.options
    table = measured.frame_table
    columns = models.frame_columns
    files = []
    if options.frames and table is not None:
        files.append(f"{entry.name}.frames.csv")
        write_frames(study.directory / files[-1], columns, table)
    if options.plot and table is not None:
        from stopnet.annotation.plot import PAGE, draw  # matplotlib is slow to import

        audio = measured.decoded.audio.channel(options.channel)
        rows = result.named_rows(entry.file)
        utterances = list(measured.decoded.labels.utterances.values())
        for page, first in enumerate(track(range(0, audio.length, PAGE), "Drawing"), 1):
            files.append(f"{entry.name}.plot-{page:03}.png" if audio.length > PAGE else f"{entry.name}.plot.png")
            draw(study.directory / files[-1], entry.name, audio, first, utterances, rows, columns, table)
    return files


def _remove_outdated(study: Study, previous: Result | None, result: Result) -> None:
    """Delete frame tables and plots of other audio or other models, where this run does not replace them."""
    if previous and (previous.audio.checksum, previous.models) != (result.audio.checksum, result.models):
        for path in set(previous.files) - set(result.files):
            (study.directory / path).unlink(missing_ok=True)


def _earlier_slots(grids: list[GridRecord], path: str, basis: str) -> list[list[Slot]]:
    """What the grid at `path` has shown under other models, labels or options, latest first."""
    old = next((grid for grid in grids if grid.path == path), None)
    if old is None:
        return []
    latest = [old.slots] if old.slots and old.basis != basis else []
    return [*latest, *old.earlier_slots][:_VERSIONS_KEPT]


def save(study: Study, entry: Entry, measured: Measured, result: Result, models: Models) -> Result:
    """Write the recording's files and its result, unless another process has saved one since this job began.

    The result is written before its TextGrid, so that a kill between the two never makes that grid look edited.
    """
    text, record = _build_grid(measured, models)
    with study.locked(entry):
        previous = measured.decoded.previous
        saved = study.read_result(entry)
        if saved and (previous is None or replace(saved, audio=previous.audio) != previous):
            return saved
        result = replace(result, files=_write_frames_and_plots(study, entry, measured, result, models))
        _remove_outdated(study, previous, result)
        grids = measured.edits.grids
        path = choose_path(study, entry, grids, record.basis)
        if path is not None:
            record = replace(record, path=path, earlier_slots=_earlier_slots(grids, path, record.basis))
            on_disk = current_checksum(study, record)
            if on_disk != record.checksum:
                record = replace(record, replaced=on_disk or "")
            grids = [*(grid for grid in grids if grid.path != path), record]
        result = replace(result, grids=grids)
        study.write_result(entry, result)
        if path is not None and on_disk != record.checksum:
            write_text(study.directory / path, text)
    return result
