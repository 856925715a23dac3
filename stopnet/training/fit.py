"""One gradient run: building Lightning's `Trainer` from a `Runtime`, and resuming from its checkpoint.

Lightning takes seconds to import, so recipes import this module only when they start such a run.
"""

import contextlib
import copy
import logging
import re
import signal
import threading
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.fabric.utilities.warnings import PossibleUserWarning
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning.pytorch.utilities.exceptions import SIGTERMException
from torch import nn

from stopnet.cache import code_version, fingerprint
from stopnet.errors import StopnetError, Terminated
from stopnet.extras import install_hint
from stopnet.files import atomic
from stopnet.progress import say
from stopnet.training.callbacks import BestWeights, EarlyStopping, Progress
from stopnet.training.data import ClipData, CropData, RowData, TrainingData
from stopnet.training.module import TrainingModule
from stopnet.training.runtime import Runtime, Schedule
from stopnet.training.tasks import Task

_DATA_MODULES = {"rows": RowData, "clips": ClipData, "crops": CropData}
_CHECKPOINT = "last"
_ADVICE = "Checkpoint directory|The dirpath has changed|.*LeafSpec|Precision .* is not supported by the model summary"

# Lightning advises on data loaders' workers, idle GPUs and cloud services. Here the data is already on its device.
for _name in ("lightning", "lightning.pytorch", "lightning.fabric"):
    logging.getLogger(_name).setLevel(logging.WARNING)


class _AtomicCheckpoints(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with atomic(Path(path)) as scratch:
            torch.save(checkpoint, scratch)


def make_data(runtime: Runtime, kind: str, schedule: Schedule, **arguments: Any) -> TrainingData:
    """The data module for `rows`, `clips` or `crops`."""
    factory = runtime.data_modules.get(kind, _DATA_MODULES[kind])
    return factory(batch=schedule.batch, seed=runtime.seed, **arguments)


def _callbacks(runtime: Runtime, checkpoints: Path | None) -> list[Callback]:
    """The callback called `checkpoint` gets its folder here, and is left out of a run that has none."""
    defaults = {"best": BestWeights, "stopping": EarlyStopping, "progress": Progress, "checkpoint": ModelCheckpoint}
    factories: dict[str, Any] = dict(defaults if runtime.callbacks is None else runtime.callbacks)
    checkpoint = factories.pop("checkpoint", None)
    callbacks = [factory() for factory in factories.values()]
    if checkpoint and checkpoints:
        options = {"filename": _CHECKPOINT, "enable_version_counter": False, "save_on_train_epoch_end": True}
        callbacks.append(checkpoint(dirpath=checkpoints, **options))
    return callbacks


def _trainer(runtime: Runtime, folder: str, resumable: bool, defaults: dict[str, Any]) -> Trainer:
    checkpoints = runtime.directory / "checkpoints" / folder if runtime.directory and resumable else None
    callbacks = _callbacks(runtime, checkpoints)
    factories = runtime.loggers.values() if runtime.directory else ()
    try:
        loggers = [factory(save_dir=str(runtime.directory), name=f"logs/{folder}") for factory in factories]
    except ModuleNotFoundError as error:
        raise StopnetError(
            f"logger: {str(error).splitlines()[0]} TensorBoard is an extra. {install_hint('tensorboard')}"
        ) from None
    plugins: list[Any] = [_AtomicCheckpoints()]
    if not runtime.runs_in_every_process:
        plugins.append(LightningEnvironment())  # a Slurm job of a sweep is not a DDP rank
    options: dict[str, Any] = {
        "accelerator": runtime.device.type,
        "devices": runtime.devices if runtime.device.index is None else [runtime.device.index],
        "plugins": plugins,
        "callbacks": callbacks,
        "logger": loggers or False,
        "default_root_dir": runtime.directory,
        "use_distributed_sampler": False,
        "enable_checkpointing": any(isinstance(callback, ModelCheckpoint) for callback in callbacks),
        "enable_progress_bar": False,
        "enable_model_summary": False,
        "num_sanity_val_steps": -1,
    }
    options.update(defaults)
    options.update(runtime.trainer, strategy=runtime.strategy)
    try:
        return Trainer(**options)
    except (TypeError, ValueError, MisconfigurationException) as error:
        raise StopnetError(f"trainer: {' '.join(str(error).split())[:400]}") from None


@contextlib.contextmanager
def _repeatable(device: torch.device) -> Iterator[None]:
    """A GPU's usual kernels add gradients in any order, so that one seed would give many results."""
    chosen = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode(chosen or int(device.type == "cuda"))
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(chosen)


@contextlib.contextmanager
def _interruptible() -> Iterator[None]:
    """Lightning answers Ctrl-C and SIGTERM by exiting, with status 1 and 0. The caller should see them instead."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SIGTERMException:
        raise Terminated from None
    except SystemExit as leaving:
        if isinstance(leaving.__context__, KeyboardInterrupt):
            raise leaving.__context__ from None
        raise
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, handler)


def fit(
    head: nn.Module,
    tasks: Sequence[Task],
    data: TrainingData,
    schedule: Schedule,
    runtime: Runtime,
    name: str,
    *,
    front_end: nn.Module | None = None,
    epochs: int | None = None,
    precision: str = "32-true",
    resumable: bool = True,
) -> int:
    """Train `head` and any `front_end` in place, and return the epoch of the weights that they are left with.

    Args:
        name: Of this run, in logs and on screen.
        epochs: To run only the first of the schedule's epochs.
        precision: Unless the runtime sets another.
        resumable: False for a run so short that checkpoints would take most of its time.
    """
    options = dict(runtime.trainer)
    if isinstance(options.get("max_epochs"), int) and options["max_epochs"] >= 0:
        schedule = replace(schedule, epochs=options.pop("max_epochs"))
    epochs = schedule.epochs if epochs is None else epochs
    if not epochs:
        return 0
    name = runtime.within(name).scope
    module = TrainingModule(head, front_end, tasks, schedule, runtime.seed, f"Training {name}")
    key = fingerprint(code_version(), module.network, repr(tasks), data.identity, schedule, epochs, runtime.identity)
    folder = f"{re.sub(r'[^0-9A-Za-z.]+', '-', name)}-{key[:8]}"
    defaults = {
        "max_epochs": epochs,
        "precision": precision,
        **({} if data.validation_size else {"limit_val_batches": 0}),
    }
    trained = copy.deepcopy(module).train()  # the trainer may change its module's precision
    with warnings.catch_warnings(), _repeatable(runtime.device), _interruptible():
        warnings.filterwarnings("ignore", category=PossibleUserWarning)
        warnings.filterwarnings("ignore", _ADVICE)
        trainer = _trainer(replace(runtime, trainer=options), folder, resumable, defaults)
        resume = None
        if runtime.directory:
            runtime.logs[name if name not in runtime.logs else folder] = runtime.directory / "logs" / folder
            checkpoint = runtime.directory / "checkpoints" / folder / f"{_CHECKPOINT}.ckpt"
            if checkpoint.exists() and not trainer.fast_dev_run:  # type: ignore[attr-defined]
                resume = checkpoint
                say(f"Training {name}: resuming from its checkpoint.")
        trainer.fit(trained, datamodule=data, ckpt_path=resume, weights_only=True)
    module.load_state_dict(trained.state_dict())
    module.to(runtime.device).eval()
    return int(module.best_epoch)
