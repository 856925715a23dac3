"""What one gradient run trains, on what, and for how long."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from torch import nn

from stopnet.runtime.cache import code_version, fingerprint
from stopnet.training.data import TrainingData
from stopnet.training.module import TrainingModule
from stopnet.training.runtime import Runtime, Schedule
from stopnet.training.tasks import Task


def folder_name(name: str, key: str) -> str:
    return f"{re.sub(r'[^0-9A-Za-z.]+', '-', name)}-{key[:8]}"


@dataclass(frozen=True, eq=False)
class Run:
    """One training of `head`, and of any `front_end` before it.

    Args:
        system: With the runtime's scope, this names the run in logs and on screen.
        first_epochs: Runs only so many of the schedule's epochs.
        precision: Holds unless the runtime sets another.
        resumable: False for a run so short that checkpoints would take most of its time.
    """

    head: nn.Module
    tasks: Sequence[Task]
    data: TrainingData
    schedule: Schedule
    runtime: Runtime
    system: str
    front_end: nn.Module | None = None
    first_epochs: int | None = None
    precision: str = "32-true"
    resumable: bool = True

    @property
    def name(self) -> str:
        return self.runtime.within(self.system).scope

    @property
    def _whole_schedule(self) -> Schedule:
        """The schedule, with any number of epochs that the `Trainer` was given in place of its own."""
        return (
            self.schedule if self.runtime.max_epochs is None else replace(self.schedule, epochs=self.runtime.max_epochs)
        )

    @property
    def epochs(self) -> int:
        return self._whole_schedule.epochs if self.first_epochs is None else self.first_epochs

    @functools.cached_property
    def module(self) -> TrainingModule:
        description = f"Training {self.name}"
        return TrainingModule(
            self.head, self.front_end, self.tasks, self._whole_schedule, self.runtime.seed, description
        )

    @functools.cached_property
    def key(self) -> str:
        """A checksum of all that decides the result, so that a checkpoint is used only by the run that made it."""
        settings = repr(self.tasks), self._whole_schedule, self.epochs, self.runtime.identity
        return fingerprint(code_version(), self.module.network, self.data.identity, settings)

    @property
    def folder(self) -> str:
        """The name of the run's folders under `logs` and `checkpoints`."""
        return folder_name(self.name, self.key)
