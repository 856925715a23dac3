"""A pool of processes that ends with its parent, and whose workers can be stopped in the middle of their work."""

import gc
import itertools
import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any, TypeVar

import torch

from stopnet.runtime.errors import StopnetError, Terminated
from stopnet.runtime.progress import hold_messages, say

Part = TypeVar("Part")
Value = TypeVar("Value")

START_METHOD = "fork" if sys.platform == "linux" else "spawn"  # a fork need not import torch, but is unsafe on macOS
_GRACE_SECONDS = 5  # in which a stopped worker tidies up
_KILLED = (
    "One of stopnet's processes was killed, perhaps for lack of memory. What was finished is kept, and the same "
    "command goes on from there. Fewer cores, as with --jobs, need less memory."
)


class _Worker:
    """The state of a worker process, which does `work` on any of the `parts`."""

    current: "_Worker"

    def __init__(self, work: Callable[[Any], Any], parts: Sequence[Any]) -> None:
        self.work = work
        self.parts = parts
        self.is_busy = False
        self.is_stopped = False

    def stop(self, *_: object) -> None:
        """Interrupt the work once, though a scheduler and the parent may both send the signal."""
        if not self.is_stopped:
            self.is_stopped = True
            threading.Thread(target=_exit_after, args=(_GRACE_SECONDS,), daemon=True).start()
            if self.is_busy:
                raise Terminated


def _exit_after(seconds: float) -> None:
    time.sleep(seconds)
    os._exit(1)


def _watch(stop: Any) -> None:
    """End this worker when its parent dies, and interrupt it when the parent writes to `stop`."""
    parent: Any = multiprocessing.parent_process()
    if stop in wait([parent.sentinel, stop]):
        signal.raise_signal(signal.SIGTERM)
        parent.join()
    os._exit(1)


def _start_worker(state: _Worker | Path, threads: int, stop: Any, prepare: Callable[[], None] | None) -> None:
    gc.freeze()  # The parent's objects are not this process's to collect, least of all those on a GPU.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then stops the workers.
    _Worker.current = pickle.loads(state.read_bytes()) if isinstance(state, Path) else state
    signal.signal(signal.SIGTERM, _Worker.current.stop)
    threading.Thread(target=_watch, args=(stop,), daemon=True).start()
    torch.set_num_threads(threads)
    if prepare:
        prepare()


def _work_on(index: int) -> tuple[Any, list[str]]:
    """Return the value of one part, and all that was said meanwhile."""
    worker = _Worker.current
    messages = hold_messages()
    try:
        worker.is_busy = True
        if worker.is_stopped:
            raise Terminated
        return worker.work(worker.parts[index]), messages
    finally:
        worker.is_busy = False


def _for_workers(worker: _Worker, cleanup: ExitStack) -> _Worker | Path:
    """A fork inherits its work. Others read it from a file, since a pipe would hold up the start of the next."""
    if START_METHOD == "fork":
        return worker
    path = Path(cleanup.enter_context(tempfile.TemporaryDirectory())) / "work.pickle"
    path.write_bytes(pickle.dumps(worker))
    return path


def map_in_pool(
    work: Callable[[Part], Value],
    parts: Sequence[Part],
    processes: int,
    threads: int = 1,
    ahead: int | None = None,
    prepare: Callable[[], None] | None = None,
) -> Generator[Value, None, None]:
    """Yield `work` of each part, in order. Closing the generator interrupts the workers, and waits for them.

    Args:
        threads: How many of torch's threads each process has.
        ahead: How many parts may be begun before the caller has taken their values. By default, all may.
        prepare: Each worker calls this once. Unlike `work`, it may hold pipes and shared memory.
    """
    context = multiprocessing.get_context(START_METHOD)
    with ExitStack() as cleanup:
        stopped, stop = map(cleanup.enter_context, context.Pipe(duplex=False))
        state = _for_workers(_Worker(work, parts), cleanup)
        pool = ProcessPoolExecutor(processes, context, _start_worker, (state, threads, stopped, prepare))
        cleanup.callback(pool.shutdown, cancel_futures=True)
        futures = (pool.submit(_work_on, index) for index in range(len(parts)))
        try:
            with ThreadPoolExecutor(1) as starter:  # A fork of a thread that has used OpenMP hangs if it uses it again.
                waiting = starter.submit(deque, itertools.islice(futures, ahead)).result()
            while waiting:
                value, messages = waiting.popleft().result()
                waiting.extend(itertools.islice(futures, 1))
                for message in messages:
                    say(message)
                yield value
        except BaseException as error:
            stop.send(None)
            if isinstance(error, BrokenExecutor):
                raise StopnetError(_KILLED) from None
            raise
