"""The second stage: which recordings need work, given what the folder holds."""

import functools
import itertools
from dataclasses import dataclass, field, replace
from pathlib import Path

from stopnet import __version__
from stopnet.annotation.account import Account
from stopnet.annotation.labels import Labels, read_labels
from stopnet.annotation.options import Options, Shard
from stopnet.annotation.study.folder import Study
from stopnet.annotation.study.grids import current_checksum, is_edited_since
from stopnet.annotation.study.records import AudioRecord, Entry, Result
from stopnet.annotation.study.register import register
from stopnet.annotation.study.upgrade import upgrade
from stopnet.cache import fingerprint
from stopnet.corpus.alphabets import LabelCounts, guess_alphabets
from stopnet.corpus.audio import Audio
from stopnet.corpus.clock import Clock
from stopnet.corpus.pairing import Recording
from stopnet.corpus.phones import PhoneSet, load_phones
from stopnet.errors import StopnetError
from stopnet.files import checksum
from stopnet.progress import track


@dataclass(frozen=True)
class Job:
    """A recording to annotate.

    Args:
        entry: Its entry, if there is a results folder.
        samples: Its audio, if that came as an array and not as a file.
        phones: The phone set that its labels are read in.
        labels_key: A checksum of its label files, taken before they were read.
        asked_for: False if it is here only because the user has edited its output.
    """

    recording: Recording
    options: Options
    entry: Entry | None = None
    samples: Audio | None = None
    phones: PhoneSet = field(default_factory=lambda: load_phones("ipa"))
    labels_key: str = ""
    asked_for: bool = True

    @property
    def known_as(self) -> list[Path]:
        """The paths that give the speaker. They are those first found, so that another path to it changes nothing."""
        return [Path(self.entry.file), Path(self.entry.absolute)] if self.entry else [self.recording.audio]

    def read_labels(self, clock: Clock | None = None) -> Labels:
        chosen = self.phones if self.options.phones else None
        return read_labels(self.recording, self.known_as, self.options.layout, chosen, clock)


def job_key(job: Job, counts: LabelCounts, audio: AudioRecord, models: str) -> str:
    """A checksum of all that a result depends on, except the user's edits to its TextGrids."""
    meanings = [(label, job.phones[label]) for label in sorted(counts)]
    parts = [audio.checksum, job.labels_key, meanings, job.phones.any_case, replace(job.options, phones=None)]
    return fingerprint(__version__, models, repr(parts))


def _labels_key(job: Job) -> str:
    """A checksum of the label files, and of all else that decides the utterances and their speakers."""
    files = {suffix: checksum(path) for suffix, path in job.recording.labels.items()}
    layout = job.options.layout
    known_as = job.known_as
    speaker = layout.speaker(known_as) if layout.speaker_pattern else known_as[-1].parent.name
    return fingerprint(repr([files, layout, speaker]))


def read_audio_record(path: Path, known: AudioRecord | None) -> AudioRecord:
    """The file's checksum, which is computed only if the file has been touched since it was `known`."""
    status = path.stat()
    stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    if known and known.stamp == stamp:
        return known
    return AudioRecord(checksum(path), stamp, status.st_size, known.envelope if known else "")


def with_entry(recording: Recording, entry: Entry) -> Recording:
    """The recording, with the labels that its entry remembers if it was found without any."""
    if recording.labels:
        return recording
    folder = Path(entry.absolute).parent
    return replace(recording, labels={suffix: (folder / path).resolve() for suffix, path in entry.labels.items()})


