"""The `LightningModule` that trains any head, with or without its front end."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from stopnet.heads.combine import Parallel
from stopnet.training.muon import Muon, hidden_weights
from stopnet.training.replaying import ReplayingModule
from stopnet.training.runtime import Schedule
from stopnet.training.tasks import Batch, Task, error_rate

WARM_UP = 0.05  # of all steps
SEEDS_A_RUN = 100_003


def warmed_cosine(step: int, steps: float) -> float:
    """Return the share of the highest learning rate that a `step` has, in a schedule of so many `steps`."""
    return min((step + 1) / (WARM_UP * steps), 1) * (1 + math.cos(math.pi * step / steps)) / 2


class TrainingModule(ReplayingModule):
    """Trains `head`, and any `front_end` before it, on the sum of the losses of its `tasks`.

    It logs `train/loss` and `val/loss` for each epoch, and `val/NAME` for each task. Where the schedule goes by errors,
    it adds `val/error` and `val/NAME/error`. Testing logs `test/NAME/error`.
    `best_epoch` is the last epoch that any weights that are kept came from.

    Example:
        >>> tasks = classification_tasks(train.labels)
        >>> module = TrainingModule(MLP(train.size, 100, 3), None, tasks, Schedule(), seed=0)
        >>> trainer = lightning.Trainer(max_epochs=2, enable_progress_bar=False, enable_model_summary=False)
        >>> trainer.fit(module, datamodule=RowData(train, validation, batch=256, seed=0))
    """

    network: nn.ModuleDict
    best_epoch: Tensor

    def __init__(
        self,
        head: nn.Module,
        front_end: nn.Module | None,
        tasks: Sequence[Task],
        schedule: Schedule,
        seed: int,
        description: str = "Training",
    ) -> None:
        super().__init__()
        self.network = nn.ModuleDict({"head": head} | ({"front_end": front_end} if front_end else {}))
        self.tasks = tasks
        self.schedule = schedule
        self.seed = seed
        self.description = description
        self.register_buffer("best_epoch", torch.zeros((), dtype=torch.long))

    def independent_parts(self) -> dict[str, nn.Module]:
        """Return the modules that each keep their own best weights, by the logged value that judges them."""
        head = self.network["head"]
        suffix = "/error" if self.schedule.criterion == "error" else ""
        if isinstance(head, Parallel) and len(self.network) == 1 and len(head.parts) == len(self.tasks):
            return {f"val/{task.name}{suffix}": part for task, part in zip(self.tasks, head.parts, strict=True)}
        return {f"val/{self.schedule.criterion}": self.network}

    def parts_by_fold(self) -> list[dict[str, nn.Module]]:
        """Return the `independent_parts` of each fold that is trained. Only a stack has several."""
        return [self.independent_parts()]

    def validation_results(self, fold: int) -> Mapping[str, Tensor | float]:
        """Return the values of the validation that has just ended, by name. A fold that sat it out has none."""
        return self.trainer.callback_metrics

    def stop(self, fold: int) -> None:
        """End a fold's training after this epoch."""
        self.trainer.should_stop = True

    def forward(self, inputs: Tensor, lengths: Tensor | None) -> Tensor:
        features = self.network["front_end"](inputs, lengths) if "front_end" in self.network else inputs
        return self.network["head"](features)

    def training_losses(self, batch: Batch) -> Tensor:
        outputs = self(batch.inputs, batch.lengths)
        return torch.stack([task.loss(outputs, batch) for task in self.tasks]).sum()

    def note_losses(self, losses: Tensor, batch: Batch) -> None:
        self.log("train/loss", losses, on_step=False, on_epoch=True, batch_size=len(batch.inputs), sync_dist=True)

    def validation_step(self, batch: Batch, index: int) -> None:
        outputs = self(batch.inputs, batch.lengths)
        values = {f"val/{task.name}": task.loss(outputs, batch) for task in self.tasks}
        values["val/loss"] = torch.stack(list(values.values())).sum()
        if self.schedule.criterion == "error":
            errors = {f"val/{task.name}/error": error_rate(task, outputs, batch) for task in self.tasks}
            values |= errors
            values["val/error"] = torch.stack(list(errors.values())).mean()
        self.log_dict(values, batch_size=len(batch.inputs), sync_dist=True)

    def test_step(self, batch: Batch, index: int) -> None:
        outputs = self(batch.inputs, batch.lengths)
        errors = {f"test/{task.name}/error": error_rate(task, outputs, batch) for task in self.tasks}
        self.log_dict(errors, batch_size=len(batch.inputs), sync_dist=True)

    def on_train_epoch_start(self) -> None:
        """Seeding by epoch makes a resumed run the same as an unbroken one."""
        torch.manual_seed(self.seed * SEEDS_A_RUN + self.current_epoch + (self.global_rank << 48))

    def on_train_epoch_end(self) -> None:
        self.best_epoch.fill_(self.current_epoch + 1)

    def _optimiser(self) -> torch.optim.Optimizer:
        schedule = self.schedule
        parameters = [parameter for parameter in self.parameters() if parameter.requires_grad]
        if schedule.optimiser == "adamw" or "front_end" not in self.network:
            is_mixed_on_gpu = self.trainer.precision == "bf16-mixed" and self.device.type == "cuda"
            # Lightning cannot clip the gradients of a fused optimiser in mixed precision.
            fused = self.trainer.precision == "32-true" or (is_mixed_on_gpu and not self.trainer.gradient_clip_val)
            return torch.optim.AdamW(parameters, schedule.rate, weight_decay=schedule.decay, fused=fused)
        dtype = torch.bfloat16 if self.trainer.precision == "bf16-mixed" else torch.float32
        return Muon(parameters, hidden_weights(self.network["front_end"]), schedule.rate, schedule.decay, dtype)

    def configure_optimizers(self) -> Any:
        """The rate follows the whole schedule, also where the trainer runs only its first epochs."""
        optimiser = self._optimiser()
        epochs = self.trainer.max_epochs or 0
        steps = self.trainer.estimated_stepping_batches * (max(self.schedule.epochs / epochs, 1) if epochs > 0 else 1)
        scheduler = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: warmed_cosine(step, steps))
        return [optimiser], [{"scheduler": scheduler, "interval": "step"}]
