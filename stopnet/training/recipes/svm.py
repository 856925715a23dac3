"""Fitting the kernel SVM head with the dual solver."""

import math
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from stopnet.heads.svm import SVM
from stopnet.runtime.devices import cpu_has, multiplies_bfloat16
from stopnet.runtime.errors import require
from stopnet.runtime.progress import say
from stopnet.training.examples import Examples
from stopnet.training.recipes.base import Fit
from stopnet.training.runtime import Runtime
from stopnet.training.solvers.dual import TIGHT_GAP, solve
from stopnet.training.solvers.tiles import BFloat16RBF, Int8RBF, Kernel

REDUCED_ROWS = 8192
COARSEST_STEP = 0.15  # standard deviations, to which inputs may be rounded


@dataclass(frozen=True)
class SVMRecipe:
    """One-against-one kernel SVMs for every task.

    Args:
        kernel: `rbf`, or `polynomial` of this `degree`.
        gamma: By default, one over the input's size.
        by_feature: Overrides `C` and `gamma` for single tasks.
        frames: Training takes at most so many rows, in proportion to the classes.
        tolerance: On the relative duality gap.
        precision: Of the kernel's tiles. `auto` takes `bfloat16` or `int8` for large, loosely solved problems on a
            device that is fast at it, and `float32` otherwise.
        vote: As for `SVM`.

    Example:
        >>> head = SVMRecipe(C=5.0).fit(train, train[:0], Runtime()).heads["svm"]
    """

    kernel: str = "rbf"
    degree: int = 3
    C: float = 2.0
    gamma: float | None = None
    by_feature: dict[str, dict[str, Any]] = field(default_factory=dict)
    frames: int | None = 100_000
    tolerance: float = 0.05
    max_passes: int = 100
    precision: str = "auto"
    vote: bool = False

    def __post_init__(self) -> None:
        require(self.kernel in ("rbf", "polynomial"), f"head.kernel must be rbf or polynomial, not {self.kernel!r}.")
        precisions = ("auto", "float32", "bfloat16", "int8")
        require(self.precision in precisions, f"head.precision must be one of {', '.join(precisions)}.")
        overrides = [item for values in self.by_feature.values() for item in values.items()]
        known = all(key in ("C", "gamma") and isinstance(value, int | float) for key, value in overrides)
        require(known, "head.by_feature sets only the numbers C and gamma.")
        numbers = [self.C, self.gamma, self.degree, self.frames, self.tolerance, self.max_passes]
        numbers += [value for _, value in overrides]
        require(all(0 < number < math.inf for number in numbers if number is not None), "SVM settings must be > 0.")

    def _for_each_task(self, key: str, default: float, tasks: list[str]) -> list[float]:
        unknown = set(self.by_feature) - set(tasks)
        require(not unknown, f"head.by_feature names {', '.join(unknown)}, but the features are {', '.join(tasks)}.")
        return [float(self.by_feature.get(task, {}).get(key, default)) for task in tasks]

    def _precision(self, points: Tensor) -> str:
        if self.precision != "auto":
            return self.precision
        if len(points) < REDUCED_ROWS or self.tolerance < TIGHT_GAP:
            return "float32"
        if multiplies_bfloat16(points.device):
            return "bfloat16"
        return "int8" if cpu_has(points.device, "avx512_bf16") and cpu_has(points.device, "avx512_vnni") else "float32"

    def _kernels(self, gammas: list[float], points: Tensor) -> list[Kernel]:
        """A kernel for each width. If any is in int8, `points` are rounded in place to its steps."""
        precision = self._precision(points)
        step = max(float(torch.linalg.vector_norm(points, torch.inf)), 1.0) / 127
        kernels: list[Kernel] = []
        for gamma in gammas:
            reduced = BFloat16RBF(self.kernel, gamma)
            if precision == "float32" or not reduced.suits(points):
                kernels.append(Kernel(self.kernel, gamma, self.degree))
            elif precision == "int8" and step <= COARSEST_STEP and points.is_cpu:
                kernels.append(Int8RBF(self.kernel, gamma, step=step))
                points.div_(step).round_().mul_(step)
            else:
                kernels.append(reduced)
        return kernels

    def fit(self, train: Examples, validation: Examples, runtime: Runtime) -> Fit:
        train = train.sample(self.frames, runtime.seed)
        tasks = list(train.labels)
        gammas = self._for_each_task("gamma", self.gamma or 1 / train.size, tasks)
        head = SVM(train.size, 0, train.classes, gammas, self.kernel, self.degree, self.vote).to(train.device)
        points = head.standardise.fit(train.inputs())
        sides = head.sides(train.truth)
        task_of_pair = head.pairs[:, 0]
        costs = torch.tensor(self._for_each_task("C", self.C, tasks), device=train.device)[task_of_pair]
        coefficients = torch.zeros_like(sides)
        solutions = []
        for group, kernel in enumerate(self._kernels(head.widths, points)):
            pairs = head.groups == group
            problem = (points, sides[:, pairs], costs[pairs], kernel, task_of_pair[pairs])
            solution = solve(*problem, self.tolerance, self.max_passes, runtime.seed)
            require(solution.coefficients.isfinite().all(), "The kernel overflowed. Lower head.gamma or head.degree.")
            coefficients[:, pairs] = solution.coefficients
            head.bias.data[pairs] = solution.bias
            solutions.append(solution)
        gap = max(solution.gap for solution in solutions)
        passes = max(solution.passes for solution in solutions)
        if gap > self.tolerance:
            say(f"The SVM stopped after {passes} passes at a gap of {gap:.3g}. Raise head.max_passes to go further.")
        support = coefficients.any(1)
        head.keep(points[support], coefficients[support])
        shares = {}
        for index, task in enumerate(tasks):
            vectors = int(coefficients[:, task_of_pair == index].any(1).sum())
            shares[task] = 100 * vectors / max(int((train.truth[:, index] >= 0).sum()), 1)
        notes = {"training_rows": len(train), "passes": passes, "duality_gap": gap, "support_vectors": shares}
        return Fit({"svm": head}, "svm", notes)
