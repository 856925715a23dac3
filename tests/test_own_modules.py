"""A researcher's own head and front end: from a class and a YAML file to annotation and export."""

import contextlib
import importlib
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from conftest import SENTENCE, refusal, train
from safetensors import safe_open
from safetensors.torch import save_file
from simulated import simulated_gpu
from studies import table

import stopnet
from stopnet.commands import main
from stopnet.commands.configuration import compose
from stopnet.experiments.outcome import Outcome, Table
from stopnet.features import Joined, SurfaceFeatures
from stopnet.model import own_modules, registry, storage
from stopnet.model.model import Model
from stopnet.model.registry import describe, make
from stopnet.report.page import Section
from stopnet.runtime.cache import class_code

OWN_MODULES = """
import torch
from torch.nn import Bilinear

class Head(torch.nn.Module):
    def __init__(self, inputs, classes, activation, sizes):
        super().__init__()
        self.pretrained = torch.nn.Sequential(torch.nn.Linear(inputs, sizes["type"]), activation)
        self.last = torch.nn.Linear(sizes["type"], classes)

    def forward(self, features):
        return self.last(self.pretrained(features))

class Spectrum(torch.nn.Module):
    window, shortest = 0, 960

    def __init__(self, bands):
        super().__init__()
        self.sets = {"spectrum": bands}
        self.bands = bands
        self.settings = "its own"

    def forward(self, waveforms, lengths):
        power = torch.fft.rfft(waveforms[:, :480]).abs().square()[:, 1:]
        bands = torch.eye(self.bands, device=power.device)
        return (power @ bands.repeat_interleave(240 // self.bands, 0)).log()
"""
HEAD = "{_target_: own_code.Head, activation: {_target_: torch.nn.LeakyReLU, negative_slope: 0.3}, sizes: {type: 9}}"


