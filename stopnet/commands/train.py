"""`stopnet train`: one experiment, or a Hydra sweep of them."""

import os
import sys
import time
from pathlib import Path
from typing import Any, ClassVar

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from stopnet.commands.configuration import CONF, plain_errors, quote, read_settings
from stopnet.errors import StopnetError
from stopnet.experiments import pipelines
from stopnet.experiments.sweep import summarise

HYDRA_FLAGS = (
    *("--help", "-h", "--hydra-help", "--version", "--cfg", "-c", "--resolve", "--package", "-p", "--run", "-r"),
    *("--multirun", "-m", "--shell-completion", "-sc", "--config-path", "-cp", "--config-name", "-cn"),
    *("--config-dir", "-cd", "--experimental-rerun", "--info", "-i"),
)


class Sweep(Callback):
    """Notes where a sweep writes, so that its finished jobs are summarised even if others fail."""

    directories: ClassVar[list[Path]] = []

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        self.directories.append(Path(config.hydra.sweep.dir))


def job(config: DictConfig) -> float:
    """Returns the default system's accuracy, averaged over the tasks, for sweepers that optimise."""
    hydra_config = HydraConfig.get()
    directory = Path(hydra_config.runtime.output_dir)
    settings = read_settings(config, directory)
    outcome = pipelines.run(settings)
    about = {"experiment": settings.name, "seed": settings.runtime.seed, "overrides": list(hydra_config.overrides.task)}
    outcome.write(directory, settings.title, settings.runtime.device, about)
    print(f"Results are in {directory}")
    own = [
        systems.get(outcome.details.get("default", ""), next(iter(systems.values())))
        for systems in outcome.scores.values()
    ]
    return sum(score["accuracy"] for score in own) / max(len(own), 1)


def _check_flags(arguments: list[str]) -> None:
    """Hydra would answer a setting that is written as a flag with its whole usage, or take it for one of its own."""
    for argument in arguments:
        name, _, value = argument.partition("=")
        if name.startswith("-") and name not in HYDRA_FLAGS:
            example = f"{name.lstrip('-')}={value or 'VALUE'}"
            raise StopnetError(f"There is no flag {name}. A setting is written without dashes, as {example}.")


def run(overrides: list[str]) -> None:
    _check_flags(overrides)
    sweeping, started, argv = bool({"-m", "--multirun"} & set(overrides)), time.time() - 1, sys.argv
    sys.argv = [argv[0], *(quote(override, sweeping) for override in overrides)]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises errors, where it would print them with a traceback
    try:
        with plain_errors():
            hydra.main(str(CONF), "config", version_base="1.3")(job)()
    finally:
        sys.argv = argv
        while Sweep.directories:
            summarise(Sweep.directories.pop(), started)
