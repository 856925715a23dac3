"""Measuring what `--tracks` and `--segments` ask for, in a group of recordings whose stops have been measured."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from stopnet.audio.excerpts import AudioFacts, Excerpts
from stopnet.measuring.batch import StopBatch
from stopnet.measuring.columns import Row
from stopnet.measuring.findings import Findings, SegmentRows
from stopnet.measuring.loading import Loaded
from stopnet.measuring.requested.segment_columns import LABEL_COLUMNS, SEGMENT_COLUMNS, segment_rows
from stopnet.measuring.requested.segments import SegmentBatch, Spoken, Voice
from stopnet.measuring.requested.vowel_tracks import Placed, VowelTracks, span_of, track_vowels
from stopnet.measuring.targets import is_target, names_other_phones
from stopnet.measuring.tokens import UtteranceAudio
from stopnet.phonetics.segments import find_segments


class Measured(NamedTuple):
    """A recording as it was `loaded`, each owner's source, and the `findings` about its stops."""

    loaded: Loaded
    sources: dict[str, UtteranceAudio]
    findings: Findings


def _offsets(recording: Measured, stops: StopBatch) -> dict[str, int]:
    """Return where each owner's audio starts on the timeline."""
    timeline = stops.timeline
    return {owner: timeline.offsets[timeline.recordings.index(each.audio)] for owner, each in recording.sources.items()}


def _vowels(recording: Measured, stops: StopBatch) -> list[Placed]:
    findings = recording.findings
    offsets = _offsets(recording, stops)
    targeted = sorted(set(range(len(findings.rows))).difference(findings.untargeted))
    spans = dict.fromkeys(span_of(findings.owners[index], findings.row(index)) for index in targeted)
    return [Placed(span, offsets[span.owner], findings.ceilings[span.owner]) for span in spans if span]


def vowel_tracks(group: Sequence[Measured], stops: StopBatch) -> list[VowelTracks]:
    """Return each recording's tracks, which are empty unless they were asked for."""
    vowels = [_vowels(each, stops) if each.findings.has_tracks else [] for each in group]
    frames = iter(track_vowels(stops.timeline, list(itertools.chain(*vowels)), stops.models.device))
    return [{each.span: next(frames) for each in own} for own in vowels]


def _wants_segments(loaded: Loaded) -> bool:
    return loaded.options.segments or names_other_phones(loaded.options.target, loaded.given.phones)


def _targeted_phones(recording: Measured, stops: StopBatch) -> list[tuple[str, Spoken]]:
    """Return the phones of a recording that its target keeps, each with its owner."""
    loaded, sources, findings = recording
    offsets = _offsets(recording, stops)
    path = loaded.given.recording.audio
    phones = []
    for owner, source in sources.items():
        excerpts = None if loaded.given.samples else Excerpts(path, AudioFacts.of(loaded.audio), loaded.audio)
        voice = Voice(source, offsets[owner], findings.ceilings[owner], excerpts)
        phones += [(owner, Spoken(voice, segment)) for segment in find_segments(source.utterance, source.phones)]
    if not loaded.options.target:
        return phones

    def is_kept(owner: str, row: Row) -> bool:
        cells = findings.word_cells(findings.word_around(owner, row))
        return is_target(row | cells, loaded.options.target, loaded.given.phones)

    batch = SegmentBatch([phone for _, phone in phones], stops.timeline, stops.models)
    rows = segment_rows(batch, LABEL_COLUMNS)
    return [(owner, phone) for (owner, phone), row in zip(phones, rows, strict=True) if is_kept(owner, row)]


def with_segments(group: Sequence[Measured], stops: StopBatch) -> list[Findings]:
    """Return each recording's findings, with a row for each of its phones if those were asked for."""
    chosen = {at: _targeted_phones(each, stops) for at, each in enumerate(group) if _wants_segments(each.loaded)}
    batch = SegmentBatch([phone for own in chosen.values() for _, phone in own], stops.timeline, stops.models)
    rows = iter(segment_rows(batch, SEGMENT_COLUMNS) if batch.phones else [])
    findings = [each.findings for each in group]
    for position, phones in chosen.items():
        owned = sorted(((owner, next(rows)) for owner, _ in phones), key=lambda pair: pair[1]["start"])
        segments = SegmentRows(
            columns=[column.name for column in SEGMENT_COLUMNS],
            rows=[list(row.values()) for _, row in owned],
            owners=[owner for owner, _ in owned],
        )
        findings[position] = replace(findings[position], segments=segments)
    return findings
