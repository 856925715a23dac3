"""The last stage: the folder's tables and its report, from every recording's result and corrections."""

import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from stopnet.alignment.scripts import PHONE_TIER, TRANSCRIPT
from stopnet.cache import code_version, fingerprint
from stopnet.corpus.discovery import file_identity
from stopnet.corpus.pairing import TRANSCRIPTS
from stopnet.corpus.utterance import SAMPLE_RATE
from stopnet.files import beside_open, checksum, replace_unless_open, write_csv
from stopnet.grouping import grouped
from stopnet.measuring.columns import Row, describe_column, in_table_order
from stopnet.progress import say
from stopnet.study import report, summary
from stopnet.study.account import Account
from stopnet.study.entries import Correction, in_force
from stopnet.study.folder import Study, keep_aside, stamp_of
from stopnet.study.gallery import Source
from stopnet.study.ledger import Ledger
from stopnet.study.ledger_file import cells_of
from stopnet.study.metadata import Join, Metadata
from stopnet.study.options import Choices
from stopnet.study.records import Corrected, Index, KnownRecording, Result
from stopnet.study.vocabulary import LACKING_COLUMNS, PRONUNCIATION_COLUMNS, Vocabulary
from stopnet.study.words import DESCRIPTIONS, ClipRepetitions

STOPS = "stops.csv"
SUMMARY = "summary.csv"
REPORT = "report.html"
PRONUNCIATIONS = "pronunciations.csv"
_WAITING_COLUMNS = ["number", "file", "speaker", "stop", "decision", "note", "who", "when"]


class Merged(NamedTuple):
    """The table's numbers of all and of `ok` rows, and the speakers or files that the metadata is `lacking`."""

    rows: int
    ok_rows: int
    lacking: list[str]


@dataclass
class _Gathered:
    """What the tables need of every recording. Each of `parts` holds only a result's rows."""

    parts: list[tuple[KnownRecording, Result, Corrected]] = field(default_factory=list)
    recordings: list[list[Any]] = field(default_factory=list)
    unknown_labels: Counter[tuple[str, str]] = field(default_factory=Counter)
    sources: dict[str, Source] = field(default_factory=dict)
    placed: set[str] = field(default_factory=set)
    notices: list[str] = field(default_factory=list)
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    labelled: int = 0

    def add(self, known: KnownRecording, result: Result, corrected: Corrected) -> None:
        self.parts.append((known, result.for_tables, corrected))
        self.vocabulary.add(result)
        folder = Path(known.path).parent
        unread = (".wrd",) if result.said == TRANSCRIPT else (".wrd", *TRANSCRIPTS)
        labels = [Path(path) for suffix, path in known.labels.items() if suffix not in unread]
        label_names = " ".join(path.name if path.parent == folder else path.as_posix() for path in labels)
        phones = result.phones if result.label_counts else ""
        stops = len(result.rows) - len(result.untargeted) + sum(change.index is None for change in corrected.changes)
        notices = [*result.notices, *corrected.notices]
        said = result.said or (PHONE_TIER if result.label_counts else "")
        line = [known.file, known.name, label_names, phones, stops, " ".join(notices), known.checksum, said]
        self.recordings.append(line)
        self.unknown_labels.update({(label, phones): result.label_counts[label] for label in result.unknown_labels})
        if result.audio and result.checksum == known.checksum:
            channels = {each.speaker: each.channel for each in result.speakers}
            self.sources[known.file] = Source(Path(known.path), result.audio, channels)
        self.placed.update(corrected.placed)
        self.notices += notices
        self.labelled += bool(result.label_counts)

    def rows(self, join: Join | None) -> Iterator[Row]:
        with_repetitions = ClipRepetitions()
        for known, result, corrected in self.parts:
            for row in with_repetitions(corrected.rows(result, known.file)):
                yield row | join.cells(row, known.path) if join else row

    def waiting(self, entries: Iterable[Correction]) -> list[Correction]:
        """Rows that come from an earlier table have their corrections in them already."""
        in_old_rows = {known.checksum for known, _, _ in self.parts if known.file not in self.sources}
        unplaced = [each for each in entries if each.key not in self.placed and each.recording not in in_old_rows]
        by_recording = grouped(unplaced, lambda entry: entry.recording)
        return [each for own in by_recording.values() for each in in_force(own)]


