"""The cores and the memory that this process may use, in a container or a cluster's job too."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path

import psutil
import torch

_OWN_GROUPS = Path("/proc/self/cgroup")
_ALL_GROUPS = Path("/sys/fs/cgroup")


def _group_limits(*names: str) -> Iterator[list[int]]:
    """Yield the numbers in the files `names` of each control group that holds this process and sets that limit."""
    lines = _OWN_GROUPS.read_text(encoding="utf-8").splitlines() if _OWN_GROUPS.exists() else []
    for line in lines:
        _, controllers, path = line.split(":", 2)
        innermost = Path(path.lstrip("/"))
        for group in (innermost, *innermost.parents):
            folder = _ALL_GROUPS / controllers / group
            with contextlib.suppress(OSError, ValueError):  # where there is no limit, the file says `max` or -1
                numbers = [int(word) for name in names for word in (folder / name).read_bytes().split()]
                if min(numbers) > 0:
                    yield numbers


def usable_cores() -> int:
    """Return the cores to use. Torch's own count follows the affinity and `OMP_NUM_THREADS`, but knows no quota."""
    limits = [*_group_limits("cpu.max"), *_group_limits("cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([torch.get_num_threads(), *(math.ceil(quota / period) for quota, period in limits)])


def keep_to_usable_cores() -> None:
    """More threads than a quota allows would only wait for each other."""
    torch.set_num_threads(usable_cores())


def free_memory() -> int:
    """Return the bytes of memory that this process can count on."""
    limits = [limit for name in ("memory.max", "memory.limit_in_bytes") for (limit,) in _group_limits(name)]
    return min([psutil.virtual_memory().available, *limits])
