"""Choosing between the CPU and a GPU."""

import re

import torch

from stopnet.errors import require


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
