"""GMM heads from examples: PCA, whitening, and EM with aggregation.

Problems of the same shape, such as the folds of a cross-validation, are padded to one length and solved together.
No problem's result depends on another's rows.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from stopnet.heads.gmm import ABSENT, GMM
from stopnet.runtime.devices import batch_samples, by_length
from stopnet.runtime.grouping import grouped
from stopnet.runtime.progress import track
from stopnet.runtime.threads import for_each_batch
from stopnet.training.examples import Examples
from stopnet.training.solvers import em

EXTRA = "duration"  # a set that skips PCA, and is appended to each of the others
_BATCH_SCALE = 16  # a batch of problems takes as much room as so many batches of audio
Result = TypeVar("Result")


class Setting(NamedTuple):
    dimensions: int
    components: int
    shrinkage: float


class Problem(NamedTuple):
    """GMMs to fit, one for each of the `settings`, on the set of features `name` of the examples `train`."""

    train: Examples
    name: str
    settings: Sequence[Setting]

    @property
    def spans(self) -> list[list[int]]:
        return self.train.spans([self.name, EXTRA] if EXTRA in self.train.sets else [self.name])

    @property
    def columns(self) -> list[int]:
        return [column for span in self.spans for column in range(*span)]

    def features_of(self, examples: Examples) -> Tensor:
        """Return the problem's columns of `examples`, `(rows, columns)`."""
        inputs = examples.inputs()
        return torch.cat([inputs[:, start:stop] for start, stop in self.spans], dim=1)


class _Batch(NamedTuple):
    """Problems of one shape. Padding has features of zero, and is a member of no class.

    Attributes:
        indices: Of these `problems` among all that were given.
        counts: `(problems, classes)`, on the CPU: the rows of each class.
        centres: `(problems, columns)`: the mean of the features.
        centred: `(problems, rows, columns)`: the features less that mean, with the rows sorted by class.
        members: `(problems, rows, classes)`: 1 where a row has a class.
        axes: `(problems, size, axes)`: the principal axes of the columns that go through PCA.
    """

    indices: list[int]
    problems: list[Problem]
    counts: Tensor
    centres: Tensor
    centred: Tensor
    members: Tensor
    axes: Tensor


class _Fitted(NamedTuple):
    """The GMMs of a `batch` that have one number of dimensions. They are a run of each problem's settings.

    Attributes:
        projections: `(problems, columns, dimensions)`.
        log_priors: `(problems, classes)`.
        mixtures: Of each class of each problem. Each setting has its number of `widths` of the components.
    """

    batch: _Batch
    projections: Tensor
    log_priors: Tensor
    mixtures: em.Mixtures
    widths: list[int]


def principal_axes(centred: Tensor) -> Tensor:
    """Return the axes `(..., size, axes)` of `centred` rows `(..., rows, size)`, by falling variance, in float64.

    Each axis has its largest entry positive, so that its sign does not depend on the library that found it.
    """
    centred = centred.double()
    if centred.shape[-2] < centred.shape[-1]:
        axes = torch.linalg.svd(centred, full_matrices=False).Vh.mT
    else:
        axes = torch.linalg.eigh(centred.mT @ centred).eigenvectors.flip(-1)
    return axes * axes.take_along_dim(axes.abs().argmax(-2, keepdim=True), dim=-2).sign()


def _whitening(points: Tensor, members: Tensor) -> Tensor:
    """Return the maps `(problems, d, d)` that make each pooled within-class covariance the identity."""
    counts = members.sum(1)[..., None]
    class_means = members.mT @ points / counts.clamp(min=1)
    within = points - members @ class_means
    pooled = within.mT @ within / counts.sum(1, keepdim=True)
    variances = pooled.diagonal(dim1=1, dim2=2)
    variances += 1e-9 * variances.mean(1, keepdim=True) + 1e-12
    return em.precision_roots(pooled)


def _class_counts(problems: Sequence[Problem]) -> Tensor:
    """Return each problem's rows in each class, `(problems, classes)`, on the CPU."""
    classes = torch.arange(problems[0].train.classes[0], device=problems[0].train.device)
    return torch.stack([(problem.train.truth == classes).sum(0) for problem in problems]).cpu()


def _within_rank(problem: Problem, counts: list[int]) -> Problem:
    """Lower the problem's dimensions to the most in which its rows can give a pooled covariance."""
    rank = max(sum(count - 1 for count in counts if count), 1)
    most = min(rank, problem.train.sets[problem.name])
    return problem._replace(
        settings=[each._replace(dimensions=min(each.dimensions, most)) for each in problem.settings]
    )


def _shape(problem: Problem) -> object:
    mixtures = tuple((setting.dimensions, setting.components) for setting in problem.settings)
    return problem.train.sets[problem.name], len(problem.columns), mixtures


