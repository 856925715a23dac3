"""A content-addressed store of tensors, shared by folds, experiments and parallel jobs."""

import functools
import hashlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path

import torch
from filelock import FileLock
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from stopnet.files import atomic

# What is cached is computed by these packages, so editing them makes every entry a miss.
_SOURCES = ("corpus", "features", "heads", "landmarks", "tokens", "training")


def directory() -> Path:
    return Path(os.environ.get("STOPNET_CACHE") or Path.home() / ".cache" / "stopnet")


def fingerprint(*parts: object) -> str:
    """A SHA-256 of tensors, files' contents, and containers of them. Anything else counts by its `repr`."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, Tensor):
            digest.update(f"{part.dtype}{tuple(part.shape)}".encode())
            digest.update(part.detach().cpu().contiguous().numpy().reshape(-1).data)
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


@functools.cache
def _code() -> str:
    root = Path(__file__).parent
    return fingerprint(torch.__version__, [sorted((root / name).glob("*.py")) for name in _SOURCES])


def cached(key: object, compute: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
    """Return `compute()` on the CPU, from disk if `key` was seen before. Parallel jobs wait for the first."""
    path = directory() / f"{fingerprint(_code(), key)}.safetensors"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        try:
            return load_file(path)
        except (FileNotFoundError, SafetensorError):
            pass
        tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in compute().items()}
        with atomic(path) as scratch:
            save_file(tensors, scratch)
        return tensors
