"""Reading what a finished run saved."""

import csv
import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from stopnet.audio.units import in_samples
from stopnet.evaluation.splits import number
from stopnet.experiments.outcome import METRICS, PREDICTIONS
from stopnet.experiments.stops.within_speakers import held_out_in
from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.files import beside_open, from_inert, read_text
from stopnet.tokens.words import word_name

_ABOUT_TOKENS = ("file", "speaker", "start", "end", "fold", "phone", "word")
_ABOUT_FRAMES = ("file", "speaker", "time", "fold", "phone")
LABEL_EDGES = ("phone_start", "phone_end")  # which stopnet 0.4 and earlier did not save


@dataclass(frozen=True)
class Run:
    """One system's held-out predictions in a finished run. Every list has an item for each token or frame.

    Args:
        about: The columns of `predictions.csv` that say which token or frame each row is.
        truth: For each task, the true class, which is empty where the task does not score that row.
        predicted: For each task, the system's class.
    """

    folder: Path
    system: str
    metrics: dict[str, Any]
    about: dict[str, list[str]]
    truth: dict[str, list[str]]
    predicted: dict[str, list[str]]

    def __len__(self) -> int:
        return len(self.about["file"])

    @property
    def unit(self) -> str:
        return "frames" if "time" in self.about else "tokens"

    @property
    def held_out(self) -> str:
        return held_out_in(self.metrics)

    @property
    def is_within_speakers(self) -> bool:
        return self.held_out == "words"

    def groups(self) -> Tensor:
        """Return the number of each row's speaker, or of its word if only words were held out."""
        return number(list(map(word_name, self.about["word"])) if self.is_within_speakers else self.about["speaker"])

    def classes(self, task: str) -> list[str]:
        return list(self.metrics["scores"][task][self.system]["labels"])

    def correct(self, task: str) -> Tensor:
        return torch.tensor([true == said for true, said in zip(self.truth[task], self.predicted[task], strict=True)])

    def samples(self, column: str) -> list[int]:
        """Return a column of times in samples. A spreadsheet may have given them decimal commas."""
        try:
            return [in_samples(float(seconds.replace(",", "."))) for seconds in self.about[column]]
        except (ValueError, OverflowError):
            raise StopnetError(f"{self.folder / PREDICTIONS}: the column {column} must hold times.") from None


def task_columns(unit: str, task: str, system: str) -> tuple[str, str]:
    """Return the names in `predictions.csv` of a task's true class, and of a system's class."""
    return (task, f"{task}_{system}") if unit == "frames" else ("label", system)


def read_metrics(folder: Path) -> dict[str, Any]:
    path = folder / METRICS
    require(path.is_file(), f"{folder}: this run has not finished, since it has no {METRICS}.")
    try:
        metrics = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise StopnetError(f"{path}: not valid JSON: {error}.") from None
    is_stopnets = isinstance(metrics, dict) and isinstance(metrics.get("scores"), dict)
    require(is_stopnets, f"{path}: has no scores, so it is not from stopnet train or stopnet evaluate.")
    return dict(metrics)


def _read_header(path: Path) -> tuple[list[str], str]:
    """Return the names of the columns, and the delimiter, which a spreadsheet may have changed."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        line = file.readline()
    delimiter = max(",;\t", key=line.count)
    return [from_inert(name) for name in next(csv.reader([line], delimiter=delimiter), [])], delimiter


def _read_columns(path: Path, names: Sequence[str]) -> dict[str, list[str]]:
    """Read only the named columns, and keep each distinct text once, since there may be millions of frames."""
    header, delimiter = _read_header(path)
    missing = [name for name in names if name not in header]
    require(not missing, f"{path}: lacks the columns {', '.join(missing)}.")
    columns: dict[str, list[str]] = {name: [] for name in names}
    positions = [(header.index(name), cells) for name, cells in columns.items()]
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = csv.reader(file, delimiter=delimiter)
            next(lines)
            for line in filter(any, lines):
                require(len(line) >= len(header), f"{path}: line {lines.line_num} is cut short.")
                for position, cells in positions:
                    cells.append(sys.intern(from_inert(line[position])))
    except (UnicodeError, csv.Error):
        raise StopnetError(f"{path}: not a table in UTF-8, as stopnet wrote it.") from None
    return columns


def _check_against_metrics(run: Run) -> None:
    """Refuse predictions that do not give the run's own scores: they were edited, or are left from an earlier run."""
    path = run.folder / PREDICTIONS
    cause = f"This run's may be in {beside_open(path).name}." if beside_open(path).exists() else "Was it edited?"
    scores = run.metrics["scores"]
    for task, truth in run.truth.items():
        parts = [scores[name][run.system] for name in (task, f"{task}_development") if name in scores]
        count = sum(part["count"] for part in parts)
        hits = round(sum(part["accuracy"] * part["count"] for part in parts) / 100)
        agrees = count == sum(map(bool, truth)) and hits == int(run.correct(task).sum())
        require(agrees, f"{path}: does not give the accuracy that {METRICS} has for {task}. {cause}")


def read_run(folder: Path, system: str | None = None) -> Run:
    """Read the predictions of one `system`, or of the run's default."""
    metrics = read_metrics(folder)
    path = folder / PREDICTIONS
    scores = metrics["scores"]
    classifies = any("labels" in score for systems in scores.values() for score in systems.values())
    reason = "Only a run that classifies stops or frames, and has that file, can be compared."
    require(classifies and path.is_file(), f"{folder}: has no classes in a {PREDICTIONS}. {reason}")
    header, _ = _read_header(path)
    unit = "frames" if "time" in header else "tokens"
    tasks = list(scores) if unit == "frames" else list(scores)[:1]  # a stop run's others are parts of its first
    systems = [name for name in scores[tasks[0]] if task_columns(unit, tasks[0], name)[1] in header]
    require(systems, f"{path}: not a table of predictions in UTF-8, as stopnet wrote it.")
    system = system or metrics.get("default") or (systems[0] if len(systems) == 1 else "")
    advice = f"Name one of {', '.join(systems)}, as in {folder}:{systems[-1]}."
    require(system, f"{folder}: does not say which system is its default. {advice}")
    require(system in systems, f"{folder}: has no predictions of a system {system!r}. {advice}")
    about = _ABOUT_FRAMES if unit == "frames" else (*_ABOUT_TOKENS, *(name for name in LABEL_EDGES if name in header))
    pairs = {task: task_columns(unit, task, system) for task in tasks}
    columns = _read_columns(path, [*about, *(name for pair in pairs.values() for name in pair)])
    run = Run(
        folder,
        system,
        metrics,
        about={name: columns[name] for name in about},
        truth={task: columns[true] for task, (true, _) in pairs.items()},
        predicted={task: columns[said] for task, (_, said) in pairs.items()},
    )
    _check_against_metrics(run)
    return run
