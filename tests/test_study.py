"""A results folder as a study: it grows, resumes, moves, and never loses a row or a correction."""

import errno
import json
import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from conftest import ROOT, refusal
from studies import (
    GRID,
    SPEECH,
    corrected,
    lengthen_mark,
    marks_in,
    save,
    save_marks,
    save_sentence,
    snapshot,
    table,
    with_phones,
    with_tier,
)

import stopnet
from stopnet.annotation import annotator as stages
from stopnet.annotation import save as saving
from stopnet.commands import main
from stopnet.corpus.textgrid import read_textgrid, write_textgrid
from stopnet.model.storage import save_model

RESULTS = Path("results")
SENTENCES = [3, 4, 7, 9, 11, 13, 15, 19, 20, 21]  # each has two positive VOTs or more


@pytest.fixture(scope="module")
def annotator():
    return stopnet.Annotator(frames=False)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    (tmp_path / "study").mkdir()
    monkeypatch.chdir(tmp_path / "study")


def run(annotator, *paths, **options):
    """How many recordings were measured anew."""
    account = annotator.run(paths, output="results", **options).account
    assert not account.skipped
    return account.recordings - account.reused


def files():
    return list(dict.fromkeys(row["file"] for row in table(RESULTS)))


def two_speakers():
    return [save_sentence(Path(f"corpus/{name}/take.wav"), number) for name, number in (("ann", 7), ("bob", 21))]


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


@pytest.fixture(scope="module")
def other_detector(tmp_path_factory):
    """The bundled detector with its weights blurred, so that its times and probabilities differ a little."""
    model = stopnet.load("landmarks")
    for block in model.front_end.late.blocks:
        block.taps.weight.data = block.taps.weight.data.roll(1, -1) * 0.2 + block.taps.weight.data * 0.8
    path = tmp_path_factory.mktemp("detector") / "model.safetensors"
    save_model(model, path)
    return stopnet.Annotator(path, frames=False)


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


def test_one_path_from_two_folders_gives_two_file_cells(annotator, monkeypatch):
    results = RESULTS.absolute()
    for path in two_speakers():
        with monkeypatch.context() as patch:
            patch.chdir(path.parent)
            annotator(path.name, output=results)
    assert len(files()) == 2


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


def ten_recordings():
    return [save_sentence(Path(f"corpus/s{k % 3}/{k}.wav"), number, k % 4 > 0) for k, number in enumerate(SENTENCES)]


def clean_table(annotator, paths):
    shutil.rmtree("clean", ignore_errors=True)
    annotator(*paths, output="clean")
    return table(Path("clean"))


def test_processes_share_a_folder_and_go_on_after_a_kill(annotator):
    ten_recordings()
    dies_before_its_second_grid = (
        "import os, sys; from stopnet.annotation import save; from stopnet.commands import main\n"
        "write, calls = save.write_text, iter([1])\n"
        "save.write_text = lambda *parts: write(*parts) if next(calls, 0) else os.kill(os.getpid(), 9)\n"
        "main(sys.argv[1:])"
    )
    arguments = ["annotate", "corpus", "-o", "results", "--no-frames", "--shard"]
    commands = [["-m", "stopnet", *arguments, f"{number}/3"] for number in (1, 2)]
    commands.append(["-c", dies_before_its_second_grid, *arguments, "3/3"])
    processes = [subprocess.Popen([sys.executable, *command]) for command in commands]
    assert [process.wait() for process in processes] == [0, 0, -signal.SIGKILL]
    assert len(files()) >= 7
    assert run(annotator, "corpus", shard="3/3") == 2 and run(annotator, "corpus") == 0
    assert table(RESULTS) == clean_table(annotator, ["corpus"]) and len(list(RESULTS.rglob("*.TextGrid"))) == 10
    assert "K/N" in refusal("annotate", "corpus", "-o", RESULTS, "--shard", "0/3")


def failing_after(monkeypatch, module, name, calls, error):
    original = getattr(module, name)
    remaining = iter(range(calls))

    def sometimes(*arguments):
        if next(remaining, None) is None:
            raise error
        return original(*arguments)

    monkeypatch.setattr(module, name, sometimes)


