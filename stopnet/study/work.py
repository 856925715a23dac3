"""Measuring, correcting and saving recordings in one process. One that fails, for any reason, is named and skipped."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

from stopnet.audio.excerpts import Excerpts
from stopnet.measuring.models import Models
from stopnet.measuring.pipeline import Measurement, measure
from stopnet.study.corrections.correcting import correct
from stopnet.study.corrections.retracking import missing_tracks
from stopnet.study.jobs import Job
from stopnet.study.keys import with_keys
from stopnet.study.opening import OpenStudy
from stopnet.study.store.folder import FolderError
from stopnet.study.store.records import Corrected, Result
from stopnet.study.store.save import save
from stopnet.study.store.tracks import read_tracks
from stopnet.study.tally import Tally


@dataclass(frozen=True)
class Worker:
    """Does the jobs that share some `models`, and tells the `tally`. Without an `opened` study, nothing is saved."""

    models: Models
    opened: OpenStudy | None
    tally: Tally

    @contextlib.contextmanager
    def _skipping(self, job: Job) -> Iterator[None]:
        try:
            yield
        except FolderError:
            raise
        except Exception as error:
            self.tally.skip(job.recording.audio, error, job.asked_for)

    def _finish(self, opened: OpenStudy, job: Job, result: Result, measurement: Measurement | None) -> None:
        """Apply the ledger to a result, and save it. Without a `measurement`, the result is from the cache."""
        assert job.known
        earlier = opened.study.read_corrected(job.known, result)
        corrected = Corrected()
        tracks = measurement.tracks if measurement and result.has_tracks else None
        if job.corrections and result.audio:
            audio = measurement.loaded.audio if measurement else None
            with Excerpts(job.recording.audio, result.audio, audio) as excerpts:
                corrected = correct(result, job, earlier, excerpts, self.models)
                if result.has_tracks:
                    tracks = read_tracks(opened.study, job.known, result) if tracks is None else tracks
                    tracks = tracks | missing_tracks(tracks, result, corrected, excerpts, self.models.device)
        result, notices = save(opened.study, opened.grid_scan, job, result, corrected, measurement, tracks, self.models)
        self.tally.notices += notices
        self.tally.add(job, result, corrected, reused=measurement is None and earlier.key == corrected.key)

    def measure(self, jobs: list[Job]) -> None:
        """Measure a group of jobs together. They all have the same options."""
        options = jobs[0].options if self.opened else replace(jobs[0].options, frames=False)
        for job, outcome in zip(jobs, measure(jobs, options, self.models), strict=True):
            with self._skipping(job):
                if isinstance(outcome, Exception):
                    raise outcome
                if self.opened:
                    self._finish(self.opened, job, with_keys(outcome, job, self.models), outcome)
                else:
                    self.tally.add(job, outcome.findings, Corrected(), tracks=outcome.tracks)

    def correct(self, job: Job) -> None:
        """Apply the ledger again to a result that is in the cache."""
        with self._skipping(job):
            assert self.opened and job.known
            if result := self.opened.study.read_result(job.known):
                self._finish(self.opened, job, result, None)
