"""The table from phones to articulatory features, and the frame labels that follow from it."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from stopnet.corpus.phones import PhoneSet
from stopnet.corpus.utterance import Utterance
from stopnet.errors import StopnetError, require
from stopnet.files import read_text

TABLE = Path(__file__).with_suffix(".csv")
UNSCORED = -1
# A continuous score is a two-value task that is trained on these extremes alone.
CONTINUA = {"height": ("high-low", "low", "high"), "backness": ("fr-back", "front", "back")}


@dataclass(frozen=True)
class FeatureTable:
    """Each phone's value of each feature. An empty value is neither trained on nor scored."""

    features: tuple[str, ...]
    rows: dict[str, tuple[str, ...]]

    @property
    def labels(self) -> dict[str, list[str]]:
        """Each feature's values. A continuum's are its low end, then its high end."""
        columns = zip(self.features, zip(*self.rows.values(), strict=True), strict=True)
        return {
            name: list(CONTINUA[name][1:] if self.is_continuum(name) else dict.fromkeys(filter(None, values)))
            for name, values in columns
        }

    @property
    def saved(self) -> list[Any]:
        """As JSON, in order, for `restore`."""
        return [list(self.features), [[phone, *row] for phone, row in self.rows.items()]]

    @classmethod
    def restore(cls, saved: list[Any]) -> "FeatureTable":
        return cls(tuple(saved[0]), {phone: tuple(row) for phone, *row in saved[1]})

    def is_continuum(self, name: str) -> bool:
        return name in CONTINUA and CONTINUA[name][0] in self.features

    def with_closures(self, phones: PhoneSet) -> "FeatureTable":
        """Give closures the manner `stop-closure`."""
        require("manner" in self.features, "stop_closure needs a 'manner' column in the feature table.")
        require(phones.has_closures, "stop_closure needs labels that mark closures, as TIMIT's do.")
        at = self.features.index("manner")
        closures = {phone: row for phone, row in self.rows.items() if phones[phone].kind == "closure"}
        changed = {phone: (*row[:at], "stop-closure", *row[at + 1 :]) for phone, row in closures.items()}
        return FeatureTable(self.features, self.rows | changed)

    def with_column(self, name: str, source: str, values: dict[str, str]) -> "FeatureTable":
        """Add a feature that renames some values of `source`, and leaves the other phones unscored."""
        require(source in self.features, f"{name!r} needs a {source!r} column in the feature table.")
        at = self.features.index(source)
        rows = {phone: (*row, values.get(row[at], "")) for phone, row in self.rows.items()}
        return FeatureTable((*self.features, name), rows)

    def with_continua(self) -> "FeatureTable":
        table = self
        for name, (source, *extremes) in CONTINUA.items():
            table = table.with_column(name, source, {value: value for value in extremes})
        return table

    def targets(self) -> Tensor:
        """`(phones + 1, features)` indices into `labels`. The last row, all `UNSCORED`, is for unlabelled time."""
        labels = self.labels.values()
        rows = [*self.rows.values(), ("",) * len(self.features)]
        return torch.tensor(
            [[names.index(v) if v else UNSCORED for v, names in zip(row, labels, strict=True)] for row in rows]
        )

    def phones_at(self, utterance: Utterance, times: Tensor, phones: PhoneSet) -> Tensor:
        """The table row of the phone at each of `times` `(frames,)`, in samples; -1 where there is none."""
        index = {phones.normal(phone): row for row, phone in enumerate(self.rows)}
        rows = []
        for _, _, label in utterance.phones:
            names = [phones.normal(label), phones.bare(label), *["sil"] * (phones[label].kind == "silence")]
            row = next((index[name] for name in names if name in index), None if label else -1)
            if row is None:
                raise StopnetError(f"{utterance.path}: the phone {label!r} is not in the feature table.")
            rows.append(row)
        starts, ends = torch.tensor([(0, 0), *(phone[:2] for phone in utterance.phones)]).T.contiguous()
        at = torch.searchsorted(starts[1:], times, right=True)
        return torch.where(times < ends[at], torch.tensor([-1, *rows])[at], -1)


def read_feature_table(path: Path = TABLE) -> FeatureTable:
    """A table with a `phone` column first, then a column for each feature."""
    require(path.is_file(), f"{path}: no such feature table.")
    text = read_text(path)
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    lines = [[cell.strip() for cell in line] for line in csv.reader(io.StringIO(text, None), delimiter=delimiter)]
    header, *body = [line for line in lines if any(line)] or [[""]]
    while header and not header[-1]:
        header.pop()
    valid = len(header) > 1 and header[0].lower() == "phone" and all(header) and len(set(header)) == len(header)
    require(valid and body, f"{path}: expected a header of 'phone' and distinct feature names, then a row a phone.")
    rows: dict[str, tuple[str, ...]] = {}
    for phone, *cells in body:
        values = tuple(cells[: len(header) - 1])
        whole = len(values) == len(header) - 1 and not any(cells[len(values) :])
        require(whole, f"{path}: {phone!r} has {len(cells)} values for {len(header) - 1} features.")
        require("#NAME?" not in values, f"{path}: a spreadsheet turned a value of {phone!r} into #NAME?.")
        require(rows.setdefault(phone, values) == values, f"{path}: {phone!r} has two different rows.")
    table = FeatureTable(tuple(header[1:]), rows)
    for feature, names in table.labels.items():
        require(len(names) > 1, f"{path}: the feature {feature!r} needs at least two values.")
        distinct = len({name.casefold() for name in names}) == len(names)
        require(distinct, f"{path}: values of {feature!r} differ only in letter case: {', '.join(names)}.")
    return table
