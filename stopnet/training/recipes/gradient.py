"""Heads that Lightning trains from a random start: MLPs, the SVM-style head with its hinge loss, and a user's own."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from stopnet.heads import MLP, SVM, Parallel, Standardised
from stopnet.heads.standardise import Standardise
from stopnet.runtime.errors import require
from stopnet.training.examples import Examples
from stopnet.training.recipes.base import Fit, JointRecipe, Split
from stopnet.training.runtime import Runtime, Schedule
from stopnet.training.tasks import Task, classification_tasks, hinge_tasks

if TYPE_CHECKING:
    from stopnet.training.run import Run

SCALING_ROWS = 50_000


class _GradientRecipe(JointRecipe):
    """What the heads that start at random share: each fold's scaling, its validation speakers, and its noise."""

    system: str
    noise: float
    schedule: Schedule

    @abstractmethod
    def make_head(self, train: Examples, points: Tensor) -> nn.Module:
        """Build an untrained head, given some standardised inputs. Each `Standardise` in it then gets their scaling."""

    def make_tasks(self, train: Examples) -> Sequence[Task]:
        return classification_tasks(train.labels)

    def _with_validation(self, split: Split) -> Split:
        train, validation, runtime = split
        if self.schedule.patience is None:
            return Split(train, validation[:0], runtime)
        return split if len(validation) else Split(*train.split(runtime.seed), runtime)

    def _run(self, train: Examples, validation: Examples, runtime: Runtime) -> "Run":
        from stopnet.training.fit import make_data
        from stopnet.training.run import Run

        torch.manual_seed(runtime.seed)
        scaling = Standardise(train.size)
        head = self.make_head(train, scaling.fit(train.sample(SCALING_ROWS, runtime.seed).inputs()))
        for module in head.modules():
            if isinstance(module, Standardise):
                module.load_state_dict(scaling.state_dict())
        deviations = torch.where(scaling.scale > 0, self.noise / scaling.scale, 0.0) if self.noise else None
        data = make_data(runtime, "rows", self.schedule, train=train, validation=validation, noise=deviations)
        return Run(head, self.make_tasks(train), data, self.schedule, runtime, self.system)

    def fit_together(self, splits: Sequence[Split]) -> list[Fit]:
        from stopnet.training.fit import fit_runs

        splits = [self._with_validation(split) for split in splits]
        runs = [self._run(*split) for split in splits]
        fits = []
        for split, run, epochs in zip(splits, runs, fit_runs(runs), strict=True):
            head = run.head.to(split.train.device).eval()
            fits.append(Fit({self.system: head}, self.system, {"training_rows": len(split.train), "epochs": epochs}))
        return fits


@dataclass(frozen=True)
class MLPRecipe(_GradientRecipe):
    """An MLP for each task.

    Args:
        hidden: Units in each, unless `by_feature` gives its task others. With 0 it is linear.
        noise: Added to the inputs in training, in standard deviations.
        shared: Whether one layer of `hidden` units serves every task instead.

    Example:
        >>> fit = MLPRecipe(hidden=50).fit(train, validation, Runtime())
        >>> scores = validation.score(fit.heads["mlp"])
    """

    hidden: int = 100
    by_feature: dict[str, int] = field(default_factory=dict)
    noise: float = 0.0
    schedule: Schedule = field(default_factory=Schedule)
    shared: bool = False
    system = "mlp"

    def make_head(self, train: Examples, points: Tensor) -> nn.Module:
        sizes = [self.by_feature.get(task, self.hidden) for task in train.labels]
        require(min(sizes) >= 0, "An MLP cannot have a negative number of hidden units.")
        if self.shared:
            return MLP(train.size, self.hidden, sum(train.classes))
        pairs = zip(sizes, train.classes, strict=True)
        return Parallel([MLP(train.size, hidden, classes) for hidden, classes in pairs])


@dataclass(frozen=True)
class HingeRecipe(_GradientRecipe):
    """The SVM head with a fixed number of `vectors`, which start at training rows and then move.

    `gamma` defaults to one over the input's size, and `noise` is as for `MLPRecipe`.
    """

    vectors: int = 512
    gamma: float | None = None
    noise: float = 0.0
    schedule: Schedule = field(default_factory=Schedule)
    system = "hinge"

    def __post_init__(self) -> None:
        require(self.vectors >= 1 and (self.gamma is None or self.gamma > 0), "vectors and gamma must be positive.")

    def make_head(self, train: Examples, points: Tensor) -> nn.Module:
        head = SVM(train.size, 0, train.classes, [self.gamma or 1 / train.size] * len(train.classes))
        vectors = points[torch.randperm(len(points))[: self.vectors]].cpu()
        head.keep(vectors, torch.zeros(len(vectors), len(head.bias)))
        return head

    def make_tasks(self, train: Examples) -> Sequence[Task]:
        return hinge_tasks(train.labels)


@dataclass(frozen=True)
class ModuleRecipe(_GradientRecipe):
    """Any module as a head, trained on cross-entropy. Each task gets one, which is given standardised inputs.

    Args:
        module: Called as `module(inputs=size, classes=count)`. What it returns maps `(rows, size)` to `(rows, count)`.
        system: The name of its scores.
        noise: As for `MLPRecipe`.

    Example:
        >>> fit = ModuleRecipe(lambda inputs, classes: nn.Linear(inputs, classes)).fit(train, validation, Runtime())
    """

    module: Callable[..., nn.Module]
    system: str = "module"
    noise: float = 0.0
    schedule: Schedule = field(default_factory=Schedule)

    def make_head(self, train: Examples, points: Tensor) -> nn.Module:
        modules = [self.module(inputs=train.size, classes=classes) for classes in train.classes]
        return Parallel([Standardised(train.size, module) for module in modules])
