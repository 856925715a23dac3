"""What every way of fitting heads has in common."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol, runtime_checkable

from torch import nn

from stopnet.training.examples import Examples
from stopnet.training.runtime import Runtime


class Fit(NamedTuple):
    """What a recipe returns.

    Args:
        heads: By system name. Each maps features `(rows, size)` to the scores of all tasks, `(rows, sum(classes))`.
        default: The name of the main one.
        notes: What the fit chose or found, for `metrics.json`.
        front_ends: By system name, any that was learned together with its head, and serves that head alone.
    """

    heads: dict[str, nn.Module]
    default: str
    notes: dict[str, Any]
    front_ends: Mapping[str, nn.Module] = MappingProxyType({})


@runtime_checkable
class Recipe(Protocol):
    """A way of fitting heads: what the `head` group of the configuration builds."""

    def fit(self, train: Examples, validation: Examples, runtime: Runtime) -> Fit:
        """`validation` holds other speakers, and may be empty."""