def _footprint(problem: Problem, aggregation: int) -> int:
    """Return roughly how many numbers a problem holds while it is solved: its features, axes and covariances."""
    size = len(problem.columns)
    covariances = max(setting.dimensions for setting in problem.settings) ** 2
    components = max(setting.components for setting in problem.settings) * aggregation
    return (len(problem.train) + size) * size + problem.train.classes[0] * components * covariances


def _gather(indices: list[int], problems: list[Problem], counts: Tensor) -> _Batch:
    classes = counts.shape[1]
    features = pad_sequence([problem.features_of(problem.train) for problem in problems], batch_first=True)
    truth = pad_sequence([problem.train.truth[:, 0] for problem in problems], batch_first=True, padding_value=classes)
    truth, order = truth.sort(dim=1, stable=True)
    members = nn.functional.one_hot(truth, classes + 1)[..., :classes].double()
    real = members.sum(2, keepdim=True)
    centres = (features.double().sum(1) / real.sum(1)).to(features.dtype)
    centred = (features.take_along_dim(order[..., None], dim=1) - centres[:, None]) * real
    size = problems[0].train.sets[problems[0].name]
    return _Batch(indices, problems, counts, centres, centred, members, principal_axes(centred[..., :size]))


def _batches(problems: Sequence[Problem], aggregation: int) -> list[tuple[list[int], list[Problem], Tensor]]:
    """Deal the problems into batches, and return the arguments of `_gather` for each."""
    counts = _class_counts(problems)
    problems = [_within_rank(*pair) for pair in zip(problems, counts.tolist(), strict=True)]
    budget = _BATCH_SCALE * batch_samples(problems[0].train.device)
    batches = []
    for alike in grouped(range(len(problems)), lambda index: _shape(problems[index])).values():
        for positions in by_length([_footprint(problems[index], aggregation) for index in alike], budget):
            indices = [alike[position] for position in positions]
            batches.append((indices, [problems[index] for index in indices], counts[indices]))
    return batches


def _projections(batch: _Batch, dimensions: int) -> Tensor:
    """Return PCA to so many `dimensions`, then any extra columns, and then whitening: `(problems, columns, d)`."""
    size = batch.axes.shape[1]
    extra = batch.centred.shape[2] - size
    projections = nn.functional.pad(batch.axes[..., :dimensions], (0, extra, 0, extra))
    projections[:, size:, dimensions:].diagonal(dim1=1, dim2=2).fill_(1)
    return projections @ _whitening(batch.centred @ projections, batch.members)


def _class_samples(points: Tensor, counts: Tensor) -> em.Samples:
    """Turn `points` `(problems, rows, d)`, which are sorted by class, into a sample for each class of each problem."""
    firsts = counts.cumsum(1) - counts
    rows = (firsts[..., None] + torch.arange(int(counts.max()))).clamp(max=points.shape[1] - 1)
    by_class = points[:, None].take_along_dim(rows[..., None].to(points.device), dim=2)
    return em.Samples(by_class.flatten(0, 1), counts.flatten())


def _runs(settings: Sequence[Setting]) -> list[slice]:
    """Return each run of settings that share their dimensions. The last, which is usually the slowest, comes first."""
    lengths = [len(list(run)) for _, run in itertools.groupby(settings, lambda setting: setting.dimensions)]
    ends = itertools.accumulate(lengths)
    return [slice(end - length, end) for end, length in zip(ends, lengths, strict=True)][::-1]


def _heads(fitted: _Fitted) -> list[list[GMM]]:
    """Return a module for each setting of each problem."""
    batch = fitted.batch
    log_weights, means, roots = fitted.mixtures
    stored_roots = roots.triu(1) + torch.diag_embed(roots.diagonal(dim1=-2, dim2=-1).log())
    tables = [table.unflatten(0, batch.counts.shape) for table in (log_weights, means, stored_roots)]
    heads: list[list[GMM]] = [[] for _ in batch.problems]
    for logits, means, roots in zip(*(table.split(fitted.widths, dim=2) for table in tables), strict=True):
        for index, problem in enumerate(batch.problems):
            classes, components, dimensions = means[index].shape
            head = GMM(problem.columns, dimensions, classes, components).to(means)
            state = {"logits": logits, "means": means, "roots": roots, "centre": batch.centres}
            state |= {"projection": fitted.projections, "log_prior": fitted.log_priors}
            head.load_state_dict({name: table[index] for name, table in state.items()})
            heads[index].append(head)
    return heads


