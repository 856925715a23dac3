"""The GMM recipes: a search by EM, then discriminative training of the head, or of the head and its front end."""

import copy
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from stopnet.errors import require
from stopnet.evaluation.metrics import fit_temperature
from stopnet.features.segments import extract
from stopnet.heads import GMM, Product, Sum
from stopnet.model.storage import load_model
from stopnet.progress import track
from stopnet.training.augment import Augmentation
from stopnet.training.examples import Examples
from stopnet.training.recipes.base import Fit
from stopnet.training.runtime import Runtime, Schedule
from stopnet.training.solvers.gmm import EXTRA, Setting, fit_gmms
from stopnet.training.tasks import classification_tasks

LARGE = 2000  # training tokens from which the paper's whole grid is searched
FEW_ITERATIONS = 4  # of EM, while shrunk settings are compared on fewer tokens
Pairs = list[tuple[Examples, Examples]]  # training and held-out examples


class _ByEM(NamedTuple):
    """EM's head, with the settings of its GMMs and its temperature on held-out speakers."""

    head: nn.Module
    settings: dict[str, Setting]
    temperature: float


class _Tuned(NamedTuple):
    head: nn.Module
    front_end: nn.Module | None
    notes: dict[str, Any]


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
        fixed: A setting for each set of features, in place of the search.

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

    def fit_settings(self, train: Examples, name: str, settings: Sequence[Setting], seed: int) -> list[GMM]:
        return fit_gmms(train, name, settings, seed, self.aggregation, self.iterations, self.priors)

    def choose(self, pairs: Pairs, name: str, seed: int) -> tuple[Setting, Tensor]:
        """The best setting for the set of features `name`, and its held-out scores."""
        grid = [self.fixed[name]] if self.fixed else self.grid(pairs[0][0], pairs[0][0].sets[name])
        settles_soon = len(pairs[0][0]) < LARGE and all(setting.shrinkage for setting in grid)
        search = replace(self, iterations=min(self.iterations, FEW_ITERATIONS)) if settles_soon else self
        folds = [
            torch.stack([held_out.score(head) for head in search.fit_settings(train, name, grid, seed)])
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

    def tune(self, by_em: _ByEM, pair: tuple[Examples, Examples], runtime: Runtime, epochs: int | None) -> _Tuned:
        """A copy of EM's head, trained on the first of `pair` until the second stops it, or for so many `epochs`."""
        from stopnet.training.fit import fit, make_data

        train, validation = pair
        head = copy.deepcopy(by_em.head)
        tasks = classification_tasks(train.labels, by_em.temperature)
        data = make_data(runtime, "rows", self.schedule, train=train, validation=validation)
        best = fit(head, tasks, data, self.schedule, runtime, self.system, epochs=epochs, resumable=False)
        return _Tuned(head, None, {"epochs": best})

    def fit(self, train: Examples, validation: Examples, runtime: Runtime) -> Fit:
        require(len(train.labels) == 1 and not train.reach, "A GMM head classifies tokens. For frames, use head=mlp.")
        seed = runtime.seed
        pairs = [(train, validation)] if len(validation) else train.inner_folds(self.inner_folds, seed)
        require(pairs, "Choosing the GMM's settings needs two training speakers or more.")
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
        by_em = _ByEM(heads[default], chosen, temperature)
        if self.schedule.patience is None:
            tuned = self.tune(by_em, (train, train[:0]), runtime, None)
        elif len(validation):
            tuned = self.tune(by_em, (train, validation), runtime, None)
        else:  # one inner fold says how long to train on all speakers
            inner = by_em._replace(head=self.fit_chosen(pairs[0][0], chosen, seed)[default])
            epochs = self.tune(inner, pairs[0], runtime.within("inner"), None).notes["epochs"]
            tuned = self.tune(by_em, (train, validation), runtime, epochs)
        notes[self.system] = tuned.notes
        heads[self.system] = tuned.head
        if tuned.front_end:
            return Fit(heads, self.system, notes, {self.system: tuned.front_end})
        return Fit(heads, default, notes)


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

    def _refit(self, by_em: _ByEM, front_end: nn.Module, train: Examples, seed: int) -> nn.Module:
        """EM's head again, on the features of another `front_end`."""
        assert train.clips is not None
        features = extract(front_end, train.clips.exact(train.rows), train.device)
        learned = replace(train, features=train.features.index_copy(0, train.rows, features))
        return list(self.fit_chosen(learned, by_em.settings, seed).values())[-1]

    def tune(self, by_em: _ByEM, pair: tuple[Examples, Examples], runtime: Runtime, epochs: int | None) -> _Tuned:
        from stopnet.training.fit import fit, make_data

        train, validation = pair
        assert train.clips is not None
        if self.start:
            start = load_model(self.start).to(train.device)
            head = start.heads[start.default].requires_grad_()
            front_end = start.front_end
            temperature = start.temperatures[start.default][0]
        else:
            head = copy.deepcopy(by_em.head)
            front_end = copy.deepcopy(train.clips.front_end)
            temperature = by_em.temperature
        for name, parameter in front_end.named_parameters():
            parameter.requires_grad_("pretrained." not in name)
        tasks = classification_tasks(train.labels, temperature)
        data = make_data(
            runtime, "clips", self.schedule, train=train, validation=validation, augmentation=self.augmentation
        )
        best = fit(head, tasks, data, self.schedule, runtime, self.system, front_end=front_end, epochs=epochs)
        if self.start:
            in_corpus = self._refit(by_em, front_end, train, runtime.seed)
            head = Sum([head, in_corpus], [1 / temperature, 1 / by_em.temperature])
        return _Tuned(head, front_end, {"epochs": best, "start": self.start})
