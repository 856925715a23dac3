"""The cores and the memory that this process may use, in a container or a cluster's job too."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path

import psutil
import torch

_OWN_GROUPS = Path("/proc/self/cgroup")
_ALL_GROUPS = Path("/sys/fs/cgroup")


def _group_limits(name: str) -> Iterator[list[int]]:
    """The numbers in the file `name` of each Linux control group that holds this process and sets that limit."""
    lines = _OWN_GROUPS.read_text(encoding="utf-8").splitlines() if _OWN_GROUPS.exists() else []
    for line in lines:
        _, controllers, path = line.split(":", 2)
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents):
            with contextlib.suppress(OSError, ValueError):  # where there is no limit, the file says `max`
                yield [int(word) for word in (_ALL_GROUPS / controllers / group / name).read_bytes().split()]


def usable_cores() -> int:
    """Torch's own choice follows the process's affinity and `OMP_NUM_THREADS`, but knows no quota."""
    quotas = [math.ceil(quota / period) for quota, period in _group_limits("cpu.max")]
    return min([torch.get_num_threads(), *quotas])


def free_memory() -> int:
    """In bytes."""
    limits = [limit for name in ("memory.max", "memory.limit_in_bytes") for (limit,) in _group_limits(name)]
    return min([psutil.virtual_memory().available, *limits])
