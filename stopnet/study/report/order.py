"""The order of a column's values, which decides the order of the groups and which of them is the reference."""

import contextlib
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from stopnet.alignment.vocabulary import load_vocabulary
from stopnet.labels.word_lists import VocabularyNames
from stopnet.measuring.columns import STATUSES
from stopnet.measuring.words import list_cells
from stopnet.phonetics.laryngeal import SERIES
from stopnet.runtime.errors import StopnetError
from stopnet.study.tables.metadata import Join

Orders = Mapping[str, Sequence[Any]]  # the values of some columns, in the order that they should have
PLACES = ("labial", "dental", "alveolar", "coronal", "retroflex", "palatal", "velar", "dorsal", "uvular")
_OWN_ORDERS: Orders = {
    "place": PLACES,
    "labelled_place": PLACES,
    "word_position": ("initial", "medial", "final"),
    "labelled_laryngeal": SERIES,
    "status": STATUSES,
}


def column_orders(vocabularies: Iterable[VocabularyNames], metadata: Join | None) -> Orders:
    """Return the orders of stopnet's own columns, and of those in the user's word lists and metadata."""
    orders: dict[str, list[Any]] = defaultdict(list)
    for names in vocabularies:
        with contextlib.suppress(StopnetError):  # Planning has reported a list that can no longer be read.
            for item in load_vocabulary(names).items:
                orders["word"] += item.words
                for column, value in list_cells(item).items():
                    orders[column].append(value)
    if metadata:
        for values in metadata.metadata.cells.values():
            for column, value in zip(metadata.columns, values, strict=True):
                orders[column].append(value)
    return {**_OWN_ORDERS, **orders}


def _natural_key(value: Any) -> tuple[float, list[Any]]:
    """Return a key that puts numbers in order of size, even as text, and then other text, with `s2` before `s10`."""
    with contextlib.suppress(ValueError):
        if math.isfinite(float(value)):
            return float(value), []
    parts = re.split(r"([0-9]{1,18})", str(value))
    return math.inf, [int(part) if position % 2 else part for position, part in enumerate(parts)]


def in_order(values: Iterable[Any], order: Sequence[Any]) -> list[Any]:
    """Return each value once: first those that are in `order`, then the others, and last the empty one."""
    present = dict.fromkeys(values)
    listed = [value for value in order if value in present]
    ordered = dict.fromkeys([*listed, *sorted(present, key=_natural_key)])
    return sorted(ordered, key=lambda value: value == "")
