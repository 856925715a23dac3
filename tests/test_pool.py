"""The pool of processes, the server of networks and the sharing among threads, apart from any study."""

import multiprocessing
import os
import signal
import threading
import time
from pathlib import Path

import pytest
import torch

from stopnet.runtime import pool, serving
from stopnet.runtime.errors import StopnetError
from stopnet.runtime.threads import cached, for_each_batch

CPU = torch.device("cpu")
pytestmark = pytest.mark.usefixtures("in_scratch_folder")
forks = pytest.mark.skipif(pool.START_METHOD != "fork", reason="only a fork inherits a test's patches")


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
