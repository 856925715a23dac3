"""Choosing between the CPU and a GPU, and sizing batches to suit it."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import torch

from stopnet.errors import require

T = TypeVar("T")


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """`cpu`, `cuda`, or `cuda:N` for one GPU of several. `auto` takes a GPU if there is one."""
    name = str(name)
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    require(re.fullmatch(r"cpu|cuda(:(0|[1-9]\d?))?", name), f"The device {name!r} is not auto, cpu, cuda or cuda:N.")
    device = torch.device(name)
    if device.type == "cuda":
        found = torch.cuda.device_count() if torch.cuda.is_available() else 0
        require((device.index or 0) < found, f"The device {name} was asked for, but {found} CUDA GPU(s) were found.")
    return device


def cpu_has(device: torch.device, *capabilities: str) -> bool:
    """Whether `device` is a CPU with any of these instruction sets. Older releases of torch cannot say."""
    if device.type != "cpu" or not hasattr(torch.cpu, "get_capabilities"):
        return False
    return any(torch.cpu.get_capabilities().get(name) for name in capabilities)


def batch_samples(device: torch.device) -> int:
    """Samples in a batch: few enough for a CPU's cache, or a share of a GPU's memory that suits any front end."""
    return torch.cuda.get_device_properties(device).total_memory // 4096 if device.type == "cuda" else 1 << 19


def batch_stops(device: torch.device) -> int:
    """Stops in a batch, where each brings a quarter of a second of audio."""
    return max(batch_samples(device) // 4096, 1)


def in_groups(items: Iterable[T], size: Callable[[T], int], budget: int) -> Iterator[list[T]]:
    """The items in order, in groups that each end as soon as their sizes add up to the `budget`."""
    group: list[T] = []
    total = 0
    for item in items:
        group.append(item)
        total += size(item)
        if total >= budget:
            yield group
            group = []
            total = 0
    if group:
        yield group
