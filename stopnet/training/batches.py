"""The order in which examples are drawn, and the iterables that Lightning takes batches from.

A `DataLoader` would send each batch's indices to the device as a list. Here an epoch's indices are uploaded once.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from stopnet.training.mixture import Mixture
from stopnet.training.tasks import Batch


def padded_size(rows: int, batch: int) -> int:
    """Return the size to which a stack pads a fold's batches of so many `rows`: a power of two, or else `batch`.

    No other fold has a say in it, so none can change the random numbers that this fold draws.
    """
    return max(min(2 ** (rows - 1).bit_length(), batch), rows)


class Order(Protocol):
    """Says which examples each step of an epoch takes. Lightning calls `set_epoch`, as it does for a sampler."""

    @property
    def steps(self) -> int: ...

    def set_epoch(self, epoch: int) -> None: ...

    def indices(self) -> Tensor:
        """Return the epoch's indices, `(steps, ...)`, on the CPU."""


@dataclass(eq=False)
class EpochOrder:
    """Deals `size` examples into batches of one size, anew each epoch. The few that are left over sit that epoch out.

    Args:
        batch: Examples in a step at most, over all `processes` together.
        mixture: With one, examples are drawn by its chances, with replacement.
        rank: The number of this process.
    """

    size: int
    batch: int
    seed: int
    mixture: Mixture | None = None
    processes: int = 1
    rank: int = 0
    epoch: int = 0

    @property
    def _draws(self) -> int:
        return self.size if self.mixture is None else self.mixture.epoch_size

    @property
    def _own_draws(self) -> int:
        return math.ceil(self._draws / self.processes)

    @property
    def rows(self) -> int:
        """The examples in each of this process's batches."""
        even_batch = self._draws // math.ceil(self._draws / self.batch)
        return max(even_batch // self.processes, 1)

    @property
    def steps(self) -> int:
        return self._own_draws // self.rows

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def indices(self) -> Tensor:
        """Return the epoch's indices, `(steps, rows)`."""
        if self.mixture is None:
            shuffled = torch.randperm(self.size, generator=torch.Generator().manual_seed(self.seed + self.epoch))
            drawn = shuffled.repeat(self.processes)[self.rank :: self.processes]  # the last few draws start over
        else:
            drawn = torch.multinomial(self.mixture.chances().double(), self._own_draws, replacement=True)
        return drawn[: self.steps * self.rows].view(self.steps, self.rows)


@dataclass(eq=False)
class ShuffledBatches:
    """The batches that `gather` makes of an epoch's indices on a `device`. Lightning looks for the name `sampler`."""

    sampler: Order
    gather: Callable[[Tensor], Batch]
    device: torch.device

    def __len__(self) -> int:
        return self.sampler.steps

    def __iter__(self) -> Iterator[Batch]:
        for indices in self.sampler.indices().to(self.device):
            yield self.gather(indices)


@dataclass(eq=False)
class FixedBatches:
    """The batches that `gather` makes of the same `indices` in every epoch."""

    indices: Sequence[Tensor]
    gather: Callable[[Tensor], Batch]

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[Batch]:
        return map(self.gather, self.indices)
