"""Sharing batches among a CPU's cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Generic, TypeVar

import torch

from stopnet.runtime.devices import full_precision

Batch = TypeVar("Batch")
Value = TypeVar("Value")


class cached(Generic[Value]):
    """A `functools.cached_property` without the one lock that, on Python 3.11, all instances wait for."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self.compute = compute

    def __get__(self, instance: Any, owner: type) -> Value:
        if instance is None:
            raise AttributeError(self.compute.__name__)
        value = vars(instance)[self.compute.__name__] = self.compute(instance)
        return value


def for_each_batch(work: Callable[[Batch], Value], batches: Iterable[Batch], device: torch.device) -> Iterator[Value]:
    """Yield `work(batch)` for each batch, in order and without gradients.

    On a CPU each of torch's threads takes whole batches, so none waits for another, and their number changes no result.
    """
    work = torch.no_grad()(work)
    threads = torch.get_num_threads()
    if device.type != "cpu" or threads == 1:
        for batch in batches:
            with full_precision(device):
                value = work(batch)
            yield value
        return
    pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
    waiting: deque[Future[Value]] = deque()
    try:
        for batch in batches:
            waiting.append(pool.submit(work, batch))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)  # threads that start later inherit this number
