"""Work in other threads, with its results in order."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

Item = TypeVar("Item")
Value = TypeVar("Value")


def in_threads(
    work: Callable[[Item], Value], items: Iterable[Item], threads: int, ahead: int
) -> Generator[Value, None, None]:
    """`work` of each item, with so many items started `ahead` of the one that is awaited.

    Each thread runs torch on one core. When the caller stops early, work that has begun is finished, and no other is.
    """
    allowed = torch.get_num_threads()
    pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
    waiting: deque[Future[Value]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            while waiting and (len(waiting) > ahead or waiting[0].done()):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(allowed)  # which threads that start later take as theirs


def for_each_batch(work: Callable[[Item], Value], batches: Iterable[Item], device: torch.device) -> Iterator[Value]:
    """`work` of each batch, without gradients. On a CPU each core takes whole batches, so none waits for another."""
    work = torch.no_grad()(work)
    if device.type != "cpu":
        return map(work, batches)
    cores = torch.get_num_threads()
    return in_threads(work, batches, cores, 2 * cores)
