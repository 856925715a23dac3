"""Recordings shared among processes give what one process gives, and stop as it does."""

import errno
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from conftest import refusal
from studies import SPEECH, save, save_sentence
from study_steps import RESULTS, files, ten_recordings

import stopnet
from stopnet.runtime import limits, pool
from stopnet.runtime.errors import StopnetError
from stopnet.runtime.threads import cached
from stopnet.study import dispatch, work

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
forks = pytest.mark.skipif(pool.START_METHOD != "fork", reason="only a fork inherits a test's patches")


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(dispatch, "group_samples", lambda device: 60_000)
    monkeypatch.setattr(dispatch, "free_memory", lambda: 1 << 40)


@pytest.fixture
def started(monkeypatch):
    """The number of processes in each sharing."""
    counts = []
    share = dispatch.map_in_pool
    monkeypatch.setattr(
        dispatch, "map_in_pool", lambda *given, **more: counts.append(given[2]) or share(*given, **more)
    )
    return counts


def in_a_worker(monkeypatch, action):
    """Have any other process do `action` in place of saving its third recording."""
    save, parent, calls = work.save, os.getpid(), iter([1, 1])
    monkeypatch.setattr(work, "save", lambda *all: save(*all) if os.getpid() == parent or next(calls, 0) else action())


@pytest.mark.parametrize("start_method", sorted({pool.START_METHOD, "spawn"}))
def test_every_file_and_the_account_are_the_same_with_any_number(monkeypatch, capsys, started, start_method):
    monkeypatch.setattr(pool, "START_METHOD", start_method)
    for number in range(8):
        save_sentence(Path(f"corpus/{number}.wav"), number, labelled=number % 2, seconds=1.0 + number / 10)
    save(Path("corpus/long.wav"), np.tile(SPEECH, 2), grid=None)
    Path("corpus/bad.wav").write_text("not audio")
    Path("list.txt").write_text("ta\nka\n")
    outputs, accounts = [], []
    for jobs in (1, 2):
        summary = stopnet.Annotator(device="cpu", jobs=jobs).run(["corpus"], RESULTS, words="list.txt", language="ipa")
        tables = [path for path in RESULTS.rglob("*") if path.suffix in (".csv", ".TextGrid")]
        outputs.append({path: path.read_bytes() for path in tables})
        shutil.rmtree(RESULTS)
        tally = summary.tally
        accounts.append([summary.rows, tally.recordings, tally.sources, tally.skipped, sorted(tally.notices)])
        assert capsys.readouterr().err.count("Skipped") == 1
    assert started == [2] and not multiprocessing.active_children()
    assert outputs[0] == outputs[1] and len(outputs[0]) > 18
    assert accounts[0] == accounts[1] and accounts[0][0]


@forks
def test_memory_limits_the_processes_and_few_recordings_need_none(monkeypatch, started):
    ten_recordings()
    annotator = stopnet.Annotator(device="cpu", jobs=4)
    annotator.annotate(*sorted(Path("corpus").rglob("*.wav"))[:2])
    monkeypatch.setattr(dispatch, "free_memory", lambda: 3_000_000_000)
    annotator.annotate("corpus")
    assert started == [2]
    assert "--jobs must be" in refusal("annotate", "corpus", "-o", RESULTS, "--jobs", "0")


@forks
def test_a_fork_can_use_several_threads_after_its_parent_has():
    threads = torch.get_num_threads()
    torch.set_num_threads(4)
    try:
        torch.ones(1 << 20).exp()
        sums = list(pool.map_in_pool(lambda size: int(torch.ones(size).sum()), [1 << 20, 1 << 21], 2, threads=2))
    finally:
        torch.set_num_threads(threads)
    assert sums == [1 << 20, 1 << 21]


@forks
def test_workers_end_without_a_word(capfd):
    for _ in range(15):
        assert list(pool.map_in_pool(abs, [-1, -2, -3], 2)) == [1, 2, 3]
    assert not capfd.readouterr().err


def _fill_the_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


@forks
def test_a_killed_worker_stops_the_run_and_the_next_goes_on(monkeypatch):
    ten_recordings()
    annotator = stopnet.Annotator(device="cpu", jobs=2, frames=False)
    with monkeypatch.context() as patch:
        in_a_worker(patch, lambda: os.kill(os.getpid(), signal.SIGKILL))
        with pytest.raises(StopnetError, match="was killed"):
            annotator.run(["corpus"], RESULTS)
    finished = len(files())
    assert 2 <= finished <= 4 and not multiprocessing.active_children()
    assert annotator.run(["corpus"], RESULTS).tally.reused == finished and len(files()) == 10


