"""Lightning's training: early stopping, resuming, seeds and DDP."""

import pytest
import torch
from test_heads import blobs

from stopnet.heads import MLP
from stopnet.training.augment import Augmentation
from stopnet.training.gradient import HingeRecipe, MLPRecipe
from stopnet.training.learner import Learner, teach
from stopnet.training.lessons import CrossEntropy, HeadLesson
from stopnet.training.recipe import Runtime, Schedule

SCHEDULE = Schedule(epochs=6, batch=50, rate=0.02, patience=6)


def weights(recipe, examples, **runtime):
    fit = recipe.fit(examples, examples[:0], Runtime("cpu", **runtime))
    return torch.nn.utils.parameters_to_vector(fit.heads[fit.default].parameters())


@pytest.mark.parametrize(
    "recipe", [MLPRecipe(schedule=SCHEDULE), HingeRecipe(schedule=SCHEDULE, vectors=30)], ids=["mlp", "hinge"]
)
def test_gradient_heads_learn(recipe):
    examples = blobs(600, spread=2.0)
    fit = recipe.fit(examples[:500], examples[:0], Runtime("cpu"))
    assert (examples[500:].score(fit.heads[fit.default]).argmax(1) == examples[500:].truth[:, 0]).float().mean() > 0.9


def test_early_stopping_returns_the_best_weights():
    examples = blobs(spread=2.0)
    contrary = type(examples)(**vars(examples) | {"targets": (examples.targets + 1) % 3})
    head = MLP(6, 0, 3)
    before = head.layers[0].weight.clone()
    lesson = HeadLesson(head, examples, contrary, CrossEntropy([3]))
    assert teach(lesson, Schedule(1000, 50, 0.5, patience=2), Runtime("cpu"), "") == 0
    assert torch.equal(head.layers[0].weight, before)


def test_a_resumed_run_equals_an_unbroken_one(tmp_path, monkeypatch):
    examples, recipe, epochs = blobs(), MLPRecipe(0.3, SCHEDULE), []
    unbroken, start = weights(recipe, examples), Learner.on_train_epoch_start
    assert not torch.equal(unbroken, weights(recipe, examples, seed=1))

    def killed_once(self):
        epochs.append(int(self.done))
        if len(epochs) == 4:
            raise MemoryError
        start(self)

    monkeypatch.setattr(Learner, "on_train_epoch_start", killed_once)
    with pytest.raises(MemoryError):
        weights(recipe, examples, checkpoints=tmp_path)
    for _ in range(2):
        assert torch.equal(weights(recipe, examples, checkpoints=tmp_path), unbroken)
    assert epochs == [0, 1, 2, 3, 3, 4, 5]


def test_two_processes_match_one(tmp_path):
    examples, recipe = blobs(301), MLPRecipe(schedule=SCHEDULE)
    torch.testing.assert_close(
        weights(recipe, examples, devices=2, checkpoints=tmp_path), weights(recipe, examples), atol=1e-4, rtol=0
    )
    assert len(list(tmp_path.iterdir())) == 1


def test_augmentation_stretches_and_leaves_unchosen_clips_alone():
    tone = torch.sin(2 * torch.pi * 50 * torch.arange(4400) / 4400)[None]
    torch.testing.assert_close(
        Augmentation(share=0)(tone, 4000)[0],
        torch.sin(2 * torch.pi * 50 * torch.arange(4000) / 4000),
        atol=1e-3,
        rtol=0,
    )
    assert (Augmentation(share=1)(tone.repeat(8, 1), 4400) - tone).abs().amax(1).min() > 1e-3
