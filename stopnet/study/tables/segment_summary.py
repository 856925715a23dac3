"""`segments.csv` at a glance: each phone's counts and typical values."""

import csv
from array import array
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from stopnet.runtime.files import from_inert

MEASURES = ("duration_ms", "cog_hz", "f1_mid_hz", "f2_mid_hz")


@dataclass
class PhoneSummary:
    """One phone's numbers of all and of `ok` rows, and the `values` of each measure that its `ok` rows have."""

    count: int = 0
    ok: int = 0
    values: dict[str, "array[float]"] = field(default_factory=lambda: {measure: array("d") for measure in MEASURES})


def summarise_segments(path: Path) -> dict[str, PhoneSummary]:
    """Read a table of segments one row at a time, since a whole study's are too many to hold."""
    phones: dict[str, PhoneSummary] = defaultdict(PhoneSummary)
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            phone = phones[from_inert(row["phone"])]
            phone.count += 1
            if row["status"] == "ok":
                phone.ok += 1
                for measure in filter(row.get, MEASURES):
                    phone.values[measure].append(float(row[measure]))
    return dict(phones)
