"""What every way of fitting heads has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol, runtime_checkable

from torch import nn

from stopnet.runtime.progress import track
from stopnet.training.examples import Examples
from stopnet.training.runtime import Runtime


class Split(NamedTuple):
    """What one fit is given, such as a fold's. `validation` holds other speakers than `train`, and may be empty."""

    train: Examples
    validation: Examples
    runtime: Runtime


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


class JointRecipe(ABC):
    """A recipe that is handed every fold of an experiment, and may fit them together."""

    @abstractmethod
    def fit_together(self, splits: Sequence[Split]) -> list[Fit]:
        """Return a fit for each of the `splits`, which must not depend on any other's rows.

        Their examples are views of one table, and their runtimes differ only in their scope.
        """

    def fit(self, train: Examples, validation: Examples, runtime: Runtime) -> Fit:
        return self.fit_together([Split(train, validation, runtime)])[0]


def fit_each(recipe: Recipe, splits: Sequence[Split]) -> Iterator[Fit]:
    """Yield a fit for each of the `splits`. A recipe that has a `fit` of its own makes each only when it is needed."""
    if isinstance(recipe, JointRecipe) and type(recipe).fit is JointRecipe.fit:
        yield from recipe.fit_together(splits)
    else:
        yield from (recipe.fit(*split) for split in track(splits, "Folds"))
