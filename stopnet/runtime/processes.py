"""Sharing work among processes, where one Python thread would hold the other cores up."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Container, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

import torch

from stopnet.runtime.errors import StopnetError, Terminated
from stopnet.runtime.progress import hold_messages, say

Part = TypeVar("Part")
Value = TypeVar("Value")

START_METHOD = "fork" if sys.platform == "linux" else "spawn"  # a fork need not import torch, but is unsafe on macOS
_KILLED = (
    "One of stopnet's processes was killed, perhaps for lack of memory. What was finished is kept, and the same "
    "command goes on from there. A smaller --jobs needs less memory."
)


def exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _stop_once(*_: object) -> None:
    """A scheduler signals every process, and the parent does so again."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise Terminated


def _serve(work: Callable[[Part], Value], parts: Sequence[Part], threads: int, parent: Connection) -> None:
    """Answer the index of each part with its value or its error, and with all that was said meanwhile."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then sends SIGTERM
    signal.signal(signal.SIGTERM, _stop_once)
    threading.Thread(target=exit_with_parent, daemon=True).start()
    torch.set_num_threads(threads)
    try:
        for index in iter(parent.recv, None):
            messages = hold_messages()
            try:
                parent.send((work(parts[index]), None, messages))
            except Exception as error:
                parent.send((None, error, messages))
    finally:
        os._exit(0)  # with no traceback for a signal, and no wait for the threads that a fork seems to have


def _start(work: Callable[[Part], Value], parts: Sequence[Part], threads: int) -> tuple[Connection, BaseProcess]:
    """A new thread starts the worker, since a fork of one that has used OpenMP hangs when it does so again."""
    context: Any = multiprocessing.get_context(START_METHOD)
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(work, parts, threads, theirs), daemon=True)
    with ThreadPoolExecutor(1) as starter:
        starter.submit(process.start).result()
    theirs.close()
    return ours, process


def _stop(workers: dict[Connection, BaseProcess], busy: Container[Connection]) -> None:
    """All are told that no part is left, and those that are `busy` are interrupted."""
    for connection, process in workers.items():
        with contextlib.suppress(OSError):
            connection.send(None)
        if connection in busy:
            process.terminate()
    for connection, process in workers.items():
        process.join()
        connection.close()


def _receive(worker: Any) -> Any:
    value, error, messages = worker.recv()
    for message in messages:
        say(message)
    if error:
        raise error
    return value


def for_each_part(
    work: Callable[[Part], Value], parts: Sequence[Part], processes: int
) -> Generator[tuple[Part, Value], None, None]:
    """Each part with its `work`, as they are finished. The `processes` share torch's threads, and end with this one."""
    threads = max(torch.get_num_threads() // processes, 1)
    workers = {}
    given: dict[Any, int] = {}
    try:
        for _ in range(processes):
            connection, process = _start(work, parts, threads)
            workers[connection] = process
        waiting = list(reversed(range(len(parts))))
        idle: list[Any] = list(workers)
        while waiting or given:
            while waiting and idle:
                worker = idle.pop()
                given[worker] = waiting.pop()
                worker.send(given[worker])
            idle = wait(list(given))
            for worker in idle:
                yield parts[given.pop(worker)], _receive(worker)
    except (EOFError, ConnectionError):
        raise StopnetError(_KILLED) from None
    finally:
        _stop(workers, given)
