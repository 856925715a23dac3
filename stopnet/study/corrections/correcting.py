"""Applying the ledger to a recording's rows, which another model may have measured."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from stopnet.audio.excerpts import REACH, Excerpts
from stopnet.audio.units import MS, SAMPLE_RATE, in_samples
from stopnet.labels.mark_labels import USERS_DOUBT
from stopnet.landmarks.timeline import group_samples, group_share
from stopnet.measuring.columns import OF_THE_LABELS, Row, choose_columns
from stopnet.measuring.findings import SpeakerLabels
from stopnet.measuring.models import Models
from stopnet.measuring.rows import rows_of
from stopnet.measuring.timing import time_stops
from stopnet.measuring.tokens import UtteranceAudio
from stopnet.phonetics.phones import PhoneSet
from stopnet.phonetics.stops import Stop, distances_to_stops, find_stops, intervals_near, label_at
from stopnet.phonetics.utterance import Interval, Mark, Utterance
from stopnet.runtime.cache import fingerprint
from stopnet.runtime.devices import in_groups
from stopnet.study.corrections.entries import Correction
from stopnet.study.corrections.placing import SAME_BURST, place_entries, span_of
from stopnet.study.store.records import Change, Corrected, Result

_WITHOUT_TIMES = {"deleted": "no mark", "no burst": "no burst"}  # the status that each such decision gives


def corrections_key(result: Result, corrections: Sequence[Correction]) -> str:
    return fingerprint(result.key, " ".join(each.key for each in corrections)) if corrections else ""


def _labels_near(intervals: Sequence[Sequence[Any]], first: int, last: int) -> tuple[Interval, ...]:
    return intervals_near(intervals, first - REACH * SAMPLE_RATE, last + REACH * SAMPLE_RATE)


def _as_label(correction: Correction, speaker: SpeakerLabels, phones: PhoneSet, excerpts: Excerpts) -> UtteranceAudio:
    """Return a few seconds around a remark on a stop that these models missed, with a label to seek it in."""
    start = correction.stop - SAME_BURST
    end = correction.stop + SAME_BURST
    utterance = Utterance(speaker.speaker, excerpts.path, (Interval(start, end, ""),), channel=speaker.channel)
    word = label_at(_labels_near(speaker.words, start, end), correction.stop)
    audio, first = excerpts.around(start, end, speaker.channel)
    return UtteranceAudio(utterance, phones, audio, first, stops=[Stop(utterance, start, end, word=word)])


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
    return UtteranceAudio(utterance, phones, audio, first, stops=at_row)


def _is_measured(correction: Correction, index: int | None) -> bool:
    """Say whether a correction needs the audio: it gives times that count, or remarks on a stop with no row."""
    if correction.burst is None:
        return index is None and correction.decision in ("noted", "doubted")
    return correction.decision != "excluded" or index is None


def _decided(correction: Correction, row: Row) -> Row:
    """Return the row with the correction's note and place, and the status that its decision gives."""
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
    """Return what a report counts the correction as: `corrected`, `accepted`, or an empty string."""
    if correction.place or correction.decision in ("marked", *_WITHOUT_TIMES):
        return "corrected"
    return "accepted" if correction.decision == "accepted" else ""


def _overruled(result: Result, targets: Iterable[tuple[Correction, int | None]], file: Path) -> list[str]:
    """Return a notice for each correction that overrides a mark in the user's tier."""
    rows = [(correction, result.row(index)) for correction, index in targets if index is not None]
    return [
        f"{file}: at {row['burst']:.3f} s, your correction is used, and not your own tier."
        for correction, row in rows
        if row["source"] == "marks" and row["burst"] is not None and _is_measured(correction, 0)
    ]


def correct(
    result: Result,
    entries: Sequence[Correction],
    earlier: Corrected,
    excerpts: Excerpts,
    phones: PhoneSet,
    models: Models,
) -> Corrected:
    """Work out what a recording's `entries` change in its `result`, reusing the `earlier` rows and shifts."""
    targets, shifts, placed = place_entries(result, entries, earlier.shifts, excerpts.everything)
    speakers = {speaker.owner: speaker for speaker in result.speakers}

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
        automatic_row = automatic[each.key]
        if row := rows.get(keys[each.key]) or (automatic_row and _decided(each, automatic_row)):
            span = list(span_of(each)) if each.decision == "excluded" and each.burst is not None else None
            changes.append(Change(index, each.owner, row, each.stop, each.added, span, keys[each.key], _outcome(each)))
    notices = _overruled(result, targets, excerpts.path)
    return Corrected(corrections_key(result, entries), result.key, changes, shifts, placed, notices)
