"""Lightning's training: data modules, early stopping, resuming, signals, seeds and DDP."""

import copy
import json
import os
import signal
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from conftest import ROOT
from lightning.pytorch.loggers import CSVLogger
from test_heads import blobs

from stopnet.commands import main
from stopnet.commands.configuration import compose
from stopnet.evaluation.metrics import predict
from stopnet.heads import MLP, Parallel
from stopnet.training.augment import Augmentation, _gate
from stopnet.training.callbacks import EarlyStopping
from stopnet.training.data import CropData, RowData
from stopnet.training.fit import fit, make_data
from stopnet.training.history import read_history
from stopnet.training.labelled_audio import LabelledAudio
from stopnet.training.mixture import Mixture
from stopnet.training.module import TrainingModule
from stopnet.training.muon import Muon, hidden_weights
from stopnet.training.recipes.gradient import HingeRecipe, MLPRecipe
from stopnet.training.run import Run
from stopnet.training.runtime import Runtime, Schedule
from stopnet.training.tasks import classification_tasks

SCHEDULE = Schedule(epochs=6, batch=50, rate=0.02, patience=6)


def weights(recipe, examples, **runtime):
    result = recipe.fit(examples, examples[:0], Runtime("cpu", **runtime))
    return torch.nn.utils.parameters_to_vector(result.heads[result.default].parameters())


@pytest.fixture
def epochs(monkeypatch):
    """The number of each epoch that starts."""
    started = []
    start = TrainingModule.on_train_epoch_start
    monkeypatch.setattr(
        TrainingModule, "on_train_epoch_start", lambda self: started.append(self.current_epoch) or start(self)
    )
    return started


@pytest.mark.parametrize(
    "recipe", [MLPRecipe(schedule=SCHEDULE), HingeRecipe(schedule=SCHEDULE, vectors=30)], ids=["mlp", "hinge"]
)
def test_gradient_heads_learn(recipe):
    examples = blobs(600, spread=2.0)
    result = recipe.fit(examples[:500], examples[:0], Runtime("cpu"))
    assert (
        examples[500:].score(result.heads[result.default]).argmax(1) == examples[500:].truth[:, 0]
    ).float().mean() > 0.9


def contrary(examples):
    return replace(examples, targets=(examples.targets + 1) % 3)


def test_early_stopping_returns_the_best_weights_and_stays_stopped(tmp_path, epochs):
    examples = blobs(spread=2.0)
    head = MLP(6, 0, 3)
    schedule = Schedule(1000, 50, 0.5, patience=2)
    before = head.layers[0].weight.clone()
    data = RowData(examples, contrary(examples), 50, 0)
    for _ in range(2):
        assert (
            fit(
                Run(head, classification_tasks(examples.labels), data, schedule, Runtime("cpu", directory=tmp_path), "")
            )
            == 0
        )
        assert torch.equal(head.layers[0].weight, before) and epochs == [0, 1]


def test_without_best_weights_training_stops_only_when_validation_does_not_improve(epochs):
    examples = blobs(spread=2.0)
    runtime = Runtime("cpu", callbacks={"stopping": EarlyStopping})
    tasks = classification_tasks(examples.labels)
    schedule = Schedule(6, 50, 0.005, patience=2)
    assert fit(Run(MLP(6, 0, 3), tasks, RowData(examples, examples, 50, 0), schedule, runtime, "")) == 6
    fast = replace(schedule, rate=0.5)
    assert fit(Run(MLP(6, 0, 3), tasks, RowData(examples, contrary(examples), 50, 0), fast, runtime, "")) == 2
    assert epochs == [*range(6), 0, 1]


def test_each_head_keeps_its_own_best_weights():
    examples = blobs(spread=2.0)
    head = Parallel([MLP(6, 0, 3), MLP(6, 0, 3)])
    labels = {"good": list("abc"), "bad": list("abc")}
    before = [part.layers[0].weight.clone() for part in head.parts]
    train = replace(examples, targets=examples.targets.repeat(1, 2))
    validation = replace(examples, targets=torch.cat([examples.targets, contrary(examples).targets], 1))
    data = RowData(train, validation, 50, 0)
    assert fit(Run(head, classification_tasks(labels), data, replace(SCHEDULE, rate=0.3), Runtime("cpu"), "")) > 0
    assert [torch.equal(part.layers[0].weight, old) for part, old in zip(head.parts, before, strict=True)] == [
        False,
        True,
    ]


