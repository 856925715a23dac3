"""Frame posteriors as tensors, and the classes that `segments.csv` takes from them."""

import contextlib

import numpy as np
import pytest
import scipy.signal
import soundfile
import torch
from conftest import SENTENCE
from simulated import simulated_gpu

import stopnet

SPEECH = SENTENCE.with_name("si836.flac")


def test_files_and_arrays_give_the_models_own_probabilities_in_their_order():
    samples, rate = soundfile.read(SPEECH, dtype="float32")
    first, short, from_file = stopnet.posteriors(samples, np.zeros(100), SPEECH, sample_rate=rate, device="cpu")
    model = stopnet.load("frames")
    batch = torch.tensor(samples - samples.mean())[None], torch.tensor([len(samples)])
    expected = model.probabilities(model(*batch)) | {"phone": model.classifier("phone")(*batch).softmax(2)}
    assert (first.name, from_file.name) == ("array 1", str(SPEECH)) and len(first.labels["phone"]) == 39
    for task, probabilities in expected.items():
        torch.testing.assert_close(from_file[task], probabilities[0], atol=2e-3, rtol=0)
        torch.testing.assert_close(first[task], from_file[task], atol=1e-4, rtol=0)
    assert first.times.tolist() == pytest.approx(0.0125 + 0.01 * np.arange(len(first["manner"])))
    assert short["phone"].shape == (0, 39)


def test_a_folder_and_another_rate_give_the_same_on_any_device():
    samples, _ = soundfile.read(SPEECH)
    (expected,) = stopnet.posteriors(SPEECH, device="cpu")
    with contextlib.nullcontext() if torch.cuda.is_available() else simulated_gpu():
        by_name = {each.name: each for each in stopnet.posteriors(SPEECH.parent, device="cuda")}
        found = by_name[str(SPEECH)]
        assert len(by_name) == 10 and found["phone"].is_cuda and found.times.is_cuda
        torch.testing.assert_close(found["phone"].cpu(), expected["phone"], atol=2e-3, rtol=0)
    (faster,) = stopnet.posteriors(scipy.signal.resample_poly(samples, 3, 1), sample_rate=48000, device="cpu")
    assert (faster["phone"].argmax(1) == expected["phone"].argmax(1)).float().mean() > 0.97


def test_frames_in_damaged_audio_have_no_probabilities(capsys):
    samples, rate = soundfile.read(SPEECH)
    samples[16000:17600] = np.nan
    (found,) = stopnet.posteriors(samples, sample_rate=rate, device="cpu")
    lacking = found.times[found["manner"].isnan().any(1)]
    assert 0.9 < lacking.min() <= 1.0 and 1.1 <= lacking.max() < 1.2 and "array 1" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ([np.zeros(8000)], {}, "Give sample_rate"),
        (["nothing.wav"], {}, "nothing.wav"),
        ([[0.1, 0.2]], {}, "must be a path"),
        ([SPEECH], {"model": "stops"}, "a model of stops"),
    ],
)
def test_bad_input_is_refused(inputs, options, message):
    with pytest.raises(stopnet.StopnetError, match=message):
        stopnet.posteriors(*inputs, **options)


def test_each_segment_has_the_mean_posteriors_of_its_frames():
    rows = stopnet.annotate(SPEECH, table="segments", segments=True, device="cpu")
    (frames,) = stopnet.posteriors(SPEECH, device="cpu")
    classes = frames.labels["phone"]
    for row in rows:
        means = frames["phone"][(frames.times >= row["start"]) & (frames.times < row["end"])].mean(0)
        labelled = sum(float(means[classes.index(name)]) for name in row["labelled_class"].split())
        assert row["heard_class"] == classes[means.argmax()]
        assert row["labelled_class_probability"] == (pytest.approx(labelled, abs=1e-3) if labelled else None)
    assert np.mean([row["heard_class"] in row["labelled_class"].split() for row in rows]) > 0.6
