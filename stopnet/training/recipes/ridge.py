"""Kernel ridge regression on the classes' indicators: a head that is fitted by one linear solve."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from stopnet.heads import MLP, SVM
from stopnet.heads.standardise import Standardise
from stopnet.runtime.errors import require
from stopnet.training.examples import Examples
from stopnet.training.recipes.base import Fit
from stopnet.training.runtime import Runtime
from stopnet.training.solvers.tiles import Kernel


def indicators(examples: Examples) -> Tensor:
    """`(rows, sum(classes))`: 1 for each task's true class, and 0 for its others or where the row is not scored."""
    columns = zip(examples.truth.T, examples.classes, strict=True)
    return torch.cat([nn.functional.one_hot(truth + 1, size + 1)[:, 1:] for truth, size in columns], dim=1).float()


def solve_ridge(gram: Tensor, targets: Tensor, ridge: float) -> tuple[Tensor, Tensor]:
    """The coefficients `(rows, targets)` and the bias `(targets,)`. The kernel matrix `gram` is overwritten."""
    bias = targets.mean(0)
    gram.diagonal().add_(ridge)
    return torch.cholesky_solve(targets - bias, torch.linalg.cholesky_ex(gram).L), bias


@dataclass(frozen=True)
class RidgeRecipe:
    """Least squares on standardised inputs, which suits wide features and few rows.

    Args:
        kernel: `linear` or `rbf`. Either has a diagonal of about 1.
        ridge: Added to that diagonal.
        width: An RBF's gamma is this over the input's size.
        most: Training takes at most so many rows, in proportion to the classes, since memory grows as their square.

    Example:
        >>> head = RidgeRecipe("rbf", ridge=0.1).fit(train, train[:0], Runtime()).heads["ridge"]
    """

    kernel: str = "linear"
    ridge: float = 0.5
    width: float = 0.3
    most: int = 20_000

    def __post_init__(self) -> None:
        require(self.kernel in ("linear", "rbf"), f"A ridge head's kernel must be linear or rbf, not {self.kernel!r}.")
        require(self.ridge >= 1e-3, "A ridge head needs a ridge of 0.001 or more.")
        require(self.width > 0 and self.most >= 1, "A ridge head's width and most must be positive.")

    def _linear(self, points: Tensor, targets: Tensor) -> MLP:
        size = points.shape[1]
        coefficients, bias = solve_ridge(points @ points.T / size, targets, self.ridge)
        head = MLP(size, 0, len(bias)).to(points.device)
        head.layers[0].load_state_dict({"weight": coefficients.T @ points / size, "bias": bias})
        return head

    def _rbf(self, points: Tensor, targets: Tensor, classes: list[int]) -> SVM:
        """An SVM's decision between two classes is the difference of their scores."""
        gamma = self.width / points.shape[1]
        coefficients, bias = solve_ridge(Kernel("rbf", gamma).gram(points), targets, self.ridge)
        head = SVM(points.shape[1], 0, classes, [gamma] * len(classes)).to(points.device)
        tasks, positives, negatives = head.pairs.unbind(1)
        first = tasks.new_tensor([0, *classes]).cumsum(0)[tasks]
        head.keep(points, coefficients[:, first + positives] - coefficients[:, first + negatives])
        head.bias.data = bias[first + positives] - bias[first + negatives]
        return head

    def fit(self, train: Examples, validation: Examples, runtime: Runtime) -> Fit:
        train = train.sample(self.most, runtime.seed)
        standardise = Standardise(train.size)
        points = standardise.fit(train.inputs())
        targets = indicators(train)
        head = self._linear(points, targets) if self.kernel == "linear" else self._rbf(points, targets, train.classes)
        head.standardise = standardise
        return Fit({"ridge": head}, "ridge", {"training_rows": len(train)})
