"""What every way of fitting heads has in common."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import torch
from torch import nn

from stopnet.errors import require
from stopnet.training.examples import Examples


@dataclass(frozen=True)
class Runtime:
    """Where and how to train. Lightning keeps its checkpoints in `checkpoints`, and resumes from them."""

    accelerator: str = "auto"
    devices: int = 1
    seed: int = 0
    checkpoints: Path | None = None

    def __post_init__(self) -> None:
        require(self.accelerator in ("auto", "cpu", "cuda", "gpu"), "trainer.accelerator must be auto, cpu or cuda.")
        require(self.devices >= 1, "trainer.devices must be at least 1.")
        require(0 <= self.seed < 2**31, "seed must be from 0 to 2147483647.")
        if self.device.type == "cuda":
            found = torch.cuda.device_count()
            advice = "Use trainer.accelerator=cpu." if not found else "Lower trainer.devices."
            require(found >= self.devices, f"{self.devices} CUDA GPU(s) asked for, but {found} found. {advice}")

    @property
    def device(self) -> torch.device:
        on_card = torch.cuda.is_available() if self.accelerator == "auto" else self.accelerator != "cpu"
        return torch.device("cuda" if on_card else "cpu")


class Fit(NamedTuple):
    """Fitted heads by system name, the default one, and what the fit chose or found, for the report.

    A `front_end` was learned together with the default head, and serves that head alone.
    """

    heads: dict[str, nn.Module]
    default: str
    notes: dict[str, Any]
    front_end: nn.Module | None = None


class Recipe(Protocol):
    def fit(self, train: Examples, validation: Examples, runtime: Runtime) -> Fit:
        """`validation` holds other speakers, and may be empty."""


@dataclass(frozen=True)
class Schedule:
    """AdamW under a cosine decay. Training stops when validation has not improved for `patience` epochs.

    With no `patience`, every epoch runs and no speaker is spent on validation.
    """

    epochs: int = 20
    batch: int = 256
    rate: float = 1e-3
    decay: float = 0.01
    patience: int | None = 5

    def __post_init__(self) -> None:
        require(self.epochs >= 0 and self.batch >= 1, "A schedule needs a positive batch, and 0 epochs or more.")
        require(self.patience is None or self.patience >= 1, "patience must be at least 1, or null.")
        require(self.rate > 0 and self.decay >= 0, "rate must be positive, and decay cannot be negative.")