def test_each_mlp_stops_when_its_error_rate_first_rises(tmp_path):
    examples = blobs(600, spread=0.5)
    targets = torch.cat([examples.targets, (examples.features[:, :1] > 0.8).long()], dim=1)
    examples = replace(examples, targets=targets, labels=examples.labels | {"sign": ["-", "+"]})
    runtime = Runtime("cpu", directory=tmp_path, loggers={"csv": CSVLogger})
    recipe = MLPRecipe(hidden=8, schedule=Schedule(30, 50, 0.01, patience=1, criterion="error"))
    head = recipe.fit(examples[:400], examples[400:], runtime).heads["mlp"]
    history = read_history(runtime.logs["mlp"])
    kept = predict(examples[400:].score(head), examples.classes) != examples[400:].truth
    rises = []
    for task, wrong in zip(examples.labels, kept.T, strict=True):
        errors = [values[f"val/{task}/error"] for values in history.values()]
        rises.append(next(epoch for epoch in range(1, len(errors)) if errors[epoch] > errors[epoch - 1]))
        assert wrong.float().mean() == pytest.approx(errors[rises[-1] - 1])
    assert rises[0] != rises[1] and len(history) == max(rises) + 1


def test_a_resumed_run_equals_an_unbroken_one(tmp_path, monkeypatch, epochs):
    examples = blobs()
    recipe = MLPRecipe(noise=0.3, schedule=SCHEDULE)
    unbroken = weights(recipe, examples)
    start = TrainingModule.on_train_epoch_start
    assert not torch.equal(unbroken, weights(recipe, examples, seed=1))
    epochs.clear()
    monkeypatch.setattr(TrainingModule, "on_train_epoch_start", lambda self: start(self) or 1 / (len(epochs) - 4))
    with pytest.raises(ZeroDivisionError):
        weights(recipe, examples, directory=tmp_path)
    for _ in range(2):
        assert torch.equal(weights(recipe, examples, directory=tmp_path), unbroken)
    assert epochs == [0, 1, 2, 3, 3, 4, 5]


def test_a_checkpoint_is_not_used_under_other_settings(tmp_path):
    examples = blobs()
    for gamma in (0.05, 2.0):
        recipe = HingeRecipe(vectors=30, gamma=gamma, schedule=replace(SCHEDULE, epochs=2))
        assert torch.equal(weights(recipe, examples, directory=tmp_path), weights(recipe, examples))


def test_two_processes_match_one(tmp_path):
    examples = blobs(301)
    recipe = MLPRecipe(schedule=SCHEDULE)
    torch.testing.assert_close(
        weights(recipe, examples, devices=2, directory=tmp_path), weights(recipe, examples), atol=1e-4, rtol=0
    )
    assert len(list(tmp_path.rglob("*.ckpt"))) == 1


def test_strategy_ddp_runs_the_whole_experiment_in_each_process(tmp_path):
    options = ["head=linear", "protocol.folds=2", "head.schedule.epochs=2", "trainer.devices=2", "trainer.strategy=ddp"]
    command = [
        sys.executable,
        "-m",
        "stopnet",
        "train",
        *options,
        "trainer.accelerator=cpu",
        f"hydra.run.dir={tmp_path}",
    ]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0 and done.stdout.count("Results are in") == 1, done.stderr
    assert json.loads((tmp_path / "metrics.json").read_text())["scores"]["place"]["mlp"]["count"] == 214


@pytest.mark.parametrize(
    ("options", "steps", "dtype"),
    [
        ({"fast_dev_run": 2}, 2, torch.float32),
        ({"precision": "bf16-mixed", "max_epochs": 1}, 5, torch.bfloat16),
        ({"precision": "64-true", "max_steps": 7}, 7, torch.float64),
    ],
)
def test_the_trainers_arguments_reach_it(monkeypatch, options, steps, dtype):
    seen = []
    forward = TrainingModule.forward

    def spy(self, *inputs):
        outputs = forward(self, *inputs)
        seen.extend([outputs.dtype] * self.training)
        return outputs

    monkeypatch.setattr(TrainingModule, "forward", spy)
    assert weights(MLPRecipe(schedule=SCHEDULE), blobs(), trainer=options).dtype == torch.float32
    assert seen == [dtype] * steps


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGTERM, 143), (signal.SIGINT, 130)])
def test_a_signal_gives_its_status_and_the_run_resumes_with_whole_logs(tmp_path, monkeypatch, epochs, sent, status):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts by ignoring it
    arguments = ["train", "head=linear", "head.schedule.epochs=3", "protocol.folds=2", f"hydra.run.dir={tmp_path}"]
    start = TrainingModule.on_train_epoch_start
    monkeypatch.setattr(
        TrainingModule,
        "on_train_epoch_start",
        lambda self: start(self) or (len(epochs) == 2 and os.kill(os.getpid(), sent)),
    )
    with pytest.raises(SystemExit) as stopped:
        main(arguments)
    assert stopped.value.code == status and not (tmp_path / "metrics.json").exists()
    main(arguments)
    assert epochs[:4] == [0, 1, 1, 2]
    assert [list(read_history(folder)) for folder in (tmp_path / "logs").iterdir()] == [[0, 1, 2]] * 3


