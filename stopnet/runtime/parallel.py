"""Mapping a function over many files on all cores, for work in Python, which threads would not speed up."""

import itertools
import math
import multiprocessing
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import TypeVar

from stopnet.runtime import pool
from stopnet.runtime.limits import usable_cores
from stopnet.runtime.progress import track

Item = TypeVar("Item")
Value = TypeVar("Value")

PART_SECONDS = 0.05  # of work that a process is given at a time
FORK_SECONDS = 0.05  # what one more process costs


def _in_pool(work: Callable[[Item], Value], items: Sequence[Item], part_size: int, processes: int) -> Iterator[Value]:
    """Yield the values in order. Only a few parts are ever ahead of the reader, so memory stays small."""
    parts = [items[start : start + part_size] for start in range(0, len(items), part_size)]
    with closing(pool.map_in_pool(lambda part: list(map(work, part)), parts, processes, ahead=2 * processes)) as values:
        yield from itertools.chain.from_iterable(values)


def _values(work: Callable[[Item], Value], items: Sequence[Item], cores: int) -> Iterator[Value]:
    """Time the first items here, and give the rest to as many processes as repay their start."""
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


def map_on_cores(
    work: Callable[[Item], Value], items: Sequence[Item], description: str, cores: int | None = None
) -> Iterator[Value]:
    """Yield `work` of each item, in order and with progress. Of several errors, the first item's is raised.

    Long work is shared among forked processes, on all usable cores unless `cores` is given. Where there is no safe
    fork, as on macOS and Windows, it all runs here. `work` must leave any GPU alone.
    """
    can_fork = pool.START_METHOD == "fork" and not multiprocessing.current_process().daemon
    return track(_values(work, items, (cores or usable_cores()) if can_fork else 1), description, len(items))
