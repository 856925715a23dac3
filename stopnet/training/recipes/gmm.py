"""The GMM recipes: a search by EM, then discriminative training of the head, or of the head and its front end."""

import copy
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from stopnet.evaluation.metrics import fit_temperature, fit_temperatures
from stopnet.features.segments import extract
from stopnet.heads import Product, Sum
from stopnet.model.storage import load_model
from stopnet.runtime.errors import require
from stopnet.runtime.grouping import grouped
from stopnet.runtime.progress import track
from stopnet.training.augment import Augmentation
from stopnet.training.examples import Examples
from stopnet.training.recipes.base import Fit, JointRecipe, Split
from stopnet.training.runtime import Schedule
from stopnet.training.solvers.gmm import EXTRA, GMMSolver, Problem, Setting
from stopnet.training.stacks.heads import Terms
from stopnet.training.tasks import classification_tasks

LARGE = 2000  # training tokens from which the paper's whole grid is searched
FEW_ITERATIONS = 4  # of EM, while shrunk settings are compared on fewer tokens
Pairs = list[tuple[Examples, Examples]]  # training and held-out examples
Heads = dict[str, nn.Module]


class _Choice(NamedTuple):
    """The best setting for each set of features, and the temperature of their product on held-out speakers."""

    settings: dict[str, Setting]
    temperature: float


class _Tuning(NamedTuple):
    """EM's `head`, to be trained on a `split` until its validation speakers stop it, or for so many `epochs`."""

    head: nn.Module
    choice: _Choice
    split: Split
    epochs: int | None = None


class _Tuned(NamedTuple):
    head: nn.Module
    front_end: nn.Module | None
    notes: dict[str, Any]


class _Tempered(nn.Module):
    """A `gmm` whose scores lose an `offset` and are divided by a `temperature`. As tensors, those can be stacked."""

    offset: Tensor
    temperature: Tensor

    def __init__(self, gmm: nn.Module, offset: Tensor, temperature: float) -> None:
        super().__init__()
        self.gmm = gmm
        self.register_buffer("offset", offset)
        self.register_buffer("temperature", offset.new_full((), temperature))

    def forward(self, features: Tensor) -> Tensor:
        return (self.gmm(features) - self.offset) / self.temperature


def _tempered(head: nn.Module, temperature: float) -> Terms:
    """Return a GMM or a product of GMMs over a `temperature`, with a term for each. It shares their weights."""
    product = head if isinstance(head, Product) else Product([head])
    return Terms(_Tempered(gmm, product.surplus / len(product.parts), temperature) for gmm in product.parts)


def _last(heads: Heads) -> nn.Module:
    return list(heads.values())[-1]


