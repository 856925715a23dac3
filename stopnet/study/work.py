"""Carrying out a plan. A recording that fails, for any reason, is named and skipped."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from stopnet.corpus.audio import Audio
from stopnet.corpus.excerpts import Excerpts
from stopnet.devices import in_groups
from stopnet.features.chunks import CHUNK
from stopnet.landmarks.timeline import GROUP_GAP, group_samples, group_share
from stopnet.limits import free_memory
from stopnet.measuring.models import Models
from stopnet.processes import for_each_part
from stopnet.progress import track
from stopnet.study.account import Account
from stopnet.study.correcting import correct
from stopnet.study.folder import FolderError
from stopnet.study.jobs import Job
from stopnet.study.loading import Loaded, expected_samples, load_ahead
from stopnet.study.measure import Measured, measure
from stopnet.study.opening import OpenStudy
from stopnet.study.plan import Plan
from stopnet.study.records import Corrected, Result
from stopnet.study.save import save

_PROCESS_MEMORY = 1_200_000_000  # bytes


@dataclass(frozen=True)
class Worker:
    """Does the jobs that share some `models`, and tells the `account`. Without an `opened` study, nothing is saved."""

    models: Models
    opened: OpenStudy | None
    account: Account

    @contextlib.contextmanager
    def _skipping(self, job: Job) -> Iterator[None]:
        try:
            yield
        except FolderError:
            raise
        except Exception as error:
            self.account.skip(job.recording.audio, error, job.asked_for)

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
                result, notices = save(study, self.opened.intake, job, result, corrected, measured, self.models)
                self.account.notices += notices
            self.account.add(job, result, corrected, is_reused)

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


def _measure_apart(models: Models, opened: OpenStudy | None, keep_rows: bool, jobs: list[Job]) -> Account:
    account = Account(keep_rows)
    Worker(models, opened, account).measure(jobs)
    return account


def _share(worker: Worker, jobs: list[Job], processes: int) -> None:
    """Processes take the recordings a group at a time.

    One so long that the others would wait for it stays in this process, whose threads share it.
    """
    jobs = sorted(jobs, key=lambda job: -min(expected_samples(job), CHUNK))  # clips of one length fill their batches
    sizes = [expected_samples(job) + GROUP_GAP for job in jobs]
    longest = sum(sizes) / (2 * processes)
    short = [index for index, size in enumerate(sizes) if size <= longest]
    groups = in_groups(short, sizes.__getitem__, group_samples(worker.models.device))
    parts = [[jobs[index] for index in group] for group in groups]
    processes = min(processes, len(parts), free_memory() // _PROCESS_MEMORY)
    if processes < 2 or worker.models.device.type != "cpu":
        worker.measure(jobs)
        return

    def finished() -> Generator[Job, None, None]:
        measure_apart = functools.partial(_measure_apart, worker.models, worker.opened, worker.account.keep_rows)
        for part, account in for_each_part(measure_apart, parts, processes):
            worker.account.absorb(account)
            yield from part

    with contextlib.closing(finished()) as done:
        list(track(done, "Annotating", len(short)))
    worker.measure([job for job, size in zip(jobs, sizes, strict=True) if size > longest])


def carry_out(
    plan: Plan, models_for: Callable[[Job], Models], opened: OpenStudy | None, account: Account, processes: int = 1
) -> None:
    for job in track(plan.correct, "Correcting"):
        Worker(models_for(job), opened, account).correct(job)
    for _, run in itertools.groupby(plan.measure, lambda job: id(models_for(job))):
        jobs = list(run)
        _share(Worker(models_for(jobs[0]), opened, account), jobs, processes)
