"""Small corpora made from the bundled sample, and runs that several test files share."""

import contextlib
import copy
import functools
import gc
import json
import os
import shutil
from pathlib import Path
from unittest import mock

import pytest
import soundfile
import torch
from simulated import simulated_gpu

import stopnet
from stopnet.commands import main
from stopnet.corpus.timit import SAMPLE, read_sample
from stopnet.labels.textgrid import TextGrid, interval_tier, read_textgrid, write_textgrid
from stopnet.model import storage
from stopnet.model.storage import BUNDLED, save_model
from stopnet.phonetics.phones import load_phones
from stopnet.phonetics.stops import find_stops

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["OMP_NUM_THREADS"] = "1"  # the tests run in two processes
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each command that a test starts would compile stopnet again
torch.set_num_threads(1)
gc.set_threshold(100_000)  # with these libraries loaded, each full collection is slow
ROOT = Path(__file__).parents[1]
SENTENCE = SAMPLE / "dr1-fvmh0" / "sx26.flac"
QUICK_GMM = ["head.dimensions=[20]", "head.components=[1]", "head.shrinkage=[0.5]", "head.inner_folds=2"]


def pytest_collection_modifyitems(items):
    for item in items:
        if "cuda" in item.keywords and not torch.cuda.is_available():
            item.add_marker(pytest.mark.skip(reason="needs a CUDA GPU"))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["STOPNET_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def bundled_models_read_once():
    """Hundreds of tests open the bundled models, and copying one is quicker than reading and checking its file."""
    read = storage._read
    read_once = functools.cache(read)

    def read_or_copy(path, damaged):
        return copy.deepcopy(read_once(path, damaged)) if path.parent == BUNDLED else read(path, damaged)

    with mock.patch.object(storage, "_read", read_or_copy):
        yield


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(params=["simulated", pytest.param("real", marks=pytest.mark.cuda)])
def gpu(request):
    with simulated_gpu() if request.param == "simulated" else contextlib.nullcontext() as card:
        yield card


@pytest.fixture(scope="session")
def data():
    if "STOPNET_DATA" not in os.environ:
        pytest.skip("needs STOPNET_DATA")
    return Path(os.environ["STOPNET_DATA"])


def train(directory, *overrides, render=False):
    """Run an experiment, and return its metrics. Its figures are always built, but are slow to `render` as pictures."""
    with contextlib.nullcontext() if render else mock.patch("stopnet.report.figures.png", return_value=b""):
        main(["train", *overrides, f"hydra.run.dir={directory}"])
    return json.loads((directory / "metrics.json").read_text())


def refusal(*arguments):
    """The message with which a command fails."""
    with pytest.raises(SystemExit) as stopped:
        main([str(argument) for argument in arguments])
    assert isinstance(stopped.value.code, str)
    return stopped.value.code


def as_textgrid(utterance, duration):
    """As an aligner would label it: upper-case ARPAbet, with each stop as one interval."""
    stops = find_stops(utterance, load_phones("timit"))
    phones = [(stop.start, stop.end, stop.phone[0]) for stop in stops]
    others = [phone for phone in utterance.phones if not any(stop.start <= phone.start < stop.end for stop in stops)]
    phones += [
        (a, b, "sil" if label in ("h#", "pau", "epi") or label.endswith("cl") else label) for a, b, label in others
    ]
    tiers = {"words": utterance.words, "phones": [(a, b, label.upper()) for a, b, label in phones]}
    seconds = {name: [(a / 16000, b / 16000, label) for a, b, label in tier] for name, tier in tiers.items()}
    return TextGrid(0.0, duration, tuple(interval_tier(name, 0.0, duration, tier) for name, tier in seconds.items()))


@pytest.fixture(scope="session")
def aligned_corpus(tmp_path_factory):
    """Six of the sample's speakers, with TextGrids."""
    root = tmp_path_factory.mktemp("aligned")
    for utterance in read_sample()[:48]:
        path = root / utterance.speaker / utterance.path.name
        path.parent.mkdir(exist_ok=True)
        shutil.copy(utterance.path, path)
        write_textgrid(path.with_suffix(".TextGrid"), as_textgrid(utterance, soundfile.info(path).duration))
    return root


@pytest.fixture(scope="session")
def timit_tree(tmp_path_factory):
    """Eight speakers as the LDC ships them: five for training, and one each for development, the core and the rest."""
    root = tmp_path_factory.mktemp("timit")
    folders = sorted(path for path in SAMPLE.iterdir() if path.is_dir())[:8]
    names = [f"TRAIN/DR1/{folder.name[4:].upper()}" for folder in folders[:5]]
    for folder, name in zip(folders, [*names, "TEST/DR1/FAKS0", "TEST/DR1/MDAB0", "TEST/DR2/MZZZ0"], strict=True):
        target = root / "lisa" / "TIMIT" / name
        target.mkdir(parents=True)
        for path in folder.glob("*.flac"):
            samples = soundfile.read(path, dtype="int16")[0]
            stem = target / path.stem.upper()
            soundfile.write(f"{stem}.WAV", samples, 16000, format="NIST")
            soundfile.write(f"{stem}.WAV.wav", samples, 16000)
            for suffix in (".phn", ".wrd"):
                shutil.copy(path.with_suffix(suffix), f"{stem}{suffix.upper()}")
    return root


@pytest.fixture(scope="session")
def main_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("main")
    train(directory, "experiment=timit_cv", render=True)
    return directory


@pytest.fixture(scope="session")
def frame_run(tmp_path_factory, timit_tree):
    directory = tmp_path_factory.mktemp("frames")
    options = ["head.schedule.epochs=2", "frames.continuous=true", "frames.stop_closure=true", "frames.forgive=2"]
    rival = ["+head@rival=svm", "rival.frames=1000"]
    train(directory, "experiment=af_mlp", "corpus=timit", f"corpus.root={timit_tree}", *options, *rival, render=True)
    return directory


@pytest.fixture(scope="session")
def tiny_whisper(tmp_path_factory):
    """An untrained Whisper."""
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 16}
    both = {f"{part}_{name}": size for part in ("encoder", "decoder") for name, size in sizes.items()}
    config = transformers.WhisperConfig(d_model=16, **both)
    directory = tmp_path_factory.mktemp("whisper")
    transformers.WhisperModel(config).save_pretrained(directory)
    return str(directory)


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    """An untrained w2v-BERT."""
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
    directory = tmp_path_factory.mktemp("bert")
    transformers.Wav2Vec2BertModel(transformers.Wav2Vec2BertConfig(**sizes)).save_pretrained(directory)
    return str(directory)


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """An untrained encoder with wav2vec 2.0's frame geometry."""
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.Wav2Vec2Config(
        **sizes, conv_dim=[8] * 7, num_conv_pos_embeddings=8, num_conv_pos_embedding_groups=2
    )
    directory = tmp_path_factory.mktemp("encoder")
    transformers.Wav2Vec2Model(config).save_pretrained(directory)
    return str(directory)