def _scores(fitted: _Fitted, held_out: Sequence[Examples]) -> list[list[Tensor]]:
    """Return what each of `_heads` would make of its problem's `held_out` examples, `(rows, classes)`."""
    batch = fitted.batch
    features = [problem.features_of(examples) for problem, examples in zip(batch.problems, held_out, strict=True)]
    points = (pad_sequence(features, batch_first=True) - batch.centres[:, None]) @ fitted.projections
    by_problem = em.Mixtures(*(table.unflatten(0, batch.counts.shape).flatten(1, 2) for table in fitted.mixtures))
    joint = em.log_densities(by_problem, points).unflatten(1, (batch.counts.shape[1], -1))
    totals = fitted.mixtures.log_weights.unflatten(0, batch.counts.shape).split(fitted.widths, dim=2)
    likelihoods = [
        components.logsumexp(2) - log_weights.logsumexp(2, keepdim=True)
        for components, log_weights in zip(joint.split(fitted.widths, dim=2), totals, strict=True)
    ]
    scores = torch.stack(likelihoods, dim=1).mT + fitted.log_priors[:, None, None]
    return [list(own[:, : len(examples)]) for own, examples in zip(scores, held_out, strict=True)]


class GMMSolver(NamedTuple):
    """Fits GMMs by EM. Each is the mean density of `aggregation` fits from different starts.

    Attributes:
        iterations: Of EM.
        priors: Whether scores include the classes' frequencies.

    Example:
        >>> problems = [Problem(train, name, [Setting(20, 2, 0.5)]) for name in ("dct", "bvp")]
        >>> (dct,), (bvp,) = GMMSolver(seed=0).heads(problems)
    """

    seed: int
    aggregation: int = 4
    iterations: int = 20
    priors: bool = True

    def heads(self, problems: Sequence[Problem]) -> list[list[GMM]]:
        """Return a head for each setting of each problem."""
        return self._solve(problems, _heads, "Fitting GMMs")

    def held_out_scores(self, problems: Sequence[Problem], held_out: Sequence[Examples]) -> list[Tensor]:
        """Return `(settings, rows, classes)` for each problem: its heads' scores of its `held_out` examples.

        No module is built, which would take longer than a small fit.
        """

        def score(fitted: _Fitted) -> list[list[Tensor]]:
            return _scores(fitted, [held_out[index] for index in fitted.batch.indices])

        return [torch.stack(by_setting) for by_setting in self._solve(problems, score, "Choosing the GMMs' settings")]

    def _fit(self, batch: _Batch, run: slice) -> _Fitted:
        """Fit a `run` of every problem's settings, in one call of EM."""
        settings = batch.problems[0].settings[run]
        fits = [self.aggregation if setting.components > 1 else 1 for setting in settings]  # one Gaussian has one fit
        sizes = [setting.components for setting, count in zip(settings, fits, strict=True) for _ in range(count)]
        widths = [setting.components * count for setting, count in zip(settings, fits, strict=True)]
        projections = _projections(batch, settings[0].dimensions).to(batch.centres)
        samples = _class_samples(batch.centred.to(projections) @ projections, batch.counts)
        drawn = [rows for counts in batch.counts.tolist() for rows in em.draw_rows(counts, sum(sizes), self.seed)]
        by_setting = torch.tensor([[each.shrinkage for each in problem.settings[run]] for problem in batch.problems])
        shrinkage = by_setting.repeat_interleave(torch.tensor(widths), 1).repeat_interleave(batch.counts.shape[1], 0)
        iterations = self.iterations if max(sizes) > 1 else 1
        first = em.start(samples, sizes, drawn)
        mixtures, _ = em.expectation_maximisation(samples, first, sizes, iterations, shrinkage.to(projections))
        shares = batch.counts / batch.counts.sum(1, keepdim=True) if self.priors else batch.counts.sign()
        log_priors = shares.log().nan_to_num(neginf=ABSENT).to(projections)
        return _Fitted(batch, projections, log_priors, mixtures, widths)

    def _solve(
        self, problems: Sequence[Problem], finish: Callable[[_Fitted], list[list[Result]]], description: str
    ) -> list[list[Result]]:
        """Return what `finish` makes of each setting of each problem. On a CPU, the cores share the calls of EM."""
        if not problems:
            return []
        batches = _batches(problems, self.aggregation)
        device = problems[0].train.device

        def calls() -> Iterator[tuple[_Batch, slice]]:
            for batch in for_each_batch(lambda arguments: _gather(*arguments), batches, device):
                yield from ((batch, run) for run in _runs(batch.problems[0].settings))

        def solve(call: tuple[_Batch, slice]) -> Iterator[tuple[int, list[Result]]]:
            return zip(call[0].indices, finish(self._fit(*call)), strict=True)

        total = sum(len(_runs(members[0].settings)) for _, members, _ in batches)
        results: list[list[Result]] = [[] for _ in problems]
        for solved in track(for_each_batch(solve, calls(), device), description, total):
            for index, of_run in solved:
                results[index][:0] = of_run  # the runs arrive from the last to the first
        return results
