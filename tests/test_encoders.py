"""Pretrained encoders as front ends, the heads that choose among their layers, and their export."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fnmatch import fnmatch
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from conftest import train
from sklearn.kernel_ridge import KernelRidge
from test_features import speech
from test_heads import CPU, blobs

import stopnet
from stopnet import features
from stopnet.commands import main
from stopnet.heads import MLP
from stopnet.model.model import Model
from stopnet.model.registry import build
from stopnet.model.storage import save_model
from stopnet.runtime.errors import StopnetError
from stopnet.training.recipes.ridge import RidgeRecipe
from stopnet.training.recipes.search import SearchRecipe

transformers = pytest.importorskip("transformers")
STABLE = {"do_stable_layer_norm": True, "feat_extract_norm": "layer"}


def tiny(directory, family, **options):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
    convolutions = {"conv_dim": [8] * 7, "num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 2}
    config = transformers.AutoConfig.for_model(family, **sizes, **convolutions, **options)
    transformers.AutoModel.from_config(config).save_pretrained(directory)
    return str(directory)


@pytest.mark.parametrize("options", [{}, STABLE], ids=["base", "stable"])
@pytest.mark.parametrize("family", ["wav2vec2", "hubert", "wavlm"])
def test_a_padded_batch_gives_each_rows_own_hidden_states(tmp_path, family, options):
    name = tiny(tmp_path, family, **options)
    whole = transformers.AutoModel.from_pretrained(name)
    waveforms, lengths = speech([4000, 2333])
    waveforms[1, 2333:] = torch.nan
    found = features.EncoderClip(name, layer=2, pools=3, earlier=[0], trim=1)(waveforms, lengths)
    for waveform, length, row in zip(waveforms, lengths.tolist(), found, strict=True):
        standard = torch.nn.functional.layer_norm(waveform[None, :length], (length,), eps=1e-12)
        states = whole(standard, output_hidden_states=True).hidden_states
        kept = torch.cat([states[0], states[2]], dim=2)[0, 1:-1]
        torch.testing.assert_close(row, torch.nn.functional.adaptive_avg_pool1d(kept.T, 3).flatten(), atol=1e-4, rtol=0)


def test_a_model_that_was_trained_after_the_final_norm_keeps_it(tmp_path):
    spec = {"type": "encoder_clip", "name": tiny(tmp_path / "encoder", "wav2vec2", **STABLE), "layer": 1}
    released = build(spec | {"final_norm": True})
    del released.made_with["final_norm"], released.made_with["choices"]
    model = Model("stops", released, {"a": MLP(48, 0, 2)}, "a", {"place": ["p", "t"]})
    save_model(model, tmp_path / "model.safetensors")
    batch = speech([4000])
    assert torch.equal(stopnet.load(tmp_path)(*batch), model(*batch))
    assert not torch.allclose(build(spec)(*batch), released(*batch), atol=0.01)


def test_whisper_matches_its_own_library(tiny_whisper):
    clips = torch.randn(2, 4800)
    extractor = transformers.WhisperFeatureExtractor()
    spectrograms = extractor(list(0.1 * clips.numpy()), sampling_rate=16000, max_length=4800, return_tensors="pt")
    whole = transformers.WhisperModel.from_pretrained(tiny_whisper).encoder
    whole.config.max_source_positions = whole.embed_positions.num_embeddings = 15
    expected = whole(spectrograms.input_features, output_hidden_states=True).hidden_states[1]
    encoder = build({"type": "encoder_clip", "name": tiny_whisper, "layer": 1, "pools": 15})
    padded = torch.nn.functional.pad(clips, (0, 777), value=9.0)
    torch.testing.assert_close(encoder(padded, torch.tensor([4800, 4800])), expected.mT.flatten(1), atol=1e-4, rtol=0)
    with pytest.raises(StopnetError, match="30 s at most"):
        encoder(torch.randn(1, 500_000), torch.tensor([500_000]))


def test_w2v_bert_matches_its_own_library_in_a_padded_batch(tiny_bert):
    waveforms, lengths = speech([4880, 2320])
    waveforms[1, 2320:] = torch.nan
    found, counts = features.EncoderClip(tiny_bert, layer=2).encode(waveforms, lengths)
    whole = transformers.AutoModel.from_pretrained(tiny_bert)
    extractor = transformers.SeamlessM4TFeatureExtractor()
    assert counts.tolist() == [15, 7]
    for waveform, length, states, count in zip(waveforms, lengths, found, counts, strict=True):
        widened = np.pad(0.1 * waveform[:length].numpy(), 80, mode="reflect")
        inputs = extractor(widened, sampling_rate=16000, return_tensors="pt")
        expected = whole(inputs.input_features, output_hidden_states=True).hidden_states[2][0]
        torch.testing.assert_close(states[:count], expected, atol=1e-3, rtol=0)


def test_a_download_is_announced_with_its_size_before_it_starts(tiny_bert, monkeypatch, capsys):
    """Only the weights that are used count. The download then breaks off with an error that is no `OSError`."""

    def download(name, allow_patterns, dry_run=False):
        if dry_run:
            files = ["model.safetensors", "model.fp32-00001-of-00002.safetensors"]
            wanted = [file for file in files if any(fnmatch(file, pattern) for pattern in allow_patterns)]
            return [SimpleNamespace(file_size=2_322_063_736, will_download=True) for _ in wanted]
        raise Exception(f"Said by now: {''.join(capsys.readouterr())}")

    config = transformers.AutoConfig.from_pretrained(tiny_bert)
    monkeypatch.setattr(transformers.AutoConfig, "from_pretrained", lambda *_, **__: config)
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    with pytest.raises(StopnetError, match=r"Said by now: Downloading some/encoder .* 2,322 MB"):
        features.EncoderClip("some/encoder", layer=1)


@pytest.mark.parametrize("name", ["tiny_encoder", "tiny_whisper", "tiny_bert"])
def test_only_the_layers_that_are_used_are_built(name, request, monkeypatch):
    folder = request.getfixturevalue(name)
    load = transformers.AutoModel.from_pretrained
    loaded = []

    def record(*arguments, **options):
        loaded.append(load(*arguments, **options))
        return loaded[-1]

    monkeypatch.setattr(transformers.AutoModel, "from_pretrained", record)
    features.EncoderClip(folder, layer=1)
    assert sum(type(module).__name__.endswith("coderLayer") for module in loaded[0].modules()) == 1


@pytest.mark.parametrize(("name", "rounding"), [("tiny_encoder", 1e-4), ("tiny_whisper", 1e-4), ("tiny_bert", 1e-3)])
def test_encoder_frames_are_the_mfccs_frames(name, rounding, request):
    """w2v-BERT standardises each band, which magnifies the rounding errors of the faint ones."""
    module = features.EncoderFrames(request.getfixturevalue(name), 1)
    waveforms, lengths = speech([4000, 2333])
    found = module(waveforms, lengths)
    assert found.shape[:2] == features.MFCC()(waveforms, lengths).shape[:2] and not found[1, 13:].any()
    torch.testing.assert_close(found[1:, :13], module(0.1 * waveforms[1:, :2333], lengths[1:]), atol=rounding, rtol=0)
    first = features.EncoderFrames(request.getfixturevalue(name), 0)
    noise, lengths = torch.randn(32, 4000), torch.full((32,), 4000)
    for frame in (10, 11):
        flipped = noise.clone()
        flipped[:, 160 * frame + 170 : 160 * frame + 230] *= -1
        change = (first(flipped, lengths) - first(noise, lengths)).square().sum((0, 2))
        assert (change * torch.arange(len(change))).sum() / change.sum() == pytest.approx(frame, abs=0.6)


def test_encoder_errors_say_what_to_do(tiny_encoder, monkeypatch):
    with pytest.raises(StopnetError, match="give its folder"):
        features.EncoderClip("nobody/nothing")
    with pytest.raises(StopnetError, match="not the one"):
        features.EncoderClip(tiny_encoder, 1, checksum="0")
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(StopnetError, match=r"pip install \"transformers"):
        features.EncoderClip()


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_ridge_heads_match_scikit_learn(kernel):
    examples = blobs()
    head = RidgeRecipe(kernel, ridge=0.2).fit(examples[:200], examples[:0], CPU).heads["ridge"]
    points = head.standardise(examples.features).double() / 6**0.5
    targets = torch.nn.functional.one_hot(examples[:200].truth[:, 0]).double()
    peer = KernelRidge(alpha=0.2, kernel=kernel, gamma=0.3).fit(points[:200], targets - targets.mean(0))
    expected = (torch.tensor(peer.predict(points[200:])) + targets.mean(0)).float()
    if kernel == "rbf":
        expected = expected - (expected[:, None] - 1e9 * torch.eye(3)).amax(2)
    torch.testing.assert_close(examples[200:].score(head), expected, atol=1e-3, rtol=0)


def test_the_search_keeps_the_sets_and_the_head_that_generalise_to_other_speakers_and_words():
    examples = blobs(600, spread=1.5)
    words = torch.randint(20, (600,)) * 3 + examples.truth[:, 0]
    lexical = torch.randn(60, 60)[words]
    columns = torch.cat([torch.randn(600, 60), examples.features.repeat(1, 10), lexical], dim=1)
    examples = replace(examples, features=columns, sets={"noise": 60, "place": 60, "word": 60})
    recipe = SearchRecipe({"blind": RidgeRecipe("rbf", width=1e4), "linear": RidgeRecipe(), "unused": None})
    assert "word" in recipe.fit(examples, examples[:0], CPU).notes["sets"]
    fit = recipe.fit(replace(examples, words=words), examples[:0], CPU)
    assert fit.notes["sets"] == ["place"] and fit.notes["head"] == "linear"
    assert (examples.score(fit.heads["search"]).argmax(1) == examples.truth[:, 0]).float().mean() > 0.85


@pytest.mark.parametrize(
    ("arguments", "formats"),
    [
        ("experiment=timit_cv_encoder features.name={whisper} features.layer=2", ["torchscript", "onnx"]),
        ("experiment=timit_cv_encoder features.name={bert} features.layer=1", ["pt2"]),
        (
            "experiment=timit_cv_encoder features=encoder_surfaces features.parts.0.name={wav2vec} "
            "features.parts.0.layer=1",
            ["torchscript"],
        ),
        (
            "experiment=af_encoder features.parts.0.name={wav2vec} features.parts.0.layer=1 "
            "features.parts.1.name={whisper} features.parts.1.layer=1 head.heads.wide=null "
            "head.heads.narrow.schedule.epochs=1",
            ["pt2"],
        ),
    ],
    ids=["whisper", "bert", "joined", "frames"],
)
def test_encoder_experiments_choose_and_export(
    tmp_path, timit_tree, tiny_encoder, tiny_whisper, tiny_bert, arguments, formats
):
    """`export` keeps a file only if it matches the model on padded batches of other sizes."""
    arguments = arguments.format(whisper=tiny_whisper, wav2vec=tiny_encoder, bert=tiny_bert).split()
    metrics = train(tmp_path, "corpus=timit", f"corpus.root={timit_tree}", *arguments)
    model = stopnet.load(tmp_path)
    assert model.default == "encoder" and set(metrics["folds"]["test"]["sets"]) <= set(model.front_end.sets)
    for kind in formats:
        main(["export", str(tmp_path), "-o", str(tmp_path / f"model.{kind}"), "--part", "classifier", "--format", kind])
    about = {"stopnet.json": ""}
    if "torchscript" in formats:
        exported = torch.jit.load(tmp_path / "model.torchscript", _extra_files=about)
    else:
        exported = torch.export.load(tmp_path / "model.pt2", extra_files=about).module()
    batch = speech([3300, 5555])
    torch.testing.assert_close(exported(*batch), model(*batch), atol=5e-3, rtol=1e-3)
    assert json.loads(about["stopnet.json"])["labels"] == model.classifier().labels


def test_threads_that_share_an_encoder_each_get_their_own_states(tmp_path):
    encoder = features.EncoderClip(tiny(tmp_path, "wav2vec2"), layer=2, pools=3, earlier=[0])
    batches = [speech([4000 + 320 * number]) for number in range(2)]
    expected = [encoder(*batch) for batch in batches]
    together = threading.Barrier(2, timeout=20)

    def keep_in_step(*_):
        together.wait()

    layers = [module for module in encoder.modules() if type(module).__name__.endswith("EncoderLayer")]
    assert layers
    for layer in layers:
        layer.register_forward_pre_hook(keep_in_step)
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(lambda batch: encoder(*batch), batches))
    torch.testing.assert_close(found, expected)