class _Tables:
    """Files are drafted in the hidden folder. The index learns their checksums before they replace the visible ones."""

    def __init__(self, study: Study, index: Index) -> None:
        self.study = study
        self.index = index
        self.drafts: list[str] = []

    def is_ours(self, path: Path, name: str) -> bool:
        return path.exists() and checksum(path) in self.index.tables.get(name, [])

    def draft(self, name: str) -> Path:
        self.drafts.append(name)
        return self.study.hidden / name

    def draft_list(self, name: str, header: Sequence[str], rows: Sequence[Iterable[Any]]) -> None:
        """A list of problems, which is there only while it has any."""
        if rows:
            write_csv(self.draft(name), header, rows)
        elif self.is_ours(self.study.directory / name, name):
            with contextlib.suppress(PermissionError):
                (self.study.directory / name).unlink()

    def publish(self) -> None:
        """A file that stopnet did not write first gets another name."""
        changed = {}
        for name in self.drafts:
            path = self.study.directory / name
            new = checksum(self.study.hidden / name)
            old = checksum(path) if path.exists() else None
            is_ours = old in self.index.tables.get(name, [])
            if self.is_ours(beside_open(path), name):
                with contextlib.suppress(PermissionError):
                    beside_open(path).unlink()
            if old != new:
                changed[name] = old is not None and not is_ours
            if old != new or not is_ours:
                self.index.tables[name] = [old, new] if old and is_ours else [new]
        self.study.write_index(self.index)
        for name, is_users in changed.items():
            path = self.study.directory / name
            with contextlib.suppress(PermissionError):
                if is_users:
                    say(f"{path} was edited, or this stopnet did not write it. It is kept as {keep_aside(path)}.")
            replace_unless_open(self.study.hidden / name, path, keep=is_users and path.exists())
        for name in self.drafts:
            (self.study.hidden / name).unlink(missing_ok=True)


def _draft_vocabulary(tables: _Tables, vocabulary: Vocabulary, account: Account) -> None:
    """If the user has made `pronunciations.csv` their dictionary, it is an input, and the table gets another name."""
    lacking = list(vocabulary.lacking())
    tables.draft_list("missing_items.csv", LACKING_COLUMNS, lacking)
    account.lacking_items = [f"{speaker}: {word} ({reason})" for speaker, _, word, reason in lacking]
    account.unknown_words = [word for word, phones, _ in vocabulary.pronunciations if not phones]
    choices = [tables.index.options, *(each.options or {} for each in tables.index.recordings)]
    dictionaries = {file_identity(Path(name)) for name in {each.get("dictionary") for each in choices} if name}
    is_an_input = file_identity(tables.study.directory / PRONUNCIATIONS) in dictionaries
    name = "pronunciations.used.csv" if is_an_input else PRONUNCIATIONS
    tables.draft_list(name, PRONUNCIATION_COLUMNS, vocabulary.pronunciations)


def _report_inputs(gathered: _Gathered, account: Account, lacking: list[str]) -> report.Inputs:
    problems = {
        "Skipped in the last run": account.skipped,
        "Corrections that wait until their sound is back": account.waiting,
        "Notices": gathered.notices,
        "Items that a speaker lacks": account.lacking_items,
        "Words without a pronunciation": account.unknown_words,
        "Duplicates": account.duplicates,
        "Recordings in which no stop was found": [line[0] for line in gathered.recordings if not line[4]],
        "Label files left unused in the last run": list(map(str, account.unused)),
        "Labels that are not in their phone set": [label for (label, _), _ in gathered.unknown_labels.most_common()],
        "Recordings that no longer exist": account.missing,
        "Not in the metadata": lacking,
    }
    return report.Inputs(gathered.labelled, len(gathered.parts) - gathered.labelled, problems)


