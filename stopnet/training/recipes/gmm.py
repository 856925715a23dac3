"""The GMM recipes: a search by EM, then discriminative training of the head, or of the head and its front end."""

import copy
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from stopnet.errors import require
from stopnet.evaluation.metrics import fit_temperature
from stopnet.heads import GMM, Product
from stopnet.progress import track
from stopnet.training.augment import Augmentation
from stopnet.training.examples import Examples
from stopnet.training.recipes.base import Fit
from stopnet.training.runtime import Runtime, Schedule
from stopnet.training.solvers.gmm import EXTRA, Setting, fit_gmms
from stopnet.training.tasks import Task, classification_tasks

LARGE = 2000  # training tokens from which the paper's whole grid is searched
Pairs = list[tuple[Examples, Examples]]  # training and held-out examples


class _Tuned(NamedTuple):
    head: nn.Module
    front_end: nn.Module | None
    epochs: int


@dataclass(frozen=True)
class GMMRecipe:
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

    Example:
        >>> list(GMMRecipe(components=[1, 2]).fit(train, train[:0], Runtime()).heads)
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

    def fit_settings(self, train: Examples, name: str, settings: Sequence[Setting], seed: int) -> list[GMM]:
        return fit_gmms(train, name, settings, seed, self.aggregation, self.iterations, self.priors)

    def choose(self, pairs: Pairs, name: str, seed: int) -> tuple[Setting, Tensor]:
        """The best setting for the set of features `name`, and its held-out scores."""
        grid = self.grid(pairs[0][0], pairs[0][0].sets[name])
        folds = [
            torch.stack([held_out.score(head) for head in self.fit_settings(train, name, grid, seed)])
            for train, held_out in track(pairs, f"Choosing settings for {name}")
        ]
        scores = torch.cat(folds, dim=1)
        truth = torch.cat([held_out.truth[:, 0] for _, held_out in pairs])
        losses = [fit_temperature(candidate, truth)[1] for candidate in scores]
        errors = (scores.argmax(2) != truth).sum(1).tolist() if self.criterion == "accuracy" else [0] * len(grid)
        best = min(range(len(grid)), key=lambda index: (errors[index], losses[index]))
        return grid[best], scores[best]

    def fit_chosen(self, train: Examples, chosen: dict[str, Setting], seed: int) -> dict[str, nn.Module]:
        """A head for each set, and last their product if there are several."""
        heads: dict[str, nn.Module] = {}
        for name, setting in chosen.items():
            heads[name] = self.fit_settings(train, name, [setting], seed)[0]
        return heads | {"product": Product(list(heads.values()))} if len(heads) > 1 else heads

    def tune(
        self, head: nn.Module, tasks: list[Task], pair: tuple[Examples, Examples], runtime: Runtime, epochs: int | None
    ) -> _Tuned:
        """A copy of `head`, trained on the first of `pair` until the second stops it, or for so many `epochs`."""
        from stopnet.training.fit import fit, make_data

        head = copy.deepcopy(head)
        data = make_data(runtime, "rows", self.schedule, train=pair[0], validation=pair[1])
        best = fit(head, tasks, data, self.schedule, runtime, self.system, epochs=epochs, resumable=False)
        return _Tuned(head, None, best)

    def fit(self, train: Examples, validation: Examples, runtime: Runtime) -> Fit:
        require(len(train.labels) == 1 and not train.reach, "A GMM head classifies tokens. For frames, use head=mlp.")
        seed = runtime.seed
        pairs = [(train, validation)] if len(validation) else list(train.inner_folds(self.inner_folds, seed))
        require(
            all(len(inner) for inner, _ in pairs), "Choosing the GMM's settings needs two training speakers or more."
        )
        searches = {name: self.choose(pairs, name, seed) for name in train.sets if name != EXTRA}
        chosen = {name: setting for name, (setting, _) in searches.items()}
        heads = self.fit_chosen(train, chosen, seed)
        default = list(heads)[-1]
        notes = {name: setting._asdict() for name, setting in chosen.items()}
        if not self.schedule.epochs:
            return Fit(heads, default, notes)

        # EM's scores are far too confident, and without a temperature the loss on training tokens has no gradient.
        held_out_scores = torch.stack([scores for _, scores in searches.values()]).sum(0)
        temperature, _ = fit_temperature(held_out_scores, torch.cat([held_out.truth[:, 0] for _, held_out in pairs]))
        tasks = classification_tasks(train.labels, temperature)
        if len(validation):
            tuned = self.tune(heads[default], tasks, pairs[0], runtime, None)
        else:  # one inner fold says how long to train on all speakers
            inner_head = self.fit_chosen(pairs[0][0], chosen, seed)[default]
            epochs = self.tune(inner_head, tasks, pairs[0], runtime.within("inner"), None).epochs
            tuned = self.tune(heads[default], tasks, (train, validation), runtime, epochs)
        notes[self.system] = {"epochs": tuned.epochs}
        default = self.system if tuned.front_end else default
        return Fit(heads | {self.system: tuned.head}, default, notes, tuned.front_end)


@dataclass(frozen=True)
class EndToEndRecipe(GMMRecipe):
    """As `GMMRecipe`, but the filter bank and the surfaces' bases then learn with the head, on augmented audio."""

    augmentation: Augmentation = field(default_factory=Augmentation)
    system: ClassVar[str] = "learned"

    def tune(
        self, head: nn.Module, tasks: list[Task], pair: tuple[Examples, Examples], runtime: Runtime, epochs: int | None
    ) -> _Tuned:
        from stopnet.training.fit import fit, make_data

        train, validation = pair
        assert train.clips is not None
        head = copy.deepcopy(head)
        front_end = copy.deepcopy(train.clips.front_end)
        for name, parameter in front_end.named_parameters():
            parameter.requires_grad_("pretrained." not in name)
        data = make_data(
            runtime, "clips", self.schedule, train=train, validation=validation, augmentation=self.augmentation
        )
        best = fit(head, tasks, data, self.schedule, runtime, self.system, front_end=front_end, epochs=epochs)
        return _Tuned(head, front_end, best)
