"""The checksums by which a study tells whether a cached result, or a TextGrid, is still true."""

from dataclasses import replace

from stopnet.measuring.models import Models
from stopnet.measuring.pipeline import Measurement
from stopnet.phonetics.alphabets import LabelCounts
from stopnet.runtime.cache import code_version, fingerprint
from stopnet.study.corrections.sounds import envelope
from stopnet.study.jobs import Job
from stopnet.study.store.folder import Checksums, location
from stopnet.study.store.grids import tier_checksum
from stopnet.study.store.records import Result

_IN_THE_GRID = ("start", "end", "burst", "voicing_onset", "place", "place_status", "doubt", "note")


def labels_key(job: Job, checksums: Checksums) -> str:
    """Return a checksum of the label files, and of all else that decides the utterances and their speakers."""
    files = {suffix: checksums.of(location(path)) for suffix, path in job.recording.labels.items()}
    marks = job.mark_tiers and [tier_checksum(tier) for tier in job.mark_tiers.grid.tiers]
    layout = job.options.layout
    speaker = layout.speaker(job.known_as) if layout.speaker_pattern else job.known_as[-1].parent.name
    return fingerprint(repr([files, marks, layout, speaker, job.vocabulary.checksum]))


def result_key(job: Job, counts: LabelCounts, models: Models) -> str:
    """Return a checksum of all that a result depends on."""
    assert job.known
    meanings = [(label, job.phones[label]) for label in sorted(counts)]
    parts = [job.known.checksum, job.labels_key, meanings, job.phones.any_case, replace(job.options, phones=None)]
    return fingerprint(code_version(), models.version, models.places, repr(parts))


def _grid_key(measurement: Measurement, checksum: str) -> str:
    """Return a checksum of what a recording's TextGrid holds before any correction."""
    loaded = measurement.loaded
    findings = measurement.findings
    positions = list(map(findings.columns.index, _IN_THE_GRID))
    stops = [[row[position] for position in positions] for row in findings.rows]
    label_tiers = [tier_checksum(tier) for tier in loaded.labels.grid.tiers] if loaded.labels.grid else []
    aligned_labels = [(each.utterance.words, each.utterance.phones) for each in loaded.alignments.values()]
    in_the_grid = [label_tiers, aligned_labels, stops, loaded.options.target]
    return fingerprint(checksum, findings.models, loaded.options.frames, repr(in_the_grid))[:12]


def with_keys(measurement: Measurement, job: Job, models: Models) -> Result:
    """Return a measurement as the cache keeps it."""
    assert job.known
    return Result(
        **vars(measurement.findings),
        key=result_key(job, measurement.findings.label_counts, models),
        checksum=job.known.checksum,
        labels_key=job.labels_key,
        grid_key=_grid_key(measurement, job.known.checksum),
        options=job.options.choices,
        envelope=envelope(measurement.loaded.audio),
    )
