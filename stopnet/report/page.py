"""Sections of a report, as one HTML page or as a table in the terminal."""

import base64
import contextlib
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import rich.box
from rich.console import Console
from rich.table import Column, Table

from stopnet.corpus.discovery import REPORT_CLIPS
from stopnet.report.charts import TrialPanel
from stopnet.report.panels import CLIP_DIGITS, Histogram, TokenPanel
from stopnet.runtime.files import write_bytes, write_text


@dataclass(frozen=True)
class Section:
    """Any of a paragraph, a warning, a table, and figures. `image` is a PNG and `svg` an SVG, both in base64.

    A section that `is_folded` shows only its title until the reader opens it. A command shows a section that
    `is_printed` in the terminal too. A table that `is_prose` holds words, and is aligned to the left.
    """

    title: str
    text: str = ""
    header: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()
    image: str = ""
    histograms: Sequence[Histogram] = ()
    tokens: Sequence[TokenPanel] = ()
    svg: str = ""
    trials: Sequence[TrialPanel] = ()
    warning: str = ""
    is_folded: bool = False
    is_printed: bool = False
    is_prose: bool = False

    @property
    def png(self) -> bytes:
        return base64.b64decode(self.image)


def cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.1f}"
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else str(value)


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    return environment.get_template("page.html")


def _write_clips(folder: Path, sections: Sequence[Section]) -> None:
    """Write the sound of each token's panel, and delete the clips of an earlier page."""
    sounds = {folder / panel.clip_name: panel.sound for section in sections for panel in section.tokens}
    for path, sound in sounds.items():
        write_bytes(path, sound)
    for path in set(folder.glob("[0-9a-f]" * CLIP_DIGITS + ".wav")) - set(sounds):
        with contextlib.suppress(PermissionError):  # Windows cannot delete what a browser is playing.
            path.unlink(missing_ok=True)


def write_page(path: Path, title: str, lead: str, sections: Sequence[Section], folder: Path | None = None) -> None:
    """Write a page, whose sounds go in a folder beside it, so that whoever sends the page on sends nobody's voice.

    `folder` is where the page will lie, if `path` is only a draft.
    """
    _write_clips((folder or path.parent) / REPORT_CLIPS, sections)
    write_text(path, _template().render(title=title, lead=lead, sections=sections, cell=cell, clips=REPORT_CLIPS))


def print_table(section: Section) -> None:
    table = Table(*(Column(name, overflow="fold") for name in section.header), box=rich.box.SIMPLE_HEAD)
    for row in section.rows:
        table.add_row(*map(cell, row))
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 200
    console.print(section.title, soft_wrap=True)
    console.print(table)


def print_sections(sections: Sequence[Section]) -> None:
    """Print each section that `is_printed`: its table, and then its paragraph and its warning."""
    for section in sections:
        if section.is_printed:
            if section.rows:
                print_table(section)
            print(*filter(None, [section.text, section.warning]), sep="\n", end="\n\n")
