"""Where and how each sound was made, from speech."""

from collections.abc import Iterable
from os import PathLike
from typing import TYPE_CHECKING, Any

from stopnet.runtime.errors import SkippedFiles, StopnetError

if TYPE_CHECKING:
    from stopnet.model.model import Model
    from stopnet.study.annotator import Annotator, Input, Location

__version__ = "0.4.0"
__all__ = ["Annotator", "SkippedFiles", "StopnetError", "allow", "annotate", "load"]


def __getattr__(name: str) -> Any:
    """`Annotator` is imported when it is first used, so that importing stopnet does not wait for torch."""
    if name != "Annotator":
        raise AttributeError(f"module 'stopnet' has no attribute {name!r}")
    from stopnet.study.annotator import Annotator

    return Annotator


def load(run: str | PathLike[str]) -> "Model":
    """Open a run's folder, a `model.safetensors`, or a bundled model by name. Loading never runs code from the file."""
    from stopnet.model.storage import load_model

    return load_model(run)


def allow(*modules: str) -> None:
    """Let saved models import these Python modules, which hold heads or front ends of your own."""
    from stopnet.model import own_modules

    own_modules.allow(*modules)


def annotate(
    *inputs: "Input", models: "Location | Iterable[Location]" = (), device: str = "auto", jobs: int = 1, **options: Any
) -> list[dict[str, Any]]:
    """Return the rows of `stops.csv` for audio files, folders or arrays of samples, as `stopnet annotate` gives them.

    This is `Annotator(models, device, jobs).annotate(*inputs, **options)`. Without an `output`, nothing is written.
    With `table="tracks"` or `table="segments"`, the rows are those of that table. The bundled models stay loaded from
    one call to the next.
    """
    from stopnet.runtime.devices import choose_device
    from stopnet.study.annotator import Annotator, bundled_annotator

    annotator = Annotator(models, device, jobs) if models != () else bundled_annotator(choose_device(device), jobs)
    return annotator.annotate(*inputs, **options)