@dataclass(frozen=True)
class GMMRecipe(JointRecipe):
    """A GMM on each set of features, their product, and a copy of the last of those that is trained further: `tuned`.

    Args:
        dimensions: The numbers of principal components to search. None suits the size of the corpus.
        components: The numbers of Gaussians to search, likewise.
        shrinkage: The pulls toward the pooled covariance to search, likewise.
        aggregation: Fits from different starts that are averaged.
        iterations: Of EM.
        priors: Whether scores include the classes' frequencies.
        inner_folds: On which settings are chosen, where there are no validation speakers.
        criterion: `accuracy`, as in the paper, or the calibrated log `loss`, which is steadier on few tokens.
        schedule: Of the further training. With no epochs, there is none.
        fixed: A setting for each set of features, in place of the search.

    Example:
        >>> from stopnet.training.runtime import Runtime, Schedule
        >>> recipe = GMMRecipe(components=[1, 2], schedule=Schedule(epochs=3))
        >>> list(recipe.fit(train, train[:0], Runtime()).heads)
        ['dct', 'bvp', 'product', 'tuned']
    """

    dimensions: list[int] | None = None
    components: list[int] | None = None
    shrinkage: list[float] | None = None
    aggregation: int = 4
    iterations: int = 20
    priors: bool = True
    inner_folds: int = 3
    criterion: str = "loss"
    schedule: Schedule = field(default_factory=Schedule)
    fixed: Mapping[str, Setting] | None = None
    system: ClassVar[str] = "tuned"

    def __post_init__(self) -> None:
        counts = [*(self.dimensions or []), *(self.components or []), self.aggregation, self.iterations]
        require(min(counts) >= 1 and self.inner_folds >= 2, "The GMM's counts must be positive, and inner_folds > 1.")
        require(all(0 <= value <= 1 for value in self.shrinkage or []), "head.shrinkage must be from 0 to 1.")
        require(self.criterion in ("accuracy", "loss"), "head.criterion must be accuracy or loss.")

    def grid(self, train: Examples, size: int) -> list[Setting]:
        """Unshrunk settings are left out where the rarest class has too few tokens for full-rank covariances."""
        large = len(train) >= LARGE
        dimensions = self.dimensions or ([10, 20, 30, 40, 50, 60] if large else [25, 30, 40])
        components = self.components or ([1, 2, 3, 4, 5, 6] if large else [1, 2])
        shrinkage = self.shrinkage or ([0.1, 0.5] if large else [0.4, 0.6])
        dimensions = sorted({min(count, size) for count in dimensions})
        grid = [Setting(*values) for values in itertools.product(dimensions, sorted(components), shrinkage)]
        rarest = int(train.truth[:, 0].unique(return_counts=True)[1].min())
        feasible = [each for each in grid if each.shrinkage or each.components * (each.dimensions + 1) <= rarest]
        return feasible or grid[:1]

    def solver(self, seed: int) -> GMMSolver:
        return GMMSolver(seed, self.aggregation, self.iterations, self.priors)

    def _pairs(self, split: Split) -> Pairs:
        """Return the examples on which a split's settings are compared."""
        train, validation, runtime = split
        require(len(train.labels) == 1 and not train.reach, "A GMM head classifies tokens. For frames, use head=mlp.")
        pairs = [(train, validation)] if len(validation) else train.inner_folds(self.inner_folds, runtime.seed)
        require(pairs, "Choosing the GMM's settings needs two training speakers or more.")
        return pairs

    def _held_out_scores(self, searches: list[tuple[Pairs, str, list[Setting]]], seed: int) -> list[Tensor]:
        """Fit each search's grid on each of its pairs, and return its scores `(settings, held-out rows, classes)`."""

        def iterations_of(index: int) -> int:
            pairs, _, grid = searches[index]
            settles_soon = len(pairs[0][0]) < LARGE and all(setting.shrinkage for setting in grid)
            return min(self.iterations, FEW_ITERATIONS) if settles_soon else self.iterations

        scores = {}
        for iterations, indices in grouped(range(len(searches)), iterations_of).items():
            alike = [searches[index] for index in indices]
            problems = [Problem(train, name, grid) for pairs, name, grid in alike for train, _ in pairs]
            held_out = [examples for pairs, _, _ in alike for _, examples in pairs]
            by_pair = iter(self.solver(seed)._replace(iterations=iterations).held_out_scores(problems, held_out))
            for index, (pairs, _, _) in zip(indices, alike, strict=True):
                scores[index] = torch.cat([next(by_pair) for _ in pairs], dim=1)
        return [scores[index] for index in range(len(searches))]

    def _best(self, scores: Tensor, truth: Tensor) -> int:
        """Return the index of the best of the settings' `scores` `(settings, rows, classes)`."""
        _, losses = fit_temperatures(scores, truth)
        errors = (scores.argmax(2) != truth).sum(1).tolist() if self.criterion == "accuracy" else [0] * len(scores)
        return min(range(len(scores)), key=lambda index: (errors[index], losses[index]))

    def _choose(self, pairs_by_split: list[Pairs], seed: int) -> list[_Choice]:
        """Search every split's settings, for every set of features, all at once."""
        sizes = {name: size for name, size in pairs_by_split[0][0][0].sets.items() if name != EXTRA}
        searches = [
            (pairs, name, [self.fixed[name]] if self.fixed else self.grid(pairs[0][0], size))
            for pairs in pairs_by_split
            for name, size in sizes.items()
        ]
        results = zip(searches, self._held_out_scores(searches, seed), strict=True)
        choices = []
        for pairs in pairs_by_split:
            truth = torch.cat([held_out.truth[:, 0] for _, held_out in pairs])
            settings = {}
            best_scores = []
            for (_, name, grid), scores in itertools.islice(results, len(sizes)):
                best = self._best(scores, truth)
                settings[name] = grid[best]
                best_scores.append(scores[best])
            temperature, _ = fit_temperature(torch.stack(best_scores).sum(0), truth)
            choices.append(_Choice(settings, temperature))
        return choices

    def fit_chosen(self, chosen: Sequence[tuple[Examples, dict[str, Setting]]], seed: int) -> list[Heads]:
        """Fit a head for each set of features on each of these examples. Their product, if any, comes last."""
        problems = [Problem(train, name, [each]) for train, settings in chosen for name, each in settings.items()]
        gmms = itertools.chain.from_iterable(self.solver(seed).heads(problems))
        by_set: list[Heads] = [{name: next(gmms) for name in settings} for _, settings in chosen]
        return [heads | {"product": Product(list(heads.values()))} if len(heads) > 1 else heads for heads in by_set]

    def tune(self, tunings: Sequence[_Tuning]) -> list[_Tuned]:
        """Train a copy of each of EM's heads. Their scores are so confident that only tempered ones give a gradient."""
        from stopnet.training.fit import fit_runs, make_data
        from stopnet.training.run import Run

        heads = [copy.deepcopy(tuning.head) for tuning in tunings]
        runs = []
        for head, (_, choice, (train, validation, runtime), epochs) in zip(heads, tunings, strict=True):
            tempered = _tempered(head, choice.temperature)
            tasks = classification_tasks(train.labels)
            data = make_data(runtime, "rows", self.schedule, train=train, validation=validation)
            runs.append(Run(tempered, tasks, data, self.schedule, runtime, self.system, None, epochs, resumable=False))
        return [_Tuned(head, None, {"epochs": best}) for head, best in zip(heads, fit_runs(runs), strict=True)]

    def _with_epochs(self, tunings: list[_Tuning], pairs_by_split: list[Pairs]) -> list[_Tuning]:
        """Where a split has no validation speakers, let one inner fold say how long to train on all of its speakers."""
        if self.schedule.patience is None:
            return [each._replace(split=each.split._replace(validation=each.split.train[:0])) for each in tunings]
        runtime = tunings[0].split.runtime
        inner_splits = {
            index: Split(*pairs[0], tuning.split.runtime.within("inner"))
            for index, (tuning, pairs) in enumerate(zip(tunings, pairs_by_split, strict=True))
            if not len(tuning.split.validation)
        }
        chosen = [(split.train, tunings[index].choice.settings) for index, split in inner_splits.items()]
        inner_tunings = [
            _Tuning(_last(heads), tunings[index].choice, split)
            for (index, split), heads in zip(inner_splits.items(), self.fit_chosen(chosen, runtime.seed), strict=True)
        ]
        epochs = {
            index: each.notes["epochs"] for index, each in zip(inner_splits, self.tune(inner_tunings), strict=True)
        }
        return [tuning._replace(epochs=epochs.get(index)) for index, tuning in enumerate(tunings)]

    def _with_tuned(self, fit: Fit, tuned: _Tuned) -> Fit:
        heads = fit.heads | {self.system: tuned.head}
        notes = fit.notes | {self.system: tuned.notes}
        if tuned.front_end:
            return Fit(heads, self.system, notes, {self.system: tuned.front_end})
        return Fit(heads, fit.default, notes)

    def fit_together(self, splits: Sequence[Split]) -> list[Fit]:
        seed = splits[0].runtime.seed
        pairs_by_split = [self._pairs(split) for split in splits]
        choices = self._choose(pairs_by_split, seed)
        chosen = [(split.train, choice.settings) for split, choice in zip(splits, choices, strict=True)]
        fits = [
            Fit(heads, list(heads)[-1], {name: setting._asdict() for name, setting in choice.settings.items()})
            for heads, choice in zip(self.fit_chosen(chosen, seed), choices, strict=True)
        ]
        if not self.schedule.epochs:
            return fits
        tunings = list(map(_Tuning, [_last(fit.heads) for fit in fits], choices, splits))
        tuned = self.tune(self._with_epochs(tunings, pairs_by_split))
        return [self._with_tuned(*pair) for pair in zip(fits, tuned, strict=True)]


