"""Files that run without stopnet."""

import json
import subprocess
import sys

import pytest
import soundfile
import torch
from conftest import SENTENCE, refusal

import stopnet
from stopnet.audio.audio import Audio
from stopnet.commands import main
from stopnet.export.formats import export
from stopnet.export.interface import Interface
from stopnet.features import MFCC, Context, EncoderClip, Joined, SurfaceFeatures
from stopnet.features.names import feature_names
from stopnet.landmarks.table import LandmarkTable
from stopnet.measuring.columns import COEFFICIENTS
from stopnet.tokens.spans import Span

STANDALONE = """
import json, sys, torch, onnxruntime
waveforms, lengths = torch.load("input.pt")
for name in sys.argv[1:]:
    if name.endswith("onnx"):
        session = onnxruntime.InferenceSession(name)
        about = session.get_modelmeta().custom_metadata_map
        result = torch.from_numpy(session.run(None, {"waveforms": waveforms.numpy(), "lengths": lengths.numpy()})[0])
    elif name.endswith("pt2"):
        result = torch.export.load(name, extra_files=(about := {"stopnet.json": ""})).module()(waveforms, lengths)
    else:
        result = torch.jit.load(name, _extra_files=(about := {"stopnet.json": ""}))(waveforms, lengths)
    torch.save((result, json.loads(about["stopnet.json"]).get("labels")), name + ".out")
assert "stopnet" not in sys.modules
"""


def test_exports_run_without_stopnet_at_other_sizes(main_run, frame_run, tmp_path):
    cases = {
        "features.torchscript": (main_run, "features", None),
        "tuned.torchscript": (main_run, "classifier", "tuned"),
        "svm.torchscript": (frame_run, "classifier", "svm"),
        "network.torchscript": ("landmarks", "classifier", None),
        "place.torchscript": ("stops", "classifier", None),
        "stops.pt2": (main_run, "classifier", None),
        "frames.pt2": (frame_run, "features", None),
        "stops.onnx": (main_run, "classifier", None),
        "frames.onnx": (frame_run, "classifier", None),
    }
    for name, (run, part, system) in cases.items():
        options = ["--part", part, "--format", name.split(".")[1], *(["--system", system] if system else [])]
        main(["export", str(run), "-o", str(tmp_path / name), *options])
    batch = torch.randn(7, 2345), torch.randint(600, 2346, (7,))
    torch.save(batch, tmp_path / "input.pt")
    subprocess.run([sys.executable, "-W", "ignore", "-c", STANDALONE, *cases], cwd=tmp_path, check=True)
    for name, (run, part, system) in cases.items():
        classifier = stopnet.load(run).classifier(system)
        result, labels = torch.load(tmp_path / f"{name}.out")
        module = classifier if part == "classifier" else classifier.front_end
        torch.testing.assert_close(result, module(*batch), atol=5e-3, rtol=1e-3)
        assert labels == (classifier.labels if part == "classifier" else None)


class WithConstant(torch.nn.Module):
    window, sets = 0, {"scaled": 2}

    def forward(self, waveforms, lengths):
        return waveforms[:, :2] * torch.tensor([2.0, 3.0]).to(waveforms) + torch.arange(2, device=lengths.device)


