"""Fitting all folds at once gives each what it would get alone."""

import functools
import json
import shutil
from dataclasses import dataclass, replace

import lightning
import pytest
import soundfile
import torch
from conftest import train
from lightning.pytorch.loggers import CSVLogger
from test_heads import blobs
from torch import nn

from stopnet.corpus.timit import SAMPLE
from stopnet.experiments import validation
from stopnet.training.history import read_history
from stopnet.training.module import TrainingModule
from stopnet.training.recipes.base import Split, fit_each
from stopnet.training.recipes.gmm import GMMRecipe
from stopnet.training.recipes.gradient import HingeRecipe, MLPRecipe, ModuleRecipe
from stopnet.training.runtime import Runtime, Schedule

SCHEDULE = Schedule(epochs=7, batch=32, rate=0.05, patience=2)


def with_dropout(inputs, classes):
    return nn.Sequential(nn.Linear(inputs, 12), nn.Dropout(0.3), nn.Tanh(), nn.Linear(12, classes))


RECIPES = {
    "mlp": MLPRecipe(hidden=12, noise=0.5, schedule=SCHEDULE),
    "by errors": MLPRecipe(hidden=12, schedule=replace(SCHEDULE, criterion="error", patience=1)),
    "no validation": MLPRecipe(hidden=0, noise=1.0, schedule=replace(SCHEDULE, epochs=2, patience=None)),
    "hinge": HingeRecipe(vectors=10, noise=0.2, schedule=replace(SCHEDULE, epochs=3)),
    "tuned": GMMRecipe([2, 3], [1, 2], [0.5], iterations=4, schedule=replace(SCHEDULE, rate=0.01, epochs=4)),
}


@pytest.fixture
def trainers(monkeypatch):
    """Each module that a `Trainer` fits."""
    modules = []
    fit = lightning.Trainer.fit
    monkeypatch.setattr(
        lightning.Trainer, "fit", lambda self, module, **rest: modules.append(module) or fit(self, module, **rest)
    )
    return modules


def table(recipe):
    """Five speakers with 40 to 120 rows each, and for a head that takes them, two tasks."""
    examples = replace(blobs(400, spread=0.6), sets={"first": 3, "second": 3})
    speakers = torch.arange(5).repeat_interleave(torch.tensor([40, 60, 80, 100, 120]))
    examples = replace(examples, speakers=speakers)
    if isinstance(recipe, GMMRecipe):
        return examples
    targets = torch.cat([examples.targets, (examples.features[:, :1] + torch.randn(400, 1) > 0).long()], dim=1)
    targets[::9, 1] = -1
    return replace(examples, targets=targets, labels=examples.labels | {"sign": ["-", "+"]})


def splits(examples, runtime):
    speakers = examples.speakers[examples.rows]
    return [Split(examples[speakers != fold], examples[:0], runtime.within(f"fold {fold}")) for fold in (0, 2, 4)]


def weights(fit):
    return torch.cat([each.flatten().cpu() for head in fit.heads.values() for each in head.state_dict().values()])


@pytest.mark.parametrize("name", RECIPES)
def test_each_fold_gets_its_own_weights_stopping_and_log(name, tmp_path, trainers):
    recipe = RECIPES[name]
    examples = table(recipe)
    together, alone = (Runtime("cpu", directory=tmp_path / each, loggers={"csv": CSVLogger}) for each in "ab")
    fits = recipe.fit_together(splits(examples, together))
    assert len(trainers) == (2 if name == "tuned" else 1)
    for fit, split in zip(fits, splits(examples, alone), strict=True):
        expected = recipe.fit(*split)
        assert fit.notes == expected.notes
        torch.testing.assert_close(weights(fit), weights(expected), atol=1e-3, rtol=0)
    assert set(together.logs) == set(alone.logs)
    histories = [[read_history(runtime.logs[run]) for run in sorted(alone.logs)] for runtime in (together, alone)]
    torch.testing.assert_close(*histories, atol=1e-4, rtol=0)
    assert name != "by errors" or len({len(history) for history in histories[0]}) > 1, "the folds stop apart"


