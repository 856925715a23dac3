"""The last stage: the folder's tables and its report, from every recording's result and corrections."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from stopnet.alignment.scripts import TRANSCRIPT
from stopnet.audio.units import SAMPLE_RATE
from stopnet.corpus.discovery import file_identity
from stopnet.corpus.pairing import TRANSCRIPTS
from stopnet.measuring.columns import Row
from stopnet.measuring.options import Choices
from stopnet.runtime.cache import code_version, fingerprint
from stopnet.runtime.files import beside_open, csv_lines, open_table, write_csv
from stopnet.runtime.grouping import grouped
from stopnet.runtime.parallel import map_on_cores
from stopnet.study.corrections.entries import Correction, in_force
from stopnet.study.corrections.ledger_file import cells_of
from stopnet.study.report import overview as report
from stopnet.study.report.gallery import Source
from stopnet.study.report.groups import OUTCOME
from stopnet.study.report.methods import NOTED, Methods, Words
from stopnet.study.store.drafts import Drafts
from stopnet.study.store.folder import Study, stamp_of
from stopnet.study.store.records import Index
from stopnet.study.tables import summary
from stopnet.study.tables.comparing import compare_groups, draft_comparison
from stopnet.study.tables.items import LACKING_COLUMNS, PRONUNCIATION_COLUMNS, WordTables
from stopnet.study.tables.metadata import Metadata
from stopnet.study.tables.table import Saved, StudyTable, saved_results
from stopnet.study.tables.trials import TRIAL_COLUMNS, MeasuredTrial
from stopnet.study.tally import Tally

STOPS = "stops.csv"
SUMMARY = "summary.csv"
REPORT = "report.html"
PRONUNCIATIONS = "pronunciations.csv"
_RECORDING_COLUMNS = ["file", "outputs", "labels", "phones", "stops", "notices", "recording", "phones_from"]
_WAITING_COLUMNS = ["number", "file", "speaker", "stop", "decision", "note", "who", "when"]


class TableChoices(NamedTuple):
    """What a run says of the tables: the `columns` of an empty one, any `metadata`, and the columns to compare `by`."""

    columns: list[str]
    metadata: Metadata | None
    by: list[str]


class Merged(NamedTuple):
    """The table's numbers of all and of `ok` rows, and the speakers or files that the metadata is `lacking`."""

    rows: int
    ok_rows: int
    lacking: list[str]


def _recording_line(saved: Saved) -> list[Any]:
    known, result, corrected = saved
    folder = Path(known.path).parent
    unread = (".wrd",) if result.said == TRANSCRIPT else (".wrd", *TRANSCRIPTS)
    labels = [Path(path) for suffix, path in known.labels.items() if suffix not in unread]
    label_names = " ".join(path.name if path.parent == folder else path.as_posix() for path in labels)
    phones = result.phones if result.label_counts else ""
    stops = len(result.rows) - len(result.untargeted) + sum(change.index is None for change in corrected.changes)
    notices = " ".join([*result.notices, *corrected.notices])
    return [known.file, known.name, label_names, phones, stops, notices, known.checksum, result.said]


@dataclass
class _Gathered:
    """What the tables need of every recording."""

    parts: list[Saved] = field(default_factory=list)
    recordings: list[list[Any]] = field(default_factory=list)
    unknown_labels: Counter[tuple[str, str]] = field(default_factory=Counter)
    sources: dict[str, Source] = field(default_factory=dict)
    placed: set[str] = field(default_factory=set)
    notices: list[str] = field(default_factory=list)
    word_tables: WordTables = field(default_factory=WordTables)
    methods: Methods = field(default_factory=Methods)
    labelled: int = 0

    def add(self, saved: Saved) -> None:
        known, result, corrected = saved
        self.parts.append(saved)
        self.word_tables.add(known, result)
        self.methods.add(result)
        self.recordings.append(_recording_line(saved))
        unknown = {(label, result.phones): result.label_counts[label] for label in result.unknown_labels}
        self.unknown_labels.update(unknown)
        if result.audio and result.checksum == known.checksum:
            channels = {each.speaker: each.channel for each in result.speakers}
            self.sources[known.file] = Source(Path(known.path), result.audio, channels)
        self.placed.update(corrected.placed)
        self.notices += [*result.notices, *corrected.notices]
        self.labelled += bool(result.label_counts)

    def waiting(self, entries: Iterable[Correction]) -> list[Correction]:
        """Return the corrections that have no place. Rows from an earlier table have theirs in them already."""
        in_old_rows = {known.checksum for known, _, _ in self.parts if known.file not in self.sources}
        unplaced = [each for each in entries if each.key not in self.placed and each.recording not in in_old_rows]
        by_recording = grouped(unplaced, lambda entry: entry.recording)
        return [each for own in by_recording.values() for each in in_force(own)]


