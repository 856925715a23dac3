"""The GMM recipes: EM, then discriminative training of the head, or of the head and its front end together."""

import copy
from dataclasses import dataclass, field, replace

import torch
from torch import nn

from stopnet.errors import require
from stopnet.evaluation.metrics import fit_temperature
from stopnet.training.augment import Augmentation
from stopnet.training.examples import Examples
from stopnet.training.gmm import EXTRA, Search
from stopnet.training.lessons import ClipLesson, CrossEntropy, HeadLesson, Lesson
from stopnet.training.recipe import Fit, Runtime, Schedule


@dataclass(frozen=True)
class GMMRecipe(Search):
    """After EM, the `schedule` trains a copy of the last system into `tuned`. With no epochs, it does not."""

    schedule: Schedule = field(default_factory=lambda: Schedule(epochs=12, rate=0.004, decay=0.0, patience=3))
    system = "tuned"

    def lesson(self, head: nn.Module, train: Examples, validation: Examples, criterion: CrossEntropy) -> Lesson:
        return HeadLesson(copy.deepcopy(head), train, validation, criterion)

    def fit(self, train: Examples, validation: Examples, runtime: Runtime) -> Fit:
        require(len(train.labels) == 1 and not train.reach, "A GMM head classifies tokens. For frames, use head=mlp.")
        seed, runtime = runtime.seed, replace(runtime, checkpoints=None)
        pairs = [(train, validation)] if len(validation) else list(train.inner_folds(self.inner_folds, seed))
        require(all(len(pair[0]) for pair in pairs), "Choosing the GMM's settings needs two training speakers or more.")
        found = {name: self.choose(pairs, name, seed) for name in train.sets if name != EXTRA}
        chosen = {name: setting for name, (setting, _) in found.items()}
        heads = self.fit_chosen(train, chosen, seed)
        default, notes = list(heads)[-1], {name: setting._asdict() for name, setting in chosen.items()}
        if not self.schedule.epochs:
            return Fit(heads, default, notes)
        # EM's scores are far too confident, and without a temperature the loss on training tokens has no gradient.
        held_out = torch.stack([scores for _, scores in found.values()]).sum(0)
        temperature, _ = fit_temperature(held_out, torch.cat([held.truth[:, 0] for _, held in pairs]))
        criterion = CrossEntropy(train.classes, temperature)
        trial = heads[default] if len(validation) else self.fit_chosen(pairs[0][0], chosen, seed)[default]
        lesson = self.lesson(trial, *pairs[0], criterion)
        epochs = lesson.learn(self.schedule, runtime, "Tuning")
        if not len(validation):  # one inner fold has said how long to train on all speakers
            lesson = self.lesson(heads[default], train, validation, criterion)
            lesson.learn(self.schedule, runtime, "Tuning", epochs)
        notes[self.system] = {"epochs": epochs}
        if isinstance(lesson, ClipLesson):
            return Fit(heads | {self.system: lesson.head}, self.system, notes, lesson.front_end)
        return Fit(heads | {self.system: lesson.head}, default, notes)


@dataclass(frozen=True)
class EndToEndRecipe(GMMRecipe):
    """The filter bank and the surfaces' bases learn together with the head, from the paper's values."""

    augmentation: Augmentation = field(default_factory=Augmentation)
    system = "learned"

    def lesson(self, head: nn.Module, train: Examples, validation: Examples, criterion: CrossEntropy) -> Lesson:
        assert train.clips is not None
        front_end = copy.deepcopy(train.clips.front_end)
        for name, parameter in front_end.named_parameters():
            parameter.requires_grad_("pretrained." not in name)
        return ClipLesson(front_end, copy.deepcopy(head), train, validation, criterion, self.augmentation)
