"""The figures of `--tracks`, and their sections of the report: each group's contours, and the locus equations."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from stopnet.measuring.columns import Row
from stopnet.report.charts import MOST_COLOURS, Curve, LinePlot
from stopnet.report.page import Section
from stopnet.study.report.contours import POINTS, TITLES, MeanContour, mean_contour
from stopnet.study.report.figure_files import FOLDER, Labels, draft_plots
from stopnet.study.report.groups import Comparison, name_of
from stopnet.study.report.loci import Locus, locus_equations
from stopnet.study.report.order import column_orders
from stopnet.study.speakers import Speakers
from stopnet.study.store.drafts import Drafts

_LOCI = "locus_equations"
_USUAL_GROUPS = ("labelled_laryngeal", "phone", "place")
_MOST_PANELS = 24
_MOST_DOTS = 1000  # in a panel


def _usual_comparison(rows: Sequence[Row]) -> Comparison:
    """Group the rows by the first of the usual columns that tells some apart, or else by the first that has a value."""
    sizes = {column: len({row[column] for row in rows} - {"", None}) for column in _USUAL_GROUPS}
    column = max(_USUAL_GROUPS, key=lambda name: min(sizes[name], 2))
    return Comparison([column], rows, column_orders([], None))


def _size(stops: int, count: int, speakers: Speakers) -> str:
    return f"n = {stops:,}" if speakers.are_unknown else f"n = {stops:,}, {speakers.counted(count)}"


def _curve(name: str, colour: int, panel: str, mean: MeanContour, speakers: Speakers) -> Curve:
    means, lows, highs = zip(*mean.estimates, strict=True)
    band = list(zip(lows, highs, strict=True)) if mean.speakers > 1 else []
    label = f"{name} ({_size(mean.stops, mean.speakers, speakers)})"
    return Curve(label, colour, panel, list(zip(POINTS.tolist(), means, strict=True)), band, [])


def _contour_plot(
    comparison: Comparison, contours: Mapping[str, np.ndarray], track: str, speakers: Speakers, labels: Labels
) -> LinePlot:
    """Lay out a track. The first column colours the lines if it can, and the others make panels."""
    first_of_panels = 1 if len(comparison.levels[0]) <= MOST_COLOURS else 0
    curves = []
    for group in sorted(comparison.groups, key=lambda group: comparison.ranks(group)[first_of_panels:]):
        if mean := mean_contour(group.rows, contours, track):
            names = [labels[name_of(value)] for value in group.values]
            parts = [f"{labels.factor(column)}: {name}" for column, name in zip(comparison.columns, names, strict=True)]
            colour = comparison.ranks(group)[0] if first_of_panels else 0
            curves.append(_curve(names[0], colour, ", ".join(parts[first_of_panels:]), mean, speakers))
    bands = " Bands are their 95% intervals." if any(curve.band for curve in curves) else ""
    means = "the pooled stops" if speakers.are_unknown else f"each {speakers.noun}'s mean"
    notes = [f"Lines are the means of {means}.{bands}", f"n counts stops. {speakers.caveat}".strip(), *labels.notes]
    legend = labels.factor(comparison.columns[0])
    return LinePlot(curves, "Normalised time in the vowel", TITLES[track], legend, notes)


def _locus_curve(locus: Locus, colour: int, speakers: Speakers) -> Curve:
    line = [(hertz, locus.intercept + locus.slope * hertz) for hertz in (min(locus.middles), max(locus.middles))]
    equation = f"y = {locus.slope:.2f} x {'−' if locus.intercept < 0 else '+'} {abs(locus.intercept):.0f}"
    label = f"{equation}, R² = {locus.r_squared:.2f}\n{_size(len(locus.middles), locus.speakers, speakers)}"
    dots = list(zip(locus.middles, locus.onsets, strict=True))
    step = math.ceil(len(dots) / _MOST_DOTS)
    return Curve(label, colour % MOST_COLOURS, locus.place, line, [], dots[::step])


def _locus_plot(loci: Sequence[Locus], speakers: Speakers) -> LinePlot:
    curves = [_locus_curve(locus, colour, speakers) for colour, locus in enumerate(loci)]
    notes = ["Each dot is a stop. Lines are fitted by least squares to the pooled stops."]
    if any(len(locus.middles) > _MOST_DOTS for locus in loci):
        notes.append(f"A panel shows {_MOST_DOTS:,} of its stops at most.")
    return LinePlot(curves, "F2 in the vowel's middle (Hz)", "F2 at the onset of voicing (Hz)", "", notes)


def _where(name: str, svgs: Mapping[str, str]) -> str:
    return f" The figure is in {FOLDER}/{name}.svg and .pdf." if name in svgs else ""


def _contour_section(track: str, plot: LinePlot, columns: Sequence[str], svgs: Mapping[str, str]) -> Section:
    name = f"tracks_{track}"
    title = f"{TITLES[track]} through the vowel, by {' and '.join(columns)}"
    text = "Only the rows that are ok count, and tracks.csv has every frame." + _where(name, svgs)
    too_many = "The groups are too many for a figure. Compare by a column with fewer values."
    return Section(title, text, svg=svgs.get(name, ""), warning=too_many if len(plot.panels) > _MOST_PANELS else "")


def _locus_section(loci: Sequence[Locus], speakers: Speakers, svgs: Mapping[str, str]) -> Section:
    text = (
        "F2 at the onset of voicing against F2 in the vowel's middle, over the rows that are ok. "
        "The place is the label's, or without one the place that was heard, if that is sure."
    )
    lines = [
        [
            *(each.place, len(each.middles), None if speakers.are_unknown else each.speakers),
            *(f"{each.slope:.3f}", f"{each.intercept:.0f}", f"{each.r_squared:.3f}"),
        ]
        for each in loci
    ]
    header = ["place", "stops", speakers.plural, "slope", "intercept (Hz)", "R²"]
    return Section("Locus equations", text + _where(_LOCI, svgs), header, lines, svg=svgs.get(_LOCI, ""))


def draft_track_figures(
    drafts: Drafts,
    rows: Sequence[Row],
    comparison: Comparison | None,
    contours: Mapping[str, np.ndarray],
    speakers: Speakers,
    cores: int,
) -> list[Section]:
    """Draft the figures, and return their sections. The `contours` are those of the stops that are ok."""
    if not contours:
        return []
    comparison = comparison or _usual_comparison([row for row in rows if row["token_id"] in contours])
    labels = Labels.of(comparison)
    by_track = {track: _contour_plot(comparison, contours, track, speakers, labels) for track in TITLES}
    loci = locus_equations(rows)
    plots = {f"tracks_{track}": plot for track, plot in by_track.items()} | {_LOCI: _locus_plot(loci, speakers)}
    drawable = {name: plot for name, plot in plots.items() if 0 < len(plot.panels) <= _MOST_PANELS}
    svgs, notice = draft_plots(drafts, "track-figures", drawable, labels, cores)
    sections = [
        _contour_section(track, plot, comparison.columns, svgs) for track, plot in by_track.items() if plot.curves
    ]
    sections += [_locus_section(loci, speakers, svgs)] if loci else []
    if sections and not sections[0].warning:
        sections[0] = replace(sections[0], warning=notice)
    return sections
