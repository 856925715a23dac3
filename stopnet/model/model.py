"""The one thing that is saved, loaded and exported."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from stopnet.corpus.articulation import CONTINUA
from stopnet.corpus.utterance import speaker_key
from stopnet.errors import require

KINDS = ("stops", "frames", "landmarks")


class Classifier(nn.Module):
    """Waveforms to calibrated logits `(..., classes)`. Column k is the value `labels[k]` of the task `tasks[k]`."""

    temperatures: Tensor

    def __init__(
        self, front_end: nn.Module, head: nn.Module, labels: dict[str, list[str]], temperatures: Tensor
    ) -> None:
        super().__init__()
        self.front_end, self.head = front_end, head
        self.labels = [name for names in labels.values() for name in names]
        self.tasks = [task for task, names in labels.items() for _ in names]
        self.register_buffer("temperatures", temperatures)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        return self.head(self.front_end(waveforms, lengths)) / self.temperatures


class Model(nn.Module):
    """A front end and its named heads.

    `labels` gives each task's classes, in the order of the heads' scores. `temperatures` calibrates each head's tasks.
    `speakers` are all whom fitting heard. `settings` says how the input is prepared: for stops, the interval and the
    level rule. `version` identifies the saved weights.
    """

    def __init__(
        self,
        kind: str,
        front_end: Any,
        heads: dict[str, nn.Module],
        default: str,
        labels: dict[str, list[str]],
        speakers: Sequence[str],
        settings: dict[str, Any] | None = None,
        temperatures: dict[str, list[float]] | None = None,
    ) -> None:
        super().__init__()
        require(kind in KINDS and default in heads, f"A model is of {', '.join(KINDS)}, and has its default head.")
        self.kind, self.default, self.labels, self.settings = kind, default, labels, settings or {}
        self.front_end: Any = front_end
        self.heads, self.speakers = nn.ModuleDict(heads), sorted(set(speakers))
        self.temperatures = {name: (temperatures or {}).get(name, [1.0] * len(labels)) for name in heads}
        self.version = "unsaved"
        self.eval()

    def __getattr__(self, name: str) -> Any:
        """A model has its front end's frame geometry, so that it can be scanned over a recording like one."""
        return getattr(self.front_end, name) if name in ("window", "hop", "margin") else super().__getattr__(name)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def classes(self) -> list[int]:
        return [len(names) for names in self.labels.values()]

    def heard(self, speaker: str) -> bool:
        return speaker_key(speaker) in map(speaker_key, self.speakers)

    def classifier(self, system: str | None = None) -> Classifier:
        system = system or self.default
        require(system in self.heads, f"This model has no system {system!r}. It has {', '.join(self.heads)}.")
        temperatures = [
            value for value, size in zip(self.temperatures[system], self.classes, strict=True) for _ in range(size)
        ]
        return Classifier(
            self.front_end, self.heads[system], self.labels, torch.tensor(temperatures, device=self.device)
        ).eval()

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        """`(batch, samples)` and `(batch,)` to the default head's calibrated logits, `(batch, [frames,] classes)`."""
        return self.classifier()(waveforms, lengths)

    def by_task(self, logits: Tensor) -> dict[str, Tensor]:
        return dict(zip(self.labels, logits.split(self.classes, dim=-1), strict=True))

    def probabilities(self, logits: Tensor) -> dict[str, Tensor]:
        """Each task's probabilities. A landmark model's channels are independent events."""
        squash = torch.sigmoid if self.kind == "landmarks" else nn.Softmax(-1)
        return {task: squash(part) for task, part in self.by_task(logits).items()}

    def continuous(self, logits: Tensor) -> dict[str, Tensor]:
        """Vowel `height` and `backness` as log-odds between the extremes, from their own tasks where there are any."""
        parts, scores = self.by_task(logits), {}
        for name, (source, low, high) in CONTINUA.items():
            task = name if name in parts else source
            if {low, high} <= set(names := self.labels.get(task, [])):
                scores[name] = parts[task][..., names.index(high)] - parts[task][..., names.index(low)]
        return scores