@pytest.mark.parametrize("device", ["meta", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("name", ["stops", "constant"])
def test_a_pt2_export_follows_its_input_to_another_device(name, device, tmp_path):
    """Tensors on `meta` refuse to mix with the CPU's, as a GPU's do."""
    model = stopnet.load("stops")
    if name == "constant":
        model.front_end = WithConstant()
    export(Interface(model), tmp_path / "a.pt2", "pt2")
    batch = torch.randn(2, 6400), torch.tensor([6400, 5000])
    result = torch.export.load(tmp_path / "a.pt2").module().to(device)(*(each.to(device) for each in batch))
    expected = model.front_end(*batch)
    assert result.device.type == device and result.shape == expected.shape
    if device == "cuda":
        torch.testing.assert_close(result.cpu(), expected, atol=0.05, rtol=0.01)


def test_export_errors(main_run, tmp_path, monkeypatch):
    assert "dct, bvp, product, tuned" in refusal("export", main_run, "-o", tmp_path / "a.pt", "--system", "x")
    monkeypatch.delattr(torch.jit, "script")
    assert "--format pt2" in refusal("export", main_run, "-o", tmp_path / "a.pt")
    assert not list(tmp_path.iterdir())


def exported(run, path, *options):
    """The TorchScript file, loaded again, and its description."""
    main(["export", str(run), "-o", str(path), *options])
    about = {"stopnet.json": ""}
    return torch.jit.load(path, _extra_files=about), json.loads(about["stopnet.json"])


@pytest.mark.parametrize(("name", "kind"), [("stops", "torchscript"), ("frames", "torchscript"), ("frames", "pt2")])
def test_an_export_is_unchanged_inside_a_model_that_is_trained(name, kind, tmp_path):
    export(Interface(stopnet.load(name), "classifier"), tmp_path / f"a.{kind}", kind)
    if kind == "pt2":
        network = torch.export.load(tmp_path / "a.pt2").module()
        del network.train, network.eval
    else:
        network = torch.jit.load(tmp_path / "a.torchscript")
    waveforms, lengths = torch.randn(3, 6800, requires_grad=True), torch.full((3,), 6800)
    expected = stopnet.load(name)(waveforms, lengths)
    parent = torch.nn.ModuleList([network]).train()
    network(5 + 9 * waveforms, lengths)
    for _ in ("train", "eval"):
        result = network(waveforms, lengths)
        torch.testing.assert_close(result, expected, atol=1e-3, rtol=0)
        parent.eval()
    gradients = [
        torch.autograd.grad(each[..., 0].sum(), waveforms, retain_graph=True)[0] for each in (result, expected)
    ]
    assert gradients[0].abs().max() > 1e-3
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-2)
    assert {tensor.dtype for tensor in network.double().parameters()} == {torch.float64}, "it can still be moved"


def test_a_recording_and_its_bursts_give_annotates_answers(tmp_path):
    network, about = exported("stops", tmp_path / "a.pt", "--input", "recording", "--part", "classifier")
    audio = SENTENCE.with_name("si836.flac")
    rows = [row for row in stopnet.annotate(audio) if row["burst"] is not None]
    bursts = torch.tensor([round(row["burst"] * about["sample_rate"]) for row in rows])
    expected = torch.tensor([[row[f"p_{place}"] for place in network.labels] for row in rows])
    samples = torch.tensor(soundfile.read(audio, dtype="int16")[0])
    assert len(rows) > 4 and about["inputs"] == ["waveform", "bursts"]
    for waveform in (samples, samples * 1e-6, samples / 32768 + 0.3):
        torch.testing.assert_close(network(waveform, bursts).softmax(1), expected, atol=2e-3, rtol=0)
    assert network(samples, bursts[:0]).shape == (0, 3)
    outside = network(samples, torch.tensor([-1, 0, len(samples) + 1]))
    assert outside.isnan().all(1).tolist() == [True, False, True]
    with pytest.raises(torch.jit.Error, match="Choose one channel"):
        network(samples[None, :100], bursts)


@pytest.mark.parametrize(
    ("interval", "kind", "inputs"),
    [
        ("cv-full-bt20", "onnx", ["bursts", "voicing_onsets"]),
        ("phone", "torchscript", ["starts", "ends"]),
        ("vc-50", "pt2", ["voicing_offsets"]),
    ],
)
def test_a_model_takes_the_landmarks_that_it_needs(interval, kind, inputs, tmp_path):
    model = stopnet.load("surfaces")
    model.settings["tokens"] |= {"interval": interval, "level": "peak"}
    interface = Interface(model, takes="recording")
    export(interface, tmp_path / "a", kind)
    audio = Audio.open(SENTENCE)
    first, last = torch.tensor([100, 9000, 20000]), torch.tensor([900, 8000, audio.length])
    span = Span(interval, "peak")
    landmarks = LandmarkTable.of(first.double(), voicing_onset=last.double(), voicing_offset=first.double())
    segments = span.cut(audio, span.bounds(landmarks, torch.stack([first, last], dim=1)), model.front_end)
    result = interface.module()(audio.read(0, audio.length), *[first, last][: len(inputs)])
    assert interface.inputs[1:] == inputs
    torch.testing.assert_close(result, model.front_end(*segments), atol=5e-3, rtol=1e-3)


def test_the_description_times_and_names_every_output(frame_run, tmp_path):
    network, about = exported(frame_run, tmp_path / "a.pt")
    click = torch.full((1, 8000), 1e-3) * torch.randn(8000)
    click[0, round((about["first_frame_time"] + 0.2) * about["sample_rate"]) + torch.tensor([-190, 190])] = 1
    energy = network(click, torch.tensor([8000]))[0, :, about["features"].index("energy@+0")]
    assert energy.argmax() * about["hop"] == 0.2 * about["sample_rate"]
    assert exported("landmarks", tmp_path / "a.pt")[1]["first_frame_time"] == 0
    assert exported("surfaces", tmp_path / "a.pt")[1]["features"] == [column.name for column in COEFFICIENTS]
    assert "already takes whole recordings" in refusal("export", "frames", "-o", tmp_path / "b", "--input", "recording")


def test_each_front_end_names_each_of_its_features_once(tiny_whisper):
    encoder = EncoderClip(tiny_whisper, layer=2, earlier=[1])
    for front_end in (Context(MFCC()), Joined([SurfaceFeatures(degree=2), encoder])):
        features = front_end(torch.randn(1, 4000), torch.tensor([4000]))
        assert len(set(feature_names(front_end))) == len(feature_names(front_end)) == features.shape[-1]
