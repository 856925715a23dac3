"""The three models that annotate a recording."""

import copy
import functools
from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike

import torch

from stopnet.cache import fingerprint
from stopnet.errors import require
from stopnet.landmarks.detector import VOICING_CHANNELS
from stopnet.model.model import KINDS, Model
from stopnet.model.storage import load_bundled, load_model
from stopnet.tokens.spans import Span


@dataclass(frozen=True)
class Models:
    """One model of each kind, all on one device. `voicing` is a second detector, where `landmarks` knows no voicing."""

    stops: Model
    frames: Model
    landmarks: Model
    voicing: Model | None = None

    @property
    def by_kind(self) -> dict[str, Model]:
        return {"stops": self.stops, "frames": self.frames, "landmarks": self.landmarks}

    @functools.cached_property
    def version(self) -> str:
        """Changes whenever any of the three does. It starts with a letter, so that no spreadsheet reads a number."""
        models = [*self.by_kind.values(), *([self.voicing] if self.voicing else [])]
        return "v" + fingerprint([model.version for model in models])[:10]

    @functools.cached_property
    def precise_stops(self) -> Model:
        """The stop model in float64, where a stop's batch mates cannot reach the digits that are reported."""
        return copy.deepcopy(self.stops).double()

    @property
    def device(self) -> torch.device:
        return self.landmarks.device

    @property
    def span(self) -> Span:
        tokens = self.stops.settings["tokens"]
        return Span(tokens["interval"], tokens["level"])

    @property
    def places(self) -> list[str]:
        return next(iter(self.stops.labels.values()))


def load_models(runs: Iterable[str | PathLike[str]], device: torch.device) -> Models:
    """The user's models, and a bundled one for each kind that they lack."""
    models: dict[str, Model] = {}
    for run in runs:
        model = load_model(run)
        require(model.kind not in models, f"{run}: a second model for {model.kind}. Give one of each.")
        require("diphthong" not in model.labels, f"{run}: this model classifies diphthongs, not stops.")
        models[model.kind] = model
    models |= {kind: load_bundled(kind) for kind in KINDS if kind not in models}
    if VOICING_CHANNELS[0] not in models["landmarks"].labels["landmarks"]:
        models["voicing"] = load_bundled("landmarks")
    return Models(**{kind: model.to(device) for kind, model in models.items()})
