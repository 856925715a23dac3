"""Where and how each sound was made, from speech."""

from os import PathLike
from typing import TYPE_CHECKING

from stopnet.errors import StopnetError

if TYPE_CHECKING:
    from stopnet.model.model import Model

__version__ = "0.1.0"
__all__ = ["StopnetError", "load"]


def load(run: str | PathLike[str]) -> "Model":
    """Open a run's folder, or a `model.safetensors`. Loading never runs code from the file."""
    from stopnet.model.storage import load_model

    return load_model(run)
