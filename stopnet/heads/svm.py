"""A one-against-one kernel SVM for several tasks at once."""

import itertools
import math

import torch
from torch import Tensor, nn

from stopnet.heads.standardise import Standardise
from stopnet.runtime.errors import require

MOST_PAIRS = 20_000


def lift(points: Tensor, kernel: str, gamma: float, left: bool) -> Tensor:
    """Append two columns, so that one product of left and right points gives the kernel's whole argument.

    That is `-gamma |x - y|² log2(e)` for `rbf`, and `gamma x·y + 1` for `polynomial`.
    """
    one = torch.ones_like(points[..., :1])
    if kernel == "polynomial":
        return torch.cat([points * gamma if left else points, one, 0 * one], dim=-1)
    half_norm = -0.5 * points.square().sum(-1, keepdim=True)
    if left:
        return torch.cat([points, half_norm, one], dim=-1) * (2 * gamma / math.log(2.0))
    return torch.cat([points, one, half_norm], dim=-1)


def activate(products: Tensor, kernel: str, degree: int) -> Tensor:
    """Turn products of lifted points into kernel values, in place."""
    return products.pow_(degree) if kernel == "polynomial" else products.exp2_()


def class_pairs(sizes: list[int]) -> list[tuple[int, int, int]]:
    """`(task, positive class, negative class)` of each binary problem, in LIBSVM's order."""
    return [(task, *pair) for task, size in enumerate(sizes) for pair in itertools.combinations(range(size), 2)]


def _problems_of(pairs: list[tuple[int, int, int]], task: int, label: int) -> list[tuple[int, int]]:
    """The index of each binary problem that has this class, and the class's side in it: +1 or -1."""
    return [
        (index, 1 if label == positive else -1)
        for index, (pair_task, positive, negative) in enumerate(pairs)
        if pair_task == task and label in (positive, negative)
    ]


class SVM(nn.Module):
    """Several tasks over one shared set of support vectors.

    A class scores its worst margin against any rival. So a class that wins every vote is the only one above zero,
    and the scores stay continuous.

    Args:
        inputs: Features in a row.
        vectors: The number of support vectors.
        sizes: Each task's number of classes.
        gammas: Each task's kernel width.
        kernel: `rbf` or `polynomial`.
        degree: Of a polynomial kernel.
        vote: Whether a class scores its number of wins instead, as in LIBSVM. A tie goes to the earlier class.

    Example:
        >>> SVM(inputs=39, vectors=100, sizes=[2, 3], gammas=[0.1, 0.1])(torch.randn(8, 39)).shape
        torch.Size([8, 5])
    """

    pairs: Tensor
    rivals: Tensor
    signs: Tensor
    counted: Tensor
    groups: Tensor

    def __init__(
        self,
        inputs: int,
        vectors: int,
        sizes: list[int],
        gammas: list[float],
        kernel: str = "rbf",
        degree: int = 3,
        vote: bool = False,
    ) -> None:
        super().__init__()
        require(kernel in ("rbf", "polynomial"), f"head.kernel must be rbf or polynomial, not {kernel!r}.")
        self.settings = {"inputs": inputs, "vectors": vectors, "sizes": sizes, "gammas": gammas}
        self.settings |= {"kernel": kernel, "degree": degree, "vote": vote}
        self.kernel = kernel
        self.degree = degree
        self.vote = vote
        self.widths = sorted({float(gamma) for gamma in gammas})
        problems = sum(size * (size - 1) // 2 for size in sizes)
        require(problems <= MOST_PAIRS, f"An SVM can tell {MOST_PAIRS:,} pairs of classes apart at most.")
        pairs = class_pairs(sizes)
        self.standardise = Standardise(inputs)
        self.vectors = nn.Parameter(torch.randn(vectors, inputs))
        self.coefficients = nn.Parameter(torch.zeros(vectors, len(pairs)))
        self.bias = nn.Parameter(torch.zeros(len(pairs)))
        by_class = [_problems_of(pairs, task, label) for task, size in enumerate(sizes) for label in range(size)]
        most_rivals = max(sizes) - 1
        padded = torch.tensor([(row * most_rivals)[:most_rivals] for row in by_class])  # repeats change no minimum
        self.register_buffer("pairs", torch.tensor(pairs), persistent=False)
        self.register_buffer("rivals", padded[..., 0].contiguous(), persistent=False)
        self.register_buffer("signs", padded[..., 1].float(), persistent=False)
        counted = torch.arange(most_rivals) < torch.tensor([len(row) for row in by_class])[:, None]
        self.register_buffer("counted", counted, persistent=False)
        groups = torch.tensor([self.widths.index(gammas[task]) for task, _, _ in pairs])
        self.register_buffer("groups", groups, persistent=False)

    def keep(self, vectors: Tensor, coefficients: Tensor) -> None:
        """Take standardised `vectors` `(vectors, inputs)` and their `coefficients` `(vectors, pairs)`."""
        self.vectors = nn.Parameter(vectors)
        self.coefficients = nn.Parameter(coefficients)
        self.settings["vectors"] = len(vectors)

    def decisions(self, features: Tensor) -> Tensor:
        """`(..., inputs)` to each binary problem's decision value, `(..., pairs)`."""
        points = self.standardise(features).reshape(-1, features.shape[-1])
        total = self.bias[:, None]  # `(pairs, rows)`: a product with few pairs runs fastest that way round
        for group, gamma in enumerate(self.widths):
            left = lift(points, self.kernel, gamma, left=True).T
            in_group = (self.groups == group)[:, None]
            for start in range(0, self.vectors.shape[0], 1024):  # tiles, so that memory does not grow with the model
                right = lift(self.vectors[start : start + 1024], self.kernel, gamma, left=False)
                weights = self.coefficients[start : start + 1024].T * in_group
                total = torch.addmm(total, weights, activate(right @ left, self.kernel, self.degree))
        return total.T.unflatten(0, features.shape[:-1]) if features.dim() > 1 else total[:, 0]

    def sides(self, targets: Tensor) -> Tensor:
        """Class indices `(rows, tasks)` to `(rows, pairs)`: +1 or -1, or 0 where a row is in neither class."""
        tasks, positives, negatives = self.pairs.unbind(1)
        labels = targets[:, tasks]
        return (labels == positives).float() - (labels == negatives).float()

    def forward(self, features: Tensor) -> Tensor:
        """`(..., inputs)` to `(..., sum(sizes))`."""
        decisions = self.decisions(features).index_select(-1, self.rivals.flatten()).unflatten(-1, self.rivals.shape)
        margins = decisions * self.signs
        if self.vote:
            return ((margins > 0) & self.counted).sum(-1).to(margins.dtype)
        return margins.amin(-1)
