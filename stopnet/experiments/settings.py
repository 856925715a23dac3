"""An experiment's settings, as plain typed values."""

from dataclasses import dataclass, field
from pathlib import Path

from stopnet.corpus.articulation import TABLE, FeatureTable, read_feature_table
from stopnet.corpus.phones import PhoneSet
from stopnet.corpus.source import Source
from stopnet.errors import require
from stopnet.evaluation.splits import Protocol
from stopnet.landmarks.locate import Locator
from stopnet.model.registry import Spec
from stopnet.tokens.selection import Selection
from stopnet.training.discriminative import EndToEndRecipe, GMMRecipe
from stopnet.training.gradient import HingeRecipe, MLPRecipe
from stopnet.training.recipe import Recipe, Runtime
from stopnet.training.svm import SVMRecipe

RECIPES = {"gmm": GMMRecipe, "end_to_end": EndToEndRecipe, "mlp": MLPRecipe, "svm": SVMRecipe, "hinge": HingeRecipe}


@dataclass(frozen=True)
class FrameOptions:
    """The paper's proposals, and the user's own feature `table`. `sizes` are the analysis's training frames."""

    table: str | None = None
    stop_closure: bool = False
    forgive: int = 0
    continuous: bool = False
    sizes: list[int] = field(default_factory=lambda: [2000, 10_000, 50_000, 100_000])

    def __post_init__(self) -> None:
        require(0 <= self.forgive <= 50, "frames.forgive must be from 0 to 50 frames.")
        require(self.sizes and min(self.sizes) > 0, "frames.sizes must be positive.")

    def read_table(self, phones: PhoneSet) -> FeatureTable:
        table = read_feature_table(Path(self.table).expanduser() if self.table else TABLE)
        table = table.with_closures(phones) if self.stop_closure else table
        return table.with_continua() if self.continuous else table


@dataclass(frozen=True)
class BundleOptions:
    """`extra` is a TextGrid corpus to pretrain on, and `output` the models' folder. `effort` scales all epochs."""

    extra: str | None = None
    output: str | None = None
    effort: float = 1.0


@dataclass(frozen=True)
class Settings:
    """`system` renames the head's default system. A `rival` head is fitted on the same folds, for comparison."""

    name: str
    title: str
    kind: str
    corpus: Source
    protocol: Protocol
    features: Spec
    head: Recipe
    tokens: Selection
    landmarks: Locator
    frames: FrameOptions
    bundle: BundleOptions
    runtime: Runtime
    rival: Recipe | None = None
    system: str | None = None
    baselines: bool = False
    shuffle_labels: bool = False
    save_model: bool = True
