"""A column of `stops.csv` is declared once, with all that the tables, the summary and the figures need of it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from stopnet.measuring.batch import StopBatch

Values = Tensor | Sequence[Any]


def as_cells(column: Values, digits: int | None) -> list[Any]:
    """Return values rounded to `digits`, with None for an unknown number. Without `digits`, they stay as they are."""
    values = column.tolist() if isinstance(column, Tensor) else list(column)
    if digits is None:
        return values
    digits = digits or None  # so that a whole number is written without a point
    return [round(value, digits) if value is not None and math.isfinite(value) else None for value in values]


def likeliest(probabilities: Tensor, classes: Sequence[str]) -> list[str | None]:
    """Return the likeliest class in each row of `probabilities` `(rows, classes)`, or None where they are NaN."""
    highest, indices = probabilities.max(1)
    pairs = zip(highest.isnan().tolist(), indices.tolist(), strict=True)
    return [None if is_unknown else classes[index] for is_unknown, index in pairs]


@dataclass(frozen=True)
class Column:
    """A column of the table. `compute` gives each stop's value, which is rounded to `digits` or else is text.

    `summarised` is the column's position among the measures of the summary and the groups, or 0 if they leave it out.
    A measure's `title` names it and its unit on a figure's axis. It is summarised over the rows that are ok, and
    unless it `needs_vot`, also over those that only lack a burst or a voicing onset.
    """

    name: str
    compute: Callable[[StopBatch], Values]
    digits: int | None
    description: str
    summarised: int = 0
    title: str = ""
    needs_vot: bool = True

    def cells(self, stops: StopBatch) -> list[Any]:
        """Return the column's cells, with None for an unknown number."""
        return as_cells(self.compute(stops), self.digits)
