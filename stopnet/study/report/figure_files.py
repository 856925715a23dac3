"""Drawing a study's figures, with the user's labels, and drafting them as files for a paper."""

import base64
import unicodedata
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from stopnet.report.charts import DotPlot, LinePlot
from stopnet.report.fonts import fonts_for
from stopnet.runtime.cache import code_version, fingerprint
from stopnet.runtime.files import write_bytes
from stopnet.runtime.parallel import map_on_cores
from stopnet.study.report.groups import Comparison, name_of
from stopnet.study.store.drafts import Drafts
from stopnet.study.store.folder import Study

FOLDER = "figures"
_LONGEST_LABEL = 40  # characters
Files = dict[str, str]  # a figure's contents in base64, by their suffixes
Plot = DotPlot | LinePlot


class GroupFigures(NamedTuple):
    """Each figure as an SVG in base64 by its name, and a `notice` of anything that could not be drawn."""

    svgs: dict[str, str]
    notice: str = ""


def _factor(column: str) -> str:
    return column.replace("_", " ")


def _shortened(text: str) -> str:
    """Return text as one line, without its middle if it is long."""
    line = " ".join(unicodedata.normalize("NFC", text).split())
    half = _LONGEST_LABEL // 2
    return line if len(line) <= _LONGEST_LABEL else f"{line[:half]}…{line[-half:]}"


class Labels:
    """The labels that the figures have for the user's `texts`. One that no font can draw gets a number in brackets."""

    def __init__(self, texts: Iterable[str]) -> None:
        lines = {text: _shortened(text) for text in texts}
        self.fonts = fonts_for("".join(lines.values()))
        undrawable = [text for text, line in lines.items() if not self.fonts.can_draw(line)]
        self.numbers = {text: f"[{number}]" for number, text in enumerate(undrawable, 1)}
        self._labels = lines | self.numbers

    @classmethod
    def of(cls, comparison: Comparison) -> "Labels":
        names = (name_of(value) for levels in comparison.levels for value in levels)
        return cls([*map(_factor, comparison.columns), *names])

    def __getitem__(self, text: str) -> str:
        return self._labels[text]

    def factor(self, column: str) -> str:
        return self[_factor(column)]

    @property
    def notes(self) -> list[str]:
        """What a figure must say of its labels."""
        note = "No installed font has the script of the labels in brackets. report.html lists them."
        return [note] if self.numbers else []

    @property
    def notice(self) -> str:
        if not self.numbers:
            return ""
        key = ", ".join(f"{number} for {text}" for text, number in self.numbers.items())
        return (
            f"No font on this machine can draw some labels, so the figures have {key}. "
            "Install a font for their script, such as Noto's, and run the command again."
        )


def _files(study: Study, cache: str, plots: list[Plot], labels: Labels, cores: int) -> list[Files]:
    """Return each plot's files. The folder's `cache` has the last run's, so only plots that have changed are drawn."""
    keys = [fingerprint(code_version(), repr((plot, labels.fonts))) for plot in plots]
    files: dict[str, Files] = study.read_cached(cache) or {}
    changed = {key: plot for key, plot in zip(keys, plots, strict=True) if key not in files}
    if changed:
        from stopnet.report import dot_plots, line_plots  # matplotlib is slow to import

        def draw(plot: Plot) -> dict[str, bytes]:
            families = labels.fonts.families
            return dot_plots.draw(plot, families) if isinstance(plot, DotPlot) else line_plots.draw(plot, families)

        for contents, key in zip(map_on_cores(draw, list(changed.values()), "Drawing", cores), changed, strict=True):
            files[key] = {suffix: base64.b64encode(content).decode() for suffix, content in contents.items()}
        study.write_cached(cache, {key: files[key] for key in keys})
    return [files[key] for key in keys]


def draft_plots(drafts: Drafts, cache: str, plots: Mapping[str, Plot], labels: Labels, cores: int) -> GroupFigures:
    """Draft each of the `plots` under its name. `cache` names the file in which the folder keeps this set of them."""
    try:
        drawn = _files(drafts.study, cache, list(plots.values()), labels, cores)
    except Exception as error:  # An odd font on this machine must not cost the user their tables.
        return GroupFigures({}, f"The figures could not be drawn ({type(error).__name__}: {error}).")
    svgs = {}
    for name, files in zip(plots, drawn, strict=True):
        svgs[name] = files["svg"]
        for suffix, content in files.items():
            write_bytes(drafts.draft(f"{FOLDER}/{name}.{suffix}"), base64.b64decode(content))
    return GroupFigures(svgs, labels.notice if svgs else "")
