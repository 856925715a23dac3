"""Applying the ledger to a recording's rows, which another model may have measured."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from stopnet.audio.excerpts import REACH, Excerpts
from stopnet.audio.units import MS, SAMPLE_RATE, in_samples
from stopnet.landmarks.timeline import group_samples, group_share
from stopnet.measuring.columns import Row, choose_columns
from stopnet.measuring.findings import SpeakerLabels
from stopnet.measuring.models import Models
from stopnet.measuring.options import Options
from stopnet.measuring.rows import rows_of
from stopnet.measuring.targets import is_target
from stopnet.measuring.task_columns import task_columns
from stopnet.measuring.timing import time_stops
from stopnet.measuring.tokens import UtteranceAudio
from stopnet.phonetics.phones import PhoneSet
from stopnet.phonetics.stops import Stop, distances_to_stops, find_stops, intervals_near, label_at
from stopnet.phonetics.utterance import Interval, Mark, Utterance
from stopnet.runtime.cache import fingerprint
from stopnet.runtime.devices import in_groups
from stopnet.runtime.grouping import grouped
from stopnet.study.corrections.decided import decided
from stopnet.study.corrections.entries import SAME_BURST, Correction
from stopnet.study.corrections.lines import Lines, known_by
from stopnet.study.corrections.placing import place_entries, span_of
from stopnet.study.corrections.rewording import NEIGHBOURS, Heard, Rewording
from stopnet.study.jobs import Job
from stopnet.study.store.records import Change, Corrected, Result, Unsaid

Targets = Sequence[tuple[Correction, int | None]]  # entries, each with the index of its automatic row or None


def corrections_key(result: Result, corrections: Sequence[Correction]) -> str:
    return fingerprint(result.key, " ".join(each.key for each in corrections)) if corrections else ""


def change_key(correction: Correction, index: int | None) -> str:
    """Return the `key` of the change that a correction makes to the row with this index."""
    return fingerprint(correction.key, index)[:16]


def _labels_near(intervals: Sequence[Sequence[Any]], first: int, last: int) -> tuple[Interval, ...]:
    return intervals_near(intervals, first - REACH * SAMPLE_RATE, last + REACH * SAMPLE_RATE)


def _as_label(correction: Correction, speaker: SpeakerLabels, phones: PhoneSet, excerpts: Excerpts) -> UtteranceAudio:
    """Return a few seconds around a remark on a stop that these models missed, with a label to seek it in."""
    start = correction.stop - SAME_BURST
    end = correction.stop + SAME_BURST
    utterance = Utterance(speaker.speaker, excerpts.path, (Interval(start, end, ""),), channel=speaker.channel)
    word = label_at(_labels_near(speaker.words, start, end), correction.stop)
    audio, first = excerpts.around(start, end, speaker.channel)
    return UtteranceAudio(
        utterance, phones, audio, first, stops=[Stop(utterance, start, end, word=word)], wants_vowels=True
    )


def _as_source(
    correction: Correction, row: Row | None, speaker: SpeakerLabels, phones: PhoneSet, excerpts: Excerpts
) -> UtteranceAudio:
    """Return the few seconds around a correction, as an utterance whose only mark is the correction's."""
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
    at_row = [stop for stop in stops if stop.start < stop.end and distances_to_stops([stop], [middle]) == [0]][:1]
    audio, first = excerpts.around(*mark.span, speaker.channel)
    return UtteranceAudio(utterance, phones, audio, first, stops=at_row, wants_vowels=not at_row)


def _is_measured(correction: Correction, automatic: Row | None) -> bool:
    """Say whether a correction needs the audio: it moves a line, or remarks on a stop that has no `automatic` row."""
    if correction.burst is None:
        return automatic is None and correction.decision in ("noted", "doubted") and not correction.denies_burst
    is_only_a_span = correction.decision == "excluded" and correction.lacks_sign
    lines = Lines.of(automatic)
    moves_a_line = correction.seeks_voicing or lines.after(correction) != lines
    return automatic is None or (moves_a_line and not is_only_a_span)


def _overruled(result: Result, targets: Targets, file: Path) -> list[str]:
    """Return a notice for each correction that overrides a mark in the user's tier."""
    rows = [(correction, result.row(index)) for correction, index in targets if index is not None]
    return [
        f"{file}: at {row['burst']:.3f} s, your correction is used, and not your own tier."
        for correction, row in rows
        if row["source"] == "marks" and row["burst"] is not None and _is_measured(correction, row)
    ]