def test_a_stack_is_replayed_on_a_gpu(gpu, trainers, monkeypatch):
    recipe = RECIPES["mlp"]
    examples = table(recipe).to(torch.device("cuda"))
    kinds = set()
    monkeypatch.setattr(TrainingModule, "on_train_batch_end", lambda module, *_: kinds.update(module.graphs.captured))
    fits = recipe.fit_together(splits(examples, Runtime("cuda")))
    assert len(trainers) == 1 and len(kinds) > 1
    for fit, split in zip(fits, splits(examples, Runtime("cuda")), strict=True):
        torch.testing.assert_close(weights(fit), weights(recipe.fit(*split)), atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", ["mlp", "hinge", "tuned", "dropout"])
def test_a_folds_test_speakers_change_nothing_in_its_weights(name):
    """They are among the other folds' training speakers. Here they get other features and labels, and fewer rows."""
    recipe = RECIPES.get(name) or ModuleRecipe(with_dropout, noise=0.2, schedule=SCHEDULE)
    examples = table(recipe)
    is_tested = examples.speakers == 4
    features = torch.where(is_tested[:, None], 50 + 9 * torch.randn(400, 6), examples.features)
    targets = torch.where(is_tested[:, None], 1, examples.targets)
    changed = replace(examples, features=features, targets=targets)[:300]
    before, after = (recipe.fit_together(splits(each, Runtime("cpu"))) for each in (examples, changed))
    assert before[2].notes == after[2].notes and before[0].notes != after[0].notes
    torch.testing.assert_close(weights(before[2]), weights(after[2]), atol=1e-5, rtol=0)


def test_nor_do_they_in_the_main_experiment(tmp_path, monkeypatch):
    first_folds = []
    fit_folds = validation.fit_folds

    def keep_first(*arguments):
        fits = list(fit_folds(*arguments))
        first_folds.append(fits[0])
        return iter(fits)

    monkeypatch.setattr(validation, "fit_folds", keep_first)
    speakers = sorted((path for path in SAMPLE.iterdir() if path.is_dir()), key=lambda path: path.name[4:])[:7]
    for speaker in speakers:
        shutil.copytree(speaker, tmp_path / "corpus" / speaker.name)
    options = ["corpus=timit", f"corpus.root={tmp_path / 'corpus'}", "protocol=speakers", "save_model=false"]
    train(tmp_path / "before", *options)
    for path in (tmp_path / "corpus" / speakers[0].name).glob("*.flac"):
        soundfile.write(path, soundfile.read(path)[0][::-1], 16000)
    train(tmp_path / "after", *options)
    torch.testing.assert_close(*map(weights, first_folds), atol=1e-4, rtol=1e-4)


def test_a_resumed_stack_equals_an_unbroken_one(tmp_path, monkeypatch):
    recipe = RECIPES["by errors"]
    examples = table(recipe)
    unbroken, resumed = (Runtime("cpu", directory=tmp_path / each, loggers={"csv": CSVLogger}) for each in "ab")
    expected = recipe.fit_together(splits(examples, unbroken))
    lengths = [len(read_history(folder)) for folder in unbroken.logs.values()]
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):  # once a fold has stopped
        patch.setattr(
            TrainingModule, "on_train_batch_end", lambda module, *_: 1 / (module.current_epoch - min(lengths))
        )
        recipe.fit_together(splits(examples, resumed))
    for _ in range(2):
        for fit, other in zip(recipe.fit_together(splits(examples, resumed)), expected, strict=True):
            assert torch.equal(weights(fit), weights(other)) and fit.notes == other.notes
    assert all(read_history(resumed.logs[run]) == read_history(folder) for run, folder in unbroken.logs.items())


class Branching(nn.Linear):
    def forward(self, features):
        return super().forward(features if features.abs().max() < 100 else 0 * features)


@pytest.mark.parametrize(
    ("module", "runtime"),
    [
        (lambda inputs, classes: nn.Sequential(nn.BatchNorm1d(inputs), nn.Linear(inputs, classes)), {}),
        (lambda inputs, classes: nn.Sequential(nn.Linear(inputs, classes), nn.Softmax(dim=0)), {}),
        (lambda inputs, classes: Branching(inputs, classes), {}),
        (with_dropout, {"trainer": {"gradient_clip_val": 0.1}}),
        (
            with_dropout,
            {"callbacks": {"own": functools.partial(lightning.pytorch.callbacks.EarlyStopping, "val/loss")}},
        ),
    ],
    ids=["batch norm", "mixing rows", "no vmap", "clipping", "another callback"],
)
def test_what_a_stack_would_change_trains_one_fold_at_a_time(module, runtime, trainers):
    recipe = ModuleRecipe(module, schedule=replace(SCHEDULE, epochs=1))
    recipe.fit_together(splits(table(recipe), Runtime("cpu", **runtime)))
    assert [type(each) for each in trainers] == [TrainingModule] * 3


@dataclass(frozen=True)
class Renaming(MLPRecipe):
    def fit(self, train, validation, runtime):
        return super().fit(train, validation, runtime)._replace(notes={"scope": runtime.scope})


def test_a_recipe_with_a_fit_of_its_own_is_given_one_fold_at_a_time(tmp_path):
    recipe = Renaming(schedule=replace(SCHEDULE, epochs=0))
    fits = fit_each(recipe, splits(table(recipe), Runtime("cpu")))
    assert [fit.notes["scope"] for fit in fits] == ["fold 0", "fold 2", "fold 4"]
    train(tmp_path, "head=linear", "head._target_=test_stacks.Renaming", "head.schedule.epochs=0", "protocol.folds=2")
    assert json.loads((tmp_path / "metrics.json").read_text())["folds"]["1"] == {"scope": "fold 1"}
