"""Fitting the kernel SVM head with the dual solver."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from stopnet.errors import require
from stopnet.heads.svm import SVM
from stopnet.progress import say
from stopnet.training.dual import solve
from stopnet.training.examples import Examples
from stopnet.training.recipe import Fit, Runtime
from stopnet.training.tiles import BFloat16RBF, Kernel, has_fast_bfloat16

BFLOAT16_ROWS, BFLOAT16_TOLERANCE = 8192, 0.02


@dataclass(frozen=True)
class SVMRecipe:
    """`gamma` defaults to one over the input's size. `by_feature` overrides `C` and `gamma` for single tasks.

    Training takes at most `frames` rows, in proportion to the classes. `precision` is that of the kernel's tiles:
    `auto` takes `bfloat16` for large, loosely solved problems on a CPU that is fast at it, and `float32` otherwise.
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

    def __post_init__(self) -> None:
        require(self.kernel in ("rbf", "polynomial"), f"head.kernel must be rbf or polynomial, not {self.kernel!r}.")
        require(self.precision in ("auto", "float32", "bfloat16"), "head.precision must be auto, float32 or bfloat16.")
        own = [item for values in self.by_feature.values() for item in values.items()]
        known = all(key in ("C", "gamma") and isinstance(value, int | float) for key, value in own)
        require(known, "head.by_feature sets only the numbers C and gamma.")
        numbers = [self.C, self.gamma, self.degree, self.frames, self.tolerance, self.max_passes, *(v for _, v in own)]
        require(all(0 < number < float("inf") for number in numbers if number is not None), "SVM settings must be > 0.")

    def _each(self, key: str, default: float, tasks: list[str]) -> list[float]:
        unknown = set(self.by_feature) - set(tasks)
        require(not unknown, f"head.by_feature names {', '.join(unknown)}, but the features are {', '.join(tasks)}.")
        return [float(self.by_feature.get(task, {}).get(key, default)) for task in tasks]

    def _kernel(self, gamma: float, points: Tensor) -> Kernel:
        pays = (
            has_fast_bfloat16(points.device) and len(points) >= BFLOAT16_ROWS and self.tolerance >= BFLOAT16_TOLERANCE
        )
        reduced = BFloat16RBF(self.kernel, gamma)
        if (self.precision == "bfloat16" or (self.precision == "auto" and pays)) and reduced.suits(points):
            return reduced
        return Kernel(self.kernel, gamma, self.degree)

    def fit(self, train: Examples, validation: Examples, runtime: Runtime) -> Fit:
        train, tasks = train.sample(self.frames, runtime.seed), list(train.labels)
        gammas = self._each("gamma", self.gamma or 1 / train.size, tasks)
        head = SVM(train.size, 0, train.classes, gammas, self.kernel, self.degree).to(train.device)
        points, sides, owners = head.standardise.fit(train.inputs()), head.sides(train.truth), head.pairs[:, 0]
        costs = torch.tensor(self._each("C", self.C, tasks), device=train.device)[owners]
        coefficients, gap, passes = torch.zeros_like(sides), 0.0, 0
        for group, gamma in enumerate(head.widths):
            own, kernel = head.groups == group, self._kernel(gamma, points)
            limits = self.tolerance, self.max_passes, runtime.seed
            solution = solve(points, sides[:, own], costs[own], kernel, owners[own], *limits)
            require(solution.coefficients.isfinite().all(), "The kernel overflowed. Lower head.gamma or head.degree.")
            coefficients[:, own], head.bias.data[own] = solution.coefficients, solution.bias
            gap, passes = max(gap, solution.gap), max(passes, solution.passes)
        if gap > self.tolerance:
            say(f"The SVM stopped after {passes} passes at a gap of {gap:.3g}. Raise head.max_passes to go further.")
        support = coefficients.any(1)
        head.keep(points[support], coefficients[support])
        shares = {
            task: 100 * int(coefficients[:, owners == at].any(1).sum()) / max(int((train.truth[:, at] >= 0).sum()), 1)
            for at, task in enumerate(tasks)
        }
        notes = {"training_rows": len(train), "passes": passes, "duality_gap": gap, "support_vectors": shares}
        return Fit({"svm": head}, "svm", notes)
