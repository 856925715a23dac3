"""The recipe of the bundled models."""

import shutil

import pytest
import soundfile
import torch
from conftest import train
from studies import save_sentence

import stopnet

SIZES = {"frames.crops": 16, "landmarks.crops": 16, "trunk.tokens": 32, "spectrogram.tokens": 32, "aligner.crops": 16}
TINY_BUNDLE = [
    *(f"bundle.{stage}.{name}={size}" for stage in ("pretraining", "tuning") for name, size in SIZES.items()),
    *("bundle.effort=0.01", "bundle.first_detector.crops=16", "bundle.teacher.crops=8"),
]


@pytest.fixture(autouse=True)
def little_music(monkeypatch):
    """A tiny detector needs only seconds of synthetic music, where the real one has minutes."""
    monkeypatch.setattr("stopnet.training.recipes.detector._MUSIC_SECONDS", 12)


def test_bundled_models_can_be_built_from_an_aligned_corpus_alone(tmp_path, aligned_corpus):
    for path in aligned_corpus.glob("*/si*"):
        (tmp_path / "corpus" / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, tmp_path / "corpus" / path.parent.name)
    corpus = ["corpus=textgrid", f"corpus.root={tmp_path / 'corpus'}", "landmarks.folds=2"]
    metrics = train(
        tmp_path / "run", "experiment=bundle", *corpus, *TINY_BUNDLE, f"bundle.output={tmp_path / 'models'}"
    )
    assert (
        2000 < metrics["scores"]["frames_mean"]["bundled"]["count"] < 4000
    )  # half of the speakers are for pretraining
    assert len(stopnet.load(tmp_path / "models" / "pretrained.safetensors").speakers) == 3
    models = [tmp_path / "models" / f"{kind}.safetensors" for kind in ("stops", "frames", "landmarks")]
    assert len(stopnet.load(tmp_path / "models" / "aligner.safetensors").speakers) == 6
    assert all(len(stopnet.load(path).speakers) == 6 for path in models)
    assert stopnet.annotate(next(aligned_corpus.glob("*/sx*.flac")), models=models)


def test_the_bundle_trains_on_its_listed_corpora_but_not_on_scored_or_reserved_speakers(
    tmp_path, aligned_corpus, tiny_whisper, tiny_bert
):
    speakers = sorted(path.name for path in aligned_corpus.iterdir())
    folders = ["close", "close", "close", "data/more", "data/more", "extra"]
    for speaker, folder in zip(speakers, folders, strict=True):
        shutil.copytree(aligned_corpus / speaker, tmp_path / folder / speaker, ignore=shutil.ignore_patterns("si*"))
    save_sentence(tmp_path / "data" / "more" / "amy" / "a.wav", 100)
    (tmp_path / "data" / "noise").mkdir()
    soundfile.write(tmp_path / "data" / "noise" / "hiss.wav", 0.1 * torch.randn(96000).numpy(), 16000)
    more = "{_target_:stopnet.experiments.bundle.parts.AlignedCorpus,folder:more,reserved:[amy]}"
    options = {
        "corpus": "textgrid",
        "corpus.root": tmp_path / "close",
        "landmarks.folds": 2,
        "bundle.only": "[0]",
        "bundle.data": tmp_path / "data",
        "bundle.corpora": f"[{more}]",
        "bundle.extra": tmp_path / "extra",
        "bundle.output": tmp_path / "models",
        "bundle.encoders.bert.network.earlier": "[0]",
    }
    for name, folder in {"whisper": tiny_whisper, "bert": tiny_bert}.items():
        encoder = f"bundle.encoders.{name}"
        options |= {f"{encoder}.network.name": folder, f"{encoder}.network.layer": 1, f"{encoder}.tokens": 128}
    metrics = train(
        tmp_path / "run", "experiment=bundle", *TINY_BUNDLE, *(f"{key}={value}" for key, value in options.items())
    )
    assert set(metrics["corpora"]["more (3 speakers)"]["place"]) == {"stops", "stops-whisper", "stops-bert"}
    for name in ("stops", "stops-whisper", "stops-bert", "landmarks"):
        heard = set(stopnet.load(tmp_path / "models" / "fold-0" / f"{name}.safetensors").speakers)
        assert len(heard & set(speakers[:3])) == 1 == len(heard & set(speakers[3:5]))
        assert speakers[5] in heard and "amy" not in heard
