"""Recordings shared among processes give what one process gives, and stop as it does."""

import errno
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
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
from stopnet.runtime import limits, parallel, pool, serving
from stopnet.runtime.errors import StopnetError
from stopnet.runtime.threads import cached, for_each_batch
from stopnet.study import dispatch, work

CPU = torch.device("cpu")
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
@pytest.mark.parametrize("rows", [2, 300], ids=["in the block", "too big for it"])
def test_threads_of_a_worker_each_get_their_own_answers(rows):
    network = serving.served(torch.nn.Identity(), "scale", 1)
    batches = [(torch.randn(rows, 4000), torch.full((rows,), number)) for number in range(6)]

    def scale(waveforms, lengths):
        return waveforms.double() * lengths[:, None]

    def work(_):
        answers = for_each_batch(lambda batch: network(*batch), batches, CPU)
        return all(torch.equal(answer, scale(*batch)) for answer, batch in zip(answers, batches, strict=True))

    with serving.serving({"scale": scale}.get, CPU, processes=2, threads=2) as connect:
        assert list(pool.map_in_pool(work, range(4), 2, threads=2, prepare=connect)) == [True] * 4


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


class KilledWhileSent:
    def __reduce__(self):
        os.kill(os.getpid(), signal.SIGKILL)


@forks
def test_a_worker_that_is_killed_halfway_through_its_answer_stops_the_run():
    with pytest.raises(StopnetError, match="was killed"):
        list(pool.map_in_pool(lambda _: [bytes(1 << 24), KilledWhileSent()], range(4), 2))
    assert not multiprocessing.active_children()


@forks
def test_a_worker_that_is_blocked_is_interrupted_and_tidies_up():
    def work(part):
        if part == 0:
            return reader.recv()
        try:
            writer.send("The other part has begun.")
            time.sleep(60)
        except KeyboardInterrupt:
            Path("tidied").touch()

    reader, writer = multiprocessing.Pipe()
    values = pool.map_in_pool(work, range(2), 2)
    next(values)
    values.close()
    assert Path("tidied").exists() and not multiprocessing.active_children()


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
