"""Keeping a small model file from describing a huge network."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from stopnet.runtime.errors import require

_CONSTANTS = 1 << 22  # numbers for windows, filters and other values that a file does not hold
_COPIES = 4  # times that a module may build each of its tensors
_FACTORIES = (torch.empty, torch.zeros, torch.ones, torch.randn, torch.rand, torch.eye)


def _numbers(function: Callable[..., Any], arguments: Sequence[Any]) -> int:
    """How many numbers a call to one of `_FACTORIES` would allocate."""
    sizes = arguments[0] if arguments and isinstance(arguments[0], Sequence) else arguments
    return math.prod(sizes) ** (2 if function is torch.eye and len(sizes) == 1 else 1)


class AllocationLimit(TorchFunctionMode):
    """While this is active, a tensor is refused with `message` before it would far outgrow the saved `tensors`."""

    def __init__(self, tensors: Mapping[str, Tensor], message: str) -> None:
        super().__init__()
        self.remaining = _CONSTANTS + _COPIES * sum(tensor.numel() for tensor in tensors.values())
        self.message = message

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function in _FACTORIES and str(kwargs.get("device")) != "meta":
            self.remaining -= _numbers(function, args)
            require(self.remaining >= 0, self.message)
        return function(*args, **kwargs)
