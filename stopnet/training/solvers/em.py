"""EM for many full-covariance mixtures at once.

A Gaussian's log-density is linear in `[1, x, x xᵀ]`. So with those statistics expanded once, the E step of every
component of every mixture is one matrix product, and so is the M step's accumulation. The samples that are fitted, such
as each class of each fold, are padded to one length and lie along a first axis. Padding has statistics of zero.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from stopnet.networks.products import batched_product
from stopnet.runtime.devices import batch_samples, by_length

FLOOR = 1e-3  # added to each variance; the data's pooled covariance is the identity
_HELD = 1 << 25  # statistics that a CPU keeps between iterations; past this they are expanded afresh
_CHUNK = 4096  # rows whose statistics are expanded together
_BATCH_SCALE = 4  # a batch's statistics and covariances take as much room as so many batches of audio


class Samples(NamedTuple):
    """Samples of `points` `(samples, rows, d)`. Only the first `counts` `(samples,)` rows of each are real.

    The counts are on the CPU, since they decide how the samples are batched.
    """

    points: Tensor
    counts: Tensor

    @classmethod
    def pad(cls, samples: Sequence[Tensor]) -> "Samples":
        points = torch.nn.utils.rnn.pad_sequence(list(samples), batch_first=True)
        return cls(points, torch.tensor([len(rows) for rows in samples]))

    def real_rows(self) -> Tensor:
        """Return `(samples, rows)`, which is 1 for a real row and 0 for padding."""
        return (torch.arange(self.points.shape[1]) < self.counts[:, None]).to(self.points)


class Mixtures(NamedTuple):
    """The components of all of a sample's mixtures, in a row.

    Attributes:
        log_weights: `(samples, components)`.
        means: `(samples, components, d)`.
        roots: `(samples, components, d, d)`: upper-triangular U, where `U Uᵀ` is the inverse of the covariance.
    """

    log_weights: Tensor
    means: Tensor
    roots: Tensor


class _Statistics:
    """The lower triangle of `[1, x] [1, x]ᵀ`, row by row, for points x of one `size` on one `device`."""

    def __init__(self, size: int, device: torch.device) -> None:
        self.size = size
        self.rows, self.columns = torch.tril_indices(size + 1, size + 1, device=device)
        self.places_in_square = self.rows * (size + 1) + self.columns
        self.factors = torch.where(self.rows == self.columns, -0.5, -1.0)  # the others stand for two entries each
        index = torch.arange(size + 1, device=device)
        row = torch.maximum(index[:, None], index)
        self.places_in_triangle = (row * (row + 1) // 2 + torch.minimum(index[:, None], index)).flatten()

    def expand(self, points: Tensor, real: Tensor) -> Tensor:
        """Turn `(samples, rows, d)` into `(samples, statistics, rows)`. A row that is not `real` gives zeros."""
        lifted = torch.cat([real[:, None], points.mT * real[:, None]], dim=1)
        return lifted.index_select(1, self.rows).mul_(lifted.index_select(1, self.columns))

    def as_matrices(self, triangles: Tensor) -> Tensor:
        """Turn `(..., statistics)` into symmetric matrices `(..., d + 1, d + 1)`."""
        return _columns(triangles, self.places_in_triangle).unflatten(-1, (self.size + 1, -1))

    def linear_forms(self, mixtures: Mixtures) -> Tensor:
        """Return each component's weighted log-density as a linear form, `(samples, components, statistics)`."""
        log_weights, means, roots = mixtures
        whitening = torch.cat([-means[..., None, :] @ roots, roots], dim=-2)
        forms = _columns((whitening @ whitening.mT).flatten(-2), self.places_in_square).mul_(self.factors)
        log_determinants = roots.diagonal(dim1=-2, dim2=-1).log().sum(-1)
        forms[..., 0].add_(log_weights + log_determinants - self.size / 2 * math.log(2 * math.pi))
        return forms


def _columns(table: Tensor, places: Tensor) -> Tensor:
    """Return `table[..., places]`, several times faster."""
    return table.gather(-1, places.expand(*table.shape[:-1], -1))


def precision_roots(covariances: Tensor) -> Tensor:
    """Return the upper-triangular U for which `U Uᵀ` is the inverse of each covariance."""
    identity = torch.eye(covariances.shape[-1], device=covariances.device, dtype=covariances.dtype)
    factors = torch.linalg.cholesky_ex(covariances).L
    return torch.linalg.solve_triangular(factors, identity, upper=False, left=False).mT


def log_densities(mixtures: Mixtures, points: Tensor) -> Tensor:
    """Return each component's weighted log-density at `points` `(samples, rows, d)`: `(samples, components, rows)`."""
    statistics = _Statistics(points.shape[2], points.device)
    forms = statistics.linear_forms(mixtures)
    chunks = (statistics.expand(chunk, torch.ones_like(chunk[..., 0])) for chunk in points.split(_CHUNK, dim=1))
    return torch.cat([batched_product(forms, expanded) for expanded in chunks], dim=2)


def _by_mixture(joint: Tensor, sizes: Sequence[int]) -> list[Tensor]:
    """Split `(samples, components, rows)` into a `(samples, mixtures, size, rows)` for each run of one size."""
    shapes = [(len(list(run)), size) for size, run in itertools.groupby(sizes)]
    parts = joint.split([count * size for count, size in shapes], dim=1)
    return [part.unflatten(1, shape) for part, shape in zip(parts, shapes, strict=True)]


