"""Mapping a function over many files on all cores, for work in Python, which threads would not speed up."""

import gc
import itertools
import math
import multiprocessing
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from typing import Any, TypeVar

import torch

from stopnet.runtime.errors import StopnetError
from stopnet.runtime.limits import usable_cores
from stopnet.runtime.processes import START_METHOD, exit_with_parent
from stopnet.runtime.progress import hold_messages, say, track

Item = TypeVar("Item")
Value = TypeVar("Value")

PART_SECONDS = 0.05  # of work that a process is given at a time
FORK_SECONDS = 0.05  # what one more process costs
_job: tuple[Callable[[Any], Any], Sequence[Any]]  # in a worker: the function and its items, which a fork inherits


def _start_worker(work: Callable[[Item], Value], items: Sequence[Item]) -> None:
    global _job
    _job = work, items
    gc.freeze()  # the parent's objects are not this process's to collect, least of all those on a GPU
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=exit_with_parent, daemon=True).start()
    torch.set_num_threads(1)


def _work_on_part(part: slice) -> tuple[list[Any], list[str]]:
    """Return the values of a part of the items, and all that was said meanwhile."""
    work, items = _job
    messages = hold_messages()
    return [work(item) for item in items[part]], messages


def _in_pool(work: Callable[[Item], Value], items: Sequence[Item], part_size: int, processes: int) -> Iterator[Value]:
    """Yield the values in order. Only a few parts are ever ahead of the reader, so memory stays small."""
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _start_worker, (work, items))
    futures = (pool.submit(_work_on_part, slice(start, start + part_size)) for start in range(0, len(items), part_size))
    try:
        waiting: deque[Future[tuple[list[Value], list[str]]]] = deque(itertools.islice(futures, 2 * processes))
        while waiting:
            values, messages = waiting.popleft().result()
            waiting.extend(itertools.islice(futures, 1))
            for message in messages:
                say(message)
            yield from values
    except BrokenExecutor:
        raise StopnetError("A process that was reading the corpus was killed, perhaps for lack of memory.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _values(work: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Value]:
    """Time the first items here, and give the rest to as many processes as repay their start."""
    can_fork = START_METHOD == "fork" and not multiprocessing.current_process().daemon
    cores = usable_cores() if can_fork else 1
    seconds = 0.0
    for done, item in enumerate(items):
        seconds_left = seconds / done * (len(items) - done) if seconds > PART_SECONDS else 0
        processes = min(cores, len(items) - done, int(math.sqrt(seconds_left / FORK_SECONDS)))
        if processes > 1:
            yield from _in_pool(work, items[done:], math.ceil(PART_SECONDS * done / seconds), processes)
            return
        started = time.perf_counter()
        value = work(item)
        seconds += time.perf_counter() - started
        yield value


def map_on_cores(work: Callable[[Item], Value], items: Sequence[Item], description: str) -> Iterator[Value]:
    """Yield `work` of each item, in order and with progress. Of several errors, the first item's is raised.

    Long work is shared among forked processes. Where there is no safe fork, as on macOS and Windows, it all runs here.
    `work` must leave any GPU alone, and return NumPy arrays in place of tensors, which torch sends by shared memory.
    """
    return track(_values(work, items), description, len(items))