def test_ctrl_c_leaves_the_table_of_what_was_finished(monkeypatch):
    ten_recordings()
    failing_after(monkeypatch, stages, "save", 4, KeyboardInterrupt())
    with pytest.raises(SystemExit) as stopped:
        main(["annotate", "corpus", "-o", "results", "--no-frames"])
    assert stopped.value.code == 130 and len(files()) == 4


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_full_or_read_only_disk_stops_the_run(annotator, monkeypatch, capsys, code):
    ten_recordings()
    with monkeypatch.context() as patch:
        failing_after(patch, saving, "write_frames", 2, OSError(code, "refused", "somewhere"))
        assert f"results: cannot write to the output folder: {os.strerror(code)}" in refusal(
            "annotate", "corpus", "-o", RESULTS
        )
    assert "Skipped" not in capsys.readouterr().err and run(annotator, "corpus", frames=True) == 8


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


class User:
    """Does things to a study at random, and remembers what its table should then hold."""

    def __init__(self, annotator, seed, monkeypatch):
        self.annotator = annotator
        self.chance = random.Random(seed)
        self.monkeypatch = monkeypatch
        self.paths = []
        self.edits = {}
        self.clean = {}

    def add(self):
        count = len(self.paths)
        if count < len(SENTENCES):
            path = Path(f"corpus/s{count // 2}/take{count % 2}.wav")
            self.paths.append(save_sentence(path, SENTENCES[count], self.chance.random() < 0.6))
            self.annotator(self.chance.choice([path, path.parent, "corpus"]), output=RESULTS)

    def edit(self):
        path = self.chance.choice(self.paths)
        outputs = next(row["outputs"] for row in table(RESULTS, "recordings.csv") if row["file"] == str(path))
        grid = RESULTS / f"{outputs}.TextGrid"
        marks = marks_in(grid)
        positive = [mark for mark in marks if mark[2].startswith("pos") and mark[1] - mark[0] > 0.01]
        if not positive:
            return
        start, end, label = mark = self.chance.choice(positive)
        changed = self.chance.choice([None, (start, end - 0.002, label), (start, end, f"{label} x")])
        save_marks(grid, [each for each in marks if each != mark] + [changed] * bool(changed))
        self.edits[str(path), str(start)] = changed
        self.chance.choice([self.rerun, self.subset, self.interrupt])()

    def rerun(self):
        self.annotator("corpus", output=RESULTS)

    def subset(self):
        path = self.chance.choice(self.paths)
        self.annotator(self.chance.choice([path, path.parent, path.absolute()]), output=RESULTS)

    def interrupt(self):
        with self.monkeypatch.context() as patch:
            module, name = self.chance.choice([(stages, "save"), (saving, "write_text")])
            failing_after(patch, module, name, self.chance.randrange(2), KeyboardInterrupt())
            try:
                self.annotator("corpus", output=RESULTS, frames=True)
            except KeyboardInterrupt:
                assert len(files()) == len(self.paths)
        self.rerun()

    def move(self):
        target = Path.cwd().with_name(f"study{self.chance.random()}")
        self.chance.choice([shutil.move, shutil.copytree])(Path.cwd(), target)
        self.monkeypatch.chdir(target)

    def check(self):
        clean = [row for path in sorted(self.paths) for row in self.clean_rows(path)]
        rows = table(RESULTS)
        assert len(rows) == len(clean)
        for row, expected in zip(rows, clean, strict=True):
            if (expected["file"], expected["burst"]) not in self.edits:
                assert row == expected
            elif (mark := self.edits[expected["file"], expected["burst"]]) is None:
                assert (row["status"], row["source"], row["start"]) == ("no mark", "marks", expected["start"])
            elif str(mark[1]) == expected["voicing_onset"]:
                assert row == expected | {"note": mark[2].partition(" ")[2]}
            else:
                assert (row["source"], row["note"], row["phone"]) == (
                    "marks",
                    mark[2].partition(" ")[2],
                    expected["phone"],
                )
                assert float(row["vot_ms"]) == pytest.approx(1000 * (mark[1] - mark[0]), abs=0.06)

    def clean_rows(self, path):
        if path not in self.clean:
            self.clean[path] = clean_table(self.annotator, [path])
        return self.clean[path]


@pytest.mark.parametrize("seed", range(int(os.environ.get("STOPNET_SEEDS", 3))))
def test_the_table_always_equals_one_clean_run_plus_the_edits(annotator, monkeypatch, seed):
    user = User(annotator, seed, monkeypatch)
    steps = [user.add, user.edit, user.edit, user.rerun, user.subset, user.interrupt, user.move]
    for step in [user.add, *user.chance.choices(steps, k=14)]:
        step()
        user.check()
    assert user.edits