@forks
def test_a_full_disk_in_a_worker_stops_the_run(monkeypatch):
    ten_recordings()
    monkeypatch.setattr("stopnet.study.store.save.write_bytes", lambda *_: _fill_the_disk())
    with pytest.raises(StopnetError, match="cannot write to the output folder"):
        stopnet.Annotator(device="cpu", jobs=2).run(["corpus"], RESULTS)


@forks
@pytest.mark.parametrize("number", [signal.SIGINT, getattr(signal, "SIGKILL", None)])
def test_workers_end_with_the_command(number):
    ten_recordings()
    slows_after_two = (
        "import signal, sys, time; from stopnet.study import dispatch, work; from stopnet.commands import main\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"  # which a background job starts without
        "dispatch.group_samples, dispatch.free_memory = lambda device: 60_000, lambda: 1 << 40\n"
        "save, calls = work.save, iter([1, 1])\n"
        "work.save = lambda *all: (next(calls, 0) or print(flush=True) or time.sleep(1), save(*all))[1]\n"
        "main(sys.argv[1:])"
    )
    arguments = ["annotate", "corpus", "-o", "results", "--no-frames", "--jobs", "2", "--device", "cpu"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", slows_after_two, *arguments], **pipes, start_new_session=True) as run:
        run.stdout.readline()
        workers = psutil.Process(run.pid).children()
        (os.killpg if number == signal.SIGINT else os.kill)(run.pid, number)  # a terminal signals them all
        errors = run.communicate(timeout=60)[1].decode()  # which ends only when no worker holds the pipes
    assert len(workers) == 2 and "Traceback" not in errors
    assert 2 <= len(list(RESULTS.rglob("[!.]*.TextGrid"))) < 10
    if number == signal.SIGINT:
        assert run.returncode == 130 and len(files()) == len(list(RESULTS.rglob("*.TextGrid")))


def test_the_limits_of_enclosing_control_groups_count(monkeypatch):
    Path("groups/job/step").mkdir(parents=True)
    Path("own").write_text("0::/job/step\n")
    for name, text in {"job/memory.max": "1000\n", "job/step/memory.max": "max\n", "cpu.max": "250 100\n"}.items():
        Path("groups", name).write_text(text)
    monkeypatch.setattr(limits, "_OWN_GROUPS", Path("own"))
    monkeypatch.setattr(limits, "_ALL_GROUPS", Path("groups"))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    assert (limits.usable_cores(), limits.free_memory()) == (3, 1000)


@pytest.mark.parametrize(("quota", "cores"), [("150000", 2), ("-1", 64)])
def test_so_does_the_quota_of_the_first_version_of_control_groups(monkeypatch, quota, cores):
    Path("groups/cpu,cpuacct").mkdir(parents=True)
    Path("own").write_text("4:cpu,cpuacct:/docker/abc\n")  # a container sees its own group as the root
    Path("groups/cpu,cpuacct/cpu.cfs_quota_us").write_text(quota)
    Path("groups/cpu,cpuacct/cpu.cfs_period_us").write_text("100000")
    monkeypatch.setattr(limits, "_OWN_GROUPS", Path("own"))
    monkeypatch.setattr(limits, "_ALL_GROUPS", Path("groups"))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    assert limits.usable_cores() == cores


def test_train_keeps_to_the_quota(monkeypatch):
    chosen = []
    monkeypatch.setattr(limits, "usable_cores", lambda: 3)
    monkeypatch.setattr(torch, "set_num_threads", chosen.append)
    refusal("train", "corpus=timit", "hydra.run.dir=run")
    assert chosen == [3]


def test_a_cached_value_waits_for_no_other_instance():
    both = threading.Barrier(2, timeout=30)

    class Batch:
        @cached
        def turn(self):
            return both.wait()

    first, second = Batch(), Batch()
    thread = threading.Thread(target=lambda: first.turn)
    thread.start()
    turn = second.turn
    thread.join()
    assert {first.turn, turn} == {0, 1} and second.turn == turn
