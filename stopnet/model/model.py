"""The one thing that is saved, loaded and exported."""

from collections.abc import Iterable
from typing import Any, cast

import torch
from torch import Tensor, nn

from stopnet.corpus.identity import Speaker, merge_speakers
from stopnet.features.protocols import FrameFrontEnd, SegmentFrontEnd
from stopnet.phonetics.articulation import CONTINUA
from stopnet.runtime.errors import require

KINDS = ("stops", "frames", "landmarks")


class Classifier(nn.Module):
    """Waveforms to calibrated logits `(..., classes)`. Column k is the value `labels[k]` of the task `tasks[k]`."""

    temperatures: Tensor

    def __init__(
        self, front_end: nn.Module, head: nn.Module, labels: dict[str, list[str]], temperatures: Tensor
    ) -> None:
        super().__init__()
        self.front_end = front_end
        self.head = head
        self.labels = [name for names in labels.values() for name in names]
        self.tasks = [task for task, names in labels.items() for _ in names]
        self.register_buffer("temperatures", temperatures)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        return self.head(self.front_end(waveforms, lengths)) / self.temperatures


class Model(nn.Module):
    """A front end and its named heads. It starts in eval mode.

    Args:
        kind: `stops`, `frames` or `landmarks`.
        heads: Each system's head, from the front end's features to the scores of all tasks side by side.
        default: The system that calling the model uses.
        labels: Each task's classes, in the order of the scores.
        trained_on: Everyone whom training or tuning heard.
        settings: How the input is prepared: for stops, the interval and the level rule.
        temperatures: The calibration of each head's tasks.
        extra_heads: By task, the heads of further tasks. Calling the model leaves them out, and `classifier` gives one.
        extra_labels: The classes of each of those.

    Example:
        >>> model = stopnet.load("stops")
        >>> logits = model(torch.randn(2, 3120), torch.tensor([3120, 3120]))
        >>> model.probabilities(logits)["place"].shape
        torch.Size([2, 3])
    """

    def __init__(
        self,
        kind: str,
        front_end: nn.Module,
        heads: dict[str, nn.Module],
        default: str,
        labels: dict[str, list[str]],
        trained_on: Iterable[Speaker] = (),
        settings: dict[str, Any] | None = None,
        temperatures: dict[str, list[float]] | None = None,
        extra_heads: dict[str, nn.Module] | None = None,
        extra_labels: dict[str, list[str]] | None = None,
    ) -> None:
        super().__init__()
        require(kind in KINDS and default in heads, f"A model is of {', '.join(KINDS)}, and has its default head.")
        self.kind = kind
        self.front_end = front_end
        self.heads = nn.ModuleDict(heads)
        self.default = default
        self.labels = labels
        self.trained_on = merge_speakers(trained_on)
        self.settings = settings or {}
        self.extra_heads = nn.ModuleDict(extra_heads)
        self.extra_labels = extra_labels or {}
        uncalibrated = {name: [1.0] * len(labels) for name in heads} | {task: [1.0] for task in self.extra_labels}
        self.temperatures = {name: (temperatures or {}).get(name, ones) for name, ones in uncalibrated.items()}
        self.version = "unsaved"  # identifies the saved weights
        self.eval()

    @property
    def segment_front_end(self) -> SegmentFrontEnd:
        return cast(SegmentFrontEnd, self.front_end)

    @property
    def frame_front_end(self) -> FrameFrontEnd:
        return cast(FrameFrontEnd, self.front_end)

    # A frame-wise model is itself a `FrameFrontEnd`, so that it can be scanned over a recording.

    @property
    def sets(self) -> dict[str, int]:
        return dict(zip(self.labels, self.classes, strict=True))

    @property
    def window(self) -> int:
        return self.segment_front_end.window if self.kind == "stops" else self.frame_front_end.window

    @property
    def hop(self) -> int:
        return self.frame_front_end.hop

    @property
    def margin(self) -> int:
        return self.frame_front_end.margin

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def classes(self) -> list[int]:
        return [len(names) for names in self.labels.values()]

    @property
    def speakers(self) -> list[str]:
        """The names of everyone whom training or tuning heard."""
        return [speaker.name for speaker in self.trained_on]

    def add_speakers(self, speakers: Iterable[Speaker]) -> None:
        self.trained_on = merge_speakers([*self.trained_on, *speakers])

    def was_trained_on(self, speaker: Speaker) -> bool:
        return any(speaker.is_same(known) for known in self.trained_on)

    def classifier(self, system: str | None = None) -> Classifier:
        """One system or extra task as a module. It shares this model's weights, and its training or eval mode."""
        system = system or self.default
        heads = {**self.heads, **self.extra_heads}
        require(system in heads, f"This model has no system {system!r}. It has {', '.join(heads)}.")
        labels = self.labels if system in self.heads else {system: self.extra_labels[system]}
        pairs = zip(self.temperatures[system], labels.values(), strict=True)
        temperatures = torch.tensor([value for value, classes in pairs for _ in classes], device=self.device)
        classifier = Classifier(self.front_end, heads[system], labels, temperatures)
        classifier.training = self.training
        return classifier

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        """`(batch, samples)` and `(batch,)` to the default head's calibrated logits, `(batch, [frames,] classes)`."""
        return self.classifier()(waveforms, lengths)

    def by_task(self, logits: Tensor) -> dict[str, Tensor]:
        return dict(zip(self.labels, logits.split(self.classes, dim=-1), strict=True))

    def probabilities(self, logits: Tensor) -> dict[str, Tensor]:
        """Each task's probabilities. A landmark model's channels are independent events."""
        parts = self.by_task(logits)
        return {task: part.sigmoid() if self.kind == "landmarks" else part.softmax(-1) for task, part in parts.items()}

    def continuous(self, logits: Tensor) -> dict[str, Tensor]:
        """Vowel `height` and `backness` as log-odds between the extremes, from their own tasks where there are any."""
        parts = self.by_task(logits)
        scores = {}
        for name, (source, low, high) in CONTINUA.items():
            task = name if name in parts else source
            values = self.labels.get(task, [])
            if low in values and high in values:
                scores[name] = parts[task][..., values.index(high)] - parts[task][..., values.index(low)]
        return scores
