"""Fitting GMM heads: PCA, EM with aggregation, the search over settings, and the product rule."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from stopnet.errors import require
from stopnet.evaluation.metrics import fit_temperature
from stopnet.heads.combine import Product
from stopnet.heads.gmm import ABSENT, GMM
from stopnet.progress import track
from stopnet.training.em import expectation_maximisation, precision_roots, start
from stopnet.training.examples import Examples

LARGE = 2000  # training tokens from which the paper's whole grid is searched
EXTRA = "duration"  # a set that skips PCA, and is appended to each of the others


class Setting(NamedTuple):
    dimensions: int
    components: int
    shrinkage: float


def principal_axes(features: Tensor) -> Tensor:
    """`(size, axes)` in float64, by falling variance."""
    centred = (features - features.mean(0)).double()
    if len(centred) < centred.shape[1]:
        return torch.linalg.svd(centred, full_matrices=False).Vh.T
    return torch.linalg.eigh(centred.T @ centred).eigenvectors.flip(1)


def _whitening(points: Tensor, truth: Tensor) -> Tensor:
    """The map that makes the pooled within-class covariance the identity."""
    members = nn.functional.one_hot(truth).to(points)
    within = points - members @ (members.T @ points / members.sum(0).clamp(min=1)[:, None])
    pooled = within.T @ within / len(points)
    return precision_roots(pooled + (1e-9 * pooled.diagonal().mean() + 1e-12) * torch.eye(len(pooled)).to(pooled))


@dataclass(frozen=True)
class Search:
    """A grid, and how each of its settings is fitted. A part of the grid that is None suits the size of the corpus.

    `aggregation` fits from different starts are averaged. The `criterion` on held-out speakers is `accuracy`, as in the
    paper, or the calibrated log `loss`, which is steadier on few tokens.
    """

    dimensions: list[int] | None = None
    components: list[int] | None = None
    shrinkage: list[float] | None = None
    aggregation: int = 4
    iterations: int = 20
    priors: bool = True
    inner_folds: int = 3
    criterion: str = "loss"

    def __post_init__(self) -> None:
        counts = [*(self.dimensions or []), *(self.components or []), self.aggregation, self.iterations]
        require(min(counts) >= 1 and self.inner_folds >= 2, "The GMM's counts must be positive, and inner_folds > 1.")
        require(all(0 <= value <= 1 for value in self.shrinkage or []), "head.shrinkage must be from 0 to 1.")
        require(self.criterion in ("accuracy", "loss"), "head.criterion must be accuracy or loss.")

    def grid(self, train: Examples, size: int) -> list[Setting]:
        """Unshrunk settings are left out where the rarest class has too few tokens for full-rank covariances."""
        counts = train.truth[:, 0].unique(return_counts=True)[1]
        large, rarest = len(train) >= LARGE, int(counts.min())
        dimensions = self.dimensions or ([10, 20, 30, 40, 50, 60] if large else [25, 30, 40])
        components = self.components or ([1, 2, 3, 4, 5, 6] if large else [1, 2])
        shrinkage = self.shrinkage or ([0.1, 0.5] if large else [0.4, 0.6])
        dimensions = sorted({min(count, size) for count in dimensions})
        grid = list(itertools.starmap(Setting, itertools.product(dimensions, sorted(components), shrinkage)))
        return [s for s in grid if s.shrinkage or s.components * (s.dimensions + 1) <= rarest] or grid[:1]

    def fit_settings(self, train: Examples, name: str, settings: Sequence[Setting], seed: int) -> list[GMM]:
        """A head on the set of features `name` for each setting. Those of one dimension share their EM."""
        ends = dict(zip(train.sets, itertools.accumulate(train.sets.values()), strict=True))
        columns = [
            column for own in (name, EXTRA) if own in ends for column in range(ends[own] - train.sets[own], ends[own])
        ]
        features, truth, size = train.inputs()[:, columns], train.truth[:, 0], train.sets[name]
        centre, axes = features.mean(0), principal_axes(features[:, :size])
        counts = torch.bincount(truth, minlength=train.classes[0])
        present = counts.nonzero()[:, 0]
        prior = (counts / len(truth)).log() if self.priors else torch.zeros_like(counts, dtype=centre.dtype)
        heads = []
        for dimensions, group in itertools.groupby(settings, key=lambda setting: setting.dimensions):
            own = list(group)
            projection = torch.block_diag(axes[:, :dimensions], torch.eye(len(columns) - size).to(axes))
            projection = (projection @ _whitening((features - centre).double() @ projection, truth)).to(features)
            points = (features - centre) @ projection
            classes = [points[truth == label] for label in present]
            fits = [self.aggregation if setting.components > 1 else 1 for setting in own]  # one Gaussian has one fit
            sizes = [setting.components for setting, count in zip(own, fits, strict=True) for _ in range(count)]
            widths = [setting.components * count for setting, count in zip(own, fits, strict=True)]
            pull = points.new_tensor([s.shrinkage for s, width in zip(own, widths, strict=True) for _ in range(width)])
            iterations = self.iterations if max(sizes) > 1 else 1
            mixtures, _ = expectation_maximisation(classes, start(classes, sizes, seed), sizes, iterations, pull)
            roots = precision_roots(mixtures.covariances)
            roots = roots.triu(1) + torch.diag_embed(roots.diagonal(dim1=-2, dim2=-1).log())
            for parts in zip(*(table.split(widths, 1) for table in (*mixtures[:2], roots)), strict=True):
                head = GMM(columns, projection.shape[1], len(counts), parts[0].shape[1]).to(features)
                head.centre, head.projection, head.log_prior = (
                    centre,
                    projection,
                    prior.masked_fill(counts == 0, ABSENT),
                )
                head.logits.data[present], head.means.data[present], head.roots.data[present] = parts
                heads.append(head)
        return heads

    def choose(self, pairs: list[tuple[Examples, Examples]], name: str, seed: int) -> tuple[Setting, Tensor]:
        """The best setting for one set over `(training, held out)` pairs, and its held-out scores."""
        grid = self.grid(pairs[0][0], pairs[0][0].sets[name])
        folds = [
            torch.stack([held.score(head) for head in self.fit_settings(train, name, grid, seed)])
            for train, held in track(pairs, f"Choosing settings for {name}")
        ]
        scores, truth = torch.cat(folds, dim=1), torch.cat([held.truth[:, 0] for _, held in pairs])
        errors = (scores.argmax(2) != truth).sum(1) * (self.criterion == "accuracy")
        ranks = [(error, fit_temperature(own, truth)[1]) for error, own in zip(errors.tolist(), scores, strict=True)]
        best = ranks.index(min(ranks))
        return grid[best], scores[best]

    def fit_chosen(self, train: Examples, chosen: dict[str, Setting], seed: int) -> dict[str, nn.Module]:
        """A head for each set, and last their product if there are several."""
        heads: dict[str, nn.Module] = {name: self.fit_settings(train, name, [s], seed)[0] for name, s in chosen.items()}
        return heads | {"product": Product(list(heads.values()))} if len(heads) > 1 else heads
