"""The three models that annotate a recording."""

from collections.abc import Iterable
from os import PathLike
from typing import NamedTuple

from stopnet.cache import fingerprint
from stopnet.errors import require
from stopnet.model.model import KINDS, Model
from stopnet.model.storage import load_bundled, load_model
from stopnet.tokens.spans import Span
from stopnet.training.recipe import Runtime


class Models(NamedTuple):
    stops: Model
    frames: Model
    landmarks: Model

    @property
    def version(self) -> str:
        """Changes whenever any of the three does. It starts with a letter, so that no spreadsheet reads a number."""
        return "v" + fingerprint([model.version for model in self])[:10]

    @property
    def span(self) -> Span:
        return Span(*(self.stops.settings["tokens"][key] for key in ("interval", "level")))

    @property
    def places(self) -> list[str]:
        return next(iter(self.stops.labels.values()))


def load_models(runs: Iterable[str | PathLike[str]] = ()) -> Models:
    """The user's models, and a bundled one for each kind that they lack."""
    own: dict[str, Model] = {}
    for run in runs:
        model = load_model(run)
        require(
            own.setdefault(model.kind, model) is model, f"{run}: a second model for {model.kind}. Give one of each."
        )
        require("diphthong" not in model.labels, f"{run}: this model classifies diphthongs, not stops.")
    device = Runtime().device
    return Models(*((own[kind] if kind in own else load_bundled(kind)).to(device) for kind in KINDS))
