"""The batches of a stack: each fold's own rows, side by side."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from lightning import LightningDataModule
from torch import Tensor, nn

from stopnet.training.batches import EpochOrder, FixedBatches, ShuffledBatches, padded_size
from stopnet.training.data import RowData
from stopnet.training.examples import Examples
from stopnet.training.tasks import Batch

_PADDING = -1


def _padded(indices: Tensor, steps: int, width: int) -> Tensor:
    return nn.functional.pad(indices, (0, width - indices.shape[1], 0, steps - len(indices)), value=_PADDING)


class _StackedOrder:
    """Each fold's own order, padded to `(steps, folds, width)`."""

    def __init__(self, orders: Sequence[EpochOrder]) -> None:
        self.orders = orders
        self.steps = max(order.steps for order in orders)
        self.width = max(padded_size(order.rows, order.batch) for order in orders)

    def set_epoch(self, epoch: int) -> None:
        for order in self.orders:
            order.set_epoch(epoch)

    def indices(self) -> Tensor:
        return torch.stack([_padded(order.indices(), self.steps, self.width) for order in self.orders], dim=1)


class _Views:
    """One view of the same table for each fold, from all of which a batch is gathered in one piece."""

    def __init__(self, views: Sequence[Examples], device: torch.device) -> None:
        self.table = views[0].to(device)
        self.rows = nn.utils.rnn.pad_sequence([view.rows.to(device) for view in views], batch_first=True)

    def gather(self, indices: Tensor) -> Batch:
        """Gather `indices` `(folds, width)`. Padding repeats its own fold's first row, and has no target."""
        is_real = indices != _PADDING
        examples = replace(self.table, rows=self.rows.gather(1, indices.clamp(min=0)).flatten())
        targets = examples.truth.unflatten(0, indices.shape).where(is_real[..., None], -1)
        return Batch(examples.inputs().unflatten(0, indices.shape), is_real.sum(1), targets)


class StackData(LightningDataModule):
    """The batches of several `folds`, whose examples are views of one table.

    A batch's inputs are `(folds, width, size)`, and its targets `(folds, width, tasks)`. Its lengths `(folds,)` count
    each fold's real rows.
    """

    def __init__(self, folds: Sequence[RowData]) -> None:
        super().__init__()
        self.folds = folds
        self.orders = [fold.epoch_order() for fold in folds]
        self.validation_size = max(fold.validation_size for fold in folds)

    def setup(self, stage: str) -> None:
        assert self.trainer
        self.device = self.trainer.strategy.root_device
        self.train = _Views([fold.train for fold in self.folds], self.device)
        self.validation = _Views([fold.validation for fold in self.folds], self.device)
        deviations = [fold.noise for fold in self.folds if fold.noise is not None]
        self.noise = torch.stack(deviations)[:, None].to(self.device) if deviations else None

    def training_batch(self, indices: Tensor) -> Batch:
        """Folds that train alone all draw the same random numbers, so here they share one draw."""
        batch = self.train.gather(indices)
        if self.noise is not None:
            batch.inputs.addcmul_(torch.randn_like(batch.inputs[0]), self.noise)
        return batch

    def train_dataloader(self) -> ShuffledBatches:
        return ShuffledBatches(_StackedOrder(self.orders), self.training_batch, self.device)

    def val_dataloader(self) -> FixedBatches:
        sizes = torch.tensor([fold.validation_size for fold in self.folds])
        positions = torch.arange(self.validation_size)
        indices = positions.where(positions < sizes[:, None], _PADDING).to(self.device)
        return FixedBatches(indices.split(RowData.validation_batch, dim=1), self.validation.gather)
