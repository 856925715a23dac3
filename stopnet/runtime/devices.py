"""This module chooses between the CPU and a GPU, and sizes batches to suit the device."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import torch

from stopnet.runtime.errors import require
from stopnet.runtime.progress import say_once

T = TypeVar("T")
_LEAST_MEMORY = 1 << 29  # bytes


def has_kernels(device: torch.device) -> bool:
    """Say whether this build of torch can compute on a GPU, by CUDA's rules of compatibility.

    Compiled code (`sm_80`) runs on its own generation from its version up, and PTX (`compute_80`) on all later ones.
    """
    builds = [re.fullmatch(r"(sm|compute)_(\d+)(\d)[a-z]?", name) for name in torch.cuda.get_arch_list()]
    capability = torch.cuda.get_device_capability(device)
    fits = [
        (int(build[2]), int(build[3])) <= capability and (build[1] == "compute" or int(build[2]) == capability[0])
        for build in builds
        if build
    ]
    return any(fits) or not fits  # A build for another maker's GPUs lists no such architecture.


def _objection(device: torch.device) -> str | None:
    """Return the reason why a GPU cannot be used, or None if it can."""
    if not has_kernels(device):
        return f"this build of torch has no kernels for the {torch.cuda.get_device_name(device)}"
    try:
        is_full = usable_memory(device) < _LEAST_MEMORY
    except RuntimeError as error:
        return f"the GPU does not answer ({str(error).splitlines()[0]})"
    return "the GPU has almost no free memory" if is_full else None


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """Return the device `cpu`, `cuda`, or `cuda:N` for one GPU of several. `auto` takes a GPU if one can be used."""
    name = str(name)
    if name == "auto":
        if not torch.cuda.is_available():
            return torch.device("cpu")
        objection = _objection(torch.device("cuda"))
        if objection:
            say_once(f"Using the CPU, since {objection}.")
        return torch.device("cpu" if objection else "cuda")
    require(re.fullmatch(r"cpu|cuda(:(0|[1-9]\d?))?", name), f"The device {name!r} is not auto, cpu, cuda or cuda:N.")
    device = torch.device(name)
    if device.type == "cuda":
        found = torch.cuda.device_count() if torch.cuda.is_available() else 0
        require((device.index or 0) < found, f"The device {name} was asked for, but {found} CUDA GPU(s) were found.")
        objection = _objection(device)
        require(objection is None, f"The device {name} was asked for, but {objection}.")
    return device


def usable_memory(device: torch.device) -> int:
    """Return the bytes of a GPU that no other program holds.

    They are rounded down to a power of two, so that batches keep their shape, and results their last bits, while other
    programs' use wavers.
    """
    free, _ = torch.cuda.mem_get_info(device)
    usable = free + torch.cuda.memory_reserved(device)
    return 2 ** (usable.bit_length() - 1) if usable else 0


@contextmanager
def _without_tf32(backend: Any) -> Iterator[None]:
    """Make a backend of torch compute in float32. If it took its precision from a wider setting, it does so again."""
    chosen = backend.fp32_precision
    backend.fp32_precision = "ieee"
    try:
        yield
    finally:
        backend.fp32_precision = "none"
        if backend.fp32_precision != chosen:
            backend.fp32_precision = chosen


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Forbid TF32 on a GPU, since its 10-bit fractions would make measures depend on the card.

    cuDNN convolves in it by default, and a caller may have allowed it for matrix products, by torch's older flags or
    its newer ones. Only the newer can be read in either case.
    """
    with ExitStack() as stack:
        if device.type == "cuda":
            cudnn: Any = torch.backends.cudnn
            stack.enter_context(_without_tf32(cudnn))  # This is the setting for all of CUDA.
            for operations in (cudnn.conv, cudnn.rnn, torch.backends.cuda.matmul):
                if operations.fp32_precision == "tf32":
                    stack.enter_context(_without_tf32(operations))
            for flag, value in {"deterministic": True, "benchmark": False}.items():
                stack.callback(setattr, cudnn, flag, getattr(cudnn, flag))
                setattr(cudnn, flag, value)
        yield


def cpu_has(device: torch.device, *capabilities: str) -> bool:
    """Say whether `device` is a CPU with any of these instruction sets. Older releases of torch cannot say."""
    if device.type != "cpu" or not hasattr(torch.cpu, "get_capabilities"):
        return False
    return any(torch.cpu.get_capabilities().get(name) for name in capabilities)


def multiplies_bfloat16(device: torch.device) -> bool:
    """Say whether `device` has matrix units for bfloat16, as NVIDIA's GPUs have since Ampere."""
    return torch.cuda.get_device_capability(device) >= (8, 0) if device.type == "cuda" else cpu_has(device, "amx_bf16")


def batch_samples(device: torch.device) -> int:
    """Return a batch's size in samples, to fit a CPU's cache, or a share of free GPU memory for any front end."""
    return max(usable_memory(device), _LEAST_MEMORY) // 4096 if device.type == "cuda" else 1 << 19


def network_samples(network: object, device: torch.device) -> int:
    """Return the `batch_samples` for a network. One that another process serves has those of the server's device."""
    return getattr(network, "batch_samples", None) or batch_samples(device)


def batch_stops(device: torch.device) -> int:
    """Return the number of stops in a batch, where each brings a quarter of a second of audio."""
    return max(batch_samples(device) // 4096, 1)


def by_length(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Yield batches of the indices of similar `lengths`, longest first. Padded, each holds about `budget` samples."""
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    start = 0
    while start < len(order):
        rows = max(budget // lengths[order[start]], 1)
        yield order[start : start + rows]
        start += rows


def in_groups(items: Iterable[T], size: Callable[[T], int], budget: int) -> Iterator[list[T]]:
    """Yield the items in order, in groups that each end as soon as their sizes add up to the `budget`."""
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
