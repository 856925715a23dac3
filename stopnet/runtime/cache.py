"""A content-addressed store of tensors, shared by folds, experiments and parallel jobs."""

import contextlib
import functools
import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import torch
from filelock import FileLock
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from stopnet.runtime.errors import StopnetError
from stopnet.runtime.files import atomic, checksum
from stopnet.runtime.parallel import map_on_cores
from stopnet.runtime.sources import source_files

DEFAULT_GIGABYTES = 10
_PLAIN = (bool, int, float, str, list, tuple, dict, type(None))


def directory() -> Path:
    return Path(os.environ.get("STOPNET_CACHE") or Path.home() / ".cache" / "stopnet")


def size_limit() -> float:
    """Return the cache's size limit in bytes."""
    text = os.environ.get("STOPNET_CACHE_GB") or DEFAULT_GIGABYTES
    try:
        return float(text) * 1e9
    except ValueError:
        raise StopnetError(f"STOPNET_CACHE_GB must be a number, not {text!r}.") from None


def _module_parts(module: nn.Module) -> list[object]:
    """Return all that decides what a module computes: its class's code, settings, tensors and children."""
    settings = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, _PLAIN) and not name.startswith("_") and name not in ("training", "version")
    }
    tensors = dict(module.named_parameters(recurse=False)) | dict(module.named_buffers(recurse=False))
    return [class_code(module.__class__), settings, tensors, dict(module.named_children())]


def is_users(kind: type) -> bool:
    """Return whether a class is neither torch's nor stopnet's."""
    return kind.__module__.partition(".")[0] not in ("torch", "stopnet")


def class_code(kind: type) -> str:
    """Return a class's name, hashed with its source unless `code_version` covers it, as for torch's and stopnet's."""
    if is_users(kind):
        with contextlib.suppress(TypeError, OSError):
            return fingerprint(kind.__qualname__, [path.read_bytes().splitlines() for path in source_files(kind)])
    return kind.__qualname__


def fingerprint(*parts: object) -> str:
    """Return a SHA-256 of tensors, modules, files' contents and their containers. All else counts by its `repr`."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, Tensor):
            digest.update(f"{part.dtype}{tuple(part.shape)}".encode())
            digest.update(part.detach().cpu().contiguous().numpy().reshape(-1).data)
        elif isinstance(part, nn.Module):
            digest.update(fingerprint(*_module_parts(part)).encode())
        elif isinstance(part, Path):
            with part.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        elif isinstance(part, Mapping):
            digest.update(fingerprint(*sorted(part.items())).encode())
        elif isinstance(part, list | tuple):
            digest.update(fingerprint(*part).encode())
        else:
            digest.update(repr(part).encode() + b"\0")
    return digest.hexdigest()


def checksums(paths: Sequence[Path]) -> list[str]:
    """Return the SHA-256 of each file's contents, which are read on all cores."""
    return list(map_on_cores(checksum, paths, "Taking checksums"))


@functools.cache
def code_version() -> str:
    """Return a checksum that changes with any of stopnet's code, and with the versions of torch and PyAV."""
    return fingerprint(torch.__version__, version("av"), sorted(Path(__file__).parents[1].rglob("*.py")))


def _evict(newest: Path) -> None:
    """Delete the entries that were used longest ago, until the rest fit the limit."""
    entries = []
    for path in directory().glob("[0-9a-f]" * 64 + ".safetensors"):
        with contextlib.suppress(FileNotFoundError):  # another job may be evicting too
            entries.append((path.stat().st_mtime_ns, path.stat().st_size, path))
    excess = sum(size for _, size, _ in entries) - size_limit()
    for _, size, path in sorted(entries):
        if excess > 0 and path != newest:
            with contextlib.suppress(PermissionError):  # Windows cannot delete what another job is reading
                path.unlink(missing_ok=True)
                path.with_suffix(".lock").unlink(missing_ok=True)
                excess -= size


def cached(key: object, compute: Callable[[], dict[str, Tensor]], wait: bool = True) -> dict[str, Tensor]:
    """Return `compute()` on the CPU, from disk if `key` was seen before.

    Parallel jobs `wait` for the first to compute it. Processes that must compute it together do not.
    """
    path = directory() / f"{fingerprint(code_version(), key)}.safetensors"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")) if wait else contextlib.nullcontext():
        with contextlib.suppress(FileNotFoundError, SafetensorError):
            os.utime(path)
            return load_file(path)
        tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in compute().items()}
        with atomic(path) as scratch:
            save_file(tensors, scratch)
    _evict(path)
    return tensors
