"""Training steps that are replayed as CUDA graphs, on the simulated GPU and on any real one."""

import itertools
import random
from dataclasses import replace
from unittest import mock

import pytest
import torch
from lightning import Callback
from simulated import simulated_gpu
from test_heads import blobs
from torch import nn

from stopnet.features import Segments, SurfaceFeatures
from stopnet.model.registry import build
from stopnet.runtime.progress import say_once
from stopnet.training.augment import Augmentation
from stopnet.training.data import ClipData, CropData, RowData
from stopnet.training.examples import MARGIN, Clips
from stopnet.training.fit import fit
from stopnet.training.labelled_audio import LabelledAudio
from stopnet.training.module import TrainingModule
from stopnet.training.recipes.base import Split
from stopnet.training.recipes.gradient import HingeRecipe, MLPRecipe, ModuleRecipe
from stopnet.training.run import Run
from stopnet.training.runtime import Runtime, Schedule
from stopnet.training.tasks import classification_tasks

SCHEDULE = Schedule(epochs=3, batch=50, rate=0.02, patience=3)
NOTICE = "without CUDA graphs"
EVERY_DEGRADATION = Augmentation(ambience=0.5, hum=0.5, gating=0.5, rumble=0.5, telephone=0.5)


class WithinSteps(Callback):
    """A hook that a graph cannot honour, and so a way to train without one."""

    def on_after_backward(self, *_):
        pass


class Head(nn.Sequential):
    def __init__(self, inputs, classes):
        super().__init__(nn.Linear(inputs, 16, bias=False), nn.BatchNorm1d(16), nn.Dropout(0.3), nn.Linear(16, classes))


@pytest.fixture(autouse=True)
def notices_afresh():
    say_once.cache_clear()


@pytest.fixture
def replayed(monkeypatch):
    """Whether each step, from now on, was a replay."""
    steps = []

    def note(module, *_):
        steps.append(bool(module.graphs and module.graphs.captured))

    monkeypatch.setattr(TrainingModule, "on_train_batch_end", note)
    return steps


def trained(recipe, **runtime):
    torch.manual_seed(0)
    examples = blobs().to(torch.device("cuda"))
    head = recipe.fit(examples, examples[:0], Runtime("cuda", **runtime)).heads[recipe.system]
    return torch.cat([tensor.flatten().float().cpu() for tensor in head.state_dict().values()])


def assert_as_without_graphs(recipe, callbacks=None, **runtime):
    callbacks = callbacks or {}
    ours = trained(recipe, callbacks=callbacks, **runtime)
    eager = trained(recipe, callbacks=callbacks | {"within": WithinSteps}, **runtime)
    is_mixed = runtime.get("trainer", {}).get("precision") == "bf16-mixed"
    torch.testing.assert_close(ours, eager, atol=2e-2 if is_mixed else 2e-4, rtol=0)


@pytest.mark.parametrize(
    ("recipe", "options"),
    [
        (MLPRecipe(noise=0.3, schedule=SCHEDULE), {}),
        (MLPRecipe(schedule=SCHEDULE), {"gradient_clip_val": 0.01}),
        (MLPRecipe(schedule=SCHEDULE), {"precision": "bf16-mixed"}),
        (HingeRecipe(vectors=20, schedule=SCHEDULE), {}),
        (ModuleRecipe(Head, schedule=SCHEDULE), {}),
    ],
    ids=["noise", "clipping", "mixed", "hinge", "dropout and batch norm"],
)
def test_replayed_steps_train_as_ordinary_steps_do(gpu, replayed, recipe, options):
    assert_as_without_graphs(recipe, trainer=options)
    assert replayed == [False] * 3 + [True] * 12 + [False] * 15


def test_callbacks_see_each_steps_loss_and_rate_and_may_change_the_network(gpu, replayed):
    seen = []

    class Meddler(Callback):
        def on_train_batch_end(self, trainer, module, outputs, *_):
            seen.append([float(outputs["loss"]), trainer.optimizers[0].param_groups[0]["lr"], trainer.global_step])
            if trainer.global_step == 5:
                module.network["head"].parts[0].part[0].requires_grad_(False)
            if trainer.global_step == 10:
                module.network["head"].parts[0].part[1].p = 0.0

    def head(inputs, classes):
        return nn.Sequential(nn.Linear(inputs, 16), nn.Dropout(0.5), nn.Linear(16, classes))

    assert_as_without_graphs(ModuleRecipe(head, schedule=SCHEDULE), {"meddler": Meddler})
    assert replayed[14] and all(type(rate) is float for _, rate, _ in seen)
    torch.testing.assert_close(seen[:15], seen[15:], atol=1e-4, rtol=0)


def test_a_resumed_run_equals_an_unbroken_one(gpu, tmp_path, monkeypatch):
    recipe = MLPRecipe(noise=0.3, schedule=SCHEDULE)
    unbroken = trained(recipe)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(TrainingModule, "on_train_batch_end", lambda module, *_: 1 / (module.global_step - 8))
        trained(recipe, directory=tmp_path)
    assert torch.equal(trained(recipe, directory=tmp_path), unbroken)


