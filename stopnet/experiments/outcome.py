"""What a pipeline returns, and the four files that it becomes."""

import platform
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from stopnet import __version__
from stopnet.files import write_csv, write_json
from stopnet.model.model import Model
from stopnet.model.storage import FILE_NAME, save_model
from stopnet.report.page import Section, print_table, write_page
from stopnet.report.scores import Scores


@dataclass
class Outcome:
    """`details` go into `metrics.json` beside the scores. The first of `sections` is also printed."""

    corpus: str
    lead: str
    scores: Scores
    sections: list[Section]
    details: dict[str, Any] = field(default_factory=dict)
    header: Sequence[str] = ()
    predictions: Iterable[Iterable[Any]] = ()
    model: Model | None = None
    unknown_labels: Counter[str] = field(default_factory=Counter)

    @property
    def metrics(self) -> dict[str, Any]:
        return {"corpus": self.corpus, "scores": self.scores, **self.details}

    def write(self, directory: Path, title: str, device: torch.device, about: dict[str, Any]) -> None:
        """`metrics.json` comes last, so a folder that has one is complete."""
        if self.model:
            save_model(self.model, directory / FILE_NAME)
        if self.header:
            write_csv(directory / "predictions.csv", self.header, self.predictions)
        if self.unknown_labels:
            write_csv(directory / "unknown_labels.csv", ["label", "count"], self.unknown_labels.most_common())
        write_page(directory / "report.html", title, self.lead, self.sections)
        versions = {"stopnet": __version__, "python": platform.python_version()}
        versions |= {name: version(name) for name in ("torch", "torchaudio", "lightning", "numpy")}
        name = torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"
        write_json(directory / "metrics.json", {**about, **self.metrics, "versions": versions, "device": name})
        print_table(self.sections[0])
