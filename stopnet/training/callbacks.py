"""Callbacks for a `TrainingModule`: each head's best weights, early stopping, and progress."""

import copy
import math
from collections.abc import Iterator
from typing import Any

from lightning import Callback, LightningModule, Trainer

from stopnet.progress import track
from stopnet.training.module import TrainingModule


def _ours(module: LightningModule) -> TrainingModule:
    assert isinstance(module, TrainingModule)
    return module


class BestWeights(Callback):
    """Ends training with each head's weights from the last epoch of its own lowest validation loss, or error rate.

    A head that has gone the schedule's `patience` without reaching its lowest is finished, though others train on. The
    weights before training count too, where the sanity check covers the whole validation set.
    """

    def __init__(self) -> None:
        self.lowest: dict[str, float] = {}
        self.epochs: dict[str, int] = {}
        self.weights: dict[str, dict[str, Any]] = {}

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.sanity_checking and trainer.num_sanity_val_steps != math.inf:
            return
        module = _ours(module)
        epoch = 0 if trainer.sanity_checking else trainer.current_epoch + 1
        patience = (module.schedule.patience or math.inf) + (trainer.check_val_every_n_epoch or 1) - 1
        for metric, part in module.independent_parts().items():
            value = float(trainer.callback_metrics[metric])
            if value <= self.lowest.get(metric, math.inf) and epoch - self.epochs.get(metric, epoch) <= patience:
                self.lowest[metric] = value
                self.epochs[metric] = epoch
                self.weights[metric] = copy.deepcopy(part.state_dict())
                module.best_epoch.fill_(epoch)

    def on_fit_end(self, trainer: Trainer, module: LightningModule) -> None:
        parts = _ours(module).independent_parts()
        for metric, weights in self.weights.items():
            parts[metric].load_state_dict(weights)

    def state_dict(self) -> dict[str, Any]:
        return {"lowest": self.lowest, "epochs": self.epochs, "weights": self.weights}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.lowest = state_dict["lowest"]
        self.epochs = state_dict["epochs"]
        self.weights = state_dict["weights"]


class EarlyStopping(Callback):
    """Stops when `BestWeights` has kept nothing new, for any head, for the schedule's `patience` in epochs."""

    def _check(self, trainer: Trainer, module: TrainingModule, epochs_done: int) -> None:
        patience = module.schedule.patience
        if patience is not None and epochs_done - int(module.best_epoch) >= patience:
            trainer.should_stop = True

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        """A run that had stopped stays stopped when it resumes."""
        self._check(trainer, _ours(module), trainer.current_epoch)

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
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
