"""Which gradient runs can share a stack. The others train one at a time, to the same result."""

import copy
import warnings
from collections.abc import Hashable, Sequence

import torch
from lightning import Callback
from lightning.pytorch.callbacks import ModelCheckpoint

from stopnet.runtime.devices import batch_samples, in_groups
from stopnet.runtime.grouping import grouped
from stopnet.training.batches import padded_size
from stopnet.training.callbacks import BestWeights, EarlyStopping, Progress
from stopnet.training.data import RowData
from stopnet.training.graphs import python_state
from stopnet.training.run import Run
from stopnet.training.runtime import Runtime
from stopnet.training.stacks.heads import StackedHeads, terms_of
from stopnet.training.tasks import Classification, Hinge
from stopnet.training.trainer import make_callbacks

# Any other option of the `Trainer` may tie the folds together, as clipping by the norm of all gradients would.
_HARMLESS_OPTIONS = ("max_epochs", "enable_progress_bar", "enable_model_summary", "deterministic", "benchmark")
_PLAIN_OPTIONS = {"num_nodes": 1, "strategy": "auto", "precision": "32-true", "fast_dev_run": False}
_STACK_SCALE = 16  # a stack's weights and inputs take as much room as so many batches of audio
_MOST_WEIGHTS_ON_CPU = 1 << 20  # a larger head's products fill a CPU alone, and stacking only adds copies
_PROBE_ROWS = 8


def _knows_of_folds(callback: Callback) -> bool:
    if type(callback) is ModelCheckpoint:
        return callback.monitor is None
    return type(callback) in (BestWeights, EarlyStopping, Progress)


def _runtime_allows(runtime: Runtime) -> bool:
    options = {name: value for name, value in runtime.trainer.items() if name not in _HARMLESS_OPTIONS}
    is_plain = runtime.devices == 1 and all(option in _PLAIN_OPTIONS.items() for option in options.items())
    return is_plain and all(map(_knows_of_folds, make_callbacks(runtime, runtime.directory)))


def _head_allows(run: Run) -> bool:
    """Try a copy of a run's head on some rows. It must work under `vmap`, keep no state, and score each row alone.

    Batch norm fails the last two, so a stack's padding would change what it learns.
    """
    assert isinstance(run.data, RowData)
    rows = run.data.train[:_PROBE_ROWS].inputs()
    head = copy.deepcopy(run.head).to(rows.device).train()
    state = python_state(head)
    buffers = [buffer.clone() for buffer in head.buffers()]
    inputs = rows.clone().requires_grad_()
    try:
        with warnings.catch_warnings(action="ignore"):
            head(inputs)[0].square().sum().backward()
            StackedHeads([head, copy.deepcopy(head)])([0, 1], torch.stack([rows, rows])).sum().backward()
    except RuntimeError:
        return False
    is_unchanged = state == python_state(head) and all(map(torch.equal, buffers, head.buffers()))
    return is_unchanged and (inputs.grad is None or not inputs.grad[1:].any())


def _weights(run: Run) -> int:
    return sum(weights.numel() for weights in run.head.parameters())


def _kind(run: Run) -> Hashable:
    """Return what the runs of one stack share, or None for a run that cannot be stacked."""
    data = run.data
    if not run.epochs or run.front_end or type(data) is not RowData or data.mixture:
        return None
    if not all(type(task) in (Classification, Hinge) for task in run.tasks):
        return None
    if run.runtime.device.type == "cpu" and _weights(run) > _MOST_WEIGHTS_ON_CPU:
        return None
    views = data.train, data.validation
    tables = [(id(view.features), id(view.targets), id(view.columns), view.reach) for view in views]
    width = padded_size(data.epoch_order().rows, data.batch)
    batches = width, data.noise is None, data.validation_size == 0
    return *tables, batches, repr(run.tasks), run.schedule, len(terms_of(run.head))


def _footprint(run: Run) -> int:
    """Return roughly how many numbers a run adds to a stack."""
    assert isinstance(run.data, RowData)
    rows = max(run.data.epoch_order().rows, min(run.data.validation_size, RowData.validation_batch))
    return _weights(run) + rows * run.data.train.size


def plan_stacks(runs: Sequence[Run]) -> list[list[Run]]:
    """Deal `runs`, whose runtimes differ only in their scope, into stacks. A run that fits none is in no list."""
    if len(runs) < 2 or not _runtime_allows(runs[0].runtime):
        return []
    budget = _STACK_SCALE * batch_samples(runs[0].runtime.device)
    stacks: list[list[Run]] = []
    for kind, alike in grouped(runs, _kind).items():
        if kind and _head_allows(alike[0]):
            stacks += in_groups(alike, _footprint, budget)
    return stacks
