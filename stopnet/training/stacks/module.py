"""The `LightningModule` that trains the heads of several folds at once.

Every fold keeps its own module and its own group in the optimiser, and the weights are stacked anew for each step. A
fold that has finished its epoch, or its training, is left out of the step. It then gets no gradient, so the optimiser
leaves it as it is.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from lightning.pytorch.loggers import Logger
from torch import Tensor, nn

from stopnet.training.module import TrainingModule, warmed_cosine
from stopnet.training.stacks.heads import StackedHeads
from stopnet.training.tasks import Batch, Classification, Hinge, row_errors


class StackedFold(NamedTuple):
    """One fold of a stack: the `module` that would train it alone, for so many `epochs` of so many `steps`."""

    module: TrainingModule
    epochs: int
    steps: int
    loggers: Sequence[Logger] = ()


class FoldStack(TrainingModule):
    """Trains `folds` that share their tasks and their schedule.

    `best_epoch` is `(folds,)`. Each fold's values go to its own loggers, under the names that it would use alone.
    """

    tasks: Sequence[Classification | Hinge]

    def __init__(self, folds: Sequence[StackedFold], description: str) -> None:
        first = folds[0].module
        heads = nn.ModuleList(fold.module.network["head"] for fold in folds)
        super().__init__(heads, None, first.tasks, first.schedule, first.seed, description)
        self.folds = folds
        self.stacked_heads = StackedHeads(list(heads))
        self.best_epoch = torch.zeros(len(folds), dtype=torch.long)
        self.stopped: set[int] = set()
        self.active: tuple[int, ...] = ()
        self.step_losses: dict[tuple[int, ...], list[Tensor]] = defaultdict(list)
        self.validation_sums: list[Tensor] = []
        self.validated: dict[int, dict[str, float]] = {}

    def parts_by_fold(self) -> list[dict[str, nn.Module]]:
        return [fold.module.independent_parts() for fold in self.folds]

    def validation_results(self, fold: int) -> Mapping[str, float]:
        return self.validated.get(fold, {})

    def stop(self, fold: int) -> None:
        self.stopped.add(fold)
        if len(self.stopped) == len(self.folds):
            self.trainer.should_stop = True

    def _training_at(self, step: int) -> tuple[int, ...]:
        """Return the folds that take this `step` of the current epoch."""
        unstopped = (number for number in range(len(self.folds)) if number not in self.stopped)
        epoch = self.current_epoch
        return tuple(each for each in unstopped if epoch < self.folds[each].epochs and step < self.folds[each].steps)

    def _of_active_folds(self, batch: Batch) -> Batch:
        if len(self.active) == len(self.folds):
            return batch
        return Batch._make(torch.stack([table[fold] for fold in self.active]) for table in batch if table is not None)

    def forward(self, inputs: Tensor, lengths: Tensor | None) -> Tensor:
        """Turn the inputs of the active folds, `(folds, width, size)`, into scores `(folds, width, classes)`."""
        return self.stacked_heads(self.active, inputs)

    def on_train_batch_start(self, batch: Any, index: int) -> int | None:
        self.active = self._training_at(index)
        return super().on_train_batch_start(batch, index)

    def kind_of_step(self) -> Hashable:
        """No callback of a stack changes its heads."""
        return self.active

    def training_losses(self, batch: Batch) -> Tensor:
        """Return each active fold's mean loss, `(folds,)`."""
        if not self.active:  # the fold with the longest epoch has stopped
            return torch.zeros(1, device=self.device, requires_grad=True)[:0]
        batch = self._of_active_folds(batch)
        assert batch.lengths is not None
        outputs = self(batch.inputs, None)
        by_row = torch.stack([task.row_losses(outputs, batch) for task in self.tasks]).sum(0)
        return by_row.view(len(self.active), -1).sum(1) / batch.lengths

    def note_losses(self, losses: Tensor, batch: Batch) -> None:
        self.step_losses[self.active].append(losses)

    def on_validation_epoch_start(self) -> None:
        self.active = self._training_at(0)
        self.validation_sums = []

    def validation_step(self, batch: Batch, index: int) -> None:
        """Sum each active fold's rows, its losses and its errors, as `(1 + 2 * tasks, folds)`."""
        batch = self._of_active_folds(batch)
        assert batch.lengths is not None
        outputs = self(batch.inputs, None)
        by_row = [task.row_losses(outputs, batch) for task in self.tasks]
        by_row += [row_errors(task, outputs, batch) for task in self.tasks]
        sums = torch.stack(by_row).unflatten(1, (len(self.active), -1)).sum(2, dtype=torch.float64)
        self.validation_sums.append(torch.cat([batch.lengths[None], sums]))

    def on_validation_epoch_end(self) -> None:
        totals = torch.stack(self.validation_sums).sum(0)
        means = (totals[1:] / totals[0]).T.unflatten(1, (2, -1)).tolist()
        self.validated = {fold: self._named(*values) for fold, values in zip(self.active, means, strict=True)}

    def _named(self, losses: list[float], errors: list[float]) -> dict[str, float]:
        names = [task.name for task in self.tasks]
        values = {f"val/{name}": loss for name, loss in zip(names, losses, strict=True)} | {"val/loss": sum(losses)}
        if self.schedule.criterion == "error":
            values |= {f"val/{name}/error": error for name, error in zip(names, errors, strict=True)}
            values["val/error"] = sum(errors) / len(errors)
        return values

    def on_train_epoch_end(self) -> None:
        totals: dict[int, float] = defaultdict(float)
        for active, losses in self.step_losses.items():
            for number, total in zip(active, torch.stack(losses).sum(0).tolist(), strict=True):
                totals[number] += total
        self.step_losses.clear()
        epochs_done = self.current_epoch + 1
        for number, total in totals.items():
            fold = self.folds[number]
            self.best_epoch[number].fill_(epochs_done)
            values = {"epoch": self.current_epoch, "train/loss": total / fold.steps, **self.validation_results(number)}
            for logger in fold.loggers:
                logger.log_metrics(values, epochs_done * fold.steps - 1)
                logger.save()
            if epochs_done == fold.epochs:
                self.stop(number)

    def _rate_of(self, fold: StackedFold) -> Callable[[int], float]:
        """Return the fold's own schedule, as a function of the stack's step."""
        longest = max(each.steps for each in self.folds)

        def rate(step: int) -> float:
            epoch, index = divmod(step, longest)
            return warmed_cosine(epoch * fold.steps + index, fold.steps * max(self.schedule.epochs, fold.epochs))

        return rate

    def configure_optimizers(self) -> Any:
        groups = [{"params": [each for each in fold.module.parameters() if each.requires_grad]} for fold in self.folds]
        optimiser = torch.optim.AdamW(groups, self.schedule.rate, weight_decay=self.schedule.decay, fused=True)
        scheduler = torch.optim.lr_scheduler.LambdaLR(optimiser, [self._rate_of(fold) for fold in self.folds])
        return [optimiser], [{"scheduler": scheduler, "interval": "step"}]
