"""Building Lightning's `Trainer` from a `Runtime`, and running it from its checkpoint."""

import contextlib
import logging
import signal
import threading
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningDataModule, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.fabric.utilities.warnings import PossibleUserWarning
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning.pytorch.utilities.exceptions import SIGTERMException

from stopnet.runtime.errors import StopnetError, Terminated
from stopnet.runtime.extras import install_hint
from stopnet.runtime.files import atomic
from stopnet.runtime.progress import say
from stopnet.training.callbacks import BestWeights, EarlyStopping, Progress
from stopnet.training.module import TrainingModule
from stopnet.training.replaying import say_without_graphs
from stopnet.training.runtime import Runtime

_CHECKPOINT = "last"
_ADVICE = (
    "Checkpoint directory|The dirpath has changed|.*LeafSpec|Precision .* is not supported by the model summary"
    "|When using .*accumulate_grad_batches"
)

# Lightning advises on data loaders' workers, idle GPUs and cloud services. Here the data is already on its device.
for _name in ("lightning", "lightning.pytorch", "lightning.fabric"):
    logging.getLogger(_name).setLevel(logging.WARNING)


class _AtomicCheckpoints(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with atomic(Path(path)) as scratch:
            torch.save(checkpoint, scratch)


def make_callbacks(runtime: Runtime, checkpoints: Path | None) -> list[Callback]:
    """Build the callbacks. The one called `checkpoint` gets the folder `checkpoints`, and is left out without one."""
    defaults = {"best": BestWeights, "stopping": EarlyStopping, "progress": Progress, "checkpoint": ModelCheckpoint}
    factories: dict[str, Any] = dict(defaults if runtime.callbacks is None else runtime.callbacks)
    checkpoint = factories.pop("checkpoint", None)
    callbacks = [factory() for factory in factories.values()]
    if checkpoint and checkpoints:
        options = {"filename": _CHECKPOINT, "enable_version_counter": False, "save_on_train_epoch_end": True}
        callbacks.append(checkpoint(dirpath=checkpoints, **options))
    return callbacks


def make_loggers(runtime: Runtime, name: str, folder: str) -> list[Logger]:
    """Build the loggers of the gradient run `name`. They write to `folder` under `logs`, which the runtime notes."""
    if not runtime.directory:
        return []
    runtime.logs[folder if name in runtime.logs else name] = runtime.directory / "logs" / folder
    try:
        return [factory(save_dir=str(runtime.directory), name=f"logs/{folder}") for factory in runtime.loggers.values()]
    except ModuleNotFoundError as error:
        raise StopnetError(
            f"logger: {str(error).splitlines()[0]} TensorBoard is an extra. {install_hint('tensorboard')}"
        ) from None


def make_trainer(
    runtime: Runtime, checkpoints: Path | None, loggers: Sequence[Logger], defaults: dict[str, Any]
) -> Trainer:
    """Build a `Trainer` with the runtime's options, which replace any of the `defaults`."""
    callbacks = make_callbacks(runtime, checkpoints)
    plugins: list[Any] = [_AtomicCheckpoints()]
    if not runtime.runs_in_every_process:
        plugins.append(LightningEnvironment())  # a Slurm job of a sweep is not a DDP rank
    options: dict[str, Any] = {
        "accelerator": runtime.device.type,
        "devices": runtime.devices if runtime.device.index is None else [runtime.device.index],
        "plugins": plugins,
        "callbacks": callbacks,
        "logger": list(loggers) or False,
        "default_root_dir": runtime.directory,
        "use_distributed_sampler": False,
        "enable_checkpointing": any(isinstance(callback, ModelCheckpoint) for callback in callbacks),
        "enable_progress_bar": False,
        "enable_model_summary": False,
        "num_sanity_val_steps": -1,
    }
    options.update(defaults)
    options.update(runtime.trainer, strategy=runtime.strategy)
    if runtime.max_epochs is not None:  # it has gone into the schedule, of which a run may take only the start
        options["max_epochs"] = defaults["max_epochs"]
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


def train(
    module: TrainingModule,
    data: LightningDataModule,
    runtime: Runtime,
    checkpoints: Path | None,
    loggers: Sequence[Logger],
    defaults: dict[str, Any],
) -> None:
    """Train `module` in place, from the checkpoint in the folder `checkpoints` if it has one."""
    with warnings.catch_warnings(), _repeatable(runtime.device), _interruptible():
        warnings.filterwarnings("ignore", category=PossibleUserWarning)
        warnings.filterwarnings("ignore", _ADVICE)
        trainer = make_trainer(runtime, checkpoints, loggers, defaults)
        if runtime.device.type == "cuda" and trainer.world_size > 1 and runtime.is_main_process:
            say_without_graphs("it is distributed")
        checkpoint = checkpoints and checkpoints / f"{_CHECKPOINT}.ckpt"
        resumes = checkpoint and checkpoint.exists() and not trainer.fast_dev_run  # type: ignore[attr-defined]
        if resumes:
            say(f"{module.description}: resuming from its checkpoint.")
        trainer.fit(module.train(), datamodule=data, ckpt_path=checkpoint if resumes else None, weights_only=True)
