"""Callbacks for a `TrainingModule`: each head's best weights, early stopping, and progress."""

import copy
import math
from collections.abc import Iterator
from typing import Any

from lightning import Callback, LightningModule, Trainer
from torch import Tensor, nn

from stopnet.runtime.progress import track
from stopnet.training.module import TrainingModule


def _ours(module: LightningModule) -> TrainingModule:
    assert isinstance(module, TrainingModule)
    return module


def _copy_of_weights(part: nn.Module) -> dict[str, Any]:
    """Cloning a tensor is several times as quick as a deep copy of it."""
    state = part.state_dict()
    return {name: value.clone() if isinstance(value, Tensor) else copy.deepcopy(value) for name, value in state.items()}


def _key(fold: int, metric: str) -> str:
    return f"{fold} {metric}"


class _ValidationWatcher(Callback):
    """Follows each head's validation loss, or error rate: its `lowest` value, and the last of the `epochs` to reach it.

    A head that has gone the schedule's `patience` without reaching its lowest is finished, though others train on. The
    weights before training count too, where the sanity check covers the whole validation set. In a stack of folds, each
    fold's heads are followed on their own.
    """

    def __init__(self) -> None:
        self.lowest: dict[str, float] = {}
        self.epochs: dict[str, int] = {}

    def improved_parts(self, trainer: Trainer, module: TrainingModule) -> dict[str, nn.Module]:
        """Take in a validation's results, and return the parts that have reached their lowest, by their key."""
        is_resuming = trainer.global_step > 0  # then the sanity check repeats the checkpoint's own validation
        if trainer.sanity_checking and (is_resuming or trainer.num_sanity_val_steps != math.inf):
            return {}
        epoch = 0 if trainer.sanity_checking else trainer.current_epoch + 1
        patience = (module.schedule.patience or math.inf) + (trainer.check_val_every_n_epoch or 1) - 1
        improved = {}
        for fold, parts in enumerate(module.parts_by_fold()):
            results = module.validation_results(fold)
            for metric, part in parts.items() if results else ():
                key = _key(fold, metric)
                value = float(results[metric])
                if value <= self.lowest.get(key, math.inf) and epoch - self.epochs.get(key, epoch) <= patience:
                    self.lowest[key] = value
                    self.epochs[key] = epoch
                    improved[key] = part
        return improved

    def best_epochs(self, module: TrainingModule) -> dict[int, int]:
        """Return the last epoch in which any head improved, for each fold that has been validated."""
        keys = [[_key(fold, metric) for metric in parts] for fold, parts in enumerate(module.parts_by_fold())]
        epochs = [[self.epochs[key] for key in of_fold if key in self.epochs] for of_fold in keys]
        return {fold: max(of_fold) for fold, of_fold in enumerate(epochs) if of_fold}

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
        for key, part in self.improved_parts(trainer, _ours(module)).items():
            self.weights[key] = _copy_of_weights(part)

    def on_fit_end(self, trainer: Trainer, module: LightningModule) -> None:
        module = _ours(module)
        for fold, parts in enumerate(module.parts_by_fold()):
            for metric, part in parts.items():
                if _key(fold, metric) in self.weights:
                    part.load_state_dict(self.weights[_key(fold, metric)])
        for fold, epoch in self.best_epochs(module).items():
            module.best_epoch.view(-1)[fold].fill_(epoch)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"weights": self.weights}


class EarlyStopping(_ValidationWatcher):
    """Stops a fold when none of its heads has improved for the schedule's `patience` in epochs."""

    def _check(self, module: TrainingModule, epochs_done: int) -> None:
        for fold, epoch in self.best_epochs(module).items():
            if epochs_done - epoch >= (module.schedule.patience or math.inf):
                module.stop(fold)

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        """A fold that had stopped stays stopped when its run resumes."""
        self._check(_ours(module), trainer.current_epoch)

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.improved_parts(trainer, _ours(module))
        if not trainer.sanity_checking:
            self._check(_ours(module), trainer.current_epoch + 1)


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
