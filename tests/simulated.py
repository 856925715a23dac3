"""A stand-in for a CUDA GPU, so that whole jobs can be held to its placement rules on any machine.

Every tensor stays on the CPU. Those put on "cuda" have their storage marked, say that they are on the GPU, and refuse
what a GPU refuses. It shows nothing about a real GPU's kernels, rounding, memory or speed.
"""

import contextlib
import functools
import re
import warnings
from collections import Counter
from types import SimpleNamespace
from unittest import mock

import torch
from simulated_graphs import Graph, capture
from torch.overrides import TorchFunctionMode

from stopnet.study.annotator import bundled_annotator
from stopnet.training import graphs

GPU = torch.device("cuda", 0)
MIXERS = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "view_as", "expand_as", "tensor", "new_tensor"}
INDEXERS = {"__getitem__", "__setitem__"}
PRODUCTS = {"matmul", "__matmul__", "mm", "bmm", "addmm", "addmm_", "einsum", "tensordot", "linear"}
READERS = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__", "equal", "nonzero", "masked_select"}
READERS |= {"unique", "unique_consecutive", "bincount", "linalg_solve", "linalg_cholesky"}  # sizes or errors
RANDOM = re.compile("rand|normal_|uniform_|bernoulli|dropout|multinomial")
NO_SCALARS = {"cat", "stack", "equal", "allclose"}  # most functions take a CPU's scalar beside a GPU's tensor


def tensors(value):
    if isinstance(value, torch.Tensor):
        return [value]
    return [each for item in value for each in tensors(item)] if isinstance(value, list | tuple) else []


def storage(tensor):
    is_under_vmap = torch._C._functorch.is_batchedtensor(tensor)
    return storage(torch._C._functorch.get_unwrapped(tensor)) if is_under_vmap else tensor.untyped_storage()


def on_gpu(tensor):
    return hasattr(storage(tensor), "on_gpu")


def placed(result, gpu, spared=()):
    for tensor in tensors(result) if gpu else ():
        if not any(storage(tensor) is storage(each) for each in spared):
            storage(tensor).on_gpu = True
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
        raise RuntimeError(f"{name} is not implemented for integers")


class Placement(TorchFunctionMode):
    """`transforms` counts the Fourier transforms on each side, which shows where signal processing ran.

    `traffic` counts the `uploads` to the GPU, and the `waits` of the host for its results. `graphs` counts the
    `captures` and the `replays` of CUDA graphs.
    """

    def __init__(self):
        super().__init__()
        self.transforms = {"cuda": 0, "cpu": 0}
        self.traffic = Counter()
        self.graphs = Counter()
        self.generator = torch.Generator()
        self.can_draw = True
        self.is_capturing = False
        self.sync_debug_mode = 0

    @contextlib.contextmanager
    def own_random_numbers(self):
        """A GPU has a generator of its own, and leaves the CPU's as it is."""
        assert self.can_draw, "Offset increment outside graph capture encountered unexpectedly."
        on_cpu = torch.get_rng_state()
        torch.set_rng_state(self.generator.get_state())
        try:
            yield
        finally:
            self.generator.set_state(torch.get_rng_state())
            torch.set_rng_state(on_cpu)

    def cross(self, kind):
        """Note an upload or a wait. Either holds the host up, which a capture cannot do."""
        if self.is_capturing:
            raise RuntimeError("CUDA error: operation not permitted when stream is capturing")
        if self.sync_debug_mode:
            warnings.warn("called a synchronizing CUDA operation", stacklevel=1)
        self.traffic[kind] += 1

    def count_traffic(self, name, args, gpu, host, target):
        masked = name in INDEXERS and any(each.dtype == torch.bool and on_gpu(each) for each in tensors(args[1]))
        if gpu and (name in READERS or masked):
            self.cross("waits")
        if target and (name in ("tensor", "new_tensor") or (name in INDEXERS | {"copy_"} and host)):
            self.cross("uploads")

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = function.__name__
        kwargs = dict(kwargs or {})
        if name in ("to", "cpu", "cuda", "type_as"):
            moved = move(name, *args, **kwargs)
            if on_gpu(moved) != on_gpu(args[0]):
                self.cross("uploads" if on_gpu(moved) else "waits")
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
        with self.own_random_numbers() if target and RANDOM.search(name) else contextlib.nullcontext():
            return placed(function(*args, **kwargs), target, host)


def group_by_device(lists, with_indices, group=torch._C._group_tensors_by_device_and_dtype):
    """Optimisers and clipping ask C++ where the weights are."""
    groups = group(lists, with_indices).items()
    return {(GPU if on_gpu(members[0][0][0]) else device, dtype): members for (device, dtype), members in groups}


@contextlib.contextmanager
def simulated_gpu(memory=1 << 31, capability=(8, 6), count=1):
    """`memory` is the bytes that are free, of a far larger card."""
    card = Placement()
    stream = SimpleNamespace(wait_stream=lambda _: None, device=0)
    restore_generator = functools.partial(setattr, card, "can_draw")
    answers = {
        "is_available": True,
        "device_count": count,
        "current_device": 0,
        "get_device_name": "a simulated GPU",
        "get_device_capability": capability,
        "get_arch_list": ["sm_75", "sm_80", "sm_90", "compute_90"],
        "mem_get_info": (memory, 1 << 40),
        "memory_reserved": 0,
        "get_device_properties": SimpleNamespace(total_memory=1 << 40, major=capability[0]),
        "is_current_stream_capturing": False,
        "set_device": None,
        "get_rng_state_all": [],
        "current_stream": stream,
        "stream": contextlib.nullcontext(),
    }
    stubs = {name: lambda *_, answer=answer, **__: answer for name, answer in answers.items()}
    stubs |= {
        "manual_seed_all": card.generator.manual_seed,
        "get_sync_debug_mode": lambda: card.sync_debug_mode,
        "set_sync_debug_mode": functools.partial(setattr, card, "sync_debug_mode"),
        "CUDAGraph": functools.partial(Graph, card),
        "graph": capture,
        "default_generators": [SimpleNamespace(clone_state=lambda: True, graphsafe_set_state=restore_generator)],
    }
    no_accelerator = mock.patch.object(torch.accelerator, "current_accelerator", lambda **_: None)
    one_stream = mock.patch.object(graphs, "side_stream", lambda _: stream)
    optimisers = mock.patch.object(torch._C, "_group_tensors_by_device_and_dtype", group_by_device)
    bundled_annotator.cache_clear()  # whose models are on one card or another
    with mock.patch.multiple(torch.cuda, **stubs), no_accelerator, one_stream, optimisers, card:
        yield card
    bundled_annotator.cache_clear()
