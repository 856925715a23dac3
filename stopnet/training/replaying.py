"""The hooks through which a `LightningModule` has its steps replayed as CUDA graphs."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any

import torch
from lightning import Callback, LightningModule
from lightning.pytorch.strategies import SingleDeviceStrategy
from torch import Tensor, nn

from stopnet.runtime.progress import say_once
from stopnet.training.graphs import StepGraphs, python_state
from stopnet.training.muon import Muon
from stopnet.training.tasks import Batch

_HOOKS_WITHIN_A_STEP = ("on_before_zero_grad", "on_before_backward", "on_after_backward", "on_before_optimizer_step")
_PARTS_OF_A_STEP = ("training_step", "optimizer_zero_grad", "backward", "optimizer_step")


def say_without_graphs(objection: str) -> None:
    say_once(f"Training runs without CUDA graphs, and so more slowly, since {objection}.")


def _overridden(instance: object, base: type, hooks: tuple[str, ...]) -> str | None:
    """Name the first of these hooks that `instance` does not take from `base`."""
    names = (hook for hook in hooks if getattr(type(instance), hook) is not getattr(base, hook))
    return next((f"{type(instance).__name__}.{hook}" for hook in names), None)


class ReplayingModule(LightningModule, ABC):
    """A module that trains a `network`. On one GPU, `training_step` takes the whole step by replaying a CUDA graph.

    Lightning then skips its own backward pass and update, but still counts the step, moves the scheduler and calls the
    callbacks around it. Whatever a graph cannot honour sends the run back to Lightning's usual steps, with one notice.
    """

    network: nn.Module
    wants_graphs = False
    graphs: StepGraphs | None = None

    @abstractmethod
    def training_losses(self, batch: Batch) -> Tensor:
        """Return the losses whose sum a step lowers."""

    @abstractmethod
    def note_losses(self, losses: Tensor, batch: Batch) -> None:
        """Log a step's losses, outside any graph."""

    def kind_of_step(self) -> Hashable:
        """Return all that decides a step's kernels, but for its batch. A callback may change that between steps."""
        return python_state(self.network)

    def training_step(self, batch: Batch, index: int) -> Tensor | None:
        losses = self.graphs.step(batch, self.kind_of_step()) if self.graphs else self.training_losses(batch)
        self.note_losses(losses.detach(), batch)
        return losses.sum()

    def _whole_step(self, batch: Batch) -> Tensor:
        (optimiser,) = self.trainer.optimizers
        optimiser.zero_grad()
        losses = self.training_losses(batch)
        with torch.autocast(self.device.type, enabled=False):  # mixed precision is for the forward pass alone
            losses.sum().backward()
            clipping = self.trainer.gradient_clip_val, self.trainer.gradient_clip_algorithm
            self.configure_gradient_clipping(optimiser, *clipping)
            optimiser.step()
        return losses.detach()

    def _objection(self, batch: object) -> str | None:
        """Say why this run's steps cannot be replayed, if they cannot."""
        trainer = self.trainer
        if not isinstance(trainer.strategy, SingleDeviceStrategy):
            return "it is distributed"
        if trainer.precision not in ("32-true", "bf16-mixed"):
            return f"the precision is {trainer.precision}"
        if trainer.accumulate_grad_batches > 1:
            return "gradients are accumulated over batches"
        if torch.is_anomaly_enabled():
            return "anomalies are being detected"
        if not isinstance(batch, Batch):
            return f"a batch is a {type(batch).__name__}"
        optimiser = trainer.optimizers[0]
        if not (type(optimiser) is Muon or (type(optimiser) is torch.optim.AdamW and optimiser.defaults["fused"])):
            return "the optimiser is neither a fused AdamW nor Muon"
        hooks = [_overridden(callback, Callback, _HOOKS_WITHIN_A_STEP) for callback in trainer.callbacks]  # type: ignore[attr-defined]
        hooks.append(_overridden(self, ReplayingModule, _HOOKS_WITHIN_A_STEP + _PARTS_OF_A_STEP))
        return next((f"{hook} must run within each step" for hook in hooks if hook), None)

    def on_train_start(self) -> None:
        self.wants_graphs = self.device.type == "cuda" and self.trainer.world_size == 1 and self.automatic_optimization
        self.graphs = None

    def on_train_batch_start(self, batch: Any, index: int) -> int | None:
        if not self.wants_graphs:
            return None
        self.graphs = self.graphs or StepGraphs(self._whole_step, self.network, self.trainer.optimizers[0], self.device)
        if objection := self._objection(batch) or self.graphs.objection:
            say_without_graphs(objection)
            self.wants_graphs = False
            self.graphs = None
        return None

    def on_train_end(self) -> None:
        self.graphs = None

    def optimizer_step(self, epoch: int, index: int, optimizer: Any, optimizer_closure: Any = None) -> None:
        if self.graphs:
            optimizer_closure()
        else:
            super().optimizer_step(epoch, index, optimizer, optimizer_closure)

    def optimizer_zero_grad(self, epoch: int, index: int, optimizer: torch.optim.Optimizer) -> None:
        if not self.graphs:
            super().optimizer_zero_grad(epoch, index, optimizer)

    def backward(self, loss: Tensor, *args: Any, **kwargs: Any) -> None:
        if not self.graphs:
            super().backward(loss, *args, **kwargs)
