"""A stand-in for a CUDA GPU, so that whole jobs can be held to its placement rules on any machine.

Every tensor stays on the CPU. Those put on "cuda" have their storage marked, say that they are on the GPU, and refuse
what a GPU refuses. It shows nothing about a real GPU's kernels, rounding, memory or speed.
"""

import contextlib
from collections import Counter
from types import SimpleNamespace
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode

GPU = torch.device("cuda", 0)
MIXERS = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "view_as", "expand_as", "tensor", "new_tensor"}
INDEXERS = {"__getitem__", "__setitem__"}
PRODUCTS = {"matmul", "__matmul__", "mm", "bmm", "addmm", "addmm_", "einsum", "tensordot", "linear"}
READERS = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__", "equal", "nonzero", "masked_select"}
READERS |= {"unique", "unique_consecutive", "bincount", "linalg_solve", "linalg_cholesky"}  # sizes or errors
NO_SCALARS = {"cat", "stack", "equal", "allclose"}  # most functions take a CPU's scalar beside a GPU's tensor


def tensors(value):
    if isinstance(value, torch.Tensor):
        return [value]
    return [each for item in value for each in tensors(item)] if isinstance(value, list | tuple) else []


def on_gpu(tensor):
    return hasattr(tensor.untyped_storage(), "on_gpu")


def placed(result, gpu, spared=()):
    for tensor in tensors(result) if gpu else ():
        if not any(tensor.untyped_storage() is each.untyped_storage() for each in spared):
            tensor.untyped_storage().on_gpu = True
    return result


def parse_to(*args, **kwargs):
    device, *rest = torch._C._nn._parse_to(*args, **kwargs)
    return GPU if any(map(on_gpu, tensors(args))) else device, *rest


def move(name, source, *args, copy=False, **kwargs):
    device, dtype, *_ = parse_to(name) if name in ("cpu", "cuda") else parse_to(*args, **kwargs)
    gpu = on_gpu(source) if device is None else device.type == "cuda"
    return placed(source.to(dtype or source.dtype, copy=copy or gpu != on_gpu(source)), gpu)


def check(name, args, gpu, host):
    """Raise where a GPU would, given a call's tensors that are on it and those that are not."""
    if name in INDEXERS and on_gpu(args[0]):  # indices may come from the CPU, and so may values that fill a slice
        host = [each for each in tensors(args[2:]) if not on_gpu(each)] if tensors(args[1]) else []
    elif name in INDEXERS:
        gpu = [each for each in tensors(args[1]) if on_gpu(each) and each.dim()]
    written = args[0] if args and name.endswith("_") and not name.endswith("__") else None
    if gpu and name not in MIXERS and any(each.dim() or name in NO_SCALARS or each is written for each in host):
        raise RuntimeError(f"{name} was given tensors on both the GPU and the CPU")
    if gpu and name in ("numpy", "__array__"):
        raise TypeError("A tensor on the GPU cannot become a NumPy array")
    if gpu and name in PRODUCTS and not gpu[0].is_floating_point():
        raise RuntimeError(f"A GPU has no {name} of integers")


class Placement(TorchFunctionMode):
    """`transforms` counts the Fourier transforms on each side, which shows where signal processing ran.

    `traffic` counts the `uploads` to the GPU, and the `waits` of the host for its results.
    """

    def __init__(self):
        super().__init__()
        self.transforms = {"cuda": 0, "cpu": 0}
        self.traffic = Counter()

    def count_traffic(self, name, args, gpu, host, target):
        masked = name in INDEXERS and any(each.dtype == torch.bool and on_gpu(each) for each in tensors(args[1]))
        self.traffic["waits"] += bool(gpu) and (name in READERS or masked)
        from_host = name in ("tensor", "new_tensor") or (name in INDEXERS | {"copy_"} and bool(host))
        self.traffic["uploads"] += target and from_host

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = function.__name__
        kwargs = dict(kwargs or {})
        if name in ("to", "cpu", "cuda", "type_as"):
            moved = move(name, *args, **kwargs)
            if on_gpu(moved) != on_gpu(args[0]):
                self.traffic["uploads" if on_gpu(moved) else "waits"] += 1
            return moved
        if name == "_parse_to":
            return parse_to(*args, **kwargs)
        gpu = []
        host = []
        for tensor in tensors([args, list(kwargs.values())]):
            (gpu if on_gpu(tensor) else host).append(tensor)
        if name == "__get__" and gpu and function.__self__.__name__ in ("device", "is_cuda", "is_cpu"):
            return {"device": GPU, "is_cuda": True, "is_cpu": False}[function.__self__.__name__]
        check(name, args, gpu, host)
        target = on_gpu(args[0]) if name in INDEXERS | {"new_tensor"} else bool(gpu) and name != "tensor"
        if kwargs.get("device") is not None:
            target = torch.device(kwargs["device"]).type == "cuda"
            kwargs["device"] = "cpu" if target else kwargs["device"]
        if target and kwargs.get("generator") is not None:
            raise RuntimeError(f"{name} was given a CPU's generator on the GPU")
        self.count_traffic(name, args, gpu, host, target)
        if name == "fft_rfft":
            self.transforms["cuda" if target else "cpu"] += 1
        return placed(function(*args, **kwargs), target, host)


@contextlib.contextmanager
def simulated_gpu(memory=1 << 31, capability=(8, 6), count=1):
    """`memory` is the bytes that are free, of a far larger card."""
    answers = {
        "is_available": True,
        "device_count": count,
        "current_device": 0,
        "get_device_name": "a simulated GPU",
        "get_device_capability": capability,
        "get_arch_list": ["sm_75", "sm_80", "sm_90", "compute_90"],
        "mem_get_info": (memory, 1 << 40),
        "memory_reserved": 0,
        "get_device_properties": SimpleNamespace(total_memory=1 << 40),
        "is_current_stream_capturing": False,
        "set_device": None,
        "get_rng_state_all": [],
    }
    stubs = {name: lambda *_, answer=answer, **__: answer for name, answer in answers.items()}
    no_streams = mock.patch.object(torch.accelerator, "current_accelerator", lambda **_: None)
    with mock.patch.multiple(torch.cuda, **stubs), no_streams, Placement() as placement:
        yield placement
