"""Work in threads, and the faster forms of networks and of tables."""

import csv
import threading

import numpy as np
import pytest
import torch

import stopnet
from stopnet.features import LogMel
from stopnet.networks.folding import with_folded_norms
from stopnet.runtime.files import write_numbers
from stopnet.runtime.threads import for_each_batch

CPU = torch.device("cpu")


def test_results_keep_their_order_and_torch_its_threads():
    second_done = threading.Event()

    def work(item):
        assert second_done.wait(10) if item == 0 else second_done.set() is None
        return item, torch.get_num_threads()

    torch.set_num_threads(2)
    try:
        assert list(for_each_batch(work, range(5), CPU)) == [(item, 1) for item in range(5)]
        later = []
        thread = threading.Thread(target=lambda: later.append(torch.get_num_threads()))
        thread.start()
        thread.join()
        assert later == [2]
    finally:
        torch.set_num_threads(1)


def test_an_error_reaches_the_caller_and_stops_the_rest():
    started = []
    with pytest.raises(ZeroDivisionError):
        list(for_each_batch(lambda item: started.append(item) or 1 / item, range(100), CPU))
    assert len(started) <= 3


@pytest.mark.parametrize("name", ["stops", "frames", "landmarks"])
def test_folded_norms_change_neither_the_outputs_nor_the_original(name):
    model = stopnet.load(name)
    batch = torch.randn(2, 4000), torch.tensor([4000, 3400])
    before = model(*batch)
    folded = with_folded_norms(model)
    assert not any("BatchNorm" in type(module).__name__ for module in folded.modules())
    torch.testing.assert_close(folded(*batch), before, atol=1e-3, rtol=0)
    assert torch.equal(model(*batch), before)


def test_a_small_dft_by_convolution_is_numpys():
    module = LogMel(window=64, hop=16, fft=128, mels=14, high=7200.0).eval()
    waveform = torch.randn(1, 500, dtype=torch.float64)
    signal = np.convolve(waveform[0], [1, -0.97])[:500]
    frames = np.lib.stride_tricks.sliding_window_view(signal, 64)[::16] * np.hamming(64)
    assert module.dft is not None
    np.testing.assert_allclose(module.power(waveform)[0], np.abs(np.fft.rfft(frames, 128)[:, :59]) ** 2, rtol=1e-7)


def test_numbers_are_written_as_python_writes_them(tmp_path):
    table = np.random.default_rng(0).normal(size=(200, 6)) * 10.0 ** np.arange(-2, 4)
    table[0] = [0, 1, -0.00001, 9.99996, 10, 0.0001]
    write_numbers(tmp_path / "a.csv", list("abcdef"), [table[:1], table[1:]])
    _, *rows = csv.reader((tmp_path / "a.csv").read_text().splitlines())
    assert rows == [[repr(value) for value in row] for row in table.round(4).tolist()]
