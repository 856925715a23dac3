"""A study loses nothing to a kill, Ctrl-C, a full disk or any order of events."""

import errno
import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import refusal
from studies import (
    marks_in,
    save_marks,
    save_sentence,
    table,
)
from study_steps import RESULTS, SENTENCES, clean_table, failing_after, files, run, ten_recordings

from stopnet.annotation import annotator as stages
from stopnet.annotation import save as saving
from stopnet.commands import main

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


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
