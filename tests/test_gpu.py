"""Whole jobs with CUDA present: on a simulated GPU everywhere, and on a real one where there is one."""

import json
from unittest import mock

import pytest
import torch
from conftest import QUICK_GMM, SENTENCE, train
from simulated import simulated_gpu

import stopnet
from stopnet.commands import main
from stopnet.training.module import TrainingModule

STOPS = SENTENCE.with_name("si836.flac")


@pytest.mark.parametrize(
    "mistake",
    [
        lambda gpu: gpu + torch.ones(3),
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
    with pytest.raises((RuntimeError, TypeError), match=r"(?i)gpu|cuda|device"):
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
        ("experiment=timit_landmarks +landmarks.training.schedule.epochs=1", "burst_10ms", "rules", 4),
    ],
)
def test_other_jobs_match_the_cpu(gpu, tmp_path, timit_tree, arguments, task, system, slack):
    """`slack` allows for a real GPU's rounding and its own random numbers: a token or two, of 28."""
    options = ["corpus=timit", f"corpus.root={timit_tree}", *arguments.split()]
    modes = set()
    with mock.patch.object(
        TrainingModule, "on_before_backward", lambda *_: modes.add(torch.get_deterministic_debug_mode())
    ):
        ours = train(tmp_path / "gpu", *options)["scores"][task][system]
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


def test_annotate_leaves_no_spectrum_to_the_cpu(tmp_path):
    with simulated_gpu() as placement:
        stopnet.annotate(STOPS, output=tmp_path, features=True)
    assert placement.transforms["cuda"] > 0 and placement.transforms["cpu"] == 0
