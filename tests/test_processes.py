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
from encoding import encode
from studies import SPEECH, save, save_sentence
from study_steps import RESULTS, files, ten_recordings

import stopnet
from stopnet.measuring import inputs
from stopnet.measuring.models import Models
from stopnet.runtime import parallel, pool
from stopnet.runtime.errors import StopnetError
from stopnet.study import dispatch, work

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
forks = pytest.mark.skipif(pool.START_METHOD != "fork", reason="only a fork inherits a test's patches")


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(dispatch, "group_samples", lambda device: 60_000)
    monkeypatch.setattr(dispatch, "free_memory", lambda: 1 << 40)


@pytest.fixture(params=["alone", "served"])
def serving_devices(request, monkeypatch):
    """Workers run their own networks, or the main process runs them, as it does on a GPU."""
    devices = ("cpu",) if request.param == "served" else ()
    monkeypatch.setattr(dispatch, "SERVING_DEVICES", devices)
    return devices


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
def test_every_file_and_the_summary_are_the_same_with_any_number(
    monkeypatch, capsys, started, serving_devices, start_method
):
    monkeypatch.setattr(pool, "START_METHOD", start_method)
    for number in range(8):
        save_sentence(Path(f"corpus/{number}.wav"), number, labelled=number % 2, seconds=1.0 + number / 10)
    save(Path("corpus/long.wav"), np.tile(SPEECH, 2), grid=None)
    Path("corpus/bad.wav").write_text("not audio")
    Path("list.txt").write_text("ta\nka\n")
    outputs, summaries = [], []
    for jobs in (1, 2):
        summary = stopnet.Annotator(device="cpu", jobs=jobs).run(["corpus"], RESULTS, words="list.txt", language="ipa")
        tables = [path for path in RESULTS.rglob("*") if path.suffix in (".csv", ".TextGrid")]
        outputs.append({path: path.read_bytes() for path in tables})
        shutil.rmtree(RESULTS)
        tally = summary.tally
        summaries.append([summary.rows, tally.recordings, tally.sources, tally.skipped, sorted(tally.notices)])
        assert capsys.readouterr().err.count("Skipped") == 1
    assert started == [2] and not multiprocessing.active_children()
    assert outputs[0] == outputs[1] and len(outputs[0]) > 18
    assert summaries[0] == summaries[1] and summaries[0][0]


@forks
def test_memory_limits_the_processes_and_few_recordings_need_none(monkeypatch, started):
    ten_recordings()
    annotator = stopnet.Annotator(device="cpu", jobs=4)
    annotator.annotate(*sorted(Path("corpus").rglob("*.wav"))[:2])
    monkeypatch.setattr(dispatch, "free_memory", lambda: 3_000_000_000)
    annotator.annotate("corpus")
    assert started == [2]
    assert "--jobs must be" in refusal("annotate", "corpus", "-o", RESULTS, "--jobs", "0")


@pytest.fixture
def served_batches(monkeypatch):
    """The network and the shape of each batch that the main process serves from its CPU."""
    batches = []
    network = Models.network

    def watched(models, name):
        return lambda *batch: batches.append((name, *batch[0].shape)) or network(models, name)(*batch)

    monkeypatch.setattr(dispatch, "SERVING_DEVICES", ("cpu",))
    monkeypatch.setattr(Models, "network", watched)
    return batches


@forks
def test_the_server_runs_every_network_in_few_shapes_and_leaves_no_thread(served_batches):
    for number in range(8):
        save_sentence(Path(f"corpus/{number}.wav"), number, labelled=number % 2, seconds=1.01 + number / 100)
    Path("list.txt").write_text("ta\nka\n")
    threads = threading.active_count(), torch.get_num_threads()
    stopnet.Annotator(device="cpu", jobs=2).run(["corpus"], RESULTS, words="list.txt", language="ipa")
    assert {name for name, *_ in served_batches} == {"detector", "class_scores", "frame_columns", "stop_front_end"}
    assert len(set(served_batches)) == 4 < len(served_batches)
    assert (threading.active_count(), torch.get_num_threads()) == threads


