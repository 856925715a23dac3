"""Whole jobs with CUDA present: on a simulated GPU everywhere, and on a real one where there is one."""

import functools
import itertools
import json
import subprocess
import sys
from dataclasses import replace
from unittest import mock

import pytest
import torch
from conftest import QUICK_GMM, ROOT, SENTENCE, refusal, train
from simulated import Placement, simulated_gpu

import stopnet
from stopnet.audio.audio import read_audio
from stopnet.commands import main
from stopnet.corpus.source import Source
from stopnet.evaluation.splits import SplitPolicy
from stopnet.experiments.landmarks.locate import Locator
from stopnet.experiments.stops.reading import read_tokens
from stopnet.features import MFCC, Segments, SingleBlockDCT, SurfaceFeatures, extract
from stopnet.measuring.models import Models
from stopnet.runtime import pool, serving
from stopnet.runtime.devices import batch_samples, choose_device
from stopnet.runtime.progress import say_once
from stopnet.study import dispatch
from stopnet.tokens.frames import frame_features
from stopnet.tokens.selection import Selection
from stopnet.training import trainer
from stopnet.training.module import TrainingModule
from stopnet.training.runtime import Runtime

STOPS = SENTENCE.with_name("si836.flac")


@pytest.mark.parametrize(
    "mistake",
    [
        lambda gpu: gpu + torch.ones(3),
        lambda gpu: gpu @ torch.eye(3),
        lambda gpu: torch.ones(3) * gpu.sum(),
        lambda gpu: torch.stack([gpu[0], torch.tensor(1.0)]),
        lambda gpu: torch.ones(3)[gpu.argsort()],
        lambda gpu: torch.nn.Linear(3, 1)(gpu),
        lambda gpu: torch.nn.Linear(3, 1).to(gpu)(gpu.cpu()),
        lambda gpu: gpu[1:].detach().numpy(),
        lambda gpu: gpu.long() @ gpu.long(),
        lambda gpu: torch.randperm(3, generator=torch.Generator(), device=gpu.device),
    ],
)
def test_a_gpu_refuses_misplaced_tensors(mistake, gpu):
    mistake(torch.ones(3))
    with pytest.raises((RuntimeError, TypeError), match=r"(?i)gpu|cuda|device|not implemented for"):
        mistake(torch.ones(3, device="cuda"))


def test_the_main_job_matches_the_cpu(gpu, tmp_path, timit_tree):
    options = ["corpus=timit", f"corpus.root={timit_tree}", *QUICK_GMM, "head.schedule.epochs=2"]
    ours = train(tmp_path / "gpu", *options)
    cpu = train(tmp_path / "cpu", *options, "trainer.accelerator=cpu")
    assert ours["device"] == torch.cuda.get_device_name() and cpu["device"] == "cpu"
    main(["evaluate", str(tmp_path / "gpu"), str(timit_tree), "-o", str(tmp_path), "--snr", "10"])
    for scores in (ours["scores"], json.loads((tmp_path / "metrics.json").read_text())["scores"]):
        for system, expected in cpu["scores"]["place"].items():
            assert scores["place"][system]["confusions"] == expected["confusions"]


@pytest.mark.parametrize(
    ("arguments", "task", "system", "slack"),
    [
        ("experiment=af_mlp head.schedule.epochs=1 +head@rival=svm rival.frames=1000", "voice", "svm", 0.5),
        ("experiment=timit_cv_learned head.schedule.epochs=1", "place", "learned", 8),
        (
            "experiment=timit_landmarks landmarks.folds=2 +landmarks.training.schedule.epochs=1",
            "burst_10ms",
            "rules",
            4,
        ),
    ],
)
def test_other_jobs_match_the_cpu(gpu, tmp_path, monkeypatch, capsys, timit_tree, arguments, task, system, slack):
    """`slack` allows for a real GPU's rounding and its own random numbers: a token or two, of 28."""
    options = ["corpus=timit", f"corpus.root={timit_tree}", *arguments.split()]
    monkeypatch.setenv("STOPNET_CACHE", str(tmp_path / "cache"))  # or an earlier test's detector would be reused
    say_once.cache_clear()
    modes = set()
    with mock.patch.object(
        TrainingModule, "on_train_batch_end", lambda *_: modes.add(torch.get_deterministic_debug_mode())
    ):
        ours = train(tmp_path / "gpu", *options)["scores"][task][system]
    assert "without CUDA graphs" not in capsys.readouterr().err
    cpu = train(tmp_path / "cpu", *options, "trainer.accelerator=cpu")["scores"][task][system]
    assert ours["accuracy"] == pytest.approx(cpu["accuracy"], abs=slack)
    assert modes == {1} and not torch.are_deterministic_algorithms_enabled()


