"""Replaying a training step as a CUDA graph.

A step of a small network is hundreds of tiny kernels, and a GPU finishes each before Python can launch the next. A
graph records the kernels once, and then launches them all in one call. It repeats exactly what it recorded, on the same
memory. So each batch is copied into the recorded one, the learning rates live in tensors, and a step that needs Python
or the host in any other way is refused.
"""

import contextlib
import functools
import pickle
import random
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from stopnet.training.tasks import Batch

WARM_UP_STEPS = 3  # of each kind, which torch asks for before a capture


class _Captured(NamedTuple):
    """A graph, with the batch that it reads and the losses that it writes."""

    graph: torch.cuda.CUDAGraph
    batch: Batch
    losses: Tensor


def plain_attributes(network: nn.Module) -> Hashable:
    """Return the class of each module in `network`, with its numbers, texts and switches, such as a dropout's rate."""
    return tuple(
        (type(module), *(item for item in vars(module).items() if isinstance(item[1], int | float | str)))
        for module in network.modules()
    )


def python_state(network: nn.Module) -> Hashable:
    """Return what a graph would fix of `network`: its plain attributes, and which tensors it holds and trains."""
    loose = [value for module in network.modules() for value in vars(module).values() if isinstance(value, Tensor)]
    tensors = [*network.parameters(), *network.buffers(), *loose]
    return plain_attributes(network), tuple((id(tensor), tensor.requires_grad) for tensor in tensors)


def _host_random_state() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()))


@functools.cache
def side_stream(device: torch.device) -> torch.cuda.Stream:
    """Return the stream on which all runs warm up and capture. Each further one would keep a workspace for cuBLAS."""
    return torch.cuda.Stream(device)


@contextlib.contextmanager
def _noting_waits() -> Iterator[list[warnings.WarningMessage]]:
    """Yield a list that gets a warning for each wait for the GPU."""
    mode = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.filterwarnings("always", "called a synchronizing")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            yield caught
        finally:
            torch.cuda.set_sync_debug_mode(mode)


class StepGraphs:
    """Takes whole training steps on a GPU. Each kind of step runs as usual a few times, and is then captured.

    Args:
        whole_step: Updates `network` from a batch, with `optimiser`, and returns the losses.

    Attributes:
        objection: Why steps cannot be captured, once that is known. The step that showed it was still taken.
    """

    def __init__(
        self,
        whole_step: Callable[[Batch], Tensor],
        network: nn.Module,
        optimiser: torch.optim.Optimizer,
        device: torch.device,
    ) -> None:
        self.whole_step = whole_step
        self.network = network
        self.optimiser = optimiser
        self.device = device
        self.objection: str | None = None
        self.captured: dict[Hashable, _Captured] = {}
        self.warm_ups: Counter[Hashable] = Counter()
        self.rates: list[Tensor] = []
        try:
            self.stream = side_stream(device)
        except RuntimeError as error:
            self.objection = f"the GPU gives no second stream ({str(error).splitlines()[0]})"

    def step(self, batch: Batch, kind: Hashable) -> Tensor:
        """Take a step, and return its losses. Steps of one `kind` on batches of one shape share a graph."""
        self._set_rates()
        shapes = tuple(None if tensor is None else (tensor.shape, tensor.dtype) for tensor in batch)
        key = kind, shapes, self._optimiser_settings()
        if key not in self.captured and self.warm_ups[key] == WARM_UP_STEPS:
            self._capture(key, batch)
        if key not in self.captured:
            self.warm_ups[key] += 1
            return self._warm_up(batch)
        captured = self.captured[key]
        for recorded, values in zip(captured.batch, batch, strict=True):
            if recorded is not None and values is not None:
                recorded.copy_(values)
        captured.graph.replay()
        return captured.losses.clone()

    def _set_rates(self) -> None:
        groups = self.optimiser.param_groups
        self.rates += [torch.zeros((), dtype=torch.float32, device=self.device) for _ in groups[len(self.rates) :]]
        for rate, group in zip(self.rates, groups, strict=True):
            rate.fill_(group["lr"])

    def _optimiser_settings(self) -> Hashable:
        groups = self.optimiser.param_groups
        return tuple(repr(value) for group in groups for name, value in group.items() if name not in ("params", "lr"))

    @contextlib.contextmanager
    def _on_side_stream(self, capturing: bool) -> Iterator[None]:
        """Run on the side stream, with the learning rates as tensors.

        They are numbers again afterwards, so schedulers, callbacks and checkpoints see the optimiser as it always is.
        """
        groups = self.optimiser.param_groups
        usual = [{"lr": group["lr"], "capturable": group["capturable"]} for group in groups]
        for group, rate in zip(groups, self.rates, strict=True):
            group.update(lr=rate, capturable=capturing)
        self.stream.wait_stream(torch.cuda.current_stream(self.device))
        try:
            with torch.cuda.stream(self.stream):
                yield
        finally:
            torch.cuda.current_stream(self.device).wait_stream(self.stream)
            for group, values in zip(groups, usual, strict=True):
                group.update(values)

    def _warm_up(self, batch: Batch) -> Tensor:
        """Take a step without a graph, and watch for what a graph would refuse or silently leave out."""
        if self.warm_ups.total() == 1:  # the first step may set things up, in any way
            with self._on_side_stream(capturing=False):
                return self.whole_step(batch)
        before = python_state(self.network), _host_random_state()
        with self._on_side_stream(capturing=False), _noting_waits() as waits:
            losses = self.whole_step(batch)
        if waits:
            self.objection = "a step waits for the GPU, as item() or a copy from the CPU does"
        elif before != (python_state(self.network), _host_random_state()):
            self.objection = "a step changes an attribute of a module, or draws random numbers on the CPU"
        return losses

    def _capture(self, key: Hashable, batch: Batch) -> None:
        """Record a step, which does not take it. No graph leaves anything for another, so they share their memory."""
        recorded = Batch._make(None if tensor is None else tensor.clone() for tensor in batch)
        pool = next((earlier.graph.pool() for earlier in self.captured.values()), None)
        graph = torch.cuda.CUDAGraph()
        try:
            with self._on_side_stream(capturing=True), torch.cuda.graph(graph, pool, self.stream):
                losses = self.whole_step(recorded)
        except RuntimeError as error:
            self.objection = f"a step cannot be captured ({str(error).splitlines()[0]})"
            for generator in torch.cuda.default_generators:  # which would refuse to draw, as if the capture went on
                generator.graphsafe_set_state(generator.clone_state())
        else:
            self.captured[key] = _Captured(graph, recorded, losses)
