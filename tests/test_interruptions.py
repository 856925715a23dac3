"""A study loses nothing to a kill, Ctrl-C or a full disk."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import refusal
from studies import (
    corrected,
    lengthen_mark,
    save_sentence,
    table,
)
from study_steps import RESULTS, clean_table, failing_after, files, run, ten_recordings

from stopnet.commands import main
from stopnet.study import work as stages
from stopnet.study.store import save as saving

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGKILL")
def test_processes_share_a_folder_and_go_on_after_a_kill(annotator):
    ten_recordings()
    dies_before_its_second_grid = (
        "import os, sys; from stopnet.study.store import save; from stopnet.commands import main\n"
        "write, calls = save.write_bytes, iter([1])\n"
        "save.write_bytes = lambda *parts: write(*parts) if next(calls, 0) else os.kill(os.getpid(), 9)\n"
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


def test_a_full_disk_leaves_the_ledger_whole_and_the_edit_where_it_was(annotator, monkeypatch):
    audio = save_sentence(Path("corpus/a.wav"), 7)
    run(annotator, audio)
    edits = [lengthen_mark(RESULTS / "a.TextGrid")]
    run(annotator, audio)
    edits.append(lengthen_mark(RESULTS / "a.TextGrid", 1))
    before = (RESULTS / "corrections.csv").read_bytes()
    with monkeypatch.context() as patch:
        failing_after(patch, os, "fsync", 0, OSError(errno.ENOSPC, "refused"))
        assert "cannot write" in refusal("annotate", audio, "-o", RESULTS)
    assert (RESULTS / "corrections.csv").read_bytes() == before
    run(annotator, audio)
    assert corrected(RESULTS) == edits
