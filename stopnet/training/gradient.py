"""Heads that Lightning trains from a random start: the MLPs, and the SVM-style head with its hinge loss."""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from stopnet.errors import require
from stopnet.heads import MLP, SVM, Parallel
from stopnet.heads.standardise import Standardise
from stopnet.training.examples import Examples
from stopnet.training.lessons import Criterion, CrossEntropy, HeadLesson
from stopnet.training.recipe import Fit, Runtime, Schedule

SCALING_ROWS = 50_000


@dataclass(frozen=True)
class GradientRecipe:
    """`noise` is added to the inputs in training, in standard deviations."""

    noise: float = 0.0
    schedule: Schedule = field(default_factory=Schedule)
    system = ""

    def start(self, train: Examples, points: Tensor) -> tuple[nn.Module, Criterion]:
        """An untrained head and its loss, given some standardised training inputs. By default, linear and logistic."""
        return Parallel([MLP(train.size, 0, classes) for classes in train.classes]), CrossEntropy(train.classes)

    def fit(self, train: Examples, validation: Examples, runtime: Runtime) -> Fit:
        if self.schedule.patience is None:
            validation = validation[:0]
        elif not len(validation):
            train, validation = train.split(runtime.seed)
        torch.manual_seed(runtime.seed)
        scaling = Standardise(train.size)
        head, criterion = self.start(train, scaling.fit(train.sample(SCALING_ROWS, runtime.seed).inputs()))
        for module in head.modules():
            if isinstance(module, Standardise):
                module.load_state_dict(scaling.state_dict())
        noise = torch.where(scaling.scale > 0, self.noise / scaling.scale, 0.0) if self.noise else None
        lesson = HeadLesson(head, train, validation, criterion, noise)
        epochs = lesson.learn(self.schedule, runtime, f"Training {self.system}")
        return Fit({self.system: head}, self.system, {"training_rows": len(train), "epochs": epochs})


@dataclass(frozen=True)
class MLPRecipe(GradientRecipe):
    """An MLP for each task, with `hidden` units unless `by_feature` gives it others."""

    hidden: int = 100
    by_feature: dict[str, int] = field(default_factory=dict)
    system = "mlp"

    def start(self, train: Examples, points: Tensor) -> tuple[nn.Module, Criterion]:
        sizes = [self.by_feature.get(task, self.hidden) for task in train.labels]
        require(min(sizes) >= 0, "An MLP cannot have a negative number of hidden units.")
        parts = [MLP(train.size, hidden, classes) for hidden, classes in zip(sizes, train.classes, strict=True)]
        return Parallel(list(parts)), CrossEntropy(train.classes)


@dataclass(frozen=True)
class Hinge:
    """The hinge loss on the true class's score, which is its worst margin against any rival."""

    classes: list[int]

    def __call__(self, scores: Tensor, targets: Tensor) -> Tensor:
        parts = zip(scores.split(self.classes, dim=1), targets.T, strict=True)
        margins = torch.stack([part.gather(1, own.clamp(min=0)[:, None])[:, 0] for part, own in parts], dim=1)
        return ((1 - margins).relu() * (targets >= 0)).mean(0)


@dataclass(frozen=True)
class HingeRecipe(GradientRecipe):
    """The SVM head with a fixed number of `vectors`, which start at training rows and then move."""

    vectors: int = 512
    gamma: float | None = None
    system = "hinge"

    def start(self, train: Examples, points: Tensor) -> tuple[nn.Module, Criterion]:
        require(self.vectors >= 1 and (self.gamma is None or self.gamma > 0), "vectors and gamma must be positive.")
        head = SVM(train.size, 0, train.classes, [self.gamma or 1 / train.size] * len(train.classes))
        vectors = points[torch.randperm(len(points))[: self.vectors]].cpu()
        head.keep(vectors, torch.zeros(len(vectors), len(head.bias)))
        return head, Hinge(train.classes)