@forks
def test_a_server_that_runs_out_of_memory_costs_only_the_recording_that_is_too_big(monkeypatch, served_batches):
    ten_recordings()
    save_sentence(Path("corpus/big.wav"), 11, seconds=2.1)
    network = Models.network

    def short_of_memory(models, name):
        def run(waveforms, lengths):
            if lengths.max() > 2 * 16000:
                raise torch.OutOfMemoryError("CUDA out of memory.")
            return network(models, name)(waveforms, lengths)

        return run

    monkeypatch.setattr(Models, "network", short_of_memory)
    tally = stopnet.Annotator(device="cpu", jobs=2).run(["corpus"], RESULTS).tally
    assert len(tally.skipped) == 1 and "big.wav: the GPU ran out of memory" in tally.skipped[0]
    assert len(files()) == 10


@forks
def test_work_is_shared_by_duration_and_not_by_the_size_of_files(monkeypatch, started):
    for number in range(8):
        Path(f"{number}.opus").write_bytes(encode("ogg", "libopus", 16000, samples=np.tile(SPEECH, 2)[number:]))
    monkeypatch.setattr(dispatch, "group_samples", lambda device: 3 * len(SPEECH))
    stopnet.Annotator(device="cpu", jobs=2).annotate(".")
    assert started == [2]


def test_labels_are_parsed_once(monkeypatch):
    ten_recordings()
    parsed = []
    read_labels = inputs.read_labels
    monkeypatch.setattr(inputs, "read_labels", lambda *given: parsed.append(given[0].audio) or read_labels(*given))
    stopnet.annotate("corpus", output=RESULTS)
    assert len(parsed) == len(set(parsed)) == 10


@forks
def test_registering_reading_and_merging_on_several_cores_change_no_table(monkeypatch):
    ten_recordings()
    Path("speakers.csv").write_text("speaker,group\nnobody,a\n")
    monkeypatch.setattr(parallel, "PART_SECONDS", 1e-9)
    monkeypatch.setattr(parallel, "FORK_SECONDS", 1e-12)
    tables = []
    for jobs in (1, 2):
        stopnet.Annotator(device="cpu", jobs=jobs).run(["corpus"], RESULTS, metadata="speakers.csv", frames=False)
        tables.append({path: path.read_bytes() for path in [*RESULTS.glob("*.csv"), RESULTS / "report.html"]})
        shutil.rmtree(RESULTS)
    assert tables[0] == tables[1] and b"Not in the metadata" in tables[1][RESULTS / "report.html"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no flock")
def test_a_file_system_without_locks_is_refused(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    save_sentence(Path("corpus/a.wav"), 0)
    monkeypatch.setattr("fcntl.flock", refuse)
    assert "cannot lock files" in refusal("annotate", "corpus", "-o", RESULTS)


@forks
def test_workers_can_lock_what_their_parent_has_locked(started):
    """Opening a folder that has moved locks each of its recordings."""
    ten_recordings()
    annotator = stopnet.Annotator(device="cpu", jobs=2, frames=False)
    annotator.run(["corpus"], RESULTS)
    tally = annotator.run(["corpus"], RESULTS.rename("moved"), features=True).tally
    assert started == [2, 2] and (tally.recordings, tally.reused, tally.skipped) == (10, 0, [])


def _fill_the_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


@forks
def test_a_killed_worker_stops_the_run_and_the_next_goes_on(monkeypatch, serving_devices):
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
def test_workers_end_with_the_command(number, serving_devices):
    """The command's own process is the server, so this kills that too."""
    ten_recordings()
    slows_after_two = (
        "import signal, sys, time; from stopnet.study import dispatch, work; from stopnet.commands import main\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"  # which a background job starts without
        "dispatch.group_samples, dispatch.free_memory = lambda device: 60_000, lambda: 1 << 40\n"
        f"dispatch.SERVING_DEVICES = {serving_devices}\n"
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
