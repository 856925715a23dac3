"""Measuring, correcting and saving recordings in one process. One that fails, for any reason, is named and skipped."""

import contextlib
import itertools
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from stopnet.audio.audio import Audio
from stopnet.audio.excerpts import Excerpts
from stopnet.landmarks.timeline import group_samples, group_share
from stopnet.measuring.models import Models
from stopnet.runtime.devices import in_groups
from stopnet.runtime.progress import track
from stopnet.study.corrections.correcting import correct
from stopnet.study.jobs import Job
from stopnet.study.loading import Loaded, load_ahead
from stopnet.study.measure import Measured, measure
from stopnet.study.opening import OpenStudy
from stopnet.study.store.folder import FolderError
from stopnet.study.store.records import Corrected, Result
from stopnet.study.store.save import save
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

    def _loaded(self, jobs: list[Job]) -> Generator[Loaded, None, None]:
        with contextlib.closing(load_ahead(jobs, group_samples(self.models.device))) as loadings:
            for job, loading in track(loadings, "Annotating", len(jobs)):
                with self._skipping(job):
                    yield loading.result()

    def _corrected(self, job: Job, result: Result, audio: Audio | None) -> Corrected:
        if not (self.opened and job.known and job.corrections and result.audio):
            return Corrected()
        earlier = self.opened.study.read_corrected(job.known, result)
        with Excerpts(job.recording.audio, result.audio, audio) as excerpts:
            return correct(result, job.corrections, earlier, excerpts, job.phones, self.models)

    def _measured(self, group: list[Loaded]) -> list[tuple[Measured, Corrected]]:
        """If a group fails, as when one recording is too big for the memory, each is tried alone."""
        if len(group) > 1:
            with contextlib.suppress(Exception):
                return self._measured_together(group)
        done = []
        for loaded in group:
            with self._skipping(loaded.job):
                done += self._measured_together([loaded])
        return done

    def _measured_together(self, group: list[Loaded]) -> list[tuple[Measured, Corrected]]:
        results = measure(group, self.models)
        return [(each, self._corrected(each.loaded.job, each.result, each.loaded.audio)) for each in results]

    def _finish(self, job: Job, result: Result, corrected: Corrected, measured: Measured | None) -> None:
        with self._skipping(job):
            is_reused = False
            if self.opened and job.known:
                study = self.opened.study
                is_reused = measured is None and study.read_corrected(job.known, result).key == corrected.key
                result, notices = save(study, self.opened.grid_scan, job, result, corrected, measured, self.models)
                self.tally.notices += notices
            self.tally.add(job, result, corrected, is_reused)

    def _finish_group(self, done: Iterable[tuple[Measured, Corrected]], saver: ThreadPoolExecutor) -> Iterable[None]:
        """Plots take long, so they stay where Ctrl-C is felt."""

        def finish(measured: Measured, corrected: Corrected) -> None:
            self._finish(measured.loaded.job, measured.result, corrected, measured)

        if any(measured.loaded.job.options.plot for measured, _ in done):
            return list(itertools.starmap(finish, done))
        return saver.map(lambda pair: finish(*pair), done)

    def measure(self, jobs: list[Job]) -> None:
        """A thread saves each group while the next is measured."""
        saver = ThreadPoolExecutor(1)
        saving: Iterable[None] = ()
        try:
            with contextlib.closing(self._loaded(jobs)) as loaded:
                for group in in_groups(loaded, lambda each: group_share(each.audio), group_samples(self.models.device)):
                    done = self._measured(group)
                    list(saving)
                    saving = self._finish_group(done, saver)
            list(saving)
        finally:
            saver.shutdown(cancel_futures=True)

    def correct(self, job: Job) -> None:
        """Apply the ledger again to a result that is in the cache."""
        with self._skipping(job):
            assert self.opened and job.known
            if result := self.opened.study.read_result(job.known):
                self._finish(job, result, self._corrected(job, result, None), None)
