"""The last stage: the folder's tables and its report, from every recording's result and corrections."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from stopnet.measuring.columns import Row
from stopnet.measuring.options import Choices
from stopnet.runtime.cache import code_version, fingerprint
from stopnet.runtime.files import beside_open, csv_lines, open_table, write_csv
from stopnet.runtime.parallel import map_on_cores
from stopnet.study.corrections.entries import Correction
from stopnet.study.report import overview as report
from stopnet.study.report.figure_files import FOLDER
from stopnet.study.report.groups import ADDED, OUTCOME
from stopnet.study.report.methods import NOTED, Words
from stopnet.study.report.track_figures import draft_track_figures
from stopnet.study.store.drafts import Drafts
from stopnet.study.store.folder import Study, stamp_of
from stopnet.study.store.records import CorrectedRow
from stopnet.study.tables import summary
from stopnet.study.tables.comparing import compare_groups, draft_comparison
from stopnet.study.tables.inputs import draft_inputs, gather, report_inputs
from stopnet.study.tables.metadata import Metadata
from stopnet.study.tables.requested import SEGMENTS, draft_requested
from stopnet.study.tables.segment_summary import summarise_segments
from stopnet.study.tables.table import StudyTable
from stopnet.study.tables.trials import TRIAL_COLUMNS, MeasuredTrial
from stopnet.study.tally import Tally

STOPS = "stops.csv"
SUMMARY = "summary.csv"
REPORT = "report.html"


class TableChoices(NamedTuple):
    """What a run says of the tables: the `columns` of an empty one, any `metadata`, and the columns to compare `by`."""

    columns: list[str]
    metadata: Metadata | None
    by: list[str]


class Merged(NamedTuple):
    """The table's numbers of all and of `ok` rows, and the speakers or files that the metadata is `lacking`.

    `requested` has the number of rows of each table that was written on request, by its file's name.
    """

    rows: int
    ok_rows: int
    lacking: list[str]
    requested: dict[str, int]


def _outcome(stop: CorrectedRow) -> str:
    """Return what the user's decisions did to a stop, or an empty string."""
    if stop.change and stop.change.added:
        return ADDED
    is_noted = stop.change and stop.change.key and stop.row["note"]
    return stop.row.get("review") or (NOTED if is_noted else "")


def _stop_lines(table: StudyTable, by: Sequence[str], position: int) -> tuple[str, list[Row]]:
    """Return one recording's lines of `stops.csv`, and the cells of each row that the report needs."""
    _, result, corrected = table.recordings[position]
    rows = table.rows(position)
    needed = (*report.COLUMNS, *by, *table.tasks)
    overview = []
    for each, row in zip(corrected.applied_to(result), rows, strict=True):
        overview.append({column: row.get(column) for column in needed} | {OUTCOME: _outcome(each)})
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
        gathered = gather(study, index, cores)
        table = StudyTable(gathered.parts, chosen.metadata, chosen.columns)
        drafts = Drafts(study, index)
        rows = _draft_stops(drafts, table, chosen.by, cores)
        trials = _draft_trials(drafts, table)
        requested = draft_requested(drafts, table, cores)
        draft_inputs(drafts, gathered, tally, entries)
        speakers = table.speakers()
        comparison = compare_groups(table, chosen.by, rows, gathered.word_tables) if chosen.by else None
        figures = draft_comparison(drafts, comparison, speakers, cores)
        of_tracks = draft_track_figures(drafts, rows, comparison, requested.contours, speakers, cores)
        drafts.discard_others_in(FOLDER)
        tally.uneven_losses = comparison.uneven_losses() if comparison else []
        warnings = [speakers.warning, figures.notice, *(section.warning for section in of_tracks), *requested.warnings]
        tally.warnings = list(dict.fromkeys(filter(None, warnings)))

        lacking = table.join.lacking if table.join else []
        reasons = [missing.reason for missing in gathered.word_tables.lacking()]
        methods = gathered.methods.paragraph(rows, speakers, Words(gathered.word_tables.sources, reasons), comparison)
        inputs = report_inputs(gathered, tally, lacking, methods)
        wording = repr((inputs, speakers.noun, tally.warnings))
        key = fingerprint(code_version(), *(study.hidden / name for name in drafts.names), wording)
        stamps = [stamp_of(study.directory / name) for name in (SUMMARY, REPORT)]
        if study.read_cached("overview") != [key, stamps]:
            write_csv(drafts.draft(SUMMARY), summary.header(table.tasks), summary.summarise(rows, table.tasks))
            phones = summarise_segments(study.hidden / SEGMENTS) if SEGMENTS in requested.sizes else None
            contents = report.Contents(
                rows, gathered.sources, inputs, speakers, comparison, figures, trials, of_tracks, phones
            )
            report.write_report(drafts.draft(REPORT), study.real_directory, contents)
        drafts.publish()
        if not any(beside_open(study.directory / name).exists() for name in (SUMMARY, REPORT)):
            study.write_cached("overview", [key, [stamp_of(study.directory / name) for name in (SUMMARY, REPORT)]])
    return Merged(len(rows), sum(row["status"] == "ok" for row in rows), lacking, requested.sizes)
