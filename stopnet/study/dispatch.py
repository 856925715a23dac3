"""Carrying out a plan: which process does which of its jobs."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Generator

from stopnet.features.chunks import CHUNK
from stopnet.landmarks.timeline import GROUP_GAP, group_samples
from stopnet.measuring.models import Models
from stopnet.runtime.devices import in_groups
from stopnet.runtime.limits import free_memory
from stopnet.runtime.processes import for_each_part
from stopnet.runtime.progress import track
from stopnet.study.jobs import Job
from stopnet.study.loading import expected_samples
from stopnet.study.opening import OpenStudy
from stopnet.study.plan import Plan
from stopnet.study.tally import Tally
from stopnet.study.work import Worker

_PROCESS_MEMORY = 1_000_000_000  # bytes
_SAMPLE_MEMORY = 4  # bytes more for each sample of its longest recording


def _measure_part(models: Models, opened: OpenStudy | None, keep_rows: bool, jobs: list[Job]) -> Tally:
    tally = Tally(keep_rows)
    Worker(models, opened, tally).measure(jobs)
    return tally


def _measure_in_processes(worker: Worker, parts: list[list[Job]], processes: int) -> Generator[Job, None, None]:
    """Each job once its part is finished, and has been added to the `worker`'s account."""
    measure_part = functools.partial(_measure_part, worker.models, worker.opened, worker.tally.keep_rows)
    for part, tally in for_each_part(measure_part, parts, processes):
        worker.tally.absorb(tally)
        yield from part


def _measure(worker: Worker, jobs: list[Job], processes: int) -> None:
    """Processes take the recordings a group at a time.

    One so long that the others would wait for it stays in this process, whose threads share it.
    """
    jobs = sorted(jobs, key=lambda job: -min(expected_samples(job), CHUNK))  # clips of one length fill their batches
    sizes = [expected_samples(job) + GROUP_GAP for job in jobs]
    longest = sum(sizes) / (2 * processes)
    short = [index for index, size in enumerate(sizes) if size <= longest]
    groups = in_groups(short, sizes.__getitem__, group_samples(worker.models.device))
    parts = [[jobs[index] for index in group] for group in groups]
    memory = _PROCESS_MEMORY + _SAMPLE_MEMORY * max((sizes[index] for index in short), default=0)
    processes = min(processes, len(parts), free_memory() // memory)
    if processes < 2 or worker.models.device.type != "cpu":
        worker.measure(jobs)
        return
    with contextlib.closing(_measure_in_processes(worker, parts, processes)) as finished:
        list(track(finished, "Annotating", len(short)))
    worker.measure([job for job, size in zip(jobs, sizes, strict=True) if size > longest])


def carry_out(
    plan: Plan, models_for: Callable[[Job], Models], opened: OpenStudy | None, tally: Tally, processes: int = 1
) -> None:
    for job in track(plan.correct, "Correcting"):
        Worker(models_for(job), opened, tally).correct(job)
    for _, run in itertools.groupby(plan.measure, lambda job: id(models_for(job))):
        jobs = list(run)
        _measure(Worker(models_for(jobs[0]), opened, tally), jobs, processes)
