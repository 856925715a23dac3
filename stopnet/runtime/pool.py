"""A pool of processes that ends with its parent, and whose workers can be stopped in the middle of their work.

Work and values pass through files. A pipe of work would hold up each start until torch is imported, and half a value
in a pipe, from a worker that was killed, would block the pool for good.
"""

import gc
import itertools
import multiprocessing
import os
import pickle
import shutil
import signal
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, suppress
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
_WAIT_SECONDS = 0.2  # On Windows, Ctrl-C does not end a wait that has no limit.
_MOST_ON_WINDOWS = 61  # processes, which is the most that one wait can watch there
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
        was_stopped = self.is_stopped
        self.is_stopped = True
        if self.is_busy and not was_stopped:
            raise Terminated


def _watch(stop: Any, folder: Path) -> None:
    """End this worker when its parent dies. When the parent writes to `stop`, first let the worker tidy up."""
    parent: Any = multiprocessing.parent_process()
    if parent.sentinel in wait([parent.sentinel, stop]):
        shutil.rmtree(folder, ignore_errors=True)
    else:
        if sys.platform == "win32":
            signal.raise_signal(signal.SIGTERM)
        else:
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)  # This also ends a system call.
        parent.join(_GRACE_SECONDS)
    os._exit(1)


def _start_worker(
    inherited: _Worker | None, folder: Path, threads: int, stop: Any, prepare: Callable[[], None] | None
) -> None:
    gc.freeze()  # The parent's objects are not this process's to collect, least of all those on a GPU.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then stops the workers.
    _Worker.current = inherited or pickle.loads((folder / "work").read_bytes())
    signal.signal(signal.SIGTERM, _Worker.current.stop)
    threading.Thread(target=_watch, args=(stop, folder), daemon=True).start()
    torch.set_num_threads(threads)
    if prepare:
        prepare()


def _work_on(index: int, folder: Path) -> Path:
    """Return a file that holds the value of one part, and all that was said meanwhile."""
    worker = _Worker.current
    messages = hold_messages()
    path = folder / str(index)
    try:
        worker.is_busy = True
        if worker.is_stopped:
            raise Terminated
        value = worker.work(worker.parts[index])
        with path.open("wb") as file:
            pickle.dump((value, messages), file, pickle.HIGHEST_PROTOCOL)
        return path
    finally:
        worker.is_busy = False


def _value_of(future: Future[Path]) -> Any:
    """Wait for a part, say what its worker said, and return its value."""
    while not future.done():
        with suppress(TimeoutError):
            future.exception(_WAIT_SECONDS)
    with future.result().open("rb") as file:
        value, messages = pickle.load(file)
    future.result().unlink()
    for message in messages:
        say(message)
    return value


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
    processes = min(processes, _MOST_ON_WINDOWS) if sys.platform == "win32" else processes
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="stopnet-")))
        inherited = _Worker(work, parts) if START_METHOD == "fork" else None
        if not inherited:
            (folder / "work").write_bytes(pickle.dumps(_Worker(work, parts)))
        stop_reader, stop_writer = map(cleanup.enter_context, context.Pipe(duplex=False))
        arguments = inherited, folder, threads, stop_reader, prepare
        pool = ProcessPoolExecutor(processes, context, _start_worker, arguments)
        cleanup.callback(pool.shutdown, cancel_futures=True)
        cleanup.callback(stop_writer.send, None)
        futures = (pool.submit(_work_on, index, folder) for index in range(len(parts)))
        try:
            with ThreadPoolExecutor(1) as starter:  # A fork of a thread that has used OpenMP hangs if it uses it again.
                waiting = starter.submit(deque, itertools.islice(futures, ahead)).result()
            while waiting:
                value = _value_of(waiting.popleft())
                waiting.extend(itertools.islice(futures, 1))
                yield value
        except BrokenExecutor:
            raise StopnetError(_KILLED) from None