def _changes(
    targets: Targets, result: Result, earlier: Corrected, excerpts: Excerpts, phones: PhoneSet, models: Models
) -> list[tuple[Correction, Change]]:
    """Return each entry with the change that it makes to its own row. Only moved lines are measured, and only once."""
    speakers = {speaker.owner: speaker for speaker in result.speakers}
    rows = {change.key: change.before_words or change.row for change in earlier.changes}
    automatic = {each.key: None if index is None else result.row(index) for each, index in targets}
    keys = {each.key: change_key(each, index) for each, index in targets}
    unmeasured = [each for each, _ in targets if keys[each.key] not in rows and _is_measured(each, automatic[each.key])]
    sources = (
        (each, _as_source(each, automatic[each.key], speakers[each.owner], phones, excerpts)) for each in unmeasured
    )
    options = Options(**result.options)
    columns = choose_columns(models.places, options.features, options.tracks)
    columns += task_columns(models)
    for group in in_groups(sources, lambda pair: group_share(pair[1].audio), group_samples(models.device)):
        stops = time_stops([source for _, source in group], models)
        ceilings = {source: result.ceilings.get(each.owner, 0) for each, source in group}
        measured = rows_of(replace(stops, ceilings=ceilings, burst_band=options.moment_band), columns)
        rows |= {keys[each.key]: decided(each, row) for (each, _), row in zip(group, measured, strict=True)}

    changes = []
    for each, index in targets:
        automatic_row = automatic[each.key]
        if row := rows.get(keys[each.key]) or (automatic_row and decided(each, automatic_row)):
            span = list(span_of(each)) if each.decision == "excluded" and each.burst is not None else None
            changes.append((each, Change(index, each.owner, row, each.stop, each.added, span, keys[each.key])))
    return changes


def _with_words(result: Result, changes: list[tuple[Correction, Change]], job: Job) -> Corrected:
    """Give every changed row the doubt of its word, and every row of a corrected word its new labels."""
    changed = {change.index for _, change in changes}
    untouched: list[tuple[Correction | None, Change]] = []
    if any(entry.word for entry, _ in changes):
        rows = ((index, result.row(index)) for index in range(len(result.rows)) if index not in changed)
        untouched = [(None, Change(index, result.owners[index], row, known_by(row))) for index, row in rows]
    corrected = Corrected()
    labels = {speaker.owner: speaker.words for speaker in result.speakers}
    for owner, owned in grouped([*changes, *untouched], lambda pair: pair[1].owner).items():
        words = result.words.get(owner, [])
        about_words = [(entry, change.row) for entry, change in owned if entry and entry.word]
        rewording = Rewording(words, about_words, job.vocabulary, result.is_aligned, labels[owner])
        if about_words:
            corrected.words[owner] = rewording.words
        with_words = replace(result, words=corrected.words)
        owned.sort(key=lambda pair: pair[1].row["start"])
        for position, (entry, change) in enumerate(owned):
            nearby = [each.row for _, each in owned[max(position - NEIGHBOURS, 0) : position + NEIGHBOURS]]
            row = rewording.applied_to(change.row, entry, nearby)
            if row != change.row:
                corrected.changes.append(replace(change, row=row, before_words=change.row))
            elif entry:
                corrected.changes.append(change)
            if change.index is not None and row["word"] != change.row["word"]:
                is_wanted = is_target(row | with_words.added_cells(owner, row), job.options.target, job.phones)
                corrected.targeted.extend([change.index] if entry or is_wanted else [])
    return corrected


def _unsaid(entry: Correction, job: Job) -> Unsaid:
    """Return the item that was not said. It is looked up by its word, since the list may have been edited since."""
    item = Heard.of(entry.word, entry.item, job.vocabulary).item if entry.word else None
    return Unsaid(entry.owner, item.number if item else None, entry.stop)


def correct(result: Result, job: Job, earlier: Corrected, excerpts: Excerpts, models: Models) -> Corrected:
    """Work out what a job's corrections change in its `result`, reusing the `earlier` rows and shifts."""
    targets, shifts, placed = place_entries(result, job.corrections, earlier.shifts, excerpts.everything)
    changes = _changes(targets, result, earlier, excerpts, job.phones, models)
    return replace(
        _with_words(result, changes, job),
        key=corrections_key(result, job.corrections),
        result_key=result.key,
        shifts=shifts,
        placed=placed,
        notices=_overruled(result, targets, excerpts.path),
        unsaid=[_unsaid(each, job) for each, _ in targets if each.decision == "not said"],
    )