def _heard_through(front_end: nn.Module | None, examples: Examples) -> Examples:
    """Return the examples with the features that `front_end` makes of their clips."""
    assert front_end is not None and examples.clips is not None
    features = extract(front_end, examples.clips.exact(examples.rows), examples.device)
    return replace(examples, features=examples.features.index_copy(0, examples.rows, features))


@dataclass(frozen=True)
class EndToEndRecipe(GMMRecipe):
    """As `GMMRecipe`, but the filter bank and the surfaces' bases then learn with the head, on augmented audio.

    Args:
        start: A run, or a bundled model's name. Training then starts from its front end and head, and not from EM's.
            The result is multiplied by GMMs that EM fits on the learned features, which know only this corpus.
    """

    augmentation: Augmentation = field(default_factory=Augmentation)
    start: str | None = None
    system: ClassVar[str] = "learned"

    def _learn(self, tuning: _Tuning) -> tuple[_Tuned, float]:
        """Train a head and a front end, and return them with the head's temperature."""
        from stopnet.training.fit import fit, make_data
        from stopnet.training.run import Run

        train, validation, runtime = tuning.split
        assert train.clips is not None
        if self.start:
            start = load_model(self.start).to(train.device)
            head = start.heads[start.default].requires_grad_()
            front_end = start.front_end
            temperature = start.temperatures[start.default][0]
        else:
            head = copy.deepcopy(tuning.head)
            front_end = copy.deepcopy(train.clips.front_end)
            temperature = tuning.choice.temperature
        for name, parameter in front_end.named_parameters():
            parameter.requires_grad_("pretrained." not in name)
        tasks = classification_tasks(train.labels, temperature)
        data = make_data(
            runtime, "clips", self.schedule, train=train, validation=validation, augmentation=self.augmentation
        )
        best = fit(Run(head, tasks, data, self.schedule, runtime, self.system, front_end, tuning.epochs))
        return _Tuned(head, front_end, {"epochs": best, "start": self.start}), temperature

    def tune(self, tunings: Sequence[_Tuning]) -> list[_Tuned]:
        learned = [self._learn(tuning) for tuning in track(tunings, "Folds")]
        if not self.start or not tunings:
            return [tuned for tuned, _ in learned]
        chosen = [
            (_heard_through(tuned.front_end, tuning.split.train), tuning.choice.settings)
            for tuning, (tuned, _) in zip(tunings, learned, strict=True)
        ]
        in_corpus = self.fit_chosen(chosen, tunings[0].split.runtime.seed)
        return [
            tuned._replace(head=Sum([tuned.head, _last(heads)], [1 / temperature, 1 / tuning.choice.temperature]))
            for tuning, (tuned, temperature), heads in zip(tunings, learned, in_corpus, strict=True)
        ]
