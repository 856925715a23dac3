"""An experiment's settings, as plain typed values."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from torch import nn

from stopnet.corpus.source import Source
from stopnet.evaluation.splits import SplitPolicy
from stopnet.experiments.bundle.recipe import BundleRecipe
from stopnet.experiments.landmarks.locate import Locator
from stopnet.phonetics.articulation import FeatureTable, default_feature_table, read_feature_table
from stopnet.phonetics.phones import PhoneSet
from stopnet.runtime.errors import StopnetError, require
from stopnet.tokens.selection import Selection
from stopnet.training.recipes.base import Recipe
from stopnet.training.runtime import Runtime


@dataclass(frozen=True)
class FrameOptions:
    """The `frames` group of the configuration.

    Args:
        table: The user's own feature table.
        stop_closure: Whether closures get a manner of their own.
        forgive: Frames on each side of a boundary at which either value counts.
        continuous: Whether height and backness are also trained, on the extremes alone.
        sizes: The numbers of training frames that the analysis compares.
    """

    table: str | None = None
    stop_closure: bool = False
    forgive: int = 0
    continuous: bool = False
    sizes: list[int] = field(default_factory=lambda: [2000, 10_000, 50_000, 100_000])

    def __post_init__(self) -> None:
        require(0 <= self.forgive <= 50, "frames.forgive must be from 0 to 50 frames.")
        require(self.sizes and min(self.sizes) > 0, "frames.sizes must be positive.")

    def read_table(self, phones: PhoneSet) -> FeatureTable:
        table = read_feature_table(Path(self.table).expanduser()) if self.table else default_feature_table()
        table = table.with_closures(phones) if self.stop_closure else table
        return table.with_continua() if self.continuous else table


@dataclass(frozen=True)
class Settings:
    """All that `conf/config.yaml` describes.

    Args:
        features: What builds the front end. It takes arguments in place of the configuration's.
        rival: A second head, which is fitted on the same folds for comparison.
        rival_features: What builds a front end for the rival alone, if it has one. It hears the `rival_interval`, and
            its system is called `rival_system`.
        system: Renames the head's default system.
        validate: Whether to score validation speakers too, even where that takes another fit in each fold.
    """

    name: str
    title: str
    kind: str
    corpus: Source
    protocol: SplitPolicy
    features: Callable[..., nn.Module]
    head: Recipe
    tokens: Selection
    landmarks: Locator
    frames: FrameOptions
    runtime: Runtime
    bundle: BundleRecipe | None = None
    rival: Recipe | None = None
    rival_features: Callable[..., nn.Module] | None = None
    rival_interval: str | None = None
    rival_system: str = "rival"
    system: str | None = None
    baselines: bool = False
    shuffle_labels: bool = False
    save_model: bool = True
    validate: bool = False

    def front_end(self) -> nn.Module:
        """In eval mode, on the runtime's device."""
        return self.features().to(self.runtime.device).eval()

    def bundle_recipe(self) -> BundleRecipe:
        """Return the recipe of the bundled models, which only the experiments that build them have."""
        if self.bundle is None:
            raise StopnetError(f"kind={self.kind} needs the recipe of the bundled models. Give experiment={self.kind}.")
        return self.bundle

    def parted(self) -> tuple["Settings", "Settings | None"]:
        """Without a rival that has features of its own, and then the settings of that rival's own run."""
        if self.rival is None or self.rival_features is None:
            return self, None
        alone = replace(self, rival=None, rival_features=None)
        tokens = replace(self.tokens, interval=self.rival_interval or self.tokens.interval)
        runtime = self.runtime.within("rival")
        return alone, replace(
            alone,
            head=self.rival,
            features=self.rival_features,
            tokens=tokens,
            runtime=runtime,
            system=self.rival_system,
        )