def _gather(study: Study, index: Index, cores: int) -> _Gathered:
    """Read every result. The index learns from them the options with which each recording has been measured."""
    gathered = _Gathered()
    measured = {}
    for saved in saved_results(study, index, with_labels=False, cores=cores):
        gathered.add(saved)
        options = saved.result.options if saved.result.key else saved.known.options or {}
        measured[saved.known.number] = replace(saved.known, options=options)
    index.recordings = [measured.get(known.number, known) for known in index.recordings]
    return gathered


def _stop_lines(table: StudyTable, by: Sequence[str], position: int) -> tuple[str, list[Row]]:
    """Return one recording's lines of `stops.csv`, and the cells of each row that the report needs."""
    _, result, corrected = table.recordings[position]
    rows = table.rows(position)
    overview = []
    for each, row in zip(corrected.applied_to(result), rows, strict=True):
        outcome = (each.change.outcome or NOTED) if each.change else ""
        overview.append({column: row.get(column) for column in (*report.COLUMNS, *by)} | {OUTCOME: outcome})
    return csv_lines(map(row.get, table.descriptions) for row in rows), overview


def _draft_stops(drafts: Drafts, table: StudyTable, by: Sequence[str], cores: int) -> list[Row]:
    """Draft `stops.csv` and `columns.csv`, and return the cells of each row that the report needs."""
    overview: list[Row] = []
    parts = map_on_cores(functools.partial(_stop_lines, table, by), range(len(table.recordings)), "Merging", cores)
    with open_table(drafts.draft(STOPS), list(table.descriptions)) as file:
        for (lines, rows), saved in zip(parts, table.recordings, strict=True):
            file.write(lines)
            overview += rows
            if table.join:
                table.join.note_lacking(rows, saved.known.path)
    write_csv(drafts.draft("columns.csv"), ["column", "description"], table.descriptions.items())
    return overview


def _draft_trials(drafts: Drafts, table: StudyTable) -> list[MeasuredTrial]:
    trials = []
    for known, result, corrected in (each for each in table.recordings if each.result.trials):
        rows = defaultdict(list)
        for each in corrected.applied_to(result):
            rows[each.owner, result.trial_of(each.owner, each.row)].append(each.row)
        for owner, speaker, *_ in result.speakers:
            for number, trial in enumerate(result.trials[owner], 1):
                measured = MeasuredTrial.of(known.file, speaker, number, trial, rows[owner, number])
                trials.append(measured._replace(row=table.with_metadata(measured.row, known)))
    header = [*TRIAL_COLUMNS, *(table.join.columns if table.join else ())]
    drafts.draft_list("trials.csv", header, [map(trial.row.get, header) for trial in trials])
    return trials


def _draft_word_tables(drafts: Drafts, word_tables: WordTables, tally: Tally) -> None:
    """If the user has made `pronunciations.csv` their dictionary, it is an input, and the table gets another name."""
    lacking = list(word_tables.lacking())
    drafts.draft_list("missing_items.csv", LACKING_COLUMNS, lacking)
    tally.lacking_items = [f"{speaker}: {word} ({reason})" for speaker, _, word, reason in lacking]
    tally.unknown_words = [word for word, phones, _ in word_tables.pronunciations if not phones]
    choices = [drafts.index.options, *(each.options or {} for each in drafts.index.recordings)]
    dictionaries = {file_identity(Path(name)) for name in {each.get("dictionary") for each in choices} if name}
    is_an_input = file_identity(drafts.study.directory / PRONUNCIATIONS) in dictionaries
    name = "pronunciations.used.csv" if is_an_input else PRONUNCIATIONS
    drafts.draft_list(name, PRONUNCIATION_COLUMNS, word_tables.pronunciations)