@pytest.fixture(scope="module")
def own_run(tmp_path_factory):
    """It trains on a GPU, real or simulated, which refuses a tensor that a module makes on the CPU."""
    folder = tmp_path_factory.mktemp("own")
    files = {
        "own_code.py": OWN_MODULES,
        "conf/features/spectrum.yaml": "_target_: own_code.Spectrum\nbands: 12",
        "conf/head/mine.yaml": f"defaults: [module, _self_]\nsystem: mine\nmodule: {HEAD}",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    options = ["features=spectrum", "head=mine", "protocol.folds=2", "logger=tensorboard"]
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        with contextlib.nullcontext() if torch.cuda.is_available() else simulated_gpu():
            train(folder / "run", "--config-dir", str(folder / "conf"), *options)
        yield folder / "run"


@pytest.fixture(autouse=True)
def nothing_allowed(monkeypatch, in_scratch_folder):
    monkeypatch.setattr(own_modules, "_allowed", set())
    monkeypatch.delenv(own_modules.VARIABLE, raising=False)
    sys.modules.pop("own_code", None)
    yield
    sys.modules.pop("own_code", None)  # Other tests have modules of the same name.


def test_it_is_trained_and_logged(own_run):
    score = json.loads((own_run / "metrics.json").read_text())["scores"]["place"]["mine"]
    assert score["accuracy"] > 55 > score["majority"] == pytest.approx(100 * max(map(sum, score["confusions"])) / 214)
    assert "majority class" in (own_run / "report.html").read_text("utf-8")
    assert len(list((own_run / "logs").rglob("events.out.tfevents*"))) >= 2
    assert {row["run"] for row in table(own_run, "metrics.csv")} == {"fold 0 mine", "fold 1 mine", "final mine"}


def test_it_is_used_and_exported_once_it_is_allowed(own_run, monkeypatch):
    assert "--allow 'own_code'" in refusal("annotate", SENTENCE, "-o", "out", "--model", own_run)
    assert "own_code" not in sys.modules
    audio = SENTENCE.with_name("si836.flac")
    main(["annotate", str(audio), "-o", "out", "--model", str(own_run), "--allow", "own_code", "--no-frames"])
    placed = [row for row in table(Path("out")) if row["place"]]
    assert sum(row["place"] == row["labelled_place"] for row in placed) > len(placed) / 2
    model = stopnet.load(own_run)
    example = torch.randn(4, 960), torch.full((4,), 960)
    main(["export", str(own_run), "-o", "place.pt2", "--part", "classifier", "--format", "pt2"])
    torch.testing.assert_close(torch.export.load("place.pt2").module()(*example), model(*example))
    assert "trained on every speaker" in refusal("evaluate", own_run, "sample", "-o", "scores")

    monkeypatch.setattr(own_modules, "_allowed", set())
    assert "own_code" in refusal("annotate", audio, "-o", "out", "--reset", "frames"), "a folder cannot allow it"
    monkeypatch.setenv(own_modules.VARIABLE, "other, own_code")
    torch.testing.assert_close(stopnet.load(own_run)(*example), model(*example))


@pytest.mark.parametrize(
    "name",
    ["uninvited.Thing", "own_code.torch", "own_code.Bilinear", "own_code.torch.nn.Linear", "torch.nn.functional"],
)
def test_a_model_file_alone_causes_no_import(own_run, monkeypatch, name):
    Path("uninvited.py").write_text("open('imported', 'w').close()")
    monkeypatch.syspath_prepend(Path.cwd())
    with safe_open(own_run / "model.safetensors", "pt") as file:
        description = json.loads(file.metadata()["stopnet"])
        tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    description["front_end"]["type"] = name
    del description["checksum"]
    description["checksum"] = storage._checksum(description, tensors)
    save_file(tensors, "other.safetensors", {"stopnet": json.dumps(description)})
    stopnet.allow("own_code")
    with pytest.raises(stopnet.StopnetError, match=f"needs.*{name}"):
        stopnet.load("other.safetensors")
    assert not Path("imported").exists()


def test_a_changed_file_gets_a_notice(own_run, monkeypatch, capsys):
    Path("own_code.py").write_text(OWN_MODULES.replace(".log()", ".log10()"))
    monkeypatch.syspath_prepend(Path.cwd())
    stopnet.allow("own_code")
    stopnet.load(own_run)
    assert "own_code.Spectrum has changed" in capsys.readouterr().err


WITH_STOPS = SENTENCE.with_name("si836.flac")
PROJECTING = """
import random, torch
import own_constants

class Projecting(torch.nn.Module):
    def __init__(self, state):
        super().__init__()
        self.projection = torch.ones(120, 3) if state == "fixed" else torch.randn(120, 3)
        self.bias = random.random() if state == "number" else 0.0
        self.last = torch.nn.Linear(3, 3)

    def forward(self, features):
        return own_constants.GAIN * self.last((features @ self.projection / 100).tanh()) + self.bias
"""


@pytest.fixture
def projecting(monkeypatch):
    """Builds a stop model whose head keeps a projection as a plain tensor, and a gain in another file."""
    Path("own_code.py").write_text(PROJECTING)
    Path("own_constants.py").write_text("GAIN = 1")
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.delitem(sys.modules, "own_constants", raising=False)
    stopnet.allow("own_code")

    def model(state):
        head = make(importlib.import_module("own_code").Projecting, state=state)
        settings = {"tokens": {"interval": "cv-full-b60", "level": "speech"}}
        places = {"place": ["labial", "alveolar", "velar"]}
        return Model("stops", make(SurfaceFeatures), {"mine": head}, "mine", places, settings=settings)

    return model


def test_a_plain_tensor_is_saved_and_follows_the_model(projecting):
    model = projecting("random")
    storage.save_model(model, Path("model.safetensors"))
    example = torch.randn(4, 1200), torch.full((4,), 1200)
    torch.testing.assert_close(stopnet.load(".")(*example), model(*example))
    assert any(row["place"] for row in stopnet.annotate(WITH_STOPS, models="."))  # which runs the head in float64


def test_a_model_that_would_load_as_another_is_not_saved(projecting):
    with pytest.raises(stopnet.StopnetError, match="would load as a model with other outputs"):
        storage.save_model(projecting("number"), Path("model.safetensors"))
    assert not list(Path().glob("*safetensors*"))


def test_a_run_whose_model_is_refused_keeps_its_other_results(projecting):
    def write(state):
        predictions = Table(["state"], [[state]])
        outcome = Outcome(state, "", {}, [Section("Scores")], predictions=predictions, model=projecting(state))
        outcome.write(Path("run"), "A run", torch.device("cpu"), {})

    write("random")
    with pytest.raises(stopnet.StopnetError, match="would load as a model with other outputs"):
        write("number")
    assert list(Path("run").rglob("*safetensors*")) == [Path("run/earlier/model.safetensors")]
    corpora = [json.loads(Path(folder, "metrics.json").read_text())["corpus"] for folder in ("run", "run/earlier")]
    assert corpora == ["number", "random"] and table(Path("run"), "predictions.csv") == [{"state": "number"}]
    assert "No model was saved" in Path("run/report.html").read_text("utf-8")


@pytest.mark.parametrize("state", ["fixed", "random"])
def test_a_released_file_without_its_plain_tensor_opens_only_if_that_is_not_random(projecting, state, monkeypatch):
    with monkeypatch.context() as as_released:
        as_released.setattr(registry, "keep_plain_tensors", lambda module: None)
        as_released.setattr(storage, "give_the_same", lambda *_: True)
        model = projecting(state)
        storage.save_model(model, Path("model.safetensors"))
    example = torch.randn(4, 1200), torch.full((4,), 1200)
    if state == "fixed":
        torch.testing.assert_close(stopnet.load(".")(*example), model(*example))
    else:
        with pytest.raises(stopnet.StopnetError, match="projection was drawn at random"):
            stopnet.load(".")


def test_results_are_not_reused_once_the_users_code_has_changed(projecting, capsys):
    storage.save_model(projecting("random"), Path("model.safetensors"))
    first = stopnet.annotate(WITH_STOPS, models="model.safetensors", output="out")
    assert stopnet.Annotator()(WITH_STOPS, output="out") == first and "1 reused" in capsys.readouterr().err
    Path("own_constants.py").write_text("GAIN = -1.5")
    del sys.modules["own_constants"], sys.modules["own_code"]
    second = stopnet.Annotator()(WITH_STOPS, output="out")
    assert "1 reused" not in capsys.readouterr().err
    assert second[0]["model_version"] != first[0]["model_version"]
    assert [row["place"] for row in second] != [row["place"] for row in first]


@pytest.mark.parametrize(
    ("module", "file", "line"),
    [
        ("own_lab.heads", "own_lab/heads.py", "from own_lab import gains"),
        ("own_lab.heads", "own_lab/heads.py", "from .gains import GAIN"),
        ("own_code", "own_code.py", "import own_lab.gains"),
        ("__main__", "script.py", "from own_lab.gains import GAIN"),
    ],
)
def test_code_is_followed_from_a_script_and_through_a_folder_without_an_init_file(module, file, line, monkeypatch):
    Path("own_lab").mkdir()
    Path("own_lab/gains.py").write_text("GAIN = 1")
    Path(file).write_text(line)
    monkeypatch.setitem(sys.modules, module, SimpleNamespace(__file__=file))
    kind = type("Head", (torch.nn.Module,), {"__module__": module})
    first = class_code(kind)
    Path("own_lab/unused.py").write_text("GAIN = 3")
    assert class_code(kind) == first
    Path("own_lab/gains.py").write_text("GAIN = 2")
    second = class_code(kind)
    Path(file).write_text(f"{line}\nBIAS = 1")
    assert len({first, second, class_code(kind)}) == 3


def test_what_cannot_be_saved_says_why():
    with pytest.raises(stopnet.StopnetError, match="SurfaceFeatures was built neither"):
        describe(make(Joined, parts=[SurfaceFeatures()]))
    with pytest.raises(stopnet.StopnetError, match=r"not torch\.float64"):
        describe(make(torch.nn.Linear, in_features=1, out_features=1, dtype=torch.float64))


def test_a_front_end_that_is_given_by_its_type_is_refused_with_the_way_to_name_it():
    Path("mine/features").mkdir(parents=True)
    Path("mine/features/old.yaml").write_text("type: surfaces")
    with pytest.raises(stopnet.StopnetError, match=r"_target_, such as stopnet\.features"):
        compose(["features=old", f"hydra.searchpath=[file://{Path('mine').absolute().as_posix()}]"])