class Quirky(nn.Linear):
    def __init__(self, inputs, classes, quirk):
        super().__init__(inputs, classes)
        self.quirk = quirk
        self.calls = 0

    def forward(self, features):
        if self.quirk == "counts":
            self.calls += 1
            return super().forward(features) * min(self.calls / 10, 1)
        if self.quirk == "draws":
            return super().forward(features) * (1 + (random.random() < 0))
        if self.quirk == "uploads":
            return super().forward(features) * torch.ones(1).to(features)
        return super().forward(features) / float(features.abs().max())


@pytest.mark.parametrize(
    ("quirk", "options", "reason"),
    [
        ("waits", {}, "waits for the GPU"),
        ("uploads", {}, "waits for the GPU"),
        ("counts", {}, "changes an attribute"),
        ("draws", {}, "random numbers on the CPU"),
        (None, {"accumulate_grad_batches": 2}, "accumulated"),
        (None, {"precision": "64-true"}, "64-true"),
    ],
)
def test_what_a_graph_cannot_honour_runs_as_usual_with_one_notice(gpu, replayed, capsys, quirk, options, reason):
    head = (lambda inputs, classes: Quirky(inputs, classes, quirk)) if quirk else Head
    recipe = ModuleRecipe(head, schedule=SCHEDULE)
    for _ in range(2):
        ours = trained(recipe, trainer=options)
    (notice,) = [line for line in capsys.readouterr().err.splitlines() if NOTICE in line]
    assert reason in notice and not any(replayed)
    eager = trained(recipe, trainer=options, callbacks={"within": WithinSteps})
    torch.testing.assert_close(ours, eager, atol=2e-4, rtol=0)


def test_a_capture_that_fails_loses_no_step_and_no_random_number(replayed, capsys):
    recipe = ModuleRecipe(lambda inputs, classes: Quirky(inputs, classes, "waits"), noise=0.3, schedule=SCHEDULE)
    with simulated_gpu(), mock.patch.object(torch.cuda, "set_sync_debug_mode"):  # so that the wait goes unnoticed
        assert_as_without_graphs(recipe)
    assert "cannot be captured" in capsys.readouterr().err and not any(replayed)


def network_run(kind, callbacks):
    """A small front end on augmented audio, under Muon."""
    torch.manual_seed(0)
    schedule = Schedule(epochs=1, batch=4, rate=0.002, patience=None, optimiser="muon")
    ambience = torch.randn(8000)
    if kind == "crops":
        front_end = build({"type": "frame_network", "depth": 1, "width": 32, "stem": 4})
        corpus = LabelledAudio(torch.randn(28 * 1600), torch.randint(3, (2800, 1)))
        onsets = torch.arange(100, 2700, 100), 0.5
        frame = front_end.window, front_end.hop
        data = CropData(
            [corpus], torch.zeros(1).long(), frame, 1600, 4, 0, EVERY_DEGRADATION, [1.0], None, ambience, onsets
        )
    else:
        front_end = SurfaceFeatures().requires_grad_()
        schedule = replace(schedule, optimiser="adamw")
        clips = Segments(torch.randn(28, 1200 + 2 * MARGIN), torch.full((28,), 1200 + 2 * MARGIN))
        examples = replace(blobs(28), clips=Clips(clips, front_end))
        data = ClipData(examples, examples[:0], 4, 0, EVERY_DEGRADATION, ambience)
    head = nn.Linear(sum(front_end.sets.values()), 3)
    tasks = classification_tasks({"task": list("abc")})
    return Run(head, tasks, data, schedule, Runtime("cuda", callbacks=callbacks), kind, front_end)


@pytest.mark.parametrize("kind", ["clips", "crops"])
def test_front_ends_are_trained_by_graphs_too(gpu, replayed, kind):
    runs = [network_run(kind, {}), network_run(kind, {"within": WithinSteps})]
    for run in runs:
        fit(run)
    assert replayed == [False] * 3 + [True] * 4 + [False] * 7
    torch.testing.assert_close(runs[0].head.weight, runs[1].head.weight, atol=2e-4, rtol=0)


def train_rows():
    examples = replace(blobs(), reach=2, utterances=torch.arange(300) // 20)
    data = RowData(examples, examples[:0], 50, 0, noise=torch.ones(30))
    fit(Run(nn.Linear(30, 3), classification_tasks(examples.labels), data, SCHEDULE, Runtime("cuda"), "rows"))


def train_stack():
    examples = blobs(400).to(torch.device("cuda"))
    splits = [Split(examples[:size], examples[300:], Runtime("cuda")) for size in (200, 300)]
    MLPRecipe(noise=0.5, schedule=SCHEDULE).fit_together(splits)


@pytest.mark.parametrize(
    "work",
    [train_rows, train_stack, lambda: fit(network_run("clips", {})), lambda: fit(network_run("crops", {}))],
    ids=["rows", "stack", "clips", "crops"],
)
def test_a_step_makes_no_upload_and_no_wait(work, monkeypatch):
    """From the end of one step to the end of the next, so that gathering and augmenting count."""
    totals = []
    with simulated_gpu() as card:

        def note(module, outputs, batch, index):
            totals.append((index, card.traffic.total()))

        monkeypatch.setattr(TrainingModule, "on_train_batch_end", note)
        work()
    within_epochs = [after - before for (_, before), (index, after) in itertools.pairwise(totals) if index]
    assert len(within_epochs) > 5 and not any(within_epochs) and card.graphs["replays"]