def _maximise(sums: Tensor, counts: Tensor, statistics: _Statistics, shrinkage: Tensor, floor: float) -> Mixtures:
    """Take the M step, from each component's weighted `sums` of the statistics and each sample's `counts` of rows."""
    mass = sums[..., :1] + 1e-10
    moments = statistics.as_matrices(sums / mass)
    means = moments[..., 1:, 0]
    covariances = torch.addcmul(moments[..., 1:, 1:], means[..., None], means[..., None, :], value=-1)
    covariances *= 1 - shrinkage[..., None, None]
    covariances.diagonal(dim1=-2, dim2=-1).add_(shrinkage[..., None] + floor)
    return Mixtures((mass[..., 0] / counts).log(), means, precision_roots(covariances))


def draw_rows(counts: Sequence[int], components: int, seed: int) -> list[list[int]]:
    """Draw a row for each component of each sample. No row repeats until its sample has no others left."""
    generator = torch.Generator().manual_seed(seed)
    orders = [torch.randperm(count, generator=generator)[:components].tolist() or [0] for count in counts]
    return [list(itertools.islice(itertools.cycle(order), components)) for order in orders]


def start(samples: Samples, sizes: Sequence[int], drawn: Sequence[Sequence[int]]) -> Mixtures:
    """Place unit Gaussians halfway from each sample's mean to the rows that were `drawn` for its components."""
    points = samples.points
    real = samples.real_rows()[..., None]
    centres = (points * real).sum(1, keepdim=True) / real.sum(1, keepdim=True).clamp(min=1)
    rows = points.take_along_dim(torch.tensor(drawn, device=points.device)[..., None], dim=1)
    means = (rows + centres) / 2
    log_weights = means.new_tensor([-math.log(size) for size in sizes for _ in range(size)])
    identity = torch.eye(means.shape[-1], device=means.device, dtype=means.dtype)
    return Mixtures(log_weights.expand(len(means), -1), means, identity.expand(*means.shape, -1))


def _fit_batch(
    samples: Samples, mixtures: Mixtures, sizes: Sequence[int], iterations: int, shrinkage: Tensor, floor: float
) -> tuple[Mixtures, Tensor]:
    points = samples.points
    real = samples.real_rows()
    counts = real.sum(1, keepdim=True).clamp(min=1)
    statistics = _Statistics(points.shape[2], points.device)
    chunks = list(zip(points.split(_CHUNK, dim=1), real.split(_CHUNK, dim=1), strict=True))
    room = max(_HELD, _BATCH_SCALE * batch_samples(points.device))
    held = list(itertools.starmap(statistics.expand, chunks)) if real.numel() * len(statistics.rows) <= room else []
    likelihoods = points.new_zeros(len(points), len(sizes))
    for iteration in range(iterations):
        forms = statistics.linear_forms(mixtures)
        sums = torch.zeros_like(forms)
        for expanded in held or itertools.starmap(statistics.expand, chunks):
            joint = _by_mixture(batched_product(forms, expanded), sizes)
            shares = torch.cat([part.softmax(2).flatten(1, 2) for part in joint], dim=1)
            torch.threshold_(shares, 1e-12, 0)  # denormal numbers would stall a CPU
            sums += batched_product(shares, expanded.mT)
            if iteration == iterations - 1:
                by_row = torch.cat([part.logsumexp(2) for part in joint], dim=1)
                likelihoods += (by_row * expanded[:, :1]).sum(2)
        mixtures = _maximise(sums, counts, statistics, shrinkage, floor)
    return mixtures, likelihoods / counts


@torch.no_grad()
def expectation_maximisation(
    samples: Samples,
    mixtures: Mixtures,
    sizes: Sequence[int],
    iterations: int,
    shrinkage: Tensor | None = None,
    floor: float = FLOOR,
) -> tuple[Mixtures, Tensor]:
    """Fit mixtures of `sizes` components to each of the `samples`, in batches of samples of similar length.

    Each covariance moves its `shrinkage` `(samples, components)` of the way to the identity.

    Returns:
        The mixtures, and each one's mean log-likelihood before the last update, `(samples, mixtures)`.
    """
    device = samples.points.device
    if shrinkage is None:
        shrinkage = torch.zeros_like(mixtures.log_weights)
    counts = samples.counts.tolist()
    statistics = math.comb(samples.points.shape[2] + 2, 2)
    footprints = [statistics * (count + 2 * sum(sizes)) for count in counts]
    batches = list(by_length(footprints, _BATCH_SCALE * batch_samples(device)))
    order = torch.tensor(list(itertools.chain(*batches)), device=device)
    results = []
    for batch, members in zip(batches, order.split(list(map(len, batches))), strict=True):
        longest = max(counts[batch[0]], 1)
        batch_points = Samples(samples.points[members, :longest], samples.counts[batch])
        first = Mixtures(*(table[members] for table in mixtures))
        fitted, likelihoods = _fit_batch(batch_points, first, sizes, iterations, shrinkage[members], floor)
        results.append((*fitted, likelihoods))
    positions = order.argsort()
    *tables, likelihoods = (torch.cat(parts)[positions] for parts in zip(*results, strict=True))
    return Mixtures(*tables), likelihoods
