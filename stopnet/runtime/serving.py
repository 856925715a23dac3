"""One process runs the networks on its GPU, for worker processes that do all else on their CPUs.

Each thread of a worker has a slot: a pipe to the server, and a block of shared memory. It writes a batch of audio to
the block and sends the network's name. The server overwrites the block with the outputs, and sends their shape.
"""

import contextlib
import copy
import functools
import math
import multiprocessing
import queue
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import wait
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from stopnet.runtime import pool
from stopnet.runtime.devices import batch_samples, full_precision
from stopnet.runtime.errors import StopnetError

Network = TypeVar("Network", bound=nn.Module)

_MOST_SAMPLES = 1 << 22  # from which a served batch is sized. It keeps a large GPU busy, and a worker's group fills it.
_LANES = 2  # threads of the server, so that one copies while the other's kernels run
_free_slots: "queue.SimpleQueue[_Slot]" = queue.SimpleQueue()  # those of this worker


class _InBlock(NamedTuple):
    """The description of a tensor that lies at the start of a slot's block."""

    shape: tuple[int, ...]
    dtype: torch.dtype


@dataclass(frozen=True)
class _Slot:
    """One end of a pipe, and the `block` of bytes that both ends share."""

    pipe: Any
    block: Any

    def write(self, tensor: Tensor) -> _InBlock | np.ndarray:
        """Return the message that stands for a tensor. One that is too large for the block is its own message."""
        if tensor.nbytes > len(self.block):
            return tensor.cpu().numpy()
        message = _InBlock(tuple(tensor.shape), tensor.dtype)
        self.read(message).copy_(tensor)
        return message

    def read(self, message: _InBlock | np.ndarray) -> Tensor:
        if isinstance(message, np.ndarray):
            return torch.from_numpy(message)
        return torch.frombuffer(self.block, dtype=message.dtype)[: math.prod(message.shape)].view(message.shape)


def _take_slots(slots: list[_Slot], count: int, taken: Any) -> None:
    """Give this worker the next `count` of the slots. `taken` counts those that other workers have."""
    with taken.get_lock():
        for slot in slots[taken.value : taken.value + count]:
            _free_slots.put(slot)
        taken.value += count


def _ask_server(name: str, waveforms: Tensor, lengths: Tensor) -> Tensor:
    slot = _free_slots.get()
    try:
        slot.pipe.send((name, slot.write(waveforms), lengths.tolist()))
        answer = slot.pipe.recv()
        if isinstance(answer, Exception):
            raise answer
        return slot.read(answer).clone()
    finally:
        _free_slots.put(slot)


def served_samples(device: torch.device) -> int:
    """Return what takes the place of `batch_samples` for the networks that `device` serves."""
    return min(batch_samples(device), _MOST_SAMPLES)


def served(network: Network, name: str, samples: int) -> Network:
    """Return a worker's stand-in for the server's network `name`, which takes batches that suit these `samples`."""
    stand_in = copy.copy(network)
    vars(stand_in).update(forward=functools.partial(_ask_server, name), batch_samples=samples)
    return stand_in


class _Lane:
    """A thread of the server. It copies on a stream of its own, and takes turns with the others to queue kernels."""

    def __init__(self, networks: Callable[[str], nn.Module], device: torch.device, turn: threading.Lock) -> None:
        self.networks = networks
        self.device = device
        self.turn = turn
        self.copies = torch.cuda.Stream(device) if device.type == "cuda" else None

    def _copying(self) -> contextlib.AbstractContextManager[Any]:
        return torch.cuda.stream(self.copies) if self.copies else contextlib.nullcontext()

    def _answer(self, slot: _Slot, name: str, message: _InBlock | np.ndarray, lengths: list[int]) -> object:
        """Run one batch. Both copies block this thread, so no tensor is freed while a stream still uses it."""
        with self._copying():
            inputs = slot.read(message).to(self.device), torch.tensor(lengths).to(self.device)
        with self.turn:
            outputs = self.networks(name)(*inputs).contiguous()
            if self.copies:
                self.copies.wait_stream(torch.cuda.current_stream(self.device))
        with self._copying():
            return slot.write(outputs)

    @torch.no_grad()
    def serve(self, slots: list[_Slot]) -> None:
        """Answer these slots until all are closed. An error is the answer to the batch that raised it."""
        torch.set_num_threads(1)
        if self.copies:
            torch.cuda.set_device(self.copies.device)  # Each thread starts on the first GPU.
        by_pipe = {slot.pipe: slot for slot in slots}
        while by_pipe:
            for slot in map(by_pipe.__getitem__, wait(list(by_pipe))):
                try:
                    request = slot.pipe.recv()
                    try:
                        answer = self._answer(slot, *request)
                    except Exception as error:
                        is_plain = isinstance(error, StopnetError | MemoryError)  # Others may not survive a pipe.
                        answer = type(error)(str(error)) if is_plain else RuntimeError(str(error))
                    slot.pipe.send(answer)
                except (EOFError, OSError):
                    by_pipe.pop(slot.pipe).pipe.close()


@contextlib.contextmanager
def serving(
    networks: Callable[[str], nn.Module], device: torch.device, processes: int, threads: int
) -> Iterator[Callable[[], None]]:
    """Serve the `networks` by name, on threads of this process. Yield the function that connects a new worker.

    The workers must have ended before the context does.
    """
    context = multiprocessing.get_context(pool.START_METHOD)
    block_bytes = 4 * max(served_samples(device) // 2, 1 << 20)
    blocks = [context.RawArray("B", block_bytes) for _ in range(processes * threads)]
    pipes = [context.Pipe() for _ in blocks]
    servers = [_Slot(ours, block) for (ours, _), block in zip(pipes, blocks, strict=True)]
    workers = [_Slot(theirs, block) for (_, theirs), block in zip(pipes, blocks, strict=True)]
    turn = threading.Lock()
    with contextlib.ExitStack() as cleanup:
        cleanup.enter_context(full_precision(device))
        cleanup.callback(torch.set_num_threads, torch.get_num_threads())
        for number in range(_LANES):
            lane = _Lane(networks, device, turn)
            thread = threading.Thread(target=lane.serve, args=(servers[number::_LANES],), daemon=True)
            thread.start()
            cleanup.callback(thread.join)
        for slot in workers:
            cleanup.callback(slot.pipe.close)
        yield functools.partial(_take_slots, workers, threads, context.Value("i", 0))
