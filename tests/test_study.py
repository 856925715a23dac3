"""A results folder as a study: it grows, reruns, moves and upgrades, and never loses a row."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import parselmouth
import pytest
import soundfile
import torch
from conftest import refusal
from encoding import encode, lag, saved
from studies import (
    SPEECH,
    corrected,
    lengthen_mark,
    save,
    save_sentence,
    snapshot,
    table,
    with_phones,
)
from study_steps import RESULTS, as_if_open, clean_table, files, ledger, run, ten_recordings, two_speakers

import stopnet
from stopnet.commands import main
from stopnet.labels.textgrid import read_textgrid, write_textgrid
from stopnet.measuring import timing
from stopnet.model.storage import save_model
from stopnet.study import keys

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


def test_a_newer_folder_is_refused(annotator):
    run(annotator, save(Path("corpus/a.wav")))
    index = RESULTS / "stopnet.json"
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
        "stopnet",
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


def test_a_folder_remembers_its_options_and_models(other_detector, capsys, tmp_path, monkeypatch):
    two_speakers()
    save_model(other_detector.models.landmarks, Path("lab/model.safetensors"))
    options = ["--speaker-pattern", "corpus/(..)", "--model", "lab", "--vot", "positive", "--no-frames"]
    main(["annotate", "corpus", "-o", "results", *options])
    first = table(RESULTS)
    assert {row["speaker"] for row in first} == {"an", "bo"} and not any("-" in row["vot_ms"] for row in first)
    shutil.rmtree("lab")
    shutil.rmtree(RESULTS / ".stopnet")
    monkeypatch.chdir(shutil.move(Path.cwd(), tmp_path / "moved"))
    assert "no interval tier" in refusal("annotate", "corpus", "-o", RESULTS, "--tier", "typo")
    save_sentence(Path("corpus/cy/take.wav"), 3)
    capsys.readouterr()
    main(["annotate", "corpus", "-o", "results"])
    said = capsys.readouterr().err
    assert all(part in said for part in ("--speaker-pattern 'corpus/(..)'", "--model models/", "--vot positive"))
    assert table(RESULTS)[: len(first)] == first and {row["model_version"] for row in table(RESULTS)} == {
        first[0]["model_version"]
    }
    main(["annotate", "corpus", "-o", "results", "--reset", "model", "--reset", "speaker-pattern"])
    assert table(RESULTS)[0]["speaker"] == "ann" and table(RESULTS)[0]["model_version"] != first[0]["model_version"]
    main(["annotate", "corpus", "-o", "results", "--reset", "all"])
    assert table(RESULTS) == clean_table(stopnet.Annotator(), ["corpus"])


def test_new_code_measures_again(annotator, monkeypatch):
    two_speakers()
    run(annotator, "corpus")
    monkeypatch.setattr(keys, "code_version", lambda: "later")
    assert run(annotator, "corpus") == 2 and run(annotator, "corpus") == 0


def test_rows_outlive_both_their_audio_and_the_cache(annotator):
    ann, bob = two_speakers()
    run(annotator, "corpus")
    lengthen_mark(RESULTS / "bob" / "take.TextGrid")
    run(annotator, "corpus")
    whole = table(RESULTS)
    shutil.rmtree(RESULTS / ".stopnet")
    bob.unlink()
    run(annotator, ann)
    assert table(RESULTS) == whole and not list(RESULTS.glob("*.kept*")) and not list(RESULTS.glob("waiting*"))


@pytest.mark.parametrize("output", ["corpus", "corpus/results", "results"])
def test_audio_that_praat_times_differently_gets_a_wav_that_is_no_recording(annotator, capsys, output):
    Path("corpus").mkdir()
    saved(Path("corpus"), "a.mp3", encode("mp3", "libmp3lame", 44100))
    save_sentence(Path("corpus/b.flac"), 3, labelled=False)
    rows = annotator("corpus", output=output)
    (copy,) = Path(output).glob("*.wav")
    assert f"open its TextGrid with {copy}" in capsys.readouterr().err
    sound = parselmouth.Sound(str(copy))
    assert lag(sound.values[0]) == 0 and read_textgrid(copy.with_suffix(".TextGrid")).end == sound.duration
    assert annotator("corpus", output=output) == rows == annotator("corpus") and len(table(Path(output))) == len(rows)


def test_a_table_that_is_open_in_a_spreadsheet_costs_only_a_message(annotator, monkeypatch, capsys):
    ann, _ = two_speakers()
    run(annotator, ann)
    lengthen_mark(RESULTS / "take.TextGrid")
    run(annotator, ann)
    edit = lengthen_mark(RESULTS / "take.TextGrid")
    with monkeypatch.context() as patch:
        as_if_open(patch, "stops.csv", "corrections.csv")
        run(annotator, "corpus")
    said = capsys.readouterr().err
    assert "stops.csv is open in another" in said and "corrections.csv is open in another" in said
    new = table(RESULTS, "stops.new.csv")
    assert len(files()) == 1 and run(annotator, "corpus") == 0
    assert table(RESULTS) == new and corrected(RESULTS) == [edit] and len(ledger()) == 2
    assert not list(RESULTS.glob("*.new.*")) and not list(RESULTS.glob("*.kept.*"))


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("can't allocate memory"), ZeroDivisionError("a bug")])
def test_a_recording_that_fails_in_the_networks_costs_no_other(annotator, monkeypatch, error):
    ann, bob = two_speakers()
    detect = timing.scan_timeline

    def fails_on_anns(detectors, timeline):
        if any("ann" in audio.name for audio in timeline.recordings):
            raise error
        return detect(detectors, timeline)

    monkeypatch.setattr(timing, "scan_timeline", fails_on_anns)
    with pytest.raises(stopnet.SkippedFiles, match=f"1 of 2.*{ann.name}.*(not enough memory|a bug)"):
        annotator("corpus", output=RESULTS)
    assert files() == [str(bob)]
