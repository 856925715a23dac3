"""The figures of `--by`: one for each measure, saved for a paper and shown in the report."""

from stopnet.measuring.columns import column_title
from stopnet.report.charts import MOST_COLOURS, DotPlot, DotRow
from stopnet.study.report.figure_files import GroupFigures, Labels, draft_plots
from stopnet.study.report.groups import Comparison, Group, name_of
from stopnet.study.speakers import Speakers
from stopnet.study.store.drafts import Drafts

_MOST_LINES = 60  # in a figure, where each group and each panel's name has one


def _size(group: Group, measure: str, speakers: Speakers) -> str:
    stops = f"n = {group.stops_with(measure):,}"
    means = group.speaker_means[measure]
    return f"{stops}, {speakers.counted(len(means))}" if means and not speakers.are_unknown else stops


def _notes(rows: list[DotRow], speakers: Speakers, labels: Labels) -> list[str]:
    interval = ", with its 95% interval" if any(row.interval for row in rows) else ""
    notes = [f"Small marks are each {speakers.noun}'s mean. Large ones are the mean of those{interval}."]
    if speakers.are_unknown:
        notes = ["Each mark is the mean of the pooled stops."]
    notes.append(f"n counts stops. {speakers.caveat}".strip())
    return [*notes, *labels.notes]


def _has_colours(comparison: Comparison) -> bool:
    return len(comparison.columns) > 1 and len(comparison.levels[1]) <= MOST_COLOURS


def _panel_columns(comparison: Comparison) -> slice:
    return slice(2 if _has_colours(comparison) else 1, None)


def _plot(comparison: Comparison, measure: str, speakers: Speakers, labels: Labels) -> DotPlot:
    """Lay out a measure. The first column names the lines, a second colours them if it can, and others make panels."""
    factors = list(map(labels.factor, comparison.columns))
    has_colours = _has_colours(comparison)
    of_panels = _panel_columns(comparison)
    rows = []
    for group in sorted(comparison.groups, key=lambda group: comparison.ranks(group)[of_panels]):
        names = [labels[name_of(value)] for value in group.values]
        panel = [f"{factor}: {name}" for factor, name in zip(factors, names, strict=True)][of_panels]
        mean, *ends = group.estimates[measure]
        row = DotRow(
            name=names[0],
            colour=comparison.ranks(group)[1] if has_colours else 0,
            panel=", ".join(panel),
            dots=[] if speakers.are_unknown else list(group.speaker_means[measure].values()),
            mean=mean,
            interval=[end for end in ends if end is not None],
            size=_size(group, measure, speakers),
        )
        rows.append(row)
    return DotPlot(
        rows=rows,
        measure=column_title(measure),
        factor=factors[0],
        colour_factor=factors[1] if has_colours else "",
        colours=[labels[name_of(value)] for value in comparison.levels[1]] if has_colours else [],
        notes=_notes(rows, speakers, labels),
    )


def draft_figures(drafts: Drafts, comparison: Comparison, speakers: Speakers, cores: int) -> GroupFigures:
    """Draft a figure for each measure that has values."""
    count = len(comparison.groups)
    panels = {group.values[_panel_columns(comparison)] for group in comparison.groups} - {()}
    if count + len(panels) > _MOST_LINES:
        return GroupFigures(
            {}, f"The {count:,} groups are too many for a figure. Compare by a column with fewer values."
        )
    labels = Labels.of(comparison)
    plots = {measure: _plot(comparison, measure, speakers, labels) for measure in comparison.measures}
    return draft_plots(drafts, "figures", plots, labels, cores)
