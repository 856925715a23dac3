"""Heads that Lightning trains from a random start: MLPs, the SVM-style head with its hinge loss, and a user's own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from stopnet.errors import require
from stopnet.heads import MLP, SVM, Parallel, Standardised
from stopnet.heads.standardise import Standardise
from stopnet.training.examples import Examples
from stopnet.training.recipes.base import Fit
from stopnet.training.runtime import Runtime, Schedule
from stopnet.training.tasks import Task, classification_tasks, hinge_tasks

SCALING_ROWS = 50_000


def _train_head(
    system: str,
    make_head: Callable[[Tensor], nn.Module],
    tasks: Sequence[Task],
    noise: float,
    schedule: Schedule,
    train: Examples,
    validation: Examples,
    runtime: Runtime,
) -> Fit:
    """Train `make_head(some standardised inputs)`. Each `Standardise` in it gets the training inputs' scaling."""
    from stopnet.training.fit import fit, make_data

    if schedule.patience is None:
        validation = validation[:0]
    elif not len(validation):
        train, validation = train.split(runtime.seed)
    torch.manual_seed(runtime.seed)
    scaling = Standardise(train.size)
    head = make_head(scaling.fit(train.sample(SCALING_ROWS, runtime.seed).inputs()))
    for module in head.modules():
        if isinstance(module, Standardise):
            module.load_state_dict(scaling.state_dict())
    deviations = torch.where(scaling.scale > 0, noise / scaling.scale, 0.0) if noise else None
    data = make_data(runtime, "rows", schedule, train=train, validation=validation, noise=deviations)
    epochs = fit(head, tasks, data, schedule, runtime, system)
    return Fit({system: head.to(train.device).eval()}, system, {"training_rows": len(train), "epochs": epochs})


@dataclass(frozen=True)
class MLPRecipe:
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

    def fit(self, train: Examples, validation: Examples, runtime: Runtime) -> Fit:
        sizes = [self.by_feature.get(task, self.hidden) for task in train.labels]
        require(min(sizes) >= 0, "An MLP cannot have a negative number of hidden units.")

        def make_head(_: Tensor) -> nn.Module:
            if self.shared:
                return MLP(train.size, self.hidden, sum(train.classes))
            pairs = zip(sizes, train.classes, strict=True)
            return Parallel([MLP(train.size, hidden, classes) for hidden, classes in pairs])

        tasks = classification_tasks(train.labels)
        return _train_head("mlp", make_head, tasks, self.noise, self.schedule, train, validation, runtime)


@dataclass(frozen=True)
class HingeRecipe:
    """The SVM head with a fixed number of `vectors`, which start at training rows and then move.

    `gamma` defaults to one over the input's size, and `noise` is as for `MLPRecipe`.
    """

    vectors: int = 512
    gamma: float | None = None
    noise: float = 0.0
    schedule: Schedule = field(default_factory=Schedule)

    def __post_init__(self) -> None:
        require(self.vectors >= 1 and (self.gamma is None or self.gamma > 0), "vectors and gamma must be positive.")

    def fit(self, train: Examples, validation: Examples, runtime: Runtime) -> Fit:
        def make_head(points: Tensor) -> nn.Module:
            head = SVM(train.size, 0, train.classes, [self.gamma or 1 / train.size] * len(train.classes))
            vectors = points[torch.randperm(len(points))[: self.vectors]].cpu()
            head.keep(vectors, torch.zeros(len(vectors), len(head.bias)))
            return head

        tasks = hinge_tasks(train.labels)
        return _train_head("hinge", make_head, tasks, self.noise, self.schedule, train, validation, runtime)


@dataclass(frozen=True)
class ModuleRecipe:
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

    def fit(self, train: Examples, validation: Examples, runtime: Runtime) -> Fit:
        def make_head(_: Tensor) -> nn.Module:
            modules = [self.module(inputs=train.size, classes=classes) for classes in train.classes]
            return Parallel([Standardised(train.size, module) for module in modules])

        tasks = classification_tasks(train.labels)
        return _train_head(self.system, make_head, tasks, self.noise, self.schedule, train, validation, runtime)