def test_corpora_are_mixed_by_weight_and_their_classes_equally():
    examples = blobs(400)
    sources = (torch.arange(400) >= 360).long()
    classes = (torch.arange(400) % 10 == 0).long()
    rows = replace(examples, targets=torch.stack([sources, classes], 1))
    data = RowData(rows, rows[:0], 100, 0, mixture=Mixture(sources, [1.0, 3.0], 4000, classes))
    drawn = torch.cat([batch.targets for batch in data.train_dataloader()]).float()
    assert len(drawn) == 4000 and drawn.mean(0).tolist() == pytest.approx([0.75, 0.5], abs=0.03)


def test_a_crops_targets_follow_its_stretched_audio():
    loud = (torch.arange(8000) // 250 % 2).float()
    corpora = [LabelledAudio((loud * gain).repeat_interleave(16), (loud * gain)[:, None]) for gain in (1, 2)]
    data = CropData(corpora, torch.zeros(1), (1, 16), 16000, 8, 0, Augmentation(share=0), weights=[0.0, 1.0])
    batches = list(data.train_dataloader())
    assert all((batch.inputs[:, ::16] - batch.targets[:, :, 0]).abs().mean() < 0.02 for batch in batches)
    assert (torch.cat([batch.targets for batch in batches]).amax(1) == 2).float().mean() > 0.7


def test_augmentation_stretches_and_leaves_unchosen_clips_alone():
    tone = torch.sin(2 * torch.pi * 50 * torch.arange(4400) / 4400)[None]
    torch.testing.assert_close(
        Augmentation(share=0)(tone, 4000)[0],
        torch.sin(2 * torch.pi * 50 * torch.arange(4000) / 4000),
        atol=1e-3,
        rtol=0,
    )
    assert (Augmentation(share=1)(tone.repeat(8, 1), 4400) - tone).abs().amax(1).min() > 1e-3


def test_a_gate_weakens_an_onset_and_then_lets_the_sound_through():
    sound = torch.cat([1e-3 * torch.randn(64, 8000), torch.randn(64, 8000).sign()], dim=1)
    gains = _gate(sound)
    assert (gains[:, :7900] < 10 ** (-7.9 / 20)).all() and (gains[:, 8008] < 0.8).all()
    torch.testing.assert_close(gains[:, 8500:], torch.ones(64, 7500))


def test_muon_is_torchs_muon_on_hidden_weights_and_adamw_on_the_rest():
    ours = torch.nn.Linear(64, 40)
    theirs = copy.deepcopy(ours)
    start = ours.weight.detach().clone()
    optimisers = [
        Muon(ours.parameters(), hidden_weights(ours), 0.01, 0.1, torch.bfloat16),
        torch.optim.Muon([theirs.weight], 0.01, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([theirs.bias], 0.01, weight_decay=0.1),
    ]
    for _ in range(5):
        for own, other in zip(ours.parameters(), theirs.parameters(), strict=True):
            own.grad = torch.randn_like(own)
            other.grad = own.grad.clone()
        for optimiser in optimisers:
            optimiser.step()
    assert (ours.weight - theirs.weight).norm() < 0.03 * (ours.weight - start).norm()
    torch.testing.assert_close(ours.bias, theirs.bias)


def test_the_default_batch_suits_the_corpus_and_a_given_one_is_obeyed():
    def batch(examples, schedule):
        rows = blobs(examples)
        return make_data(Runtime("cpu"), "rows", schedule, train=rows, validation=rows[:0]).batch

    assert [batch(examples, Schedule()) for examples in (20, 200, 1000, 4096, 50_000)] == [8, 8, 32, 256, 256]
    assert batch(200, Schedule(batch=256)) == 256
    own = compose(["head=module", "head.module._target_=torch.nn.Linear"]).head.schedule
    assert batch(200, own) == 8 and compose(["experiment=timit_cv"]).head.schedule.batch == 256
