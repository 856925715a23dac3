"""Running many heads as one: their weights are stacked, and `torch.vmap` applies each to its own rows."""

import itertools
from collections.abc import Hashable, Sequence

import torch
from torch import Tensor, nn

from stopnet.runtime.grouping import grouped
from stopnet.training.graphs import plain_attributes


class Terms(nn.ModuleList):
    """A head whose scores are the sum of its members'. A stack can join each to any other term of its structure."""

    def forward(self, features: Tensor) -> Tensor:
        return torch.stack([term(features) for term in self]).sum(0)


def terms_of(head: nn.Module) -> list[nn.Module]:
    return list(head) if isinstance(head, Terms) else [head]


def _tensors(module: nn.Module) -> dict[str, Tensor]:
    return dict(itertools.chain(module.named_parameters(), module.named_buffers()))


def _structure(module: nn.Module) -> Hashable:
    """Return what modules must share to run as one: all but the values in their tensors."""
    shapes = tuple((name, tensor.shape, tensor.requires_grad) for name, tensor in _tensors(module).items())
    return plain_attributes(module), shapes


def _stack(tensors: Sequence[Tensor]) -> Tensor:
    return torch.stack(list(tensors)) if len(tensors) > 1 else tensors[0][None]


def _run_as_one(modules: Sequence[nn.Module], inputs: Sequence[Tensor]) -> Tensor:
    """Run `modules` of one structure, each on its own `inputs`. They share any random draws, such as a dropout's."""
    tables = [_tensors(module) for module in modules]
    stacked = {name: _stack([table[name] for table in tables]) for name in tables[0]}

    def run(tensors: dict[str, Tensor], rows: Tensor) -> Tensor:
        return torch.func.functional_call(modules[0], tensors, rows)

    return torch.vmap(run, randomness="same")(stacked, _stack(inputs))


class StackedHeads:
    """Runs any of these `heads` together. They have equally many terms, but those may differ in structure."""

    def __init__(self, heads: Sequence[nn.Module]) -> None:
        self.terms = [terms_of(head) for head in heads]
        self.kinds: dict[nn.Module, int] = {}
        for kind, alike in enumerate(grouped(itertools.chain(*self.terms), _structure).values()):
            self.kinds.update(dict.fromkeys(alike, kind))

    def __call__(self, chosen: Sequence[int], inputs: Tensor) -> Tensor:
        """Turn the `chosen` heads' `inputs` `(chosen, rows, size)` into their scores `(chosen, rows, classes)`."""
        rows_of = {term: rows for head, rows in zip(chosen, inputs, strict=True) for term in self.terms[head]}
        scores: dict[nn.Module, Tensor] = {}
        for alike in grouped(rows_of, self.kinds.__getitem__).values():
            scores.update(zip(alike, _run_as_one(alike, [rows_of[term] for term in alike]), strict=True))
        return torch.stack([scores[term] for term in rows_of]).unflatten(0, (len(chosen), -1)).sum(1)
