"""The third stage: a recording's samples, labels and corrections, read a few recordings ahead of the networks."""

import os
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from stopnet.annotation.envelope import envelope, same_times
from stopnet.annotation.labels import Labels, check_fit, with_marks
from stopnet.annotation.plan import Job, job_key, read_audio_record
from stopnet.annotation.study.folder import Study
from stopnet.annotation.study.grids import Edits, changed_tiers, read_all_edits
from stopnet.annotation.study.records import AudioRecord, Entry, Result
from stopnet.annotation.study.upgrade import adopt_grids
from stopnet.corpus.audio import Audio, band_notice
from stopnet.corpus.speakers import resolve_speakers
from stopnet.corpus.textgrid import TextGrid, read_textgrid
from stopnet.corpus.tiers import chosen_tiers

_MOST_THREADS = 8
_BYTES_A_SAMPLE = 2  # of a file, as a guess at how much audio is waiting
_SMALLEST_FILE = 16000


@dataclass(frozen=True)
class Decoded:
    """A recording that is ready for the networks. `audio` has every channel, and `previous` is its saved result."""

    job: Job
    audio: Audio
    labels: Labels
    edits: Edits
    notices: list[str]
    previous: Result | None = None
    audio_record: AudioRecord | None = None
    key: str = ""


def _read_edits(study: Study, entry: Entry, job: Job, previous: Result, audio: AudioRecord) -> Edits:
    """The corrections, unless the audio has been replaced by one in which they would mark other sounds."""
    edits = read_all_edits(study, previous.grids, previous.corrections, next(iter(job.options.layout.marks), None))
    if audio.checksum == previous.audio.checksum or same_times(audio.envelope, previous.audio.envelope):
        return edits
    notice = (
        f"{job.recording.audio}: now has other sounds at the times that you corrected, so those corrections no longer "
        f"apply. Your edited TextGrids of {entry.name} are left as they are."
    )
    return Edits([grid for grid in edits.grids if not grid.edited], [], [notice] if edits.corrections else [])


def _grid_with_marks(study: Study | None, job: Job, labels: Labels, edits: Edits) -> tuple[Path, TextGrid] | None:
    """The TextGrid with the user's own tier of marks: their labels, or an output in which they added or edited it."""
    choice = job.options.layout.marks[0]
    candidates = []
    if labels.grid and ".textgrid" in job.recording.labels and chosen_tiers(labels.grid, choice):
        candidates.append((job.recording.labels[".textgrid"], labels.grid))
    for record in edits.grids:
        if study and record.edited:
            path = study.directory / record.path
            grid = read_textgrid(path)
            if {tier.name for _, tier in chosen_tiers(grid, choice)} & set(changed_tiers(record, grid)):
                candidates.append((path, grid))
    return max(candidates, key=lambda candidate: candidate[0].stat().st_mtime, default=None)


def decode(job: Job, study: Study | None, models: str) -> Decoded:
    """Read all that one job needs. `models` is the models' version."""
    path = job.recording.audio
    previous = study.read_result(job.entry) if study and job.entry else None
    audio = job.samples or Audio.open(path)
    record = read_audio_record(path, previous.audio if previous else None) if study else None
    labels = job.read_labels(audio.clock)
    notices = [*audio.channel(job.options.channel).notices, *check_fit(labels, audio.clock)]
    notices += filter(None, [band_notice(audio.name, audio.rate)])
    edits = Edits()
    key = ""
    if study and job.entry and record:
        record = replace(record, envelope=envelope(audio))
        key = job_key(job, labels.counts, record, models)
        if previous and previous.key:
            edits = _read_edits(study, job.entry, job, previous, record)
        else:
            edits = Edits(adopt_grids(study, job.entry, labels.grid, audio.length))
    if job.options.marks:
        if source := _grid_with_marks(study, job, labels, edits):
            labels = with_marks(labels, *source, job.options.layout, job.phones if job.options.phones else None)
        if any(utterance.marks is None for utterance in labels.utterances.values()):
            notices.append(
                f"{path}: has no tier {job.options.layout.marks[0]!r} of your own, so it is measured automatically."
            )
    utterances, left_out = resolve_speakers(audio, labels.utterances, job.phones)
    notices += [*labels.notices, *left_out]
    return Decoded(job, audio, replace(labels, utterances=utterances), edits, notices, previous, record, key)


def _expected_samples(job: Job) -> int:
    try:
        return max(job.recording.audio.stat().st_size, _SMALLEST_FILE) // _BYTES_A_SAMPLE
    except OSError:
        return _SMALLEST_FILE


def decode_ahead(
    jobs: Iterable[Job], study: Study | None, models: str, samples_ahead: int
) -> Generator[tuple[Job, Future[Decoded]], None, None]:
    """Each job with its decoding, in order. Threads keep about `samples_ahead` samples ready, or one recording."""
    threads = min(max((os.cpu_count() or 1) - 1, 1), _MOST_THREADS)
    pool = ThreadPoolExecutor(threads)
    waiting: deque[tuple[Job, Future[Decoded], int]] = deque()
    waiting_samples = 0
    try:
        for job in jobs:
            samples = _expected_samples(job)
            waiting.append((job, pool.submit(decode, job, study, models), samples))
            waiting_samples += samples
            while len(waiting) > 1 and waiting_samples > samples_ahead:
                ready, future, samples = waiting.popleft()
                waiting_samples -= samples
                yield ready, future
        while waiting:
            yield waiting.popleft()[:2]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
