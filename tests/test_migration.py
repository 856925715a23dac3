"""Folders that earlier releases wrote. Never regenerate these fixtures: they stand for the studies that users have."""

import shutil
from pathlib import Path

import pytest
from conftest import ROOT
from studies import corrected, lengthen_mark, marks_in, save_sentence, table
from study_steps import RESULTS, files, ledger, run

import stopnet
from stopnet.study.store.folder import Study

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def textgrids():
    return {path.read_bytes() for path in RESULTS.rglob("*.TextGrid")}


def users_textgrids():
    return {content for content in textgrids() if content.startswith(b"\xff\xfe")}


def notes(rows):
    return [(row["speaker"], row["note"]) for row in rows if row["note"]]


@pytest.mark.parametrize("name", ["edited", "rerun_from_marks"])
def test_an_unversioned_folder_opens_whole(annotator, other_detector, name):
    """Ann's first mark was made 4 ms longer, and Bob's was deleted. In the second, Ann was then rerun from marks."""
    shutil.copytree(ROOT / "tests" / "unversioned_results" / name, RESULTS)
    old = table(RESULTS)
    old_marks = {speaker: marks_in(RESULTS / speaker / "a.TextGrid") for speaker in ("ann", "bob")}
    edited = {path.read_bytes() for path in RESULTS.glob("*/a.TextGrid")}
    run(annotator, save_sentence(Path("corpus/cy/a.wav"), 3))
    kept = [{column: row[column] for column in old[0]} for row in table(RESULTS) if row["speaker"] != "cy"]
    assert kept == old == table(RESULTS, "stops.kept.csv")
    save_sentence(Path("corpus/ann/a.wav"), 7, seconds=1.0)
    save_sentence(Path("corpus/bob/a.wav"), 21, labelled=False, seconds=1.0)
    start, end, _ = old_marks["ann"][0]
    for models in (annotator, other_detector):
        run(models, "corpus")
        if name == "edited":
            assert corrected(RESULTS) == [(str(start), str(round(1000 * (end - start), 1))), ("", "")]
            continue
        for speaker, marks in old_marks.items():  # no automatic table shows what was edited, so the grids hold whole
            rows = [row for row in table(RESULTS) if row["speaker"] == speaker and row["vot_ms"]]
            spans = [tuple(sorted(map(float, (row["burst"], row["voicing_onset"])))) for row in rows]
            assert spans == [mark[:2] for mark in marks]
    assert len(files()) == 3 and edited <= textgrids()


@pytest.mark.parametrize("fate", ["whole", "without hidden files", "killed while it is upgraded"])
def test_a_folder_of_format_1_opens_whole(other_detector, monkeypatch, fate):
    """Ann's first mark was made longer. Bob's was deleted, and he got a new one and a note.

    Cy's edit was never read.
    """
    hidden = [".*"] if fate == "without hidden files" else []
    shutil.copytree(ROOT / "tests" / "format1" / "results", RESULTS, ignore=shutil.ignore_patterns(*hidden))
    old = table(RESULTS)
    edited = users_textgrids()
    for name, number in (("ann", 7), ("bob", 21), ("cy", 3)):
        save_sentence(Path(f"corpus/{name}/a.wav"), number, labelled=name != "bob", seconds=1.5)
    if fate.startswith("killed"):
        with monkeypatch.context() as patch, pytest.raises(KeyError):
            patch.setattr(Study, "write_index", lambda *_: {}[0])
            stopnet.annotate("corpus", output=RESULTS)
    expected = [("0.142", "20.0"), ("0.02", "30.0"), ("", ""), ("0.134", "74.0")]
    if hidden:  # the table alone does not tell a deleted mark and a new one beside it from a mark that was moved
        expected.remove(("", ""))
    for models in (stopnet.Annotator(), other_detector):
        run(models, "corpus")
        rows = table(RESULTS)
        assert corrected(RESULTS) == expected and notes(rows) == notes(old) != []
        assert hidden or {(row["speaker"], row["age"]) for row in rows} == {(row["speaker"], row["age"]) for row in old}
    assert hidden or not list(RESULTS.rglob("*.frames.csv")), "the folder's --no-frames is remembered"
    assert len(list(RESULTS.rglob("*.kept*.TextGrid"))) == 3 or fate.startswith("killed")
    assert (
        len(edited) == 3 and edited <= textgrids() and (len(ledger()) == 5 - len(hidden) or fate.startswith("killed"))
    )
    edit = lengthen_mark(RESULTS / "ann" / "a.TextGrid")
    run(other_detector, "corpus")
    assert corrected(RESULTS) == [edit, *expected[1:]]


def test_a_folder_of_format_1_keeps_its_rows_without_its_audio(annotator):
    shutil.copytree(ROOT / "tests" / "format1" / "results", RESULTS)
    old = table(RESULTS)
    run(annotator)
    assert table(RESULTS) == old and len(ledger()) == 5


def test_a_folder_of_format_2_opens_whole(annotator):
    """Ann's first mark was made longer."""
    shutil.copytree(ROOT / "tests" / "format2" / "results", RESULTS)
    old = table(RESULTS)
    run(annotator)
    assert table(RESULTS) == old
    run(annotator, save_sentence(Path("corpus/ann/a.wav"), 7, seconds=1.5))
    assert corrected(RESULTS) == [("0.142", "20.0")] and len(table(RESULTS)) == len(old)


def test_a_folder_of_format_3_opens_whole(annotator, plots):
    """Ann has phone labels, and her first mark was made longer. Bob was aligned with the list."""
    shutil.copytree(ROOT / "tests" / "format3", ".", dirs_exist_ok=True)
    names = ["stops.csv", "summary.csv", "groups.csv", "recordings.csv", "missing_items.csv", "pronunciations.csv"]
    old = {name: table(RESULTS, name) for name in names}
    run(annotator)
    for name, lines in old.items():
        new = table(RESULTS, name)
        assert [{column: line[column] for column in lines[0]} for line in new] == lines
    assert len(ledger()) == 1
    save_sentence(Path("corpus/ann/a.wav"), 7, seconds=1.5)
    save_sentence(Path("corpus/bob/a.wav"), 21, labelled=False, seconds=1.5)
    assert run(annotator, "corpus") == 2 and corrected(RESULTS) == [("0.142", "18.0")]
    columns = ["speaker", "group", "word", "item", "kind", "phone"]
    assert [[row[name] for name in columns] for row in table(RESULTS)] == [
        [row[name] for name in columns] for row in old["stops.csv"]
    ]
