"""Drawing curves as a figure for a paper, in panels that share their axes."""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stopnet.report.charts import Curve, LinePlot
from stopnet.report.paper import STYLES, files_of

_MOST_COLUMNS = 3
_PANEL_SIZE = (3.0, 2.3)  # inches
_GAP = 0.3  # inches between two panels, without their titles and legends
_LEGEND_LINE = 0.17  # inches


def _draw_curve(axes: Axes, curve: Curve) -> None:
    colour, marker = STYLES[curve.colour]
    across, up = zip(*curve.line, strict=True)
    if curve.band:
        lows, highs = zip(*curve.band, strict=True)
        axes.fill_between(across, lows, highs, color=colour, alpha=0.12, linewidth=0)
    if curve.dots:
        axes.plot(*zip(*curve.dots, strict=True), linestyle="", marker=marker, ms=3, mew=0, color=colour, alpha=0.4)
    style: dict[str, Any] = {"color": "black"} if curve.dots else {"color": colour, "marker": marker, "markersize": 4}
    axes.plot(across, up, linewidth=1.3, label=curve.label, **style)


def _legend_lines(plot: LinePlot, curves: Sequence[Curve]) -> int:
    return bool(plot.legend) + sum(len(curve.label.splitlines()) for curve in curves)


def _figure(plot: LinePlot) -> Figure:
    """Each panel has its legend above it, since the counts differ from panel to panel, and its name above that."""
    panels = plot.panels
    columns = min(len(panels), _MOST_COLUMNS)
    rows = math.ceil(len(panels) / columns)
    width, height = _PANEL_SIZE
    legend_height = _LEGEND_LINE * max(_legend_lines(plot, curves) for curves in panels.values()) + 0.1
    above = legend_height + 2 * _GAP
    figure = Figure((columns * (width + _GAP) - _GAP, rows * (height + above) - above), dpi=72)
    grid = figure.add_gridspec(
        rows, columns, left=0, right=1, bottom=0, top=1, wspace=_GAP / width, hspace=above / height
    )
    for position, (name, curves) in enumerate(panels.items()):
        first = figure.axes[0] if position else None
        axes = figure.add_subplot(grid[position], sharex=first, sharey=first)
        for curve in curves:
            _draw_curve(axes, curve)
        axes.set_title(name, size=9, weight="bold", loc="left", pad=72 * legend_height)
        place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0, "alignment": "left"}
        axes.legend(title=plot.legend, frameon=False, fontsize=7.5, title_fontsize=8, **place)
        axes.set(xlabel=plot.across if position + columns >= len(panels) else "", axisbelow=True)
        axes.set(ylabel="" if position % columns else plot.up)
        axes.tick_params(labelleft=not position % columns)
        axes.locator_params(nbins=6)
        axes.grid(color="0.9", linewidth=0.6)
        axes.spines[["top", "right"]].set_visible(False)
    corner = figure.axes[(rows - 1) * columns]
    corner.annotate(
        "\n".join(plot.notes), (0, 0), (0, -38), "axes fraction", "offset points", va="top", size=7.5, color="0.3"
    )
    return figure


def draw(plot: LinePlot, families: Sequence[str]) -> dict[str, bytes]:
    """Return the figure's files by their suffixes. Its text is set in the first of the font `families` that has it."""
    return files_of(lambda: _figure(plot), families)
