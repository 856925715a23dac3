"""Reading a corpus on all cores."""

import multiprocessing
import os
import signal

import pytest
import torch

from stopnet.corpus.reading import by_recording
from stopnet.corpus.source import Source
from stopnet.evaluation.splits import SplitPolicy
from stopnet.experiments.landmarks.locate import Locator
from stopnet.experiments.stops.reading import read_tokens
from stopnet.features import SurfaceFeatures
from stopnet.runtime import parallel, pool
from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.progress import say
from stopnet.tokens.selection import Selection
from stopnet.training.runtime import Runtime

pytestmark = pytest.mark.skipif(pool.START_METHOD != "fork", reason="needs a safe fork")


def share_any_work(patch):
    patch.setattr(parallel, "usable_cores", lambda: 3)
    patch.setattr(parallel, "PART_SECONDS", 1e-9)
    patch.setattr(parallel, "FORK_SECONDS", 1e-12)


def test_values_and_messages_come_in_order_from_other_processes(monkeypatch, capsys):
    share_any_work(monkeypatch)
    values = list(parallel.map_on_cores(lambda item: say(f"{item}") or (item, os.getpid()), range(30), "Counting"))
    assert [item for item, _ in values] == list(range(30)) and os.getpid() not in {pid for _, pid in values[1:]}
    assert capsys.readouterr().err.split() == [str(item) for item in range(30)]
    assert not multiprocessing.active_children()


def test_short_work_starts_no_process(monkeypatch):
    monkeypatch.setattr(parallel, "usable_cores", lambda: 3)
    assert set(parallel.map_on_cores(lambda _: os.getpid(), range(30), "Counting")) == {os.getpid()}


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda item: require(item < 7, f"Item {item} is bad."), "Item 7 is bad"),
        (lambda item: item == 7 and os.kill(os.getpid(), signal.SIGKILL), "was killed"),
    ],
)
def test_the_first_error_or_a_killed_process_gives_a_message(monkeypatch, work, message):
    share_any_work(monkeypatch)
    with pytest.raises(StopnetError, match=message):
        list(parallel.map_on_cores(work, range(30), "Counting"))
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("kind", ["timit", "textgrid"])
def test_a_corpus_is_read_and_cut_alike_on_one_core_and_on_several(kind, timit_tree, aligned_corpus, monkeypatch):
    def read():
        corpus = Source(kind, str(timit_tree if kind == "timit" else aligned_corpus)).read()
        tokens = read_tokens(corpus, Selection("phone"), Locator(), SplitPolicy(), Runtime("cpu"))
        audio = [audio.centred(0, audio.length) for audio, _ in by_recording(corpus.utterances[:9], "Reading")]
        return corpus.utterances, corpus.identities, [*tokens.padded(tokens.train, SurfaceFeatures()), *audio]

    alone = read()
    share_any_work(monkeypatch)
    shared = read()
    assert shared[:2] == alone[:2] and all(map(torch.equal, shared[2], alone[2]))