def _gather(study: Study, index: Index) -> _Gathered:
    """The index learns the options with which each recording has been measured."""
    gathered = _Gathered()
    for position, known in sorted(
        enumerate(index.recordings), key=lambda pair: Path(pair[1].path or pair[1].file).parts
    ):
        if not known.pruned and (result := study.read_result(known)):
            gathered.add(known, result, study.read_corrected(known, result))
            index.recordings[position] = replace(known, options=result.options if result.key else known.options or {})
    return gathered


def merge(study: Study, columns: list[str], account: Account, metadata: Metadata | None, options: Choices) -> Merged:
    """Write every table and the report. An empty table gets these `columns`. `options` are the run's."""
    with study.locked():
        index = study.read_index()
        index.metadata = vars(metadata) if metadata else None
        if account.labelled or account.unlabelled:  # so that a mistake that failed everything is not remembered
            index.options = options
        gathered = _gather(study, index)
        tables = _Tables(study, index)

        header = in_table_order(column for _, result, _ in gathered.parts for column in result.columns) or columns
        descriptions = {column: describe_column(column) for column in header}
        of_words = dict.fromkeys(column for _, result, _ in gathered.parts for column in result.word_columns)
        descriptions |= {column: DESCRIPTIONS.get(column, "From your word list.") for column in of_words}
        join = Join(metadata, of_words) if metadata else None
        if join:
            descriptions |= dict.fromkeys(join.columns, f"From your metadata, by {join.metadata.key}.")
        overview: list[Row] = []

        def lines() -> Iterator[Iterable[Any]]:
            for row in gathered.rows(join):
                overview.append({column: row.get(column) for column in report.COLUMNS})
                yield map(row.get, descriptions)

        write_csv(tables.draft(STOPS), list(descriptions), lines())
        write_csv(tables.draft("columns.csv"), ["column", "description"], descriptions.items())
        header = ["file", "outputs", "labels", "phones", "stops", "notices", "recording", "phones_from"]
        write_csv(tables.draft("recordings.csv"), header, gathered.recordings)
        labels = [(label, count, phones) for (label, phones), count in gathered.unknown_labels.most_common()]
        tables.draft_list("unknown_labels.csv", ["label", "count", "phones"], labels)
        tables.draft_list("unused_labels.csv", ["file"], [[str(path)] for path in account.unused])
        tables.draft_list("duplicates.csv", ["duplicate"], [[sentence] for sentence in account.duplicates])
        _draft_vocabulary(tables, gathered.vocabulary, account)
        waiting = gathered.waiting(Ledger(study).entries)
        account.waiting = [f"{each.file} at {each.stop / SAMPLE_RATE:.3f} s ({each.decision})" for each in waiting]
        cells = [[cells_of(each)[column] for column in _WAITING_COLUMNS] for each in waiting]
        tables.draft_list("waiting_corrections.csv", _WAITING_COLUMNS, cells)

        inputs = _report_inputs(gathered, account, join.lacking if join else [])
        key = fingerprint(code_version(), study.hidden / STOPS, repr(inputs))
        stamps = [stamp_of(study.directory / name) for name in (SUMMARY, REPORT)]
        if study.read_cached("overview") != [key, stamps]:
            write_csv(tables.draft(SUMMARY), summary.HEADER, summary.summarise(overview))
            report.write_report(tables.draft(REPORT), study.real_directory.name, overview, gathered.sources, inputs)
        tables.publish()
        if not any(beside_open(study.directory / name).exists() for name in (SUMMARY, REPORT)):
            study.write_cached("overview", [key, [stamp_of(study.directory / name) for name in (SUMMARY, REPORT)]])
    return Merged(len(overview), sum(row["status"] == "ok" for row in overview), join.lacking if join else [])