@pytest.fixture(scope="session")
def marathi(tmp_path_factory, aligned_corpus):
    """English under Marathi's letters, with a tier of marks."""
    root = tmp_path_factory.mktemp("marathi") / "corpus é"
    shutil.copytree(aligned_corpus, root)
    letters = {"P": "p", "T": "t̪", "K": "k", "D": "ʈ", "B": "ʈ"}
    for path in root.rglob("*.TextGrid"):
        grid = read_textgrid(path)
        phones = [(start, end, letters.get(text, "a")) for start, end, text in grid.tiers[1].entries]
        marks = [((start + end) / 2, end, "v") for start, end, text in phones if text != "a"]
        tiers = interval_tier("phones", 0, grid.end, phones), interval_tier("vot", 0, grid.end, marks)
        write_textgrid(path, TextGrid(0, grid.end, tiers))
    return root


@pytest.fixture(scope="session")
def annotator():
    return stopnet.Annotator("landmarks", frames=False)


@pytest.fixture(scope="session")
def other_detector(tmp_path_factory):
    """The bundled detector with its weights blurred, so that its times and probabilities differ a little."""
    model = stopnet.load("landmarks")
    for block in model.front_end.late.blocks:
        block.taps.weight.data = block.taps.weight.data.roll(1, -1) * 0.2 + block.taps.weight.data * 0.8
    path = tmp_path_factory.mktemp("detector") / "model.safetensors"
    save_model(model, path)
    return stopnet.Annotator(path, frames=False)


@pytest.fixture
def in_scratch_folder(tmp_path, monkeypatch):
    (tmp_path / "study").mkdir()
    monkeypatch.chdir(tmp_path / "study")


@pytest.fixture
def plots(monkeypatch):
    """The plots of groups that are drawn from now on. Their files hold only their data, which saves seconds."""
    drawn = []

    def draw(plot, _):
        drawn.append(plot)
        return dict.fromkeys(("svg", "pdf"), repr(plot).encode())

    monkeypatch.setattr("stopnet.report.dot_plots.draw", draw)
    return drawn
