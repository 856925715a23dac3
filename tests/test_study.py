"""A results folder as a study: it grows, reruns, moves and upgrades, and never loses a row."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from conftest import ROOT, refusal
from studies import (
    SPEECH,
    corrected,
    lengthen_mark,
    marks_in,
    save,
    save_sentence,
    snapshot,
    table,
    with_phones,
)
from study_steps import RESULTS, files, run, ten_recordings, two_speakers

import stopnet
from stopnet.commands import main
from stopnet.corpus.textgrid import read_textgrid, write_textgrid

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def test_the_table_grows_and_neither_a_subset_nor_a_failure_removes_rows(annotator):
    ann, bob = two_speakers()
    run(annotator, ann.parent)
    run(annotator, bob.parent)
    whole = table(RESULTS)
    assert files() == [str(ann), str(bob)]
    assert [row["outputs"] for row in table(RESULTS, "recordings.csv")] == ["take", "bob/take"]
    assert run(annotator, ann) == 0
    bob.write_bytes(b"broken")
    with pytest.raises(stopnet.SkippedFiles):
        annotator("corpus", output=RESULTS)
    bob.unlink()
    run(annotator, "corpus")
    assert table(RESULTS) == whole
    main(["annotate", "-o", "results", "--prune"])
    assert files() == [str(ann)]


def test_a_rerun_redoes_only_what_changed(annotator, capsys, main_run):
    ann, bob = two_speakers()
    assert run(annotator, "corpus", frames=True) == 2
    before = snapshot(RESULTS)
    os.utime(ann)
    assert run(annotator, "corpus", frames=True) == 0 and snapshot(RESULTS) == before
    assert "2 reused" in capsys.readouterr().err
    soundfile.write(ann, soundfile.read(ann)[0] / 2, 16000)
    assert run(annotator, "corpus", frames=True) == 1
    labels = bob.with_suffix(".TextGrid")
    write_textgrid(labels, with_phones({"T": "D"}, read_textgrid(labels)))
    assert run(annotator, "corpus", frames=True) == 1
    (RESULTS / "bob" / "take.frames.csv").unlink()
    (RESULTS / "ann" / "take.TextGrid").unlink()
    assert run(annotator, "corpus", frames=True) == 2 and set(snapshot(RESULTS)) == set(before)
    assert run(annotator, ann, features=True) == 1
    assert {row["file"] for row in table(RESULTS) if row["dct_1_1"]} == {str(ann)}
    assert run(stopnet.Annotator(main_run), "corpus") == 2


def test_any_path_to_a_recording_is_the_same_recording(annotator):
    ann, _ = two_speakers()
    run(annotator, "corpus")
    before = snapshot(RESULTS)
    Path("links").mkdir()
    Path("links/folder").symlink_to(ann.parent.absolute())
    Path("links/other.wav").symlink_to(ann.absolute())
    Path("links/hard.wav").hardlink_to(ann)
    for path in (ann.parent, ann.absolute(), "links/folder", "links/other.wav", "links/hard.wav", "links", "."):
        assert run(annotator, path) == 0 and snapshot(RESULTS) == before
    run(annotator, save_sentence(Path("corpus/ann/later.wav"), 3))
    assert (RESULTS / "ann" / "later.TextGrid").exists()


def test_recordings_with_one_name_share_neither_outputs_nor_corrections(annotator):
    ann, bob = two_speakers()
    run(annotator, ann.parent)
    edit = lengthen_mark(RESULTS / "take.TextGrid")
    run(annotator, bob.parent, marks="VOT")
    run(annotator, save_sentence(ann.with_suffix(".flac"), 7))
    assert corrected(RESULTS) == [edit] and len({row["outputs"] for row in table(RESULTS, "recordings.csv")}) == 3
    assert [row["word"] for row in table(RESULTS) if row["speaker"] == "bob"] == [row["word"] for row in annotator(bob)]


@pytest.mark.parametrize("what", ["study", "copy", "results", "audio"])
@pytest.mark.parametrize("absolute", [False, True])
def test_a_study_can_move(annotator, tmp_path, monkeypatch, what, absolute):
    two_speakers()
    corpus = Path("corpus")
    run(annotator, corpus.absolute() if absolute else corpus)
    edit = lengthen_mark(RESULTS / "ann" / "take.TextGrid")
    run(annotator, corpus)
    if what == "audio":
        corpus = corpus.rename("renamed")
    else:
        source = tmp_path / "study" / ("results" if what == "results" else "")
        target = tmp_path / "deep" / "er" / ("results" if what == "results" else "")
        (tmp_path / "deep").mkdir()
        (shutil.copytree if what == "copy" else shutil.move)(source, target)
        monkeypatch.chdir(tmp_path / "deep" / "er")
        corpus = tmp_path / "study" / "corpus" if what == "results" else corpus
    assert run(annotator, corpus.absolute() if absolute else corpus) == 0
    assert corrected(RESULTS) == [edit] and len(files()) == 2
    assert not absolute or all(Path(file).is_relative_to(corpus.absolute()) for file in files())


def test_one_path_from_two_folders_gives_two_file_cells(annotator, monkeypatch):
    results = RESULTS.absolute()
    for path in two_speakers():
        with monkeypatch.context() as patch:
            patch.chdir(path.parent)
            annotator(path.name, output=results)
    assert len(files()) == 2


def test_a_table_that_is_not_as_stopnet_wrote_it_is_kept(annotator, capsys):
    RESULTS.mkdir()
    (RESULTS / "stops.csv").write_text("mine")
    run(annotator, save(Path("corpus/a.wav")))
    ours = (RESULTS / "stops.csv").read_text()
    (RESULTS / "stops.csv").write_text(ours + "a remark\n")
    run(annotator, "corpus")
    assert [(RESULTS / f"stops{name}.csv").read_text() for name in (".kept", ".kept-2", "")] == [
        "mine",
        ours + "a remark\n",
        ours,
    ]
    assert "stops.kept-2.csv" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["edited", "rerun_from_marks"])
def test_an_unversioned_folder_opens_whole(annotator, other_detector, name):
    """Stopnet 0.1 wrote both folders. Never regenerate them: they stand for the studies that users have.

    Ann's first mark was made 4 ms longer, and Bob's was deleted. Then, in the second, only Ann was rerun with --marks.
    """
    shutil.copytree(ROOT / "tests" / "unversioned_results" / name, RESULTS)
    old = table(RESULTS)
    grids = {path: path.read_bytes() for path in RESULTS.glob("*/a.TextGrid")}
    save_sentence(Path("corpus/ann/a.wav"), 7, seconds=1.0)
    save_sentence(Path("corpus/bob/a.wav"), 21, labelled=False, seconds=1.0)
    run(annotator, save_sentence(Path("corpus/cy/a.wav"), 3))
    kept = [{column: row[column] for column in old[0]} for row in table(RESULTS) if row["speaker"] != "cy"]
    assert kept == old == table(RESULTS, "stops.kept.csv")
    start, end, _ = next(mark for mark in marks_in(RESULTS / "ann" / "a.TextGrid") if mark[2] == "pos")
    for models in (annotator, other_detector):
        run(models, "corpus")
        if name == "edited":
            assert corrected(RESULTS) == [(str(start), str(round(1000 * (end - start), 1))), ("", "")]
            continue
        for speaker in ("ann", "bob"):  # no automatic table shows what was edited, so the grids hold whole
            rows = [row for row in table(RESULTS) if row["speaker"] == speaker and row["vot_ms"]]
            spans = [tuple(sorted(map(float, (row["burst"], row["voicing_onset"])))) for row in rows]
            assert spans == [mark[:2] for mark in marks_in(RESULTS / speaker / "a.TextGrid")]
    assert len(files()) == 3 and all(path.read_bytes() == content for path, content in grids.items())


def test_a_newer_folder_is_refused(annotator):
    run(annotator, save(Path("corpus/a.wav")))
    index = RESULTS / ".stopnet" / "study.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | {"format": 99}))
    assert "Upgrade stopnet" in refusal("annotate", "corpus", "-o", RESULTS)


def test_a_result_does_not_depend_on_its_batch_mates(annotator):
    paths = ten_recordings()
    together = annotator(*paths, output="together", frames=True, features=True)
    assert together == [row for path in paths for row in annotator(path, output="alone", frames=True, features=True)]
    contents = [
        sorted(path.read_bytes() for path in Path(name).rglob("*.frames.csv")) for name in ("together", "alone")
    ]
    assert contents[0] == contents[1] and len(contents[0]) == 10


def test_no_frames_and_the_descriptions_of_columns():
    main(["annotate", str(save(Path("corpus/a.wav"))), "-o", "results", "--no-frames", "--device", "cpu"])
    assert [tier.name for tier in read_textgrid(RESULTS / "a.TextGrid").tiers] == [
        "words",
        "phones",
        "VOT",
        "stop place",
    ]
    columns = table(RESULTS, "columns.csv")
    assert [row["column"] for row in columns] == list(table(RESULTS)[0]) and not list(RESULTS.glob("*.frames.csv"))
    assert all(len(row["description"]) > 10 for row in columns)
    assert "CUDA" in refusal("annotate", "corpus", "-o", RESULTS, "--device", "cuda:77")


def test_arrays_and_bundled_models_by_name(annotator):
    def measures(rows):
        return [(row["burst"], row["vot_ms"], row["place"]) for row in rows]

    expected = measures(annotator(save(Path("a.wav"), grid=None)))
    integers = (SPEECH * 32768).astype(np.int16)
    for samples in (SPEECH, integers, torch.tensor(SPEECH).expand(2, -1), np.stack([SPEECH, -SPEECH], 1)):
        assert measures(annotator(samples, sample_rate=16000)) == expected
    assert measures(stopnet.annotate(SPEECH, sample_rate=16000, models=["stops", "landmarks"])) == expected
    for options, cause in [
        ({}, "sample_rate"),
        ({"sample_rate": 16}, "kHz"),
        ({"sample_rate": 16000, "tear": 1}, "tear"),
    ]:
        with pytest.raises(stopnet.StopnetError, match=cause):
            annotator(SPEECH, **options)
