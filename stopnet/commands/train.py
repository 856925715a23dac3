"""`stopnet train`: one experiment, or a Hydra sweep of them."""

import argparse
import os
import statistics
import sys
import time
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar
from unittest import mock

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig

from stopnet.commands.configuration import CONF, as_hydra_override, plain_errors, read_settings
from stopnet.experiments import pipelines
from stopnet.experiments.explanation import report_title, with_explanation
from stopnet.experiments.sweep import summarise
from stopnet.experiments.validation import fold_validation
from stopnet.runtime.errors import StopnetError

HYDRA_FLAGS = (
    *("--help", "-h", "--hydra-help", "--version", "--cfg", "-c", "--resolve", "--package", "-p", "--run", "-r"),
    *("--multirun", "-m", "--shell-completion", "-sc", "--config-path", "-cp", "--config-name", "-cn"),
    *("--config-dir", "-cd", "--experimental-rerun", "--info", "-i"),
)
_typed_arguments: list[str] = []  # Hydra reads other ones, but `strategy=ddp` starts its processes with these


class Sweep(Callback):
    """Notes where a sweep writes, so that its finished jobs are summarised even if others fail.

    `started` holds each sweep's folder, and whether its sweeper picks later jobs by what earlier ones return.
    """

    started: ClassVar[list[tuple[Path, bool]]] = []

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        is_adaptive = not config.hydra.sweeper._target_.endswith(".BasicSweeper")
        self.started.append((Path(config.hydra.sweep.dir), is_adaptive))


def job(config: DictConfig) -> float | None:
    """Run one experiment, and return the mean of its folds' validation accuracies for sweepers that optimise.

    With several folds, one fold's validation speakers are another's test speakers. The value can then steer a search,
    but it is no result.
    """
    sys.argv = _typed_arguments or sys.argv
    hydra_config = HydraConfig.get()
    directory = Path(hydra_config.runtime.output_dir)
    settings = read_settings(config, directory)
    if hydra_config.mode == RunMode.MULTIRUN:
        settings = replace(settings, validate=True)
    outcome = pipelines.run(settings)
    if settings.runtime.is_main_process:
        overrides = list(hydra_config.overrides.task)
        about = {"experiment": settings.name, "seed": settings.runtime.seed, "overrides": overrides}
        outcome = with_explanation(outcome, settings, overrides)
        outcome.write(directory, report_title(settings, overrides), settings.runtime.device, about)
        print(f"Results are in {directory}")
    by_fold = fold_validation(outcome.metrics)
    return statistics.fmean(by_fold.values()) if by_fold else None


def _check_flags(arguments: list[str]) -> None:
    """Hydra would answer a setting that is written as a flag with its whole usage, or take it for one of its own."""
    for argument in arguments:
        name, _, value = argument.partition("=")
        if name.startswith("-") and name not in HYDRA_FLAGS:
            example = f"{name.lstrip('-')}={value or 'VALUE'}"
            raise StopnetError(f"There is no flag {name}. A setting is written without dashes, as {example}.")


def _unchecked_help() -> AbstractContextManager[object]:
    """From Python 3.14, argparse refuses help that is not a string, such as Hydra 1.3 gives it for one flag."""
    return mock.patch.object(argparse.ArgumentParser, "_check_help", lambda *_: None, create=True)


def run(overrides: list[str]) -> None:
    _check_flags(overrides)
    sweeping = bool({"-m", "--multirun"} & set(overrides))
    started = time.time() - 1
    arguments = sys.argv
    _typed_arguments[:] = arguments
    sys.argv = [arguments[0], *(as_hydra_override(override, sweeping) for override in overrides)]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises errors, where it would print them with a traceback
    try:
        with plain_errors(), _unchecked_help():
            hydra.main(str(CONF), "config", version_base="1.3")(job)()
    finally:
        sys.argv = arguments
        while Sweep.started:
            directory, is_adaptive = Sweep.started.pop()
            summarise(directory, started, is_adaptive)
