"""A job's samples and labels, which are read a few recordings ahead of the networks, and aligned if they need it."""

from collections import deque
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import torch

from stopnet.alignment.alignments import Alignment
from stopnet.alignment.labelling import Unaligned, align_recordings, alignment_notices
from stopnet.alignment.scripts import Script
from stopnet.audio.audio import Audio, band_notice
from stopnet.corpus.labels import Labels, check_fit, with_marks
from stopnet.labels.speakers import resolve_speakers
from stopnet.measuring.models import Models
from stopnet.measuring.trials import with_trial_labels
from stopnet.runtime.grouping import grouped
from stopnet.study.jobs import Job

_MOST_THREADS = 8
_BYTES_A_SAMPLE = 2  # of a file, as a guess at how much audio is waiting
_SMALLEST_FILE = 16000


@dataclass(frozen=True)
class Loaded:
    """A recording with every channel of its `audio`. One that has `scripts` is ready once it has been `aligned`."""

    job: Job
    audio: Audio
    labels: Labels
    notices: list[str]
    scripts: dict[str, Script] = field(default_factory=dict)
    alignments: dict[str, Alignment] = field(default_factory=dict)


def _with_marks_and_channels(loaded: Loaded) -> Loaded:
    """Both need the phones."""
    job = loaded.job
    labels = loaded.labels
    notices = list(loaded.notices)
    if job.options.marks:
        source, grid = job.output_marks or (job.recording.labels.get(".textgrid"), labels.grid)
        if source and grid:
            labels = with_marks(labels, source, grid, job.options.layout, job.chosen_phones)
        if any(utterance.marks is None for utterance in labels.utterances.values()):
            lack = f"has no tier {job.options.marks[0]!r} of your own"
            notices.append(f"{job.recording.audio}: {lack}, so it is measured automatically.")
    utterances, left_out = resolve_speakers(loaded.audio, labels.utterances, job.phones)
    return replace(
        loaded, labels=replace(labels, utterances=utterances), notices=[*notices, *labels.notices, *left_out]
    )


def load(job: Job) -> Loaded:
    audio = job.samples or Audio.open(job.recording.audio)
    labels = job.read_labels(audio.clock)
    notices = [*audio.channel(job.options.channel).notices, *check_fit(labels, audio.clock)]
    notices += filter(None, [band_notice(audio.name, audio.rate)])
    if job.options.trials and (of_trials := with_trial_labels(labels, job.phones)):
        return _with_marks_and_channels(Loaded(job, audio, of_trials, notices))
    loaded = Loaded(job, audio, labels, notices, job.read_scripts(labels))
    return loaded if loaded.scripts else _with_marks_and_channels(loaded)


def _with_alignments(loaded: Loaded, alignments: dict[str, Alignment]) -> Loaded:
    """If none has any phones, the labels stay as they were."""
    for alignment in alignments.values():
        alignment.check_fit()
    notices = [*loaded.notices, *(notice for each in alignments.values() for notice in alignment_notices(each))]
    found = {owner: alignment for owner, alignment in alignments.items() if alignment.utterance.phones}
    utterances = {owner: alignment.utterance for owner, alignment in found.items()}
    labels = replace(loaded.labels, utterances=utterances, notices=[]) if found else loaded.labels
    return _with_marks_and_channels(replace(loaded, labels=labels, notices=notices, alignments=found))


def aligned(group: Sequence[Loaded], models: Models) -> list[Loaded]:
    """The recordings, of which those with scripts now have phones."""
    done = {}
    for vocabulary, alike in grouped(
        (each for each in group if each.scripts), lambda each: each.job.vocabulary
    ).items():
        unaligned = [Unaligned(each.audio, each.scripts) for each in alike]
        for each, alignments in zip(alike, align_recordings(unaligned, vocabulary, models.class_scores), strict=True):
            done[id(each)] = _with_alignments(each, alignments)
    return [done.get(id(each), each) for each in group]


def expected_samples(job: Job) -> int:
    """A guess from the size of its file."""
    try:
        return max(job.recording.audio.stat().st_size, _SMALLEST_FILE) // _BYTES_A_SAMPLE
    except OSError:
        return _SMALLEST_FILE


def load_ahead(jobs: Iterable[Job], samples_ahead: int) -> Generator[tuple[Job, Future[Loaded]], None, None]:
    """Each job with its loading, in order. Threads keep about `samples_ahead` samples ready, or one recording."""
    pool = ThreadPoolExecutor(min(max(torch.get_num_threads() - 1, 1), _MOST_THREADS))
    waiting: deque[tuple[Job, Future[Loaded], int]] = deque()
    waiting_samples = 0
    try:
        for job in jobs:
            samples = expected_samples(job)
            waiting.append((job, pool.submit(load, job), samples))
            waiting_samples += samples
            while len(waiting) > 1 and waiting_samples > samples_ahead:
                ready, future, samples = waiting.popleft()
                waiting_samples -= samples
                yield ready, future
        while waiting:
            yield waiting.popleft()[:2]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