def test_annotate_matches_the_cpu(gpu):
    found = stopnet.annotate(STOPS, features=True)
    with mock.patch.object(torch.cuda, "is_available", lambda: False):
        expected = stopnet.annotate(STOPS, features=True)
    assert len(found) == len(expected) > 0
    for ours, cpu in zip(found, expected, strict=True):
        assert ours["place"] == cpu["place"] and ours["vot_ms"] == pytest.approx(cpu["vot_ms"], abs=2)


@pytest.mark.skipif(pool.START_METHOD != "fork", reason="only a fork inherits a test's patches")
def test_workers_that_a_gpu_serves_match_the_cpu(gpu, monkeypatch):
    """A simulated GPU is known only to the thread that has entered it, so each lane of the server enters one."""
    if isinstance(gpu, Placement):
        serve = serving._Lane.serve

        def serve_on_the_card(lane, slots):
            with Placement():
                serve(lane, slots)

        monkeypatch.setattr(serving._Lane, "serve", serve_on_the_card)
        monkeypatch.setattr(torch.cuda, "Stream", lambda _: torch.cuda.current_stream())
    devices = []
    network = Models.network
    monkeypatch.setattr(Models, "network", lambda models, name: devices.append(models.device) or network(models, name))
    monkeypatch.setattr(serving, "_MOST_SAMPLES", 1 << 16)
    monkeypatch.setattr(dispatch, "free_memory", lambda: 1 << 40)
    found = stopnet.annotate(STOPS.parent, jobs=2)
    expected = stopnet.annotate(STOPS.parent, device="cpu")
    assert {device.type for device in devices} == {"cuda"} and len(found) == len(expected) > 0
    for ours, cpu in zip(found, expected, strict=True):
        assert ours["place"] == cpu["place"] and ours["vot_ms"] == pytest.approx(cpu["vot_ms"], abs=2)


def test_annotate_leaves_no_spectrum_to_the_cpu(tmp_path):
    with simulated_gpu() as placement:
        stopnet.annotate(STOPS, output=tmp_path, features=True)
    assert placement.transforms["cuda"] > 0 and placement.transforms["cpu"] == 0


def traffic(work, gigabytes):
    """The uploads and the waits of `work(device)`, beside those that place its modules."""
    with simulated_gpu(gigabytes << 30) as placement:
        run = work(torch.device("cuda"))
        placement.traffic.clear()
        run()
    return placement.traffic["uploads"], placement.traffic["waits"]


def test_traffic_is_counted():
    def work(device):
        values = torch.arange(3.0, device=device)
        return lambda: [float(values[0]), values[values > 0].cpu(), values[torch.tensor([1])], torch.ones(1).to(device)]

    assert traffic(work, 1) == (2, 3)


def tokens_of(corpus, device):
    tokens = read_tokens(corpus, Selection(train_on_all=True), Locator(), SplitPolicy(), Runtime("cpu"))
    tokens = replace(tokens, stops=4 * tokens.stops, train=tokens.train.repeat(4, 1))
    return functools.partial(tokens.extract, tokens.train, SurfaceFeatures().to(device), device)


def frames_of(corpus, device):
    return functools.partial(frame_features, corpus.utterances, MFCC().to(device), device)


def rules_of(corpus, device):
    return functools.partial(Locator().by_rules, corpus.stops, device)


@pytest.mark.parametrize(("work", "one_batch"), [(tokens_of, (2, 0)), (frames_of, (2, 1)), (rules_of, (4, 8))])
def test_a_batch_is_as_large_as_the_card_allows_and_has_fixed_traffic(work, one_batch):
    """The 40 sentences give over 512 tokens."""
    corpus = Source().read().only([True] * 40)
    assert 4 * len(corpus.stops) > 512
    assert traffic(functools.partial(work, corpus), 80) == one_batch
    if work is not tokens_of:  # segments are uploaded together, and divided into batches on the card
        assert traffic(functools.partial(work, corpus), 1)[0] > one_batch[0]


def test_annotate_has_no_traffic_for_each_recording_or_stop():
    samples = read_audio(STOPS)[:32000]

    def work(copies, device):
        return functools.partial(stopnet.Annotator(device=device), *[samples] * copies, sample_rate=16000)

    uploads, waits = traffic(functools.partial(work, 1), 2)
    assert traffic(functools.partial(work, 6), 2) == (uploads, waits)
    assert uploads < 40 and waits < 40


