"""Saving and loading."""

import json

import pytest
import torch
from conftest import ROOT
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import stopnet
from stopnet.corpus.identity import Speaker
from stopnet.measuring.models import load_models
from stopnet.model.storage import BUNDLED, load_bundled, save_model


def test_a_saved_model_opens_whole(frame_run, tmp_path):
    model = stopnet.load(frame_run)
    batch = (torch.randn(2, 1000), torch.tensor([1000, 700]))
    save_model(model, tmp_path / "model.safetensors")
    again = stopnet.load(tmp_path)
    assert again.version == model.version and again.temperatures["svm"] != [1.0] * len(model.labels)
    assert torch.equal(again.classifier("svm")(*batch), model.classifier("svm")(*batch))


@pytest.mark.parametrize(
    ("name", "expected"),
    [("stops", [-2058.82, -1989.732, -1039.504, -1003.642]), ("frames", [0.935, -0.151, 1.104, -1.104])],
)
def test_format_1_still_opens_and_computes_the_same(name, expected):
    """The files hold random weights. Never regenerate them: they stand for the models that users have saved."""
    model = stopnet.load(ROOT / "tests" / "format1" / f"{name}.safetensors")
    chirp = torch.linspace(0, 60, 1200) ** 2
    logits = [
        model.classifier(system)(chirp.sin()[None], torch.tensor([1200])).flatten()[-2:] for system in model.heads
    ]
    assert torch.cat(logits).tolist() == pytest.approx(expected, rel=1e-2, abs=1e-2)


def test_format_2_still_opens_and_computes_the_same():
    """The file holds random weights. Never regenerate it: it stands for the models that users have saved."""
    model = stopnet.load(ROOT / "tests" / "format2" / "stops.safetensors")
    chirp = (torch.linspace(0, 60, 6400) ** 2).sin()[None], torch.tensor([6400])
    logits = torch.cat([model(*chirp), model.classifier("coronal")(*chirp)], dim=1)
    assert logits[0].tolist() == pytest.approx([-0.0960, -0.0449, 0.1576, 0.1563, 0.2018], abs=2e-3)
    assert model.version == "12de40971841" and model.was_trained_on(Speaker("ann"))


def test_a_model_stays_in_the_mode_that_it_was_given():
    model = stopnet.load("stops").train()
    batch = (torch.randn(2, 3120), torch.tensor([3120, 3120]))
    assert not torch.equal(model(*batch), model(*batch)) and all(module.training for module in model.modules())
    assert torch.equal(model.eval()(*batch), model(*batch))


def test_damaged_and_newer_models_are_refused(main_run, tmp_path):
    source = main_run / "model.safetensors"
    path = tmp_path / "model.safetensors"
    content = source.read_bytes()
    for damaged in (b"", content[:-9], content[:-1] + bytes([content[-1] ^ 1]), content.replace(b"labial", b"dental")):
        path.write_bytes(damaged)
        with pytest.raises(stopnet.StopnetError, match="damaged"):
            stopnet.load(path)
    torch.save({"weights": print}, path)
    with pytest.raises(stopnet.StopnetError, match="not a stopnet model"):
        stopnet.load(path)
    with safe_open(source, "pt") as file:
        description = json.loads(file.metadata()["stopnet"])
    save_file(load_file(source), path, {"stopnet": json.dumps(description | {"format": 99})})
    with pytest.raises(stopnet.StopnetError, match="Upgrade stopnet"):
        stopnet.load(path)


def test_bundled_models_are_small_and_name_their_speakers():
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) < 20e6
    for kind in ("stops", "frames", "landmarks"):
        assert load_bundled(kind).kind == kind and load_bundled(kind).was_trained_on(Speaker("DR1-FVMH0"))


def test_the_version_of_a_table_changes_with_the_aligner():
    first, second = (load_models([], torch.device("cpu")) for _ in range(2))
    second.aligner.version = "another"
    assert first.version != second.version
