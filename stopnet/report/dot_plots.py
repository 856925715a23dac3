"""Drawing the means of groups as a figure for a paper.

Each group has a line of its own, so that long names and many groups stay legible. The panels lie under one another,
and share their axis. They are parts of one `Axes`, which is several times quicker to draw than one for each.
"""

import itertools
import statistics
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from stopnet.report.charts import DotPlot, DotRow
from stopnet.report.paper import STYLES, files_of
from stopnet.runtime.grouping import grouped

_WIDTH = 4.0  # inches, without the labels
_LINE_HEIGHT = 0.24  # inches
_GAP = 0.35  # lines between two values of the first factor
_DOTS_BELOW = 0.3  # lines by which the speakers' means lie under their interval, which would hide them


def _draw_row(axes: Axes, row: DotRow, height: float) -> None:
    colour, marker = STYLES[row.colour]
    if row.dots:
        heights = [height + _DOTS_BELOW] * len(row.dots)
        axes.add_line(Line2D(row.dots, heights, linestyle="", marker=marker, ms=3.5, mew=0, color=colour, alpha=0.45))
    if row.interval:
        axes.add_line(Line2D(row.interval, [height] * 2, marker="|", markersize=5, linewidth=1.1, color=colour))
    if row.mean is not None:
        axes.add_line(Line2D([row.mean], [height], marker=marker, markersize=6.5, mec="black", mew=0.6, color=colour))
    axes.text(1.02, height, row.size, transform=axes.get_yaxis_transform(), va="center", size=7.5, color="0.3")


def _draw_panels(axes: Axes, rows: Sequence[DotRow]) -> float:
    """Draw the rows from the top down, with a band for the name of each panel. Return their height in lines."""
    top = 0.0
    ticks = []
    for panel, in_panel in grouped(rows, lambda row: row.panel).items():
        if panel:
            axes.axhspan(top, top + 1, color="0.92", linewidth=0, zorder=2.2)
            axes.text(0.5, top + 0.5, panel, transform=axes.get_yaxis_transform(), ha="center", va="center")
            top += 1
        for name, named in itertools.groupby(in_panel, key=lambda row: row.name):
            top += _GAP
            heights = []
            for row in named:
                heights.append(top + 0.5)
                _draw_row(axes, row, top + 0.5)
                top += 1
            ticks.append((statistics.fmean(heights), name))
        top += _GAP
    axes.set_yticks([height for height, _ in ticks], [name for _, name in ticks])
    return top


def _figure(plot: DotPlot) -> Figure:
    figure = Figure(dpi=72)
    axes = figure.add_axes((0, 0, 1, 1))
    lines = _draw_panels(axes, plot.rows)
    figure.set_size_inches(_WIDTH, _LINE_HEIGHT * lines)
    axes.autoscale(axis="x")
    axes.set(xlabel=plot.measure, ylabel=plot.factor, ylim=(lines, 0), axisbelow=True)
    axes.locator_params(axis="x", nbins=6)
    axes.grid(axis="x", color="0.9", linewidth=0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right"]].set_visible(False)
    if plot.colours:
        handles = [Line2D([], [], color=colour, marker=marker) for colour, marker in STYLES[: len(plot.colours)]]
        place: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 3}
        axes.legend(handles, plot.colours, title=plot.colour_factor, frameon=False, **place)
    below: dict[str, Any] = {"xycoords": "axes fraction", "xytext": (0, -38), "textcoords": "offset points"}
    axes.annotate("\n".join(plot.notes), (0, 0), va="top", size=7.5, color="0.3", **below)
    return figure


def draw(plot: DotPlot, families: Sequence[str]) -> dict[str, bytes]:
    """Return the figure's files by their suffixes. Its text is set in the first of the font `families` that has it."""
    return files_of(lambda: _figure(plot), families)
