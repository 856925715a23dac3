"""The figures of `--by`: one for each measure, saved for a paper and shown in the report."""

import base64
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from stopnet.measuring.columns import column_title
from stopnet.report.charts import MOST_COLOURS, DotPlot, DotRow
from stopnet.report.fonts import fonts_for
from stopnet.runtime.cache import code_version, fingerprint
from stopnet.runtime.files import write_bytes
from stopnet.runtime.parallel import map_on_cores
from stopnet.study.report.groups import Comparison, Group, name_of
from stopnet.study.speakers import Speakers
from stopnet.study.store.drafts import Drafts
from stopnet.study.store.folder import Study

FOLDER = "figures"
_MOST_LINES = 60  # in a figure, where each group and each panel's name has one
_LONGEST_LABEL = 40  # characters
Files = dict[str, str]  # a figure's contents in base64, by their suffixes


class GroupFigures(NamedTuple):
    """Each measure's figure as an SVG in base64, and a `notice` of anything that could not be drawn."""

    svgs: dict[str, str]
    notice: str = ""


def _shortened(text: str) -> str:
    """Return text as one line, without its middle if it is long."""
    line = " ".join(unicodedata.normalize("NFC", text).split())
    half = _LONGEST_LABEL // 2
    return line if len(line) <= _LONGEST_LABEL else f"{line[:half]}…{line[-half:]}"


class _Labels:
    """The labels that the figures have for the user's `texts`. One that no font can draw gets a number in brackets."""

    def __init__(self, texts: Iterable[str]) -> None:
        lines = {text: _shortened(text) for text in texts}
        self.fonts = fonts_for("".join(lines.values()))
        undrawable = [text for text, line in lines.items() if not self.fonts.can_draw(line)]
        self.numbers = {text: f"[{number}]" for number, text in enumerate(undrawable, 1)}
        self._labels = lines | self.numbers

    def __getitem__(self, text: str) -> str:
        return self._labels[text]

    @property
    def notice(self) -> str:
        if not self.numbers:
            return ""
        key = ", ".join(f"{number} for {text}" for text, number in self.numbers.items())
        return (
            f"No font on this machine can draw some labels, so the figures have {key}. "
            "Install a font for their script, such as Noto's, and run the command again."
        )


def _factor(column: str) -> str:
    return column.replace("_", " ")


def _size(group: Group, measure: str, speakers: Speakers) -> str:
    stops = f"n = {group.stops_with(measure):,}"
    means = group.speaker_means[measure]
    return f"{stops}, {speakers.counted(len(means))}" if means and not speakers.are_unknown else stops


def _notes(rows: list[DotRow], speakers: Speakers, labels: _Labels) -> list[str]:
    interval = ", with its 95% interval" if any(row.interval for row in rows) else ""
    notes = [f"Small marks are each {speakers.noun}'s mean. Large ones are the mean of those{interval}."]
    if speakers.are_unknown:
        notes = ["Each mark is the mean of the pooled stops."]
    notes.append(f"n counts stops. {speakers.caveat}".strip())
    if labels.numbers:
        notes.append("No installed font has the script of the labels in brackets. report.html lists them.")
    return notes


def _has_colours(comparison: Comparison) -> bool:
    return len(comparison.columns) > 1 and len(comparison.levels[1]) <= MOST_COLOURS


def _panel_columns(comparison: Comparison) -> slice:
    return slice(2 if _has_colours(comparison) else 1, None)


def _plot(comparison: Comparison, measure: str, speakers: Speakers, labels: _Labels) -> DotPlot:
    """Lay out a measure. The first column names the lines, a second colours them if it can, and others make panels."""
    factors = [labels[_factor(column)] for column in comparison.columns]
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


def _files(study: Study, plots: list[DotPlot], labels: _Labels, cores: int) -> list[Files]:
    """Return each plot's files. The folder's cache has the last run's, so only plots that have changed are drawn."""
    keys = [fingerprint(code_version(), repr((plot, labels.fonts))) for plot in plots]
    files: dict[str, Files] = study.read_cached(FOLDER) or {}
    changed = {key: plot for key, plot in zip(keys, plots, strict=True) if key not in files}
    if changed:
        from stopnet.report.dot_plots import draw  # matplotlib is slow to import

        drawn = map_on_cores(lambda plot: draw(plot, labels.fonts.families), list(changed.values()), "Drawing", cores)
        for contents, key in zip(drawn, changed, strict=True):
            files[key] = {suffix: base64.b64encode(content).decode() for suffix, content in contents.items()}
        study.write_cached(FOLDER, {key: files[key] for key in keys})
    return [files[key] for key in keys]


def draft_figures(drafts: Drafts, comparison: Comparison, speakers: Speakers, cores: int) -> GroupFigures:
    """Draft a figure for each measure that has values."""
    count = len(comparison.groups)
    panels = {group.values[_panel_columns(comparison)] for group in comparison.groups} - {()}
    if count + len(panels) > _MOST_LINES:
        return GroupFigures(
            {}, f"The {count:,} groups are too many for a figure. Compare by a column with fewer values."
        )
    names = (name_of(value) for levels in comparison.levels for value in levels)
    labels = _Labels([*map(_factor, comparison.columns), *names])
    plots = [_plot(comparison, measure, speakers, labels) for measure in comparison.measures]
    try:
        drawn = _files(drafts.study, plots, labels, cores)
    except Exception as error:  # An odd font on this machine must not cost the user their tables.
        return GroupFigures({}, f"The figures could not be drawn ({type(error).__name__}: {error}).")
    svgs = {}
    for measure, files in zip(comparison.measures, drawn, strict=True):
        svgs[measure] = files["svg"]
        for suffix, content in files.items():
            write_bytes(drafts.draft(f"{FOLDER}/{measure}.{suffix}"), base64.b64decode(content))
    return GroupFigures(svgs, labels.notice if svgs else "")
