"""The table from phones to articulatory features, and the frame labels that follow from it."""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from stopnet.phonetics.ipa import LETTERS, ipa_letters
from stopnet.phonetics.phones import PhoneSet
from stopnet.phonetics.utterance import Utterance
from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.files import read_table

TABLE = Path(__file__).with_suffix(".csv")
UNSCORED = -1
PAPER_FEATURES = ("manner", "place", "voice", "high-low", "fr-back", "round", "static")
# A continuous score is a two-value task that is trained on these extremes alone.
CONTINUA = {"height": ("high-low", "low", "high"), "backness": ("fr-back", "front", "back")}


@dataclass(frozen=True)
class FeatureTable:
    """A table of each phone's value of each feature. An empty value is neither trained on nor scored."""

    features: tuple[str, ...]
    rows: dict[str, tuple[str, ...]]

    @property
    def labels(self) -> dict[str, list[str]]:
        """Return each feature's values. A continuum has two: its low end, and then its high end."""
        columns = zip(self.features, zip(*self.rows.values(), strict=True), strict=True)
        return {
            name: list(CONTINUA[name][1:] if self.is_continuum(name) else dict.fromkeys(filter(None, values)))
            for name, values in columns
        }

    @property
    def saved(self) -> list[Any]:
        """Return the table as JSON lists, which keep its order, for `restore`."""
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
        """Return indices into `labels`, `(phones + 1, features)`. The last row, for unlabelled time, is `UNSCORED`."""
        labels = self.labels.values()
        rows = [*self.rows.values(), ("",) * len(self.features)]
        return torch.tensor(
            [[names.index(v) if v else UNSCORED for v, names in zip(row, labels, strict=True)] for row in rows]
        )

    def phones_at(self, utterance: Utterance, times: Tensor, phones: PhoneSet) -> Tensor:
        """Return the table row of the phone at each of `times` `(frames,)`, in samples, or -1 where there is none."""
        index = {phones.normal(phone): row for row, phone in enumerate(self.rows)}
        rows = []
        for _, _, label in utterance.phones:
            names = [f"/{letter}/" for letter in ipa_letters(label, phones)]
            names += [phones.normal(label), phones.bare(label), *["sil"] * (phones[label].kind == "silence")]
            row = next((index[name] for name in names if name in index), None if label else -1)
            if row is None:
                raise StopnetError(f"{utterance.path}: the phone {label!r} is not in the feature table.")
            rows.append(row)
        starts, ends = torch.tensor([(0, 0), *(phone[:2] for phone in utterance.phones)]).T.contiguous()
        at = torch.searchsorted(starts[1:], times, right=True)
        return torch.where(times < ends[at], torch.tensor([-1, *rows])[at], -1)


def _usual_spelling(name: str) -> str:
    """Return the paper's spelling of a feature, such as `fr-back` for `Fr Back`. Other features keep their names."""
    plain = re.sub(r"[\s_]+", "-", name.lower())
    return plain if plain in ("phone", *PAPER_FEATURES) else name


def _feature_order(name: str) -> tuple[int, str]:
    return (PAPER_FEATURES.index(name) if name in PAPER_FEATURES else len(PAPER_FEATURES), name)


def read_feature_table(path: Path = TABLE) -> FeatureTable:
    """Read a table that has a `phone` column and a column for each feature, in any order.

    The features are put in the paper's order, and any others after them by name.
    """
    require(path.is_file(), f"{path}: no such feature table.")
    header, *body = read_table(path, ["phone"]).lines or [[]]
    names = [_usual_spelling(name) for name in header]
    named = list(filter(None, names))
    valid = len(named) > 1 and len(set(named)) == len(named) and body
    require(valid, f"{path}: expected a header of 'phone' and distinct feature names, then a row a phone.")
    features = sorted(set(named) - {"phone"}, key=_feature_order)
    rows: dict[str, tuple[str, ...]] = {}
    for line in body:
        pairs = list(itertools.zip_longest(names, line))
        cells = {name: cell for name, cell in pairs if name and cell is not None}
        phone = cells.get("phone", line[0])
        whole = len(cells) == len(named) and not any(cell for name, cell in pairs if not name)
        require(whole, f"{path}: {phone!r} has {len(line) - 1} values for {len(features)} named features.")
        values = tuple(cells[feature] for feature in features)
        require("#NAME?" not in values, f"{path}: a spreadsheet turned a value of {phone!r} into #NAME?.")
        require(rows.setdefault(phone, values) == values, f"{path}: {phone!r} has two different rows.")
    table = FeatureTable(tuple(features), rows)
    for feature, labels in table.labels.items():
        require(len(labels) > 1, f"{path}: the feature {feature!r} needs at least two values.")
        distinct = len({label.casefold() for label in labels}) == len(labels)
        require(distinct, f"{path}: values of {feature!r} differ only in letter case: {', '.join(labels)}.")
    return table


def default_feature_table() -> FeatureTable:
    """Return the paper's table, plus a row such as `/ʃ/` for each IPA letter. A phone takes its first letter's row."""
    paper = read_feature_table()
    rows = {f"/{letter}/": tuple(row[feature] for feature in paper.features) for letter, row in LETTERS.items()}
    return FeatureTable(paper.features, paper.rows | rows)
