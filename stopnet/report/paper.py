"""The style of all figures for a paper, and their files in SVG and PDF. The same data give the same bytes."""

import io
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure

_MARGIN = 0.08  # inches
# These are Okabe and Ito's colours, which colour-blind readers can tell apart. The shapes do the same in grey print.
STYLES = [("#0072b2", "o"), ("#d55e00", "s"), ("#009e73", "^"), ("#cc79a7", "D"), ("#e69f00", "v"), ("#000000", "P")]
_SETTINGS = {
    "font.size": 9,
    "text.parse_math": False,
    "axes.formatter.useoffset": False,
    "svg.hashsalt": "stopnet",
    "pdf.fonttype": 42,  # Many journals refuse Type 3 fonts.
}
_UNDATED: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def files_of(make_figure: Callable[[], Figure], families: Sequence[str]) -> dict[str, bytes]:
    """Return a figure's files by their suffixes. Its text is set in the first of the font `families` that has it."""
    defaults = {name: value for name, value in matplotlib.rcParamsDefault.items() if name != "backend"}
    settings: Any = defaults | _SETTINGS | {"font.family": list(families)}
    files = {}
    with matplotlib.rc_context(settings):
        figure = make_figure()
        bounds = figure.get_tightbbox().padded(_MARGIN)
        for suffix, metadata in _UNDATED.items():
            file = io.BytesIO()
            figure.savefig(file, format=suffix, metadata=metadata, bbox_inches=bounds)
            files[suffix] = file.getvalue()
    return files
