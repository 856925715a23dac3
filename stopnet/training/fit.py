"""Training by gradient: one run alone, or the runs of many folds in stacks.

Lightning takes seconds to import, so recipes import this module only when they start such a run.
"""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stopnet.runtime.cache import fingerprint
from stopnet.runtime.progress import track
from stopnet.training.data import ClipData, CropData, RowData, TrainingData
from stopnet.training.run import Run, folder_name
from stopnet.training.runtime import Runtime, Schedule
from stopnet.training.stacks.data import StackData
from stopnet.training.stacks.module import FoldStack, StackedFold
from stopnet.training.stacks.planning import plan_stacks
from stopnet.training.trainer import make_loggers, train

_DATA_MODULES = {"rows": RowData, "clips": ClipData, "crops": CropData}


def make_data(runtime: Runtime, kind: str, schedule: Schedule, **arguments: Any) -> TrainingData:
    """Build the data module for `rows`, `clips` or `crops`."""
    factory = runtime.data_modules.get(kind, _DATA_MODULES[kind])
    if kind == "crops":
        examples = sum(len(corpus.samples) for corpus in arguments["corpora"]) // arguments["crop"]
    else:
        examples = len(arguments["train"])
    return factory(batch=schedule.batch_for(examples), seed=runtime.seed, **arguments)


def _checkpoints(run: Run, folder: str) -> Path | None:
    return run.runtime.directory / "checkpoints" / folder if run.runtime.directory and run.resumable else None


def _trainer_defaults(run: Run, epochs: int) -> dict[str, Any]:
    without_validation = {} if run.data.validation_size else {"limit_val_batches": 0}
    return {"max_epochs": epochs, "precision": run.precision, **without_validation}


def fit(run: Run) -> int:
    """Train a run's head and front end in place, and return the epoch of the weights that they are left with."""
    if not run.epochs:
        return 0
    loggers = make_loggers(run.runtime, run.name, run.folder)
    trained = copy.deepcopy(run.module)  # the trainer may change its module's precision
    train(trained, run.data, run.runtime, _checkpoints(run, run.folder), loggers, _trainer_defaults(run, run.epochs))
    run.module.load_state_dict(trained.state_dict())
    run.module.to(run.runtime.device).eval()
    return int(run.module.best_epoch)


def _fit_stack(runs: Sequence[Run]) -> list[int]:
    first = runs[0]
    name = f"{first.name} and {len(runs) - 1} more" if len(runs) > 1 else first.name
    folder = folder_name(name, fingerprint([run.key for run in runs]))
    data = StackData([run.data for run in runs if isinstance(run.data, RowData)])
    folds = [
        StackedFold(run.module, run.epochs, order.steps, make_loggers(run.runtime, run.name, run.folder))
        for run, order in zip(runs, data.orders, strict=True)
    ]
    stack = FoldStack(folds, f"Training {name}")
    defaults = _trainer_defaults(first, max(run.epochs for run in runs))
    train(stack, data, first.runtime, _checkpoints(first, folder), [], defaults)
    for fold in folds:
        for logger in fold.loggers:
            logger.finalize("success")
    stack.zero_grad()
    return stack.to(first.runtime.device).eval().best_epoch.tolist()


def fit_runs(runs: Sequence[Run]) -> list[int]:
    """Do as `fit` does for each of the `runs`, in stacks where possible. Their runtimes differ only in scope."""
    stacks = plan_stacks(runs)
    best_epochs: dict[Run, int] = {}
    for stack in stacks:
        best_epochs.update(zip(stack, _fit_stack(stack), strict=True))
    alone = [run for run in runs if run not in best_epochs]
    best_epochs.update((run, fit(run)) for run in track(alone, "Folds"))
    return [best_epochs[run] for run in runs]
