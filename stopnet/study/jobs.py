"""A recording that is to be annotated, and reading its samples and labels a few recordings ahead of the networks."""

import os
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from stopnet.corpus.audio import Audio, band_notice
from stopnet.corpus.clock import Clock
from stopnet.corpus.labels import Labels, check_fit, read_labels, with_marks
from stopnet.corpus.pairing import Recording
from stopnet.corpus.phones import PhoneSet, load_phones
from stopnet.corpus.speakers import resolve_speakers
from stopnet.corpus.textgrid import TextGrid, read_textgrid
from stopnet.corpus.tiers import chosen_tiers
from stopnet.study.grids import is_record_tier, read_records, tier_checksum
from stopnet.study.ledger import Correction
from stopnet.study.options import Options
from stopnet.study.records import KnownRecording

_MOST_THREADS = 8
_BYTES_A_SAMPLE = 2  # of a file, as a guess at how much audio is waiting
_SMALLEST_FILE = 16000


class OutputMarks(NamedTuple):
    """The tiers of their own marks that a user has added to an output TextGrid, or edited there."""

    path: Path
    grid: TextGrid


@dataclass(frozen=True)
class Job:
    """A recording to annotate.

    Args:
        known: What the results folder knows of it, if there is one.
        samples: Its audio, if that came as an array and not as a file.
        phones: The phone set that its labels are read in.
        labelled_places: The four places, if the study's labels tell them apart.
        labels_key: A checksum of its labels and marks, taken before they were read.
        asked_for: False if the run did not name it, and it is here only because something of it has changed.
    """

    recording: Recording
    options: Options
    known: KnownRecording | None = None
    samples: Audio | None = None
    phones: PhoneSet = field(default_factory=lambda: load_phones("ipa"))
    labelled_places: tuple[str, ...] = ()
    output_marks: OutputMarks | None = None
    corrections: list[Correction] = field(default_factory=list)
    labels_key: str = ""
    asked_for: bool = True

    @property
    def known_as(self) -> list[Path]:
        """The paths that give the speaker. They are those first found, so that another path to it changes nothing."""
        return [Path(self.known.file), Path(self.known.path)] if self.known else [self.recording.audio]

    @property
    def chosen_phones(self) -> PhoneSet | None:
        return self.phones if self.options.phones else None

    def read_labels(self, clock: Clock | None = None) -> Labels:
        return read_labels(self.recording, self.known_as, self.options.layout, self.chosen_phones, clock)


def marks_in_output(path: Path, job: Job) -> OutputMarks | None:
    """The user's marks in the output at `path`, unless their labels have that tier too and were saved later."""
    if not job.known or not job.options.marks or not path.exists():
        return None
    names = [choice.strip().casefold() for choice in job.options.marks]
    grid = read_textgrid(path, only=lambda name: is_record_tier(name) or name.strip().casefold().endswith((*names,)))
    origin = next((origin for origin, _ in read_records(grid).values()), None)
    if origin is None or origin.recording != job.known.checksum:
        return None
    tiers = [tier for choice in job.options.marks for _, tier in chosen_tiers(grid, choice) if tier.entries]
    tiers = [tier for tier in tiers if origin.written.get(tier.name) != ""]
    labels = job.recording.labels.get(".textgrid")
    labels_are_later = labels is not None and labels.stat().st_mtime > path.stat().st_mtime
    is_added = any(tier.name not in origin.written for tier in tiers)
    is_edited = any(origin.written.get(tier.name) != tier_checksum(tier) for tier in tiers)
    if labels and labels_are_later and is_added:
        is_added = not any(chosen_tiers(read_textgrid(labels), choice) for choice in job.options.marks)
    return (
        OutputMarks(path, replace(grid, tiers=tuple(tiers)))
        if is_added or (is_edited and not labels_are_later)
        else None
    )


@dataclass(frozen=True)
class Loaded:
    """A recording that is ready for the networks. `audio` has every channel."""

    job: Job
    audio: Audio
    labels: Labels
    notices: list[str]


def load(job: Job) -> Loaded:
    path = job.recording.audio
    audio = job.samples or Audio.open(path)
    labels = job.read_labels(audio.clock)
    notices = [*audio.channel(job.options.channel).notices, *check_fit(labels, audio.clock)]
    notices += filter(None, [band_notice(audio.name, audio.rate)])
    if job.options.marks:
        source, grid = job.output_marks or (job.recording.labels.get(".textgrid"), labels.grid)
        if source and grid:
            labels = with_marks(labels, source, grid, job.options.layout, job.chosen_phones)
        if any(utterance.marks is None for utterance in labels.utterances.values()):
            notices.append(
                f"{path}: has no tier {job.options.marks[0]!r} of your own, so it is measured automatically."
            )
    utterances, left_out = resolve_speakers(audio, labels.utterances, job.phones)
    return Loaded(job, audio, replace(labels, utterances=utterances), [*notices, *labels.notices, *left_out])


def _expected_samples(job: Job) -> int:
    try:
        return max(job.recording.audio.stat().st_size, _SMALLEST_FILE) // _BYTES_A_SAMPLE
    except OSError:
        return _SMALLEST_FILE


def load_ahead(jobs: Iterable[Job], samples_ahead: int) -> Generator[tuple[Job, Future[Loaded]], None, None]:
    """Each job with its loading, in order. Threads keep about `samples_ahead` samples ready, or one recording."""
    pool = ThreadPoolExecutor(min(max((os.cpu_count() or 1) - 1, 1), _MOST_THREADS))
    waiting: deque[tuple[Job, Future[Loaded], int]] = deque()
    waiting_samples = 0
    try:
        for job in jobs:
            samples = _expected_samples(job)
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
