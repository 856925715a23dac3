"""Median time and peak memory of a piece of work."""

import platform
import statistics
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import psutil
import torch


class Timing(NamedTuple):
    """`megabytes` is the process's peak above where it started, or on a GPU, the peak of torch's allocations."""

    result: Any
    seconds: float
    megabytes: int
    runs: int


def timed(work: Callable[[], Any], device: torch.device | None = None, budget: float = 6.0) -> Timing:
    """Repeat `work` until it has taken `budget` seconds, so that a passing load on the machine is outvoted."""
    on_gpu = device is not None and device.type == "cuda"
    process = psutil.Process()
    done = threading.Event()
    sizes = [process.memory_info().rss]
    times = []

    def watch() -> None:
        while not done.wait(0.05):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    while sum(times) < budget:
        started = time.perf_counter()
        result = work()
        if on_gpu:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    done.set()
    peak = torch.cuda.max_memory_allocated() if on_gpu else max(sizes) - sizes[0]
    return Timing(result, statistics.median(times), peak >> 20, len(times))


def in_turns(works: Sequence[Callable[[], Any]], device: torch.device, rounds: int = 5) -> list[Timing]:
    """Time short jobs in turns, so that all meet the same load. Each keeps the median of its rounds."""
    by_work = zip(*([timed(work, device, 0.6) for work in works] for _ in range(rounds)), strict=True)
    return [median_of(timings) for timings in by_work]


def median_of(timings: Sequence[Timing]) -> Timing:
    seconds = statistics.median(timing.seconds for timing in timings)
    megabytes = max(timing.megabytes for timing in timings)
    return Timing(timings[0].result, seconds, megabytes, sum(timing.runs for timing in timings))


def machine_name(device: torch.device) -> str:
    """The CPU, which runs every peer, and any GPU."""
    capabilities = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    units = [name for name in ("avx2", "avx512_bf16", "amx_bf16") if capabilities.get(name)]
    name = capabilities.get("cpu_name") or platform.processor() or platform.machine()
    cpu = f"{torch.get_num_threads()} threads of {name}" + (f" ({', '.join(units)})" if units else "")
    return f"{torch.cuda.get_device_name(device)}, and {cpu}" if device.type == "cuda" else cpu


def matrix_rate(device: torch.device) -> float:
    """Floating-point operations a second, in a large float32 product."""
    size = 8192 if device.type == "cuda" else 2048
    matrix = torch.randn(size, size, device=device)
    return 2 * size**3 / timed(lambda: matrix @ matrix, device, 2).seconds


class Row(NamedTuple):
    """`operations` counts the arithmetic in stopnet's products and transforms. `agreement` is what was checked."""

    ours: Timing
    peer: Timing
    operations: float | None
    agreement: str


def check(difference: float, limit: float, what: str) -> str:
    if not difference <= limit:
        raise SystemExit(f"The results disagree: {what} differ by {difference:.3g}, where {limit} is allowed.")
    return f"{what} within {difference:.2g}"
