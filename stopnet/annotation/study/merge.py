"""The last stage: the folder's tables and its report, from every saved result."""

import itertools
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from stopnet import __version__
from stopnet.annotation import envelope
from stopnet.annotation.account import Account
from stopnet.annotation.measures import describe_column, in_table_order
from stopnet.annotation.study import report, summary
from stopnet.annotation.study.folder import Index, Study
from stopnet.annotation.study.gallery import Source
from stopnet.annotation.study.metadata import Join, Metadata
from stopnet.annotation.study.records import Entry, Result, Row
from stopnet.cache import fingerprint
from stopnet.files import atomic, checksum, write_csv
from stopnet.progress import say

STOPS = "stops.csv"
SUMMARY = "summary.csv"
COLUMNS = "columns.csv"
RECORDINGS = "recordings.csv"
UNKNOWN_LABELS = "unknown_labels.csv"
UNUSED_LABELS = "unused_labels.csv"
REPORT = "report.html"


class Merged(NamedTuple):
    """The table's numbers of all and of `ok` rows, and the speakers or files that the metadata is `lacking`."""

    rows: int
    ok_rows: int
    lacking: list[str]


@dataclass
class _Gathered:
    """What the tables need of every saved result. Each of `parts` holds only a result's rows."""

    parts: list[tuple[Entry, Result]] = field(default_factory=list)
    recordings: list[list[Any]] = field(default_factory=list)
    unknown_labels: Counter[tuple[str, str]] = field(default_factory=Counter)
    sources: dict[str, Source] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    labelled: int = 0

    def add(self, entry: Entry, result: Result) -> None:
        self.parts.append((entry, Result(result.columns, result.rows)))
        labels = " ".join(path for suffix, path in entry.labels.items() if suffix != ".wrd")
        phones = result.phones if result.label_counts else ""
        self.recordings.append([entry.file, entry.name, labels, phones, len(result.rows), " ".join(result.notices)])
        self.unknown_labels.update({(label, phones): result.label_counts[label] for label in result.unknown_labels})
        channels = {owner: channel for grid in result.grids for owner, channel in grid.channels.items()}
        channels.setdefault("", result.options.get("channel"))
        length = envelope.duration(result.audio.envelope)
        self.sources[entry.file] = Source(Path(entry.absolute), result.audio.size, length, channels)
        self.notices += result.notices
        self.labelled += bool(result.label_counts)

    def rows(self, join: Join | None = None) -> Iterator[Row]:
        for entry, part in self.parts:
            for row in part.named_rows(entry.file):
                yield row | join.cells(row, entry.absolute) if join else row


def _keep_aside(path: Path) -> None:
    numbers = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    names = (path.with_suffix(f".kept{number}{path.suffix}") for number in numbers)
    kept = next(name for name in names if not os.path.lexists(name))
    path.rename(kept)
    say(f"{path} was edited, or this stopnet did not write it. It is kept as {kept}.")


def _is_ours(study: Study, index: Index, name: str) -> bool:
    path = study.directory / name
    return path.exists() and checksum(path) in index.tables.get(name, [])


def _publish(study: Study, index: Index, name: str) -> None:
    """Replace a file by its hidden draft, if they differ. One that stopnet did not write first gets another name."""
    path = study.directory / name
    draft = study.hidden / name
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


def _write_table(study: Study, index: Index, name: str, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    write_csv(study.hidden / name, header, rows)
    _publish(study, index, name)


def _write_list(study: Study, index: Index, name: str, header: Sequence[str], rows: Sequence[Iterable[Any]]) -> None:
    """A list of problems, which is there only while it has any."""
    if rows:
        _write_table(study, index, name, header, rows)
    elif _is_ours(study, index, name):
        (study.directory / name).unlink()


def _write_overview(study: Study, index: Index, gathered: _Gathered, inputs: report.Inputs) -> None:
    """The summary and the report, unless they were made from these same rows and inputs."""
    key = fingerprint(__version__, index.tables[STOPS][-1], repr(inputs))
    if index.reported == key and _is_ours(study, index, SUMMARY) and _is_ours(study, index, REPORT):
        return
    rows = [{column: row.get(column) for column in report.COLUMNS} for row in gathered.rows()]
    _write_table(study, index, SUMMARY, summary.HEADER, summary.summarise(rows))
    report.write_report(study.hidden / REPORT, study.real_directory.name, rows, gathered.sources, inputs)
    _publish(study, index, REPORT)
    index.reported = key
    study.write_index(index)


def _inputs(gathered: _Gathered, account: Account, lacking: list[str]) -> report.Inputs:
    problems = {
        "Skipped in the last run": account.skipped,
        "Notices": gathered.notices,
        "Recordings in which no stop was found": [entry.file for entry, part in gathered.parts if not part.rows],
        "Label files left unused in the last run": list(map(str, account.unused)),
        "Labels that are not in their phone set": [label for (label, _), _ in gathered.unknown_labels.most_common()],
        "Recordings that no longer exist": account.missing,
        "Not in the metadata": lacking,
    }
    return report.Inputs(gathered.labelled, len(gathered.parts) - gathered.labelled, problems)


def merge(study: Study, columns: list[str], account: Account, metadata: Metadata | None) -> Merged:
    """Write every table and the report. An empty table gets these `columns`."""
    with study.locked():
        index = study.read_index()
        gathered = _Gathered()
        for entry in sorted(index.entries, key=lambda entry: Path(entry.absolute or entry.file).parts):
            if not entry.pruned and (result := study.read_result(entry)):
                gathered.add(entry, result)

        header = in_table_order(column for _, part in gathered.parts for column in part.columns) or columns
        descriptions = {column: describe_column(column) for column in header}
        join = Join(metadata) if metadata else None
        if metadata:
            descriptions |= dict.fromkeys(metadata.columns, f"From your metadata, by {metadata.key}.")
        header = list(descriptions)
        _write_table(study, index, STOPS, header, (map(row.get, header) for row in gathered.rows(join)))
        _write_table(study, index, COLUMNS, ["column", "description"], descriptions.items())
        header = ["file", "outputs", "labels", "phones", "stops", "notices"]
        _write_table(study, index, RECORDINGS, header, gathered.recordings)
        labels = [(label, count, phones) for (label, phones), count in gathered.unknown_labels.most_common()]
        _write_list(study, index, UNKNOWN_LABELS, ["label", "count", "phones"], labels)
        _write_list(study, index, UNUSED_LABELS, ["file"], [[str(path)] for path in account.unused])
        lacking = join.lacking if join else []
        _write_overview(study, index, gathered, _inputs(gathered, account, lacking))
    statuses = [cells[part.columns.index("status")] for _, part in gathered.parts for cells in part.rows]
    return Merged(len(statuses), statuses.count("ok"), lacking)