class Planner:
    """Plans one run of the models with the version `models`. What needs no work goes straight into the `account`."""

    def __init__(self, study: Study | None, options: Options, models: str, account: Account) -> None:
        self.study = study
        self.options = options
        self.models = models
        self.account = account
        self.load_phones = functools.cache(load_phones)
        self.counts: dict[Path, LabelCounts] = {}

    def plan(self, recordings: list[Recording], shard: Shard, prune: bool) -> list[Job]:
        if self.study is None:
            jobs = [Job(recording, self.options) for recording in recordings]
            shares = [shard.takes(index) for index in range(len(jobs))]
        else:
            jobs = self._register(self.study, recordings, prune)
            shares = [job.entry is not None and shard.takes(job.entry.number) for job in jobs]
        needed = []
        for job in track(self.with_phones(jobs, shares), "Looking for changes"):
            try:
                result = self._reusable(job)
            except OSError as error:
                self.account.skip(job.recording.audio, error, job.asked_for)
                continue
            if result is None:
                needed.append(job)
            elif job.asked_for:
                self.account.add(job.recording.audio, result, job.phones, reused=True)
        return needed

    def with_phones(self, jobs: list[Job], shares: list[bool] | None = None) -> list[Job]:
        """The jobs in this run's `shares` whose labels can be read, each with the phone set to read them in."""
        pairs = zip(track(jobs, "Reading labels"), shares or [True] * len(jobs), strict=True)
        read = [job for job in itertools.starmap(self._read, pairs) if job]
        guesses = guess_alphabets(self.counts)
        return [job if job.options.phones else replace(job, phones=guesses[job.known_as[-1]]) for job in read]

    def _register(self, study: Study, recordings: list[Recording], prune: bool) -> list[Job]:
        """A job for each of `recordings`, and for each other recording whose output the user has edited."""
        with study.locked():
            upgrade(study)
            found, everything, gone = register(study, recordings, prune)
        self.account.note_missing([entry.file for entry in gone], prune)
        jobs = [
            Job(with_entry(recording, entry), self.options, entry)
            for recording, entry in zip(recordings, found, strict=True)
        ]
        numbers = {entry.number for entry in found}
        for entry in everything:
            result = None if entry.number in numbers or entry.pruned else study.read_result(entry)
            if result is None:
                continue
            self.counts[Path(entry.absolute)] = result.label_counts
            if not any(is_edited_since(study, grid) for grid in result.grids):
                continue
            if result.models != self.models:
                self.account.waiting.append(f"{entry.file}: annotate it again, with the models that you want.")
                continue
            recording = with_entry(Recording(Path(entry.absolute), Path()), entry)
            jobs.append(Job(recording, Options(**result.options), entry, asked_for=False))
        return jobs

    def _saved(self, job: Job) -> Result | None:
        return self.study.read_result(job.entry) if self.study and job.entry else None

    def _read(self, job: Job, mine: bool) -> Job | None:
        """Count the job's labels, and return it if it is `mine` and can be read.

        Other shards' labels are counted too, so that all shards guess the same alphabets.
        """
        saved = self._saved(job)
        try:
            phones = self.load_phones(job.options.phones) if job.options.phones else job.phones
            job = replace(job, phones=phones, labels_key=_labels_key(job))
            unchanged = saved is not None and saved.labels_key == job.labels_key
            self.counts[job.known_as[-1]] = saved.label_counts if saved and unchanged else job.read_labels().counts
        except (StopnetError, OSError) as error:
            if mine:
                self.account.skip(job.recording.audio, error, job.asked_for)
            return None
        return job if mine else None

    def _reusable(self, job: Job) -> Result | None:
        """The saved result, if nothing that it depends on has changed and its files are all there."""
        study = self.study
        result = self._saved(job)
        if study is None or job.entry is None or result is None:
            return None
        if job_key(job, result.label_counts, result.audio, self.models) != result.key or not _is_intact(study, result):
            return None
        audio = read_audio_record(job.recording.audio, result.audio)
        if audio.checksum != result.audio.checksum:
            return None
        current = replace(result, audio=audio, phones=job.phones.name, options=vars(job.options))
        if current != result:
            with study.locked(job.entry):
                if study.read_result(job.entry) == result:
                    study.write_result(job.entry, current)
        return current


def _is_intact(study: Study, result: Result) -> bool:
    grids_unchanged = all(current_checksum(study, grid) == grid.checksum for grid in result.grids)
    return grids_unchanged and all((study.directory / path).exists() for path in result.files)