@pytest.mark.parametrize(
    ("card", "device"),
    [
        ({"capability": (6, 1)}, "cpu"),
        ({"capability": (7, 0)}, "cpu"),
        ({"capability": (8, 9)}, "cuda"),
        ({"capability": (12, 0)}, "cuda"),
        ({"memory": 1 << 20}, "cpu"),
    ],
)
def test_auto_takes_only_a_gpu_that_can_be_used(card, device):
    with simulated_gpu(**card):
        assert choose_device("auto").type == Runtime().device.type == device
        if device == "cpu":
            with pytest.raises(stopnet.StopnetError, match=r"no kernels|no free memory"):
                choose_device("cuda")


def test_a_second_gpu_is_the_one_that_is_sized_and_trained_on():
    with simulated_gpu(count=2), mock.patch.object(torch.cuda, "mem_get_info") as memory:
        memory.side_effect = lambda device: ((1 + 8 * device.index) << 30, 1 << 40)
        assert batch_samples(choose_device("cuda:1")) == 8 * batch_samples(choose_device("cuda:0"))
        with mock.patch.object(trainer, "Trainer") as built:
            trainer.make_trainer(Runtime("cuda:1").within("fold"), None, [], {})
        assert built.call_args.kwargs["devices"] == [1]


WATCH_TF32 = """
import sys, torch, stopnet
from simulated import Placement, simulated_gpu

def precisions():
    backends = torch.backends
    return tuple(each.fp32_precision for each in (backends.cudnn.conv, backends.cuda.matmul, backends.cudnn, backends))

def watch(module, *_):
    assert precisions()[:2] == ("ieee", "ieee"), module
    watched.append(module)

for setting in sys.argv[2:]:
    exec(setting)
    before = precisions()
    watched = []
    with simulated_gpu(), torch.nn.modules.module.register_module_forward_hook(watch):
        stopnet.annotate(sys.argv[1], features=True)
    assert watched and precisions() == before
"""


def test_networks_measure_without_tf32_whichever_flags_the_caller_has_set():
    """Torch's flags cannot all be put back, so they are set in another process."""
    settings = [
        "",
        "torch.backends.fp32_precision = 'tf32'",
        "torch.backends.fp32_precision = 'ieee'; assert precisions()[1:] == ('ieee',) * 3",
        "torch.set_float32_matmul_precision('high')",
        "torch.backends.cudnn.conv.fp32_precision = 'tf32'",
    ]
    command = [sys.executable, "-c", WATCH_TF32, STOPS, *settings]
    done = subprocess.run(command, cwd=ROOT / "tests", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("basis", ["orthonormal", "monomial"])
def test_surfaces_from_a_table_are_the_modules_own_whatever_the_padding_holds(gpu, basis):
    module = SurfaceFeatures(basis=basis).cuda()
    for width in (1200, 2000, 900):  # the table is made, then outgrown, and then larger than is needed
        lengths = torch.randint(100, width + 1, (60,))
        waveforms = torch.randn(60, width).double().masked_fill(torch.arange(width) >= lengths[:, None], torch.nan)
        segments = Segments(waveforms, lengths).to(torch.device("cuda"))
        module.bvp.time.data += 0.1  # as if it had been learned
        torch.testing.assert_close(extract(module, segments, torch.device("cuda")), module(*segments))


@pytest.mark.parametrize("front_end", [SurfaceFeatures, SingleBlockDCT])
def test_extract_does_no_python_work_for_each_segment(front_end):
    def lines_run(count):
        lines = itertools.count()

        def trace(*_):
            next(lines)
            return trace

        segments = Segments(torch.randn(count, 800), torch.linspace(500, 800, count).long()).to(torch.device("cuda"))
        module = front_end().cuda()
        sys.settrace(trace)
        extract(module, segments, torch.device("cuda"))
        sys.settrace(None)
        return next(lines)

    with simulated_gpu(80 << 30):
        assert lines_run(1000) < lines_run(20) + 50


def test_running_out_of_memory_in_training_gives_a_message(tmp_path):
    with mock.patch.object(Source, "read", side_effect=torch.OutOfMemoryError("CUDA out of memory.")):
        assert "the GPU ran out of memory" in refusal("train", f"hydra.run.dir={tmp_path}")
