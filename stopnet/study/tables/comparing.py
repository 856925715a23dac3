"""The stage of merging that `--by` asks for: `groups.csv` and the figures."""

from collections.abc import Sequence

from stopnet.labels.word_lists import VocabularyNames
from stopnet.measuring.columns import Row
from stopnet.measuring.options import Options
from stopnet.study.report.figure_files import GroupFigures
from stopnet.study.report.group_figures import draft_figures
from stopnet.study.report.groups import Comparison
from stopnet.study.report.order import column_orders
from stopnet.study.speakers import Speakers
from stopnet.study.store.drafts import Drafts
from stopnet.study.tables.items import WordTables
from stopnet.study.tables.table import StudyTable

GROUPS = "groups.csv"


def compare_groups(table: StudyTable, by: Sequence[str], rows: list[Row], word_tables: WordTables) -> Comparison:
    """Group the table's `rows`, and the stops that its word lists have and its recordings lack."""
    unsaid = [table.with_metadata(row, known) for row, known in word_tables.unsaid_stops()]
    vocabularies = dict.fromkeys(VocabularyNames.of(Options(**each.result.options)) for each in table.recordings)
    return Comparison(by, [*rows, *unsaid], {**table.tasks, **column_orders(vocabularies, table.join)})


def draft_comparison(drafts: Drafts, comparison: Comparison | None, speakers: Speakers, cores: int) -> GroupFigures:
    """Draft the table and the figures of a comparison. Without one, delete any earlier table."""
    figures = GroupFigures({})
    if comparison and comparison.groups:
        lines = [comparison.cells(group, not speakers.are_unknown) for group in comparison.groups]
        header = [name for name, _ in lines[0]]
        drafts.draft_list(GROUPS, header, [[value for _, value in line] for line in lines])
        figures = draft_figures(drafts, comparison, speakers, cores)
    else:
        drafts.discard(GROUPS)
    return figures
