"""Where and how each sound was made, from speech."""

from os import PathLike
from typing import TYPE_CHECKING, Any

from stopnet.errors import SkippedFiles, StopnetError

if TYPE_CHECKING:
    from stopnet.model.model import Model

__version__ = "0.1.0"
__all__ = ["SkippedFiles", "StopnetError", "annotate", "load"]


def load(run: str | PathLike[str]) -> "Model":
    """Open a run's folder, or a `model.safetensors`. Loading never runs code from the file."""
    from stopnet.model.storage import load_model

    return load_model(run)


def annotate(*paths: str | PathLike[str], **options: Any) -> list[dict[str, Any]]:
    """The rows of `stops.csv` for audio files or folders, as `stopnet annotate` gives them.

    The options are `output`, `models`, `tier`, `marks`, `phones`, `speaker_pattern`, `channel`, `features` and `plot`.
    Without an `output` folder, nothing is written.
    """
    from stopnet.annotation import pipeline

    return pipeline.annotate(paths, **options)
