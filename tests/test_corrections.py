"""A user's edits to the output TextGrids hold in every later run."""

from pathlib import Path

import numpy as np
import pytest
from studies import (
    GRID,
    SPEECH,
    corrected,
    lengthen_mark,
    marks_in,
    save,
    save_marks,
    table,
    with_tier,
)
from study_steps import RESULTS, files, run

import stopnet
from stopnet.corpus.textgrid import read_textgrid, write_textgrid

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.mark.parametrize(("labels", "tier"), [(GRID, "VOT"), (None, "VOT"), (with_tier("vot", []), "VOT 2")])
def test_corrections_hold_in_every_later_run(annotator, other_detector, labels, tier):
    audio = save(Path("corpus/a.wav"), grid=labels)
    grid = RESULTS / "a.TextGrid"
    run(annotator, audio)
    clean = table(RESULTS)
    save_marks(grid, marks_in(grid, tier), tier)
    run(annotator, audio, marks="VOT" if tier == "VOT" else None)
    assert table(RESULTS) == clean

    moved, deleted, noted, *rest = marks_in(grid, tier)
    added = (0.02, 0.05, "pos: new")
    save_marks(grid, [added, (moved[0] - 0.03, moved[0], "neg"), (*noted[:2], f"{noted[2]} =creak"), *rest], tier)
    edited = grid.read_bytes()

    def check():
        rows = table(RESULTS)
        ours = [(row["burst"], row["vot_ms"], row["status"], row["note"]) for row in rows if row["source"] == "marks"]
        assert ours == [("0.02", "30.0", "ok", "new"), (str(moved[0]), "-30.0", "ok", ""), ("", "", "no mark", "")]
        assert not any(row["burst"] and deleted[0] <= float(row["burst"]) <= deleted[1] for row in rows)
        (with_note,) = [row for row in rows if row["note"] == "'=creak"]
        assert with_note["source"] == "auto" and abs(float(with_note["burst"]) - noted[0]) < 0.02
        return [row | {"note": ""} for row in rows if row["source"] == "auto"]

    run(annotator, audio)
    untouched = check()
    assert len(untouched) == len(clean) - 2 and all(row in clean for row in untouched)
    assert list(RESULTS.glob("*.TextGrid")) == [grid]
    run(other_detector, audio)
    assert [row["burst_probability"] for row in check()] != [row["burst_probability"] for row in untouched]
    assert grid.read_bytes() == edited and added[:2] in [
        mark[:2] for mark in marks_in(RESULTS / "a.stopnet.TextGrid", tier)
    ]
    grid.unlink()
    run(annotator, audio)
    assert check() == untouched


@pytest.mark.parametrize("shift", [3000, -100])
def test_corrections_follow_changed_audio_only_while_its_sounds_keep_their_times(annotator, capsys, shift):
    audio = save(Path("corpus/a.wav"), grid=None)
    run(annotator, audio)
    edit = lengthen_mark(RESULTS / "a.TextGrid")
    save(audio, np.concatenate([SPEECH / 3, np.zeros(8000)]), grid=None)
    run(annotator, audio)
    assert corrected(RESULTS) == [edit]
    save(audio, np.roll(SPEECH, shift), grid=None)
    run(annotator, audio)
    assert corrected(RESULTS) == [] and "no longer apply" in capsys.readouterr().err
    assert (RESULTS / "a.TextGrid").read_bytes().startswith(b"\xff\xfe")


def test_edits_in_two_grids_add_up_and_can_be_undone(annotator, main_run):
    audio = save(Path("corpus/a.wav"))
    first = RESULTS / "a.TextGrid"
    second = RESULTS / "a.stopnet.TextGrid"
    run(annotator, audio)
    clean = table(RESULTS)
    marks = marks_in(first)
    edits = [lengthen_mark(first)]
    run(stopnet.Annotator(main_run, frames=False), audio)
    edits += [lengthen_mark(second, 1), lengthen_mark(first, 2)]
    run(annotator, audio)
    assert corrected(RESULTS) == edits
    save_marks(first, marks)
    save_marks(second, marks)
    run(annotator, audio)
    assert table(RESULTS) == clean


def test_edits_that_are_not_corrections_get_a_notice(annotator, capsys):
    audio = save(Path("corpus/a.wav"))
    grid = RESULTS / "a.TextGrid"
    run(annotator, audio)
    clean = table(RESULTS)
    save_marks(grid, [(0.02, 0.05, ""), *marks_in(grid)])
    save_marks(grid, [(0.1, 0.2, "P")], "phones")
    run(annotator, audio)
    notices = capsys.readouterr().err
    assert "0.020 s" in notices and "edits to 'phones'" in notices
    write_textgrid(grid, GRID)
    run(annotator, audio)
    assert "removed or renamed" in capsys.readouterr().err and table(RESULTS) == clean


def test_a_window_that_stayed_open_through_a_rerun_gives_only_its_own_edits(annotator, other_detector):
    audio = save(Path("corpus/a.wav"))
    grid = RESULTS / "a.TextGrid"
    run(annotator, audio)
    in_praat = grid.read_bytes()
    run(other_detector, audio)
    assert grid.read_bytes() != in_praat
    grid.write_bytes(in_praat)
    edit = lengthen_mark(grid)
    run(other_detector, audio)
    assert corrected(RESULTS) == [edit]


def test_converted_audio_keeps_its_corrections_and_moved_audio_its_labels(annotator):
    audio = save(Path("corpus/a.flac"))
    Path("aligned").mkdir()
    audio.with_suffix(".TextGrid").rename("aligned/a.TextGrid")
    run(annotator, "corpus", "aligned")
    edit = lengthen_mark(RESULTS / "a.TextGrid")
    words = [row["word"] for row in table(RESULTS)]
    audio.unlink()
    save(audio.with_suffix(".wav"), grid=None)
    run(annotator, "corpus")
    Path("deep").mkdir()
    run(annotator, Path("corpus").rename("deep/corpus"))
    assert corrected(RESULTS) == [edit] and files() == ["deep/corpus/a.wav"]
    assert [row["word"] for row in table(RESULTS)] == words


def test_the_users_own_tier_in_their_labels_or_in_an_output(annotator, capsys):
    marked = save(Path("corpus/a.wav"), grid=with_tier("mine", [(0.02, 0.05, "pos")]))
    plain = save(Path("corpus/b.wav"))
    run(annotator, "corpus", marks="mine")
    assert "b.wav: has no tier 'mine'" in capsys.readouterr().err
    sources = {(row["file"], row["source"]) for row in table(RESULTS)}
    assert sources == {(str(marked), "marks"), (str(plain), "auto")}
    output = read_textgrid(RESULTS / "b.TextGrid")
    write_textgrid(RESULTS / "b.TextGrid", with_tier("mine", [(0.03, 0.07, "neg")], output))
    run(annotator, "corpus", marks="mine")
    assert [row["vot_ms"] for row in table(RESULTS) if row["status"] == "ok"] == ["30.0", "-40.0"]
    edit = lengthen_mark(RESULTS / "a.TextGrid")
    run(annotator, marked, marks="mine")
    assert "not your own tier" not in capsys.readouterr().err
    save(marked, grid=with_tier("mine", [(0.02, 0.06, "pos")]))
    run(annotator, marked, marks="mine")
    assert edit in corrected(RESULTS) and "not your own tier" in capsys.readouterr().err
