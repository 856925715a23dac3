"""Where and how training runs: the `trainer`, `callbacks`, `logger` and `datamodule` groups of the configuration."""

import functools
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from stopnet.runtime.devices import choose_device
from stopnet.runtime.errors import require

Factory = Callable[..., Any]
_PLACEMENT = ("num_nodes", "strategy", "max_time")  # which a run may change when it resumes
_FEWEST_STEPS = 16  # in an epoch, where the batch is chosen by the number of examples
_BATCHES = (8, 16, 32, 64, 128, 256)  # Folds of nearly one size get the same one, and so can share a stack.


@dataclass(frozen=True)
class Schedule:
    """An optimiser under a cosine decay.

    Args:
        epochs: At most.
        batch: Examples in a step, over all devices together. With None, it suits the number of training examples.
        rate: The highest learning rate.
        decay: The weight decay.
        patience: Training stops when validation has not improved for so many epochs. With None, every epoch runs and no
            speaker is spent on validation.
        criterion: What must improve: the validation `loss`, or a classifier's `error` rate.
        optimiser: `adamw`, or `muon` for the hidden layers of a front end that is trained.
    """

    epochs: int = 20
    batch: int | None = None
    rate: float = 1e-3
    decay: float = 0.01
    patience: int | None = 5
    criterion: str = "loss"
    optimiser: str = "adamw"

    def __post_init__(self) -> None:
        has_batch = self.batch is None or self.batch >= 1
        require(self.epochs >= 0 and has_batch, "A schedule needs a positive batch, and 0 epochs or more.")
        require(self.patience is None or self.patience >= 1, "patience must be at least 1, or null.")
        require(self.rate > 0 and self.decay >= 0, "rate must be positive, and decay cannot be negative.")
        require(self.criterion in ("loss", "error"), "A schedule's criterion must be loss or error.")
        require(self.optimiser in ("adamw", "muon"), "A schedule's optimiser must be adamw or muon.")

    def batch_for(self, examples: int) -> int:
        """Return the batch that was given, or else the largest that gives an epoch of so many `examples` 16 steps.

        An optimiser moves each weight by about `rate` in a step, so a small corpus in large batches is never learned.
        """
        suitable = [batch for batch in _BATCHES if batch * _FEWEST_STEPS <= examples]
        return self.batch or max(suitable, default=_BATCHES[0])

    def scaled(self, effort: float) -> "Schedule":
        return replace(self, epochs=max(round(self.epochs * effort), 1))


@dataclass(frozen=True)
class Runtime:
    """Where and how to train.

    Args:
        accelerator: `auto`, `cpu`, `cuda` or `cuda:N`.
        devices: On each node.
        directory: The run's folder, for checkpoints and logs. Without one, there are none.
        trainer: More arguments for Lightning's `Trainer`.
        callbacks: What builds each callback. With None, they are those of `conf/callbacks/default.yaml`.
        loggers: What builds each logger.
        data_modules: What builds the data module for `rows`, `clips` and `crops`, where it is not stopnet's.
        scope: Names the part of the run, such as a fold, in logs.
        logs: Gets the log folder of each gradient run, by name. Every `within` copy shares it.

    Example:
        >>> fit = MLPRecipe().fit(train, validation, Runtime("cpu", trainer={"gradient_clip_val": 1.0}))
    """

    accelerator: str = "auto"
    devices: int = 1
    seed: int = 0
    directory: Path | None = None
    trainer: Mapping[str, Any] = field(default_factory=dict)
    callbacks: Mapping[str, Factory] | None = None
    loggers: Mapping[str, Factory] = field(default_factory=dict)
    data_modules: Mapping[str, Factory] = field(default_factory=dict)
    scope: str = ""
    logs: dict[str, Path] = field(default_factory=dict, repr=False, compare=False)

    def __post_init__(self) -> None:
        is_known = re.fullmatch(r"auto|cpu|gpu|cuda(:\d+)?", str(self.accelerator))
        require(is_known, "trainer.accelerator must be auto, cpu, cuda or cuda:N.")
        require(type(self.devices) is int and self.devices >= 1, "trainer.devices must be a number, at least 1.")
        require(type(self.seed) is int and 0 <= self.seed < 2**31, "seed must be a number from 0 to 2147483647.")
        if self.accelerator != "cpu" and (self.accelerator != "auto" or self.device.type == "cuda"):
            found = torch.cuda.device_count() if torch.cuda.is_available() else 0
            advice = "Lower trainer.devices." if found else "Use trainer.accelerator=cpu."
            require(found >= self.devices, f"{self.devices} CUDA GPU(s) asked for, but {found} found. {advice}")
        require(self.device.index is None or self.devices == 1, "cuda:N is one GPU, so trainer.devices must be 1.")
        # The choice is made once, so that no part of a run goes to another device.
        object.__setattr__(self, "accelerator", str(self.device))

    @functools.cached_property
    def device(self) -> torch.device:
        return choose_device("cuda" if self.accelerator == "gpu" else self.accelerator)

    @property
    def strategy(self) -> str:
        """By default, one node's devices get processes only while a network trains."""
        chosen = self.trainer.get("strategy", "auto")
        if chosen != "auto":
            return str(chosen)
        if self.trainer.get("num_nodes", 1) > 1:
            return "ddp"
        return "ddp_spawn" if self.devices > 1 else "auto"

    @property
    def max_epochs(self) -> int | None:
        """The number of epochs that the `Trainer` is given, which replaces every schedule's own."""
        epochs = self.trainer.get("max_epochs")
        return epochs if isinstance(epochs, int) and epochs >= 0 else None

    @property
    def runs_in_every_process(self) -> bool:
        """Whether each device's process runs the whole experiment, as under `strategy=ddp`."""
        return self.strategy != "auto" and not any(word in self.strategy for word in ("spawn", "fork", "single"))

    @property
    def is_main_process(self) -> bool:
        ranks = [os.environ.get(name, "0") for name in ("RANK", "LOCAL_RANK", "NODE_RANK", "SLURM_PROCID")]
        return not self.runs_in_every_process or set(ranks) == {"0"}

    @property
    def identity(self) -> object:
        """What of this can change the weights that training gives, for the keys of checkpoints and of the cache."""
        options = {name: value for name, value in self.trainer.items() if name not in _PLACEMENT}
        return self.seed, options, repr(self.callbacks), repr(self.data_modules)

    def within(self, part: str) -> "Runtime":
        return replace(self, scope=f"{self.scope} {part}".strip())
