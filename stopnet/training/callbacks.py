"""Callbacks for a `TrainingModule`: each head's best weights, early stopping, and progress."""

import copy
import math
from collections.abc import Iterator
from typing import Any

from lightning import Callback, LightningModule, Trainer
from torch import nn

from stopnet.progress import track
from stopnet.training.module import TrainingModule


def _ours(module: LightningModule) -> TrainingModule:
    assert isinstance(module, TrainingModule)
    return module


class _ValidationWatcher(Callback):
    """Follows each head's validation loss, or error rate: its `lowest` value, and the last of the `epochs` to reach it.

    A head that has gone the schedule's `patience` without reaching its lowest is finished, though others train on. The
    weights before training count too, where the sanity check covers the whole validation set.
    """

    def __init__(self) -> None:
        self.lowest: dict[str, float] = {}
        self.epochs: dict[str, int] = {}

    def improved_parts(self, trainer: Trainer, module: TrainingModule) -> dict[str, nn.Module]:
        """Take in a validation's results, and return the parts that have reached their lowest, by their metric."""
        if trainer.sanity_checking and trainer.num_sanity_val_steps != math.inf:
            return {}
        epoch = 0 if trainer.sanity_checking else trainer.current_epoch + 1
        patience = (module.schedule.patience or math.inf) + (trainer.check_val_every_n_epoch or 1) - 1
        improved = {}
        for metric, part in module.independent_parts().items():
            value = float(trainer.callback_metrics[metric])
            if value <= self.lowest.get(metric, math.inf) and epoch - self.epochs.get(metric, epoch) <= patience:
                self.lowest[metric] = value
                self.epochs[metric] = epoch
                improved[metric] = part
        return improved

    def state_dict(self) -> dict[str, Any]:
        return {"lowest": self.lowest, "epochs": self.epochs}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)


class BestWeights(_ValidationWatcher):
    """Ends training with each head's weights from the last epoch of its own lowest validation loss, or error rate."""

    def __init__(self) -> None:
        super().__init__()
        self.weights: dict[str, dict[str, Any]] = {}

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        for metric, part in self.improved_parts(trainer, _ours(module)).items():
            self.weights[metric] = copy.deepcopy(part.state_dict())

    def on_fit_end(self, trainer: Trainer, module: LightningModule) -> None:
        module = _ours(module)
        parts = module.independent_parts()
        for metric, weights in self.weights.items():
            parts[metric].load_state_dict(weights)
        if self.epochs:
            module.best_epoch.fill_(max(self.epochs.values()))

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"weights": self.weights}


class EarlyStopping(_ValidationWatcher):
    """Stops when no head has improved for the schedule's `patience` in epochs."""

    def _check(self, trainer: Trainer, module: TrainingModule, epochs_done: int) -> None:
        patience = module.schedule.patience
        if patience is not None and self.epochs and epochs_done - max(self.epochs.values()) >= patience:
            trainer.should_stop = True

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        """A run that had stopped stays stopped when it resumes."""
        self._check(trainer, _ours(module), trainer.current_epoch)

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.improved_parts(trainer, _ours(module))
        if not trainer.sanity_checking:
            self._check(trainer, _ours(module), trainer.current_epoch + 1)


class Progress(Callback):
    """Counts steps on stopnet's own display, under the bars of folds and experiments."""

    def __init__(self) -> None:
        self.steps: Iterator[int] = iter(())

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.is_global_zero:
            remaining = range(trainer.global_step, int(trainer.estimated_stepping_batches))
            self.steps = track(remaining, _ours(module).description)

    def on_train_batch_start(self, *_: Any) -> None:
        next(self.steps, None)

    def on_train_end(self, *_: Any) -> None:
        self.steps = iter(())

    def on_exception(self, *_: Any) -> None:
        self.steps = iter(())
