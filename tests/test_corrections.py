"""A user's edits to the output TextGrids hold in every later run."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import parselmouth
import pytest
from encoding import encode, saved
from parselmouth.praat import call
from studies import (
    GRID,
    SPEECH,
    corrected,
    lengthen_mark,
    marks_in,
    save,
    save_marks,
    save_sentence,
    table,
    with_tier,
)
from study_steps import RESULTS, files, ledger, run, waiting

import stopnet
from stopnet.audio import excerpts
from stopnet.audio.audio import Audio
from stopnet.labels.textgrid import read_textgrid, write_textgrid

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
    assert list(RESULTS.glob("*.TextGrid")) == [grid] and grid.read_bytes() == edited
    run(other_detector, audio)
    assert [row["burst_probability"] for row in check()] != [row["burst_probability"] for row in untouched]
    assert (RESULTS / "a.kept.TextGrid").read_bytes() == edited
    assert added[:2] in [mark[:2] for mark in marks_in(grid, tier)]
    grid.unlink()
    run(annotator, audio)
    assert check() == untouched


def test_edits_add_up_and_can_be_undone(annotator, main_run):
    audio = save(Path("corpus/a.wav"))
    grid = RESULTS / "a.TextGrid"
    run(annotator, audio)
    clean = table(RESULTS)
    marks = marks_in(grid)
    edits = [lengthen_mark(grid)]
    run(stopnet.Annotator(main_run, frames=False), audio)
    edits.append(lengthen_mark(grid, 1))
    run(annotator, audio, reset="model")
    assert corrected(RESULTS) == edits
    save_marks(grid, marks)
    run(annotator, audio)
    assert table(RESULTS) == clean and [each["decision"] for each in ledger()] == 2 * ["marked"] + 2 * ["undone"]


def relabel(grid, index, label):
    marks = marks_in(grid)
    marks[index] = (*marks[index][:2], label)
    save_marks(grid, marks)


@pytest.mark.parametrize("labelled", [True, False])
def test_a_change_of_sign_keeps_the_burst(annotator, labelled):
    audio = save_sentence(Path("corpus/a.wav"), 3, labelled)
    grid = RESULTS / "a.TextGrid"
    run(annotator, audio)
    index = next(index for index, mark in enumerate(marks_in(grid)) if mark[2].startswith("neg"))
    burst = str(marks_in(grid)[index][1])

    def after(label):
        relabel(grid, index, label)
        run(annotator, audio)
        return next(row for row in table(RESULTS) if row["burst"] == burst)

    before = after(marks_in(grid)[index][2])
    positive = after("pos")
    assert positive["vot_ms"] == before["release_ms"] and positive["place"] == before["place"]
    assert positive["source"] == "marks" and marks_in(grid)[index][0] == float(burst)
    assert after("neg")["vot_ms"] == before["vot_ms"] and len(corrected(RESULTS)) == 1


def test_a_user_can_exclude_a_stop_or_doubt_it(annotator):
    audio = save(Path("corpus/a.wav"))
    grid = RESULTS / "a.TextGrid"
    run(annotator, audio)
    clean = table(RESULTS)
    unmeasured = next(row for row in clean if not row["vot_ms"])
    first, second = [index for index, mark in enumerate(marks_in(grid)) if mark[2] == "pos"][:2]
    relabel(grid, first, "Exclude: a cough")
    relabel(grid, second, "pos?")
    save_marks(grid, [*marks_in(grid), (float(unmeasured["start"]), float(unmeasured["end"]), "exclude")])
    for _ in range(2):
        run(annotator, audio)
        changed = [(row["status"], row["note"], row["doubt"]) for row in table(RESULTS) if row not in clean]
        assert sorted(changed)[:2] == [("doubtful", "", "your question mark"), ("excluded", "", unmeasured["doubt"])]
        assert sorted(changed)[2:] == [("excluded", "a cough", "")] and len(table(RESULTS)) == len(clean)
        grid.unlink()
    run(annotator, audio)
    assert {"exclude a cough", "exclude", "pos?"} <= {mark[2] for mark in marks_in(grid)}
    assert sum(int(row["excluded"]) for row in table(RESULTS, "summary.csv")) == 2


@pytest.mark.parametrize("layout", ["binary file", "chronological text file", "short text file"])
def test_an_output_that_praat_has_saved_still_says_where_it_came_from(annotator, layout):
    audio = save(Path("corpus/a.wav"))
    grid = RESULTS / "a.TextGrid"
    run(annotator, audio, frames=True)
    edit = lengthen_mark(grid)
    call(parselmouth.read(str(grid)), f"Save as {layout}", str(grid.absolute()))
    shutil.rmtree(RESULTS / ".stopnet")
    run(annotator, audio, frames=True)
    assert corrected(RESULTS) == [edit] and len(ledger()) == 1 and not list(RESULTS.glob("*.kept*"))


def test_each_speaker_of_one_recording_keeps_their_own_corrections(annotator):
    tiers = tuple(replace(GRID.tiers[1], name=f"{name} - phones") for name in "AB")
    audio = save(Path("corpus/a.wav"), grid=replace(GRID, tiers=tiers))
    run(annotator, audio)
    lengthen_mark(RESULTS / "a.TextGrid", name="B - VOT")
    run(annotator, audio)
    assert [row["speaker"] for row in table(RESULTS) if row["source"] == "marks"] == ["B"]
    save(audio, grid=replace(GRID, tiers=tiers[:1]))
    run(annotator, audio)
    assert corrected(RESULTS) == [] and [each["speaker"] for each in waiting()] == ["B"]


@pytest.mark.parametrize(("container", "codec"), [("wav", "pcm_s16le"), ("ogg", "libopus"), ("mp3", "libmp3lame")])
def test_a_correction_of_a_long_recording_decodes_only_its_own_seconds(annotator, monkeypatch, container, codec):
    monkeypatch.setattr(excerpts, "_LONG", 0)
    audio = saved(
        Path(), f"a.{container}", encode(container, codec, samples=np.concatenate([SPEECH[::-1] / 99, SPEECH]))
    )
    run(annotator, audio)
    edit = lengthen_mark(RESULTS / "a.TextGrid", index=-1)
    before = next(row for row in table(RESULTS) if row["burst"] == edit[0])
    monkeypatch.setattr(Audio, "open", None)
    run(annotator, audio)
    (after,) = [row for row in table(RESULTS) if row["source"] == "marks"]
    assert corrected(RESULTS) == [edit] and float(edit[0]) > 5
    assert float(after["burst_cog_hz"]) == pytest.approx(float(before["burst_cog_hz"]), rel=0.01)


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
    assert "has no tier 'stopnet'" in capsys.readouterr().err and table(RESULTS) == clean
    assert read_textgrid(RESULTS / "a.kept.TextGrid") == GRID and marks_in(grid)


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
    plain = save(Path("corpus/b.wav"), SPEECH / 2)
    run(annotator, "corpus", marks="mine")
    assert "b.wav: has no tier 'mine'" in capsys.readouterr().err
    sources = {(row["file"], row["source"]) for row in table(RESULTS)}
    assert sources == {(str(marked), "marks"), (str(plain), "auto")}
    output = read_textgrid(RESULTS / "b.TextGrid")
    write_textgrid(RESULTS / "b.TextGrid", with_tier("mine", [(0.03, 0.07, "neg")], output))
    run(annotator, "corpus", marks="mine")
    assert [row["vot_ms"] for row in table(RESULTS) if row["status"] == "ok"] == ["30.0", "-40.0"]
    run(annotator, "corpus", marks=None)
    assert corrected(RESULTS) == [] and marks_in(RESULTS / "b.TextGrid", "mine") == [(0.03, 0.07, "neg")]
    run(annotator, "corpus", marks="mine")
    assert [row["vot_ms"] for row in table(RESULTS) if row["status"] == "ok"] == ["30.0", "-40.0"]
    edit = lengthen_mark(RESULTS / "a.TextGrid")
    run(annotator, marked, marks="mine")
    save(marked, grid=with_tier("mine", [(0.02, 0.06, "pos")]))
    run(annotator, marked, marks="mine")
    assert edit in corrected(RESULTS) and "not your own tier" in capsys.readouterr().err


@pytest.mark.parametrize("layout", ["TEXT", "SHORT_TEXT", "BINARY"])
def test_a_long_textgrid_is_renewed_whole_though_most_of_it_is_not_read(annotator, monkeypatch, layout):
    parselmouth = pytest.importorskip("parselmouth")
    monkeypatch.setattr("stopnet.study.corrections.edits._LARGEST_COMPARED", 0)
    audio = save_sentence(Path("corpus/a.wav"), 3)
    grid = RESULTS / "a.TextGrid"
    run(annotator, audio, frames=True)
    relabel(grid, next(index for index, mark in enumerate(marks_in(grid)) if mark[2].startswith("neg")), "pos é")
    parselmouth.read(str(grid)).save(str(grid), layout)
    before = read_textgrid(grid).tiers
    (notice,) = annotator.run([audio], RESULTS, frames=True).tally.notices
    after = read_textgrid(grid).tiers
    changed = {old.name for old, new in zip(before, after, strict=True) if old != new}
    assert {"VOT", "stopnet"} <= changed <= {"VOT", "stop place", "stopnet"} and "is renewed" in notice
    assert parselmouth.praat.call(parselmouth.read(str(grid)), "Get number of tiers") == 12
