"""Lightning's side of training: epochs, early stopping, checkpoints and DDP."""

import contextlib
import copy
import logging
import math
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning.pytorch.strategies import DDPStrategy
from torch import Tensor
from torch.utils.data import DataLoader, TensorDataset

from stopnet.cache import fingerprint
from stopnet.files import atomic
from stopnet.progress import say, track
from stopnet.training.lessons import Lesson
from stopnet.training.recipe import Runtime, Schedule


def _quieten() -> None:
    """Lightning advises on data loaders, loggers and cloud services, none of which is used here."""
    for name in ("lightning", "lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module=r"lightning\.")


@contextlib.contextmanager
def _repeatable(device: torch.device) -> Iterator[None]:
    """A card's usual kernels add gradients in any order, so that one seed would give many results."""
    chosen = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode(chosen or int(device.type == "cuda"))
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(chosen)


class _AtomicCheckpoints(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with atomic(Path(path)) as scratch:
            torch.save(checkpoint, scratch)


class Learner(lightning.LightningModule):
    """Keeps the best weights of each part in its own state, so that they survive a checkpoint and a DDP process."""

    lowest: Tensor
    best_epoch: Tensor
    done: Tensor

    def __init__(self, lesson: Lesson, schedule: Schedule, seed: int, description: str, last: int) -> None:
        super().__init__()
        self.lesson, self.schedule, self.seed, self.description, self.last = lesson, schedule, seed, description, last
        self.steps = math.ceil(lesson.size / schedule.batch)
        self.checkpoint: Path | None = None
        self.register_buffer("lowest", torch.full((len(lesson.parts()),), torch.inf))
        self.register_buffer("best_epoch", torch.zeros(len(lesson.parts()), dtype=torch.long))
        self.register_buffer("done", torch.zeros((), dtype=torch.long))
        self.best = [copy.deepcopy(part.state_dict()) for part in lesson.parts()]

    def get_extra_state(self) -> list[dict[str, Tensor]]:
        return self.best

    def set_extra_state(self, state: list[dict[str, Tensor]]) -> None:
        self.best = state

    @property
    def finished(self) -> bool:
        return int(self.done) >= min(self.last, int(self.best_epoch.max()) + (self.schedule.patience or self.last))

    @torch.no_grad()
    def review(self) -> None:
        losses = self.lesson.eval().validate()
        improved = (
            torch.ones_like(self.lowest, dtype=torch.bool) if losses is None else losses.to(self.lowest) < self.lowest
        )
        for at in improved.nonzero()[:, 0].tolist():
            self.best[at], self.best_epoch[at] = copy.deepcopy(self.lesson.parts()[at].state_dict()), self.done
        if losses is not None:
            self.lowest = torch.fmin(self.lowest, losses.to(self.lowest))
        self.lesson.train()

    def configure_optimizers(self) -> Any:
        parameters = [parameter for parameter in self.lesson.parameters() if parameter.requires_grad]
        optimiser = torch.optim.AdamW(parameters, self.schedule.rate, weight_decay=self.schedule.decay, fused=True)
        total = self.steps * self.schedule.epochs
        warmed_cosine = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / (0.05 * total), 1) * (1 + math.cos(math.pi * step / total)) / 2
        )
        return [optimiser], [{"scheduler": warmed_cosine, "interval": "step"}]

    def setup(self, stage: str) -> None:
        _quieten()

    def on_train_start(self) -> None:
        self.lesson.move_data(self.device)
        epochs = range(int(self.done), self.last)
        self.epochs = track(epochs, self.description) if self.global_rank == 0 else iter(epochs)

    def on_train_epoch_start(self) -> None:
        """Seeding by epoch makes a resumed run the same as an unbroken one. Processes share each batch."""
        next(self.epochs)
        seed, rank, processes = self.seed * 100_003 + int(self.done), self.global_rank, self.trainer.world_size
        order = torch.randperm(self.lesson.size, generator=torch.Generator().manual_seed(seed)).to(self.device)
        self.batches: Iterator[Tensor] = iter(order.tensor_split(self.steps))
        self.share = slice(rank, None, processes)
        self.own_seed = seed + (rank << 24)

    def training_step(self, _: Any, step: int) -> Tensor:
        if step == 0:  # only now, since the loader draws a random number as it starts
            torch.manual_seed(self.own_seed)
        rows = next(self.batches)
        own = rows[self.share]
        return self.lesson(own if len(own) else rows) * (len(own) * self.trainer.world_size / len(rows))

    def on_train_epoch_end(self) -> None:
        self.done += 1
        self.review()
        if self.checkpoint:
            self.trainer.save_checkpoint(self.checkpoint)
        self.trainer.should_stop = self.trainer.strategy.broadcast(self.finished)

    def on_train_end(self) -> None:
        del self.epochs, self.batches


def teach(lesson: Lesson, schedule: Schedule, runtime: Runtime, description: str, epochs: int | None = None) -> int:
    """Carry out `Lesson.learn`, from its checkpoint if there is one."""
    _quieten()
    learner = Learner(lesson, schedule, runtime.seed, description, schedule.epochs if epochs is None else epochs)
    lesson.move_data(runtime.device)
    learner.to(runtime.device).review()
    resume = None
    if runtime.checkpoints:
        key = fingerprint(lesson.state_dict(), lesson.identity, schedule, runtime.seed)
        learner.checkpoint = runtime.checkpoints / f"{key[:16]}.ckpt"
        if learner.checkpoint.exists():
            resume = learner.checkpoint
            learner.load_state_dict(torch.load(resume, runtime.device, weights_only=True)["state_dict"])
            say(f"{description}: resuming after epoch {int(learner.done)}.")
    if not learner.finished:
        steps = DataLoader(TensorDataset(torch.arange(learner.steps)), batch_size=None)
        trainer = lightning.Trainer(
            accelerator=runtime.device.type,
            devices=runtime.devices,
            strategy=DDPStrategy(start_method="spawn", broadcast_buffers=False) if runtime.devices > 1 else "auto",
            plugins=[LightningEnvironment(), _AtomicCheckpoints()],  # a Slurm job of a sweep is not a DDP rank
            use_distributed_sampler=False,
            max_epochs=learner.last,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        with _repeatable(runtime.device):
            trainer.fit(learner, steps, ckpt_path=resume, weights_only=True)
    for part, weights in zip(lesson.parts(), learner.best, strict=True):
        part.load_state_dict(weights)
    lesson.to(runtime.device).eval()
    return int(learner.best_epoch.max())
