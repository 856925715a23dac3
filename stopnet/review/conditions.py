"""`--where`: conditions on the columns of `stops.csv`."""

import operator
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from stopnet.measuring.columns import Row
from stopnet.runtime.errors import StopnetError, require

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_CONDITION = re.compile(r"\s*(.+?)\s*(!=|<=|>=|==?|<|>|~)\s*(.*?)\s*", re.DOTALL)


def _number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def _text(value: Any) -> str:
    return "" if value is None else unicodedata.normalize("NFC", str(value))


def _are_equal(cell: Any, value: str) -> bool:
    return _text(cell) == _text(value) or (_number(cell) is not None and _number(cell) == _number(value))


@dataclass(frozen=True)
class Condition:
    """`=` and `!=` take values that commas part, and `~` text that the cell holds.

    Example:
        >>> Condition.parse("phone=p,t").holds({"phone": "t"}), Condition.parse("vot_ms<0").holds({"vot_ms": None})
        (True, False)
    """

    column: str
    sign: str
    value: str

    @classmethod
    def parse(cls, text: str) -> "Condition":
        match = _CONDITION.fullmatch(text)
        if match is None:
            raise StopnetError(f"--where {text!r} must be like status=doubtful, phone!=p,b, vot_ms<0 or doubt~burst.")
        condition = cls(*match.groups())
        is_usable = condition.sign not in _ORDERS or _number(condition.value) is not None
        require(is_usable, f"--where {text!r} needs a number after its {condition.sign}.")
        return condition

    def check_column(self, columns: Collection[str]) -> None:
        require(self.column in columns, f"--where: there is no column {self.column!r}. There are {', '.join(columns)}.")

    def holds(self, row: Row) -> bool:
        cell = row.get(self.column)
        if self.sign in _ORDERS:
            number = _number(cell)
            return number is not None and _ORDERS[self.sign](number, float(self.value))
        if self.sign == "~":
            return _text(self.value).casefold() in _text(cell).casefold()
        is_among = any(_are_equal(cell, value.strip()) for value in [self.value, *self.value.split(",")])
        return is_among != (self.sign == "!=")
