"""The figures of `--by`: what they show, their fonts, and what becomes of their files."""

import base64
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import pandas
import pytest
from matplotlib import font_manager
from studies import lengthen_mark, snapshot
from study_steps import RESULTS, run, two_speakers

from stopnet.measuring.columns import MEASURES, column_title
from stopnet.report import dot_plots
from stopnet.report.charts import DotPlot, DotRow
from stopnet.report.fonts import Fonts, fonts_for
from stopnet.study.report.group_figures import draft_figures
from stopnet.study.report.groups import Comparison
from stopnet.study.speakers import Speakers
from stopnet.study.store.drafts import Drafts
from stopnet.study.store.folder import Study
from stopnet.study.store.records import Index

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
FIGURES = RESULTS / "figures"
PLOT = DotPlot(
    rows=[DotRow("t̪ʰ $x^$ <b>--", 0, "a: ɖʱ", [10.0, 30.0], 20.0, [-107.0, 147.0], "n = 2")],
    measure="VOT (ms)",
    factor="phone",
    colour_factor="group",
    colours=["k͡p"],
    notes=["A note."],
)


def drafted(columns, cells):
    """Draft the figures of stops that have only a VOT, and these `cells` in the `columns`."""
    stop = dict.fromkeys(MEASURES) | {"speaker": "ann", "status": "ok", "vot_ms": 10.0}
    comparison = Comparison(columns, [stop | dict(zip(columns, each, strict=True)) for each in cells], {})
    return draft_figures(Drafts(Study(RESULTS), Index()), comparison, Speakers(), cores=1)


@pytest.mark.filterwarnings("error::UserWarning")  # as matplotlib gives for a glyph that it lacks
def test_a_figure_has_the_same_bytes_whatever_the_time_and_the_users_style(monkeypatch):
    families = fonts_for(repr(PLOT)).families
    files = dot_plots.draw(PLOT, families)
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True, "svg.fonttype": "none"}):
        assert dot_plots.draw(PLOT, families) == files
    assert files["pdf"].startswith(b"%PDF") and b"/Type3" not in files["pdf"]
    assert "b" not in {element.tag.rpartition("}")[2] for element in ElementTree.fromstring(files["svg"]).iter()}


def test_the_axis_holds_the_whole_interval():
    (axes,) = dot_plots._figure(replace(PLOT, rows=[PLOT.rows[0]._replace(name="t")])).axes
    low, high = axes.get_xlim()
    assert low < -107 and high > 147 and (axes.get_xlabel(), axes.get_ylabel()) == ("VOT (ms)", "phone")


def test_every_measure_has_a_title_with_its_unit():
    units = {"ms": "(ms)", "hz": "(Hz)"}
    for measure in MEASURES:
        assert column_title(measure) != measure
        assert column_title(measure).endswith(units.get(measure.rpartition("_")[2], ""))


def test_a_second_factor_gives_colours_and_others_give_panels(plots):
    drafted(["x", "y", "z"], [("a", "m", 2), ("a", "n", 1), ("b", "m", 1)])
    drafted(["x", "y"], [("a", k) for k in range(7)])
    coloured, panelled = plots
    assert [row[:3] for row in coloured.rows] == [("a", 1, "z: 1"), ("b", 0, "z: 1"), ("a", 0, "z: 2")]
    assert (coloured.colour_factor, coloured.colours) == ("y", ["m", "n"])
    assert [row.panel for row in panelled.rows] == [f"y: {k}" for k in range(7)] and not panelled.colours


def test_hundreds_of_groups_get_a_notice_and_no_figure(plots):
    assert "300 groups are too many" in drafted(["word"], [[k] for k in range(300)]).notice and not plots


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_script_is_drawn_in_an_installed_font_or_else_gets_a_notice(monkeypatch):
    installed = Path(matplotlib.get_data_path(), "fonts", "ttf", "STIXGeneral.ttf")
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [str(installed), __file__])
    assert fonts_for("t̪ʰ ɖʱ k͡p ʈː") == Fonts()
    assert fonts_for("𝐀 क") == Fonts(("DejaVu Sans", "STIXGeneral"), "क")
    svgs, notice = drafted(["word"], [["𝐀"], ["कमल"], ["普通话"]])
    assert "[1] for कमल, [2] for 普通话." in notice and b"<!-- [2] -->" in base64.b64decode(svgs["vot_ms"])


def test_a_figure_that_fails_gives_a_notice(monkeypatch):
    monkeypatch.setattr(dot_plots, "draw", lambda *_: 1 / 0)
    assert "could not be drawn (ZeroDivisionError" in drafted(["word"], [["a"]]).notice


def test_figures_follow_the_data_and_lose_no_edit(annotator, plots):
    run(annotator, *two_speakers(), by="labelled_voicing")
    assert {path.name for path in FIGURES.iterdir()} == {f"{each}.{end}" for each in MEASURES for end in ("svg", "pdf")}
    trusted = pandas.read_csv(RESULTS / "stops.csv").query("status == 'ok'").groupby("labelled_voicing")
    for row, (name, stops) in zip(plots[0].rows, trusted, strict=True):
        assert row.name == name and row.size.startswith(f"n = {len(stops)}, ")
        assert row.dots == pytest.approx(list(stops.groupby("speaker").vot_ms.mean()))
    assert base64.b64encode((FIGURES / "vot_ms.svg").read_bytes()) in (RESULTS / "report.html").read_bytes()

    before = snapshot(FIGURES)
    plots.clear()
    tally = annotator.run(["."], output=RESULTS).tally
    assert not plots and snapshot(FIGURES) == before and (tally.recordings, tally.unused) == (2, [])

    (FIGURES / "vot_ms.svg").write_text("mine", "utf-8")
    lengthen_mark(RESULTS / "ann" / "take.TextGrid")
    run(annotator)
    assert plots[0].measure == "VOT (ms)" and len(plots) < len(MEASURES)
    (FIGURES / "f0_hz.pdf").write_text("mine too", "utf-8")
    run(annotator, reset="by")
    left = {path.name: path.read_text("utf-8") for path in FIGURES.iterdir()}
    assert left == {"vot_ms.kept.svg": "mine", "f0_hz.pdf": "mine too"}


def test_annotating_imports_matplotlib_only_to_draw(annotator, plots):
    run(annotator, *two_speakers(), by="labelled_voicing")
    script = (
        "import sys, stopnet; annotator = stopnet.Annotator(device='cpu'); annotator.run([], output='results'); "
        "annotator.run([], output='results', reset='by'); print('matplotlib' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "False" and not FIGURES.exists()