def _draft_inputs(drafts: Drafts, gathered: _Gathered, tally: Tally, entries: Sequence[Correction]) -> None:
    """Draft the tables of what became of the recordings, the labels, the words and the ledger's `entries`."""
    write_csv(drafts.draft("recordings.csv"), _RECORDING_COLUMNS, gathered.recordings)
    labels = [(label, count, phones) for (label, phones), count in gathered.unknown_labels.most_common()]
    drafts.draft_list("unknown_labels.csv", ["label", "count", "phones"], labels)
    drafts.draft_list("unused_labels.csv", ["file"], [[str(path)] for path in tally.unused])
    drafts.draft_list("duplicates.csv", ["duplicate"], [[sentence] for sentence in tally.duplicates])
    _draft_word_tables(drafts, gathered.word_tables, tally)
    waiting = gathered.waiting(entries)
    tally.waiting = [f"{each.file} at {each.stop / SAMPLE_RATE:.3f} s ({each.decision})" for each in waiting]
    cells = [[cells_of(each)[column] for column in _WAITING_COLUMNS] for each in waiting]
    drafts.draft_list("waiting_corrections.csv", _WAITING_COLUMNS, cells)


def _report_inputs(gathered: _Gathered, tally: Tally, lacking: list[str], methods: str) -> report.Inputs:
    without_stops = [
        known.file for known, result, corrected in gathered.parts if not (result.rows or corrected.changes)
    ]
    problems = {
        "Skipped in the last run": sorted(tally.skipped),
        "Corrections that wait until their sound is back": tally.waiting,
        "Notices": gathered.notices,
        "Missing items": tally.lacking_items,
        "Words without a pronunciation": tally.unknown_words,
        "Duplicates": tally.duplicates,
        "Recordings in which no stop was found": without_stops,
        "Label files left unused in the last run": list(map(str, tally.unused)),
        "Labels that are not in their phone set": [label for (label, _), _ in gathered.unknown_labels.most_common()],
        "Recordings that no longer exist": tally.missing,
        "Not in the metadata": lacking,
    }
    return report.Inputs(gathered.labelled, len(gathered.parts) - gathered.labelled, problems, methods)


def merge(
    study: Study, chosen: TableChoices, tally: Tally, options: Choices, entries: Sequence[Correction], cores: int = 1
) -> Merged:
    """Write every table and the report. `options` are the run's, and `entries` those of the ledger that it applied."""
    with study.locked():
        index = study.read_index()
        index.metadata = vars(chosen.metadata) if chosen.metadata else None
        index.by = chosen.by
        if tally.labelled or tally.unlabelled:  # so that a mistake that failed everything is not remembered
            index.options = options
        gathered = _gather(study, index, cores)
        table = StudyTable(gathered.parts, chosen.metadata, chosen.columns)
        drafts = Drafts(study, index)
        rows = _draft_stops(drafts, table, chosen.by, cores)
        trials = _draft_trials(drafts, table)
        _draft_inputs(drafts, gathered, tally, entries)
        speakers = table.speakers()
        comparison = compare_groups(table, chosen.by, rows, gathered.word_tables) if chosen.by else None
        figures = draft_comparison(drafts, comparison, speakers, cores)
        tally.uneven_losses = comparison.uneven_losses() if comparison else []
        tally.warnings = [warning for warning in (speakers.warning, figures.notice) if warning]

        lacking = table.join.lacking if table.join else []
        reasons = [line[LACKING_COLUMNS.index("reason")] for line in gathered.word_tables.lacking()]
        methods = gathered.methods.paragraph(rows, speakers, Words(gathered.word_tables.sources, reasons), comparison)
        inputs = _report_inputs(gathered, tally, lacking, methods)
        wording = repr((inputs, speakers.noun, tally.warnings))
        key = fingerprint(code_version(), *(study.hidden / name for name in drafts.names), wording)
        stamps = [stamp_of(study.directory / name) for name in (SUMMARY, REPORT)]
        if study.read_cached("overview") != [key, stamps]:
            write_csv(drafts.draft(SUMMARY), summary.HEADER, summary.summarise(rows))
            contents = report.Contents(rows, gathered.sources, inputs, speakers, comparison, figures, trials)
            report.write_report(drafts.draft(REPORT), study.real_directory, contents)
        drafts.publish()
        if not any(beside_open(study.directory / name).exists() for name in (SUMMARY, REPORT)):
            study.write_cached("overview", [key, [stamp_of(study.directory / name) for name in (SUMMARY, REPORT)]])
    return Merged(len(rows), sum(row["status"] == "ok" for row in rows), lacking)
