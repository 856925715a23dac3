"""`--where`: conditions on the columns of `stops.csv`."""

import operator
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from stopnet.measuring.columns import STATUSES, Row
from stopnet.measuring.targets import is_among
from stopnet.phonetics.phones import PhoneSet
from stopnet.runtime.errors import StopnetError, require

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_CONDITION = re.compile(r"\s*(.+?)\s*(!=|<=|>=|==?|<|>|~)\s*(.*?)\s*", re.DOTALL)
_PHONE_COLUMNS = ("phone", "previous_phone", "following_phone")
_MOST_LISTED = 40  # values that a refusal lists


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
    """A condition on one column. `=` and `!=` take values that commas part, and `~` takes text that the cell holds.

    Example:
        >>> from stopnet.phonetics.phones import load_phones
        >>> Condition.parse("phone=p,t").holds({"phone": "tʰ"}, load_phones("ipa"))
        True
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

    def __str__(self) -> str:
        return f"{self.column}{self.sign}{self.value}"

    def check_column(self, columns: Collection[str]) -> None:
        require(self.column in columns, f"--where: there is no column {self.column!r}. There are {', '.join(columns)}.")

    def _matches(self, cell: Any, value: str, phones: PhoneSet) -> bool:
        if self.column in _PHONE_COLUMNS:
            return is_among(_text(cell), [value], phones)
        return _are_equal(cell, value.strip())

    def check_values(self, rows: Sequence[tuple[Row, PhoneSet]]) -> None:
        """Refuse a value that none of the `rows` has, since it is probably mistyped. A status may be any there is."""
        if self.sign not in ("=", "==", "!="):
            return
        present = {(_text(row.get(self.column)), phones.name): phones for row, phones in rows}

        def is_known(value: str) -> bool:
            is_a_status = self.column == "status" and value.strip() in STATUSES
            return is_a_status or any(self._matches(cell, value, phones) for (cell, _), phones in present.items())

        unknown = [] if is_known(self.value) else [value for value in self.value.split(",") if not is_known(value)]
        if unknown:
            cells = sorted({cell for cell, _ in present if cell})
            rest = f" and {len(cells) - _MOST_LISTED:,} more" if len(cells) > _MOST_LISTED else ""
            there_are = f"There are {', '.join(cells[:_MOST_LISTED])}{rest}." if cells else "That column is empty."
            raise StopnetError(f"--where: no stop has {self.column} {unknown[0].strip()!r}. {there_are}")

    def holds(self, row: Row, phones: PhoneSet) -> bool:
        """Say whether a row meets the condition. Its labels are read in `phones`, and match as those of `--target`."""
        cell = row.get(self.column)
        if self.sign in _ORDERS:
            number = _number(cell)
            return number is not None and _ORDERS[self.sign](number, float(self.value))
        if self.sign == "~":
            return _text(self.value).casefold() in _text(cell).casefold()
        is_named = any(self._matches(cell, value, phones) for value in [self.value, *self.value.split(",")])
        return is_named != (self.sign == "!=")
