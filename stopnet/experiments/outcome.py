"""What a pipeline returns, and the files that it becomes."""

import platform
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import torch

from stopnet import __version__
from stopnet.model.model import Model
from stopnet.model.storage import FILE_NAME, save_model
from stopnet.report import figures
from stopnet.report.page import Section, print_sections, print_table, write_page
from stopnet.report.scores import Scores
from stopnet.runtime.files import write_bytes, write_csv, write_json
from stopnet.runtime.progress import say
from stopnet.training.history import History

METRICS = "metrics.json"
PREDICTIONS = "predictions.csv"
_TABLES = (PREDICTIONS, "metrics.csv", "unknown_labels.csv")


class Table(NamedTuple):
    header: Sequence[str]
    rows: Iterable[Iterable[Any]]


def _history_table(histories: dict[str, History]) -> Table:
    names = list(
        dict.fromkeys(name for history in histories.values() for values in history.values() for name in values)
    )
    rows = [
        [run, epoch, *(int(values[name]) if name == "step" else values.get(name) for name in names)]
        for run, history in histories.items()
        for epoch, values in history.items()
    ]
    return Table(["run", "epoch", *names], rows)


def _loss_curves(histories: dict[str, History]) -> Section:
    """A panel for each kind of run, which is the last word of its name, with a curve for each fold."""
    panels: dict[str, dict[str, list[dict[int, float]]]] = {}
    for run, history in histories.items():
        for label, metric in (("training", "train/loss"), ("validation", "val/loss")):
            if curve := {epoch + 1: values[metric] for epoch, values in history.items() if metric in values}:
                panels.setdefault(run.split()[-1], {}).setdefault(label, []).append(curve)
    text = "One curve for each gradient run. The values are in metrics.csv, and Lightning's own logs in logs/."
    return Section("Loss curves", text, image=figures.loss_curves(panels) if panels else "")


def _clear(directory: Path) -> None:
    """Leave none of an earlier run's scores or tables beside this one's."""
    (directory / METRICS).unlink(missing_ok=True)
    for name in _TABLES:
        try:
            (directory / name).unlink(missing_ok=True)
        except PermissionError:
            say(f"{directory / name} is an earlier run's. It is open in another program, so it stays.")


def _put_model_aside(directory: Path, metrics: bytes | None) -> None:
    """Move away an earlier run's model that no new one replaces, and keep any `metrics` of that run beside it."""
    if (directory / FILE_NAME).exists():
        earlier = directory / "earlier"
        earlier.mkdir(exist_ok=True)
        (directory / FILE_NAME).replace(earlier / FILE_NAME)
        if metrics is not None:
            write_bytes(earlier / METRICS, metrics)
        say(f"This run saves no model, so an earlier run's was moved to {earlier}.")


@dataclass(frozen=True)
class Outcome:
    """An experiment's results.

    Args:
        corpus: Its title.
        lead: The report's first paragraph.
        sections: Of the report. The first is also printed, and so is any that `is_printed`.
        details: What goes into `metrics.json` beside the scores.
        context: A sentence that is printed under the first section, and ends the lead.
        histories: The logs of each gradient run, by name.
    """

    corpus: str
    lead: str
    scores: Scores
    sections: list[Section]
    details: dict[str, Any] = field(default_factory=dict)
    predictions: Table | None = None
    model: Model | None = None
    context: str = ""
    unknown_labels: Counter[str] = field(default_factory=Counter)
    histories: dict[str, History] = field(default_factory=dict)

    @property
    def metrics(self) -> dict[str, Any]:
        return {"corpus": self.corpus, "scores": self.scores, **self.details}

    def write(self, directory: Path, title: str, device: torch.device, about: dict[str, Any]) -> None:
        """Write and print the results. If the model cannot be saved, all the others are kept before that is raised."""
        earlier_metrics = (directory / METRICS).read_bytes() if (directory / METRICS).is_file() else None
        _clear(directory)
        if self.model is None:
            _put_model_aside(directory, earlier_metrics)
        else:
            try:
                save_model(self.model, directory / FILE_NAME)
            except Exception as error:
                _put_model_aside(directory, earlier_metrics)
                warned = replace(self, sections=[*self.sections, Section("No model was saved", warning=str(error))])
                warned._write_results(directory, title, device, about)
                say(f"The model could not be saved. The run's other results are in {directory}")
                raise
        self._write_results(directory, title, device, about)

    def _write_results(self, directory: Path, title: str, device: torch.device, about: dict[str, Any]) -> None:
        """`metrics.json` comes last, so a folder that has one has all the run's results."""
        sections = list(self.sections)
        if self.predictions:
            write_csv(directory / PREDICTIONS, *self.predictions)
        if self.unknown_labels:
            write_csv(directory / "unknown_labels.csv", ["label", "count"], self.unknown_labels.most_common())
        if self.histories:
            write_csv(directory / "metrics.csv", *_history_table(self.histories))
            sections.append(_loss_curves(self.histories))
        write_page(directory / "report.html", title, f"{self.lead} {self.context}".strip(), sections)
        versions = {"stopnet": __version__, "python": platform.python_version()}
        versions |= {name: version(name) for name in ("torch", "torchaudio", "lightning", "numpy")}
        device_name = torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"
        write_json(directory / METRICS, {**about, **self.metrics, "versions": versions, "device": device_name})
        print_table(self.sections[0])
        if self.context:
            print(self.context, end="\n\n")
        print_sections(self.sections[1:])
