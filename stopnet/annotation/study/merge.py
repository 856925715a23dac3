"""The last stage: the folder's tables, from every saved result."""

import itertools
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from stopnet.annotation.measures import describe_column, in_table_order
from stopnet.annotation.study.folder import Index, Study
from stopnet.annotation.study.records import Entry, Result
from stopnet.files import atomic, checksum, write_csv
from stopnet.progress import say

STOPS = "stops.csv"
COLUMNS = "columns.csv"
RECORDINGS = "recordings.csv"
UNKNOWN_LABELS = "unknown_labels.csv"
UNUSED_LABELS = "unused_labels.csv"


def _keep_aside(path: Path) -> None:
    numbers = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    names = (path.with_suffix(f".kept{number}.csv") for number in numbers)
    kept = next(name for name in names if not os.path.lexists(name))
    path.rename(kept)
    say(f"{path} was edited, or this stopnet did not write it. It is kept as {kept}.")


def _write_table(study: Study, index: Index, name: str, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Replace a table only if it changes. One that is not as stopnet wrote it is first given another name."""
    path = study.directory / name
    draft = study.hidden / name
    write_csv(draft, header, rows)
    new = checksum(draft)
    old = checksum(path) if path.exists() else None
    ours = old in index.tables.get(name, [])
    if old == new and ours:
        draft.unlink()
        return
    index.tables[name] = [old, new] if old and ours else [new]
    if old not in (None, new) and not ours:
        _keep_aside(path)
    study.write_index(index)
    with atomic(path) as scratch:
        draft.replace(scratch)


def _write_list(study: Study, index: Index, name: str, header: Sequence[str], rows: Sequence[Iterable[Any]]) -> None:
    """A list of problems, which is there only while it has any."""
    path = study.directory / name
    if rows:
        _write_table(study, index, name, header, rows)
    elif path.exists() and checksum(path) in index.tables.get(name, []):
        path.unlink()


def _summary(entry: Entry, result: Result) -> list[Any]:
    labels = " ".join(path for suffix, path in entry.labels.items() if suffix != ".wrd")
    phones = result.phones if result.label_counts else ""
    return [entry.file, entry.name, labels, phones, len(result.rows), " ".join(result.notices)]


def merge(study: Study, columns: list[str], unused: Sequence[Path]) -> tuple[int, int]:
    """Write every table, and return the numbers of all rows and of `ok` rows. An empty table gets these `columns`."""
    with study.locked():
        index = study.read_index()
        entries = sorted(index.entries, key=lambda entry: Path(entry.absolute or entry.file).parts)
        parts = []
        summaries = []
        unknown = Counter[tuple[str, str]]()
        for entry in entries:
            if not entry.pruned and (result := study.read_result(entry)):
                parts.append((entry.file, Result(result.columns, result.rows)))
                summaries.append(_summary(entry, result))
                unknown.update({(label, result.phones): result.label_counts[label] for label in result.unknown_labels})
        header = in_table_order(column for _, part in parts for column in part.columns) or columns
        rows = (row for file, part in parts for row in part.named_rows(file))
        _write_table(study, index, STOPS, header, (map(row.get, header) for row in rows))
        descriptions = [(column, describe_column(column)) for column in header]
        _write_table(study, index, COLUMNS, ["column", "description"], descriptions)
        _write_table(study, index, RECORDINGS, ["file", "outputs", "labels", "phones", "stops", "notices"], summaries)
        labels = [(label, count, phones) for (label, phones), count in unknown.most_common()]
        _write_list(study, index, UNKNOWN_LABELS, ["label", "count", "phones"], labels)
        _write_list(study, index, UNUSED_LABELS, ["file"], [[str(path)] for path in unused])
    statuses = [cells[part.columns.index("status")] for _, part in parts for cells in part.rows]
    return len(statuses), statuses.count("ok")
