"""What an exported file computes: its module, examples of its input, and the description that it carries."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from stopnet.audio.units import SAMPLE_RATE
from stopnet.export.recording_input import AtOneLandmark, AtTwoLandmarks
from stopnet.features.names import feature_names
from stopnet.model.model import Model
from stopnet.runtime.errors import require
from stopnet.tokens.spans import Span

PARTS = ("features", "classifier")
INPUTS = ("segments", "recording")
_SILENCE = slice(2400, 3200)  # samples


def padded_batch(rows: int, samples: int) -> tuple[Tensor, Tensor]:
    """Return seeded noise `(rows, samples)` with a stretch of digital silence, and a length for each row."""
    waveforms = torch.randn(rows, samples, generator=torch.Generator().manual_seed(0))
    waveforms[:, _SILENCE] = 0
    return waveforms, samples - 170 * torch.arange(rows)


@dataclass(frozen=True)
class Interface:
    """A `part` of a `model`, with the head of one `system`, and the kind of input that it `takes`."""

    model: Model
    part: str = "features"
    system: str | None = None
    takes: str = "segments"

    def __post_init__(self) -> None:
        require(self.part in PARTS and self.takes in INPUTS, f"Cannot export {self.part!r} for {self.takes!r}.")
        require(
            self.takes == "segments" or self.model.kind == "stops",
            f"--input recording is for stop models. A model of {self.model.kind} already takes whole recordings.",
        )

    @property
    def _span(self) -> Span:
        return Span.heard_by(self.model)

    @property
    def inputs(self) -> list[str]:
        """The names of the arguments of `forward`, in order."""
        if self.takes == "segments":
            return ["waveforms", "lengths"]
        return ["waveform", *(f"{landmark}s" for landmark in dict.fromkeys(self._span.landmarks))]

    def module(self) -> nn.Module:
        classifier = self.model.classifier(self.system)
        module = classifier if self.part == "classifier" else classifier.front_end
        if self.takes == "segments":
            return module
        kind = AtOneLandmark if self._span.has_one_length else AtTwoLandmarks
        return kind(module, self._span, self.model.segment_front_end)

    def example(self, rows: int, samples: int) -> tuple[Tensor, ...]:
        """Return arguments for `forward` that give so many `rows`. The longest waveform has so many `samples`."""
        waveforms, lengths = padded_batch(rows, samples)
        if self.takes == "segments":
            return waveforms, lengths
        landmarks = [lengths // 2, lengths][: len(self.inputs) - 1]
        return waveforms[0].clone(), *landmarks

    def _column_names(self) -> list[str]:
        if self.part == "classifier":
            classifier = self.model.classifier(self.system)
            return [f"{task}_{label}" for task, label in zip(classifier.tasks, classifier.labels, strict=True)]
        return feature_names(self.model.front_end)

    def description(self) -> dict[str, Any]:
        """Return the contents of `stopnet.json`."""
        model = self.model
        about: dict[str, Any] = {"kind": model.kind, "version": model.version, "settings": model.settings}
        about |= {"inputs": self.inputs, "sample_rate": SAMPLE_RATE, "window": model.window}
        if model.kind == "stops":
            about |= {"hop": None, "first_frame_time": None}
        else:
            about |= {"hop": model.hop, "first_frame_time": model.window // 2 / SAMPLE_RATE}
        about["features"] = self._column_names()
        if self.part == "classifier":
            classifier = model.classifier(self.system)
            about |= {"labels": classifier.labels, "tasks": classifier.tasks}
        return about
