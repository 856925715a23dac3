"""What training costs: `python benchmarks/training_speed.py`. With `--device cuda`, it also times a GPU."""

import argparse
import contextlib
import functools
import io
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import full_size
import main_experiment
import speech
import surfaces
import torch
from annotation import ROOT
from timing import machine_name, timed
from torch.utils._python_dispatch import TorchDispatchMode

from stopnet.commands import main as stopnet_main
from stopnet.features import Segments, SurfaceFeatures, extract
from stopnet.report.page import Section, print_table
from stopnet.runtime.devices import choose_device
from stopnet.training.module import TrainingModule
from stopnet.training.recipes.svm import SVMRecipe
from stopnet.training.runtime import Runtime

REVISION = "9939edb"
_CPU = torch.device("cpu")
_IMPORTS = "import stopnet.commands.train, stopnet.training.fit"
_GRADIENT_RUNS = (
    ("experiment=af_mlp", "head.schedule.epochs=1", "head.schedule.batch=2048"),
    ("experiment=timit_cv_learned", "head.schedule.epochs=1", "protocol.folds=2", "head.schedule.batch=32"),
)
Figure = tuple[str, str, str]  # the work, what was measured, and its target


class _OperationCounter(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.count += not function.is_view
        return function(*args, **kwargs or {})


def _train_here(overrides: Sequence[str]) -> None:
    """Train in this process, with an empty cache, and without printing the results."""
    quiet = contextlib.redirect_stdout(io.StringIO())
    with tempfile.TemporaryDirectory() as scratch, mock.patch.dict(os.environ, STOPNET_CACHE=scratch), quiet:
        stopnet_main(["train", *overrides, f"hydra.run.dir={scratch}/run"])


def count_operations() -> int:
    """Count on one core, since the counter would not see the work of other threads and processes."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with _OperationCounter() as counter:
        _train_here(["experiment=timit_cv", "trainer.accelerator=cpu"])
    torch.set_num_threads(threads)
    return counter.count


def count_traffic() -> tuple[int, int]:
    """Return the most uploads and waits from one step's end to the next's, within an epoch, and the steps seen."""
    sys.path.append(str(ROOT / "tests"))
    from simulated import simulated_gpu

    totals = [0]
    in_steps = []

    def note(module: TrainingModule, outputs: object, batch: object, index: int) -> None:
        totals.append(card.traffic.total())
        if index:
            in_steps.append(totals[-1] - totals[-2])

    with simulated_gpu(16 << 30) as card, mock.patch.object(TrainingModule, "on_train_batch_end", note):
        for overrides in _GRADIENT_RUNS:
            _train_here(overrides)
    return max(in_steps), len(in_steps)


def _import_seconds() -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", _IMPORTS], cwd=ROOT, check=True)
    return time.perf_counter() - started


def _on_gpu(experiments: dict[str, list[str]], device: torch.device, scratch: str) -> Iterator[Figure]:
    """The targets are those of an H100."""
    imports = min(_import_seconds() for _ in range(3))
    for (name, overrides), target in zip(experiments.items(), (3, 8, 8), strict=True):
        seconds = main_experiment.train(ROOT, scratch, device, overrides).seconds - imports
        yield f"{name} on the GPU, beyond imports", f"{seconds:.1f} s", f"{target} s"
    corpus = speech.corpus()
    segments = Segments.pad(surfaces.cut(corpus)).to(device)
    seconds = timed(functools.partial(extract, SurfaceFeatures().to(device), segments, device), device, 1).seconds
    yield f"extract of {len(segments.lengths):,} segments on the GPU", f"{1000 * seconds:.2f} ms", "1.3 ms"
    frames = speech.frames(corpus, device)[0].sample(500_000, 0)
    fit = functools.partial(SVMRecipe(frames=None).fit, frames, frames[:0], Runtime(str(device)))
    yield f"Seven SVMs on {len(frames):,} frames on the GPU", f"{timed(fit, device, 0.1).seconds:.1f} s", "10 s"


def figures(device: torch.device) -> Iterator[Figure]:
    yield "timit_cv: torch operations that are not views", f"{count_operations():,}", "50,000"
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch, "timit")
        full_size.build(tree)
        experiments = {
            "timit_cv": ["experiment=timit_cv"],
            "timit_cv at TIMIT's size": ["experiment=timit_cv", "corpus=timit", f"corpus.root={tree}"],
        }
        for (name, overrides), target in zip(experiments.items(), (1.3, 1.4), strict=True):
            ours, peer, *_ = main_experiment.experiment_row(REVISION, _CPU, overrides)
            medians = f"{ours.seconds:.1f} and {peer.seconds:.1f} s, medians of {ours.runs}"
            ratio = f"{peer.seconds / ours.seconds:.2f}x ({medians})"
            yield f"{name} on the CPU, against {REVISION}", ratio, f"{target}x"
        most, steps = count_traffic()
        yield "Uploads and waits in a training step, on the simulated GPU", f"{most} (the most in {steps} steps)", "0"
        if device.type == "cuda":
            yield from _on_gpu(experiments | {"af_mlp": ["experiment=af_mlp"]}, device, scratch)
        else:
            yield "timit_cv, af_mlp, extract and the SVMs on a GPU", "not measured: give --device cuda", ""


def print_figures(device: torch.device) -> None:
    rows = list(figures(device))
    print_table(Section(f"Training, with {machine_name(device)}", "", ["work", "measured", "target"], rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    print_figures(choose_device(parser.parse_args().device))
