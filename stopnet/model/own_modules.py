"""A user's own classes in a saved model. The file only names them: importing one needs the user's leave."""

import contextlib
import importlib
import inspect
import os
from collections.abc import Iterator
from pathlib import Path

from torch import Tensor, nn

from stopnet.runtime.cache import fingerprint, is_users
from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.progress import say_once

VARIABLE = "STOPNET_ALLOW"
_TORCH = "torch.nn."
_allowed: set[str] = set()


def allow(*modules: str) -> None:
    """Let saved models import these Python modules, and build the `nn.Module` classes that they define."""
    _allowed.update(modules)


def allowed() -> set[str]:
    return _allowed | set(os.environ.get(VARIABLE, "").replace(",", " ").split())


def _is_torchs(kind: type) -> bool:
    return vars(nn).get(kind.__name__) is kind


def own_name(kind: type) -> str:
    is_importable = kind.__module__ != "__main__" and kind.__qualname__ == kind.__name__
    require(is_importable, f"{kind.__qualname__} must be defined at the top level of a file that can be imported.")
    return f"{_TORCH}{kind.__name__}" if _is_torchs(kind) else f"{kind.__module__}.{kind.__name__}"


def source_checksum(kind: type) -> str:
    """Of the file that defines it, whatever its line endings. It is empty for torch's, and where there is no file."""
    with contextlib.suppress(TypeError, OSError):
        return "" if _is_torchs(kind) else fingerprint(Path(inspect.getfile(kind)).read_bytes().splitlines())[:12]
    return ""


def check_source(kind: type, saved: str) -> None:
    if saved != source_checksum(kind):
        say_once(f"The file of {own_name(kind)} has changed since this model was saved, so its results may differ.")


def keep_plain_tensors(module: nn.Module) -> None:
    """Make a buffer of each tensor that a user's class holds as a plain attribute, so that it is saved and moved."""
    for part in module.modules():
        for name, value in list(vars(part).items()):
            if isinstance(value, Tensor) and is_users(type(part)):
                delattr(part, name)
                part.register_buffer(name, value)


@contextlib.contextmanager
def allowing_its_classes(module: nn.Module) -> Iterator[None]:
    """Allow the Python modules of the classes that `module` is made of, which have been imported already."""
    added = {type(part).__module__ for part in module.modules()} - _allowed
    _allowed.update(added)
    try:
        yield
    finally:
        _allowed.difference_update(added)


def find_own_class(name: str) -> type[nn.Module]:
    """A layer of `torch.nn`, or a class that an allowed module defines."""
    module_name, _, class_name = name.rpartition(".")
    if name == f"{_TORCH}{class_name}":
        kind = vars(nn).get(class_name)
    else:
        advice = (
            f"If you trust that code, give --allow {module_name!r}, or in Python call stopnet.allow({module_name!r})."
        )
        require(module_name in allowed(), f"This model needs the class {name!r}, which is not stopnet's. {advice}")
        try:
            kind = vars(importlib.import_module(module_name)).get(class_name)
        except ImportError as error:
            raise StopnetError(f"This model needs {name!r}: {error}. Is its folder on PYTHONPATH?") from None
    if not (isinstance(kind, type) and issubclass(kind, nn.Module) and own_name(kind) == name):
        raise StopnetError(f"This model needs {name!r}, but {module_name} defines no such nn.Module.")
    return kind
