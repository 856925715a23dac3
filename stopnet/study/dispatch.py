"""Carrying out a plan: which process measures which recordings, and where the networks run."""

import contextlib
import functools
from collections.abc import Callable, Generator

import torch

from stopnet.features.chunks import CHUNK
from stopnet.landmarks.timeline import GROUP_GAP, group_samples
from stopnet.measuring.models import Models
from stopnet.runtime.devices import in_groups
from stopnet.runtime.grouping import grouped
from stopnet.runtime.limits import free_memory
from stopnet.runtime.pool import map_in_pool
from stopnet.runtime.progress import track
from stopnet.runtime.serving import served_samples, serving
from stopnet.study.jobs import Job
from stopnet.study.opening import OpenStudy
from stopnet.study.plan import Plan
from stopnet.study.tally import Tally
from stopnet.study.work import Worker

SERVING_DEVICES = ("cuda",)  # On these, the main process runs the networks for the workers.
_SERVED_SCANS = 3  # batches of the detector in the group of a worker that a GPU serves
_PROCESS_MEMORY = 1_000_000_000  # bytes
_SAMPLE_MEMORY = 4  # bytes more for each sample of a process's longest recording


def _size(job: Job) -> int:
    return job.length + GROUP_GAP


def _samples_in_a_group(device: torch.device) -> int:
    """Return how much audio a worker takes at a time. For a GPU, that is enough to fill a few served batches."""
    if device.type == "cpu":
        return group_samples(device)
    samples_in_a_scan = served_samples(device) // 2
    return _SERVED_SCANS * samples_in_a_scan


def _measure_group(models: Models, opened: OpenStudy | None, template: Tally, jobs: list[Job]) -> Tally:
    tally = template.blank()
    Worker(models, opened, tally).measure(jobs)
    return tally


def _in_this_process(worker: Worker, jobs: list[Job]) -> Generator[Job, None, None]:
    for group in in_groups(jobs, _size, group_samples(worker.models.device)):
        worker.measure(group)
        yield from group


def _in_workers(worker: Worker, groups: list[list[Job]], processes: int, threads: int) -> Generator[Job, None, None]:
    """Yield each job once its group is finished, and has been added to the `worker`'s tally."""
    models = worker.models
    with contextlib.ExitStack() as stack:
        connect = None
        if models.device.type in SERVING_DEVICES:
            connect = stack.enter_context(serving(models.network, models.device, processes, threads))
            models = models.for_workers(served_samples(models.device))
        work = functools.partial(_measure_group, models, worker.opened, worker.tally.blank())
        tallies = map_in_pool(work, groups, processes, threads, prepare=connect)
        stack.callback(tallies.close)
        for tally, group in zip(tallies, groups, strict=True):
            worker.tally.absorb(tally)
            yield from group


def _share(worker: Worker, jobs: list[Job], cores: int) -> Generator[Job, None, None]:
    """Measure the jobs in as many processes as their durations keep busy. The other cores become their threads."""
    if not jobs:
        return
    budget = _samples_in_a_group(worker.models.device)
    groups = list(in_groups(jobs, _size, budget))
    longest = max(map(_size, jobs))
    with_enough_work = round(sum(map(_size, jobs)) / max(longest, budget))
    with_enough_memory = free_memory() // (_PROCESS_MEMORY + _SAMPLE_MEMORY * longest)
    processes = min(cores, len(groups), with_enough_work, with_enough_memory)
    if processes < 2:
        yield from _in_this_process(worker, jobs)
    else:
        yield from _in_workers(worker, groups, processes, cores // processes)


def _measure(worker: Worker, jobs: list[Job], cores: int) -> Generator[Job, None, None]:
    """Yield each job once it is done. Recordings so long that the others would wait for them get a round of their own.

    Clips are sorted by length, so that they fill their batches.
    """
    jobs = sorted(jobs, key=lambda job: -min(job.length, CHUNK))
    too_long = sum(map(_size, jobs)) / (2 * cores)
    yield from _share(worker, [job for job in jobs if _size(job) <= too_long], cores)
    yield from _share(worker, [job for job in jobs if _size(job) > too_long], cores)


def carry_out(
    plan: Plan, models_for: Callable[[Job], Models], opened: OpenStudy | None, tally: Tally, cores: int = 1
) -> None:
    for job in track(plan.correct, "Correcting"):
        Worker(models_for(job), opened, tally).correct(job)
    for jobs in grouped(plan.measure, lambda job: (repr(job.options), job.labelled_places)).values():
        with contextlib.closing(_measure(Worker(models_for(jobs[0]), opened, tally), jobs, cores)) as finished:
            list(track(finished, "Annotating", len(jobs)))
