"""What Lightning is given to learn: modules, their data and a loss."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from stopnet.corpus.utterance import MS
from stopnet.heads.combine import Parallel
from stopnet.training.augment import Augmentation
from stopnet.training.examples import MARGIN, Examples
from stopnet.training.recipe import Runtime, Schedule
from stopnet.training.tiles import has_fast_bfloat16

Criterion = Callable[[Tensor, Tensor], Tensor]  # scores and targets to each task's loss, averaged over the rows


@dataclass(frozen=True)
class CrossEntropy:
    classes: list[int]
    temperature: float = 1.0
    smoothing: float = 0.0

    def __call__(self, scores: Tensor, targets: Tensor) -> Tensor:
        losses = [
            nn.functional.cross_entropy(part, own, ignore_index=-1, reduction="sum", label_smoothing=self.smoothing)
            for part, own in zip((scores / self.temperature).split(self.classes, dim=1), targets.T.long(), strict=True)
        ]
        return torch.stack(losses) / len(scores)


class Lesson(nn.Module):
    """`forward(rows)` gives the mean loss of some rows, and `size` rows make an epoch.

    `identity` is whatever else sets this lesson apart, for naming its checkpoint.
    """

    head: Any
    size: int
    identity: object

    def parts(self) -> list[nn.Module]:
        """The modules that stop early on their own."""
        return [self]

    def validate(self) -> Tensor | None:
        """Each part's loss on held-out speakers, if there are any."""
        return None

    def learn(self, schedule: Schedule, runtime: Runtime, description: str, epochs: int | None = None) -> int:
        """Train for the schedule's epochs, or only its first `epochs`. Keep the best weights; return their epoch."""
        from stopnet.training.learner import teach  # Lightning takes seconds to import, and many runs never need it

        return teach(self, schedule, runtime, description, epochs)

    def move_data(self, device: torch.device) -> None:
        for name, value in list(vars(self).items()):
            if isinstance(value, Examples | Tensor):
                setattr(self, name, value.to(device))


class HeadLesson(Lesson):
    """A head on fixed features, to which Gaussian `noise` of these deviations `(size,)` is added."""

    def __init__(
        self, head: nn.Module, rows: Examples, validation: Examples, criterion: Criterion, noise: Tensor | None = None
    ) -> None:
        super().__init__()
        self.head, self.rows, self.validation, self.criterion, self.noise = head, rows, validation, criterion, noise
        self.size, self.identity = len(rows), (rows.features, rows.targets, rows.rows, validation.rows, noise)

    def parts(self) -> list[nn.Module]:
        return list(self.head.parts) if isinstance(self.head, Parallel) else [self]

    def forward(self, rows: Tensor) -> Tensor:
        batch = self.rows[rows]
        inputs = batch.inputs()
        if self.noise is not None:
            inputs = torch.addcmul(inputs, torch.randn_like(inputs), self.noise)
        return self.criterion(self.head(inputs), batch.truth).sum()

    def validate(self) -> Tensor | None:
        if not len(self.validation):
            return None
        losses = self.criterion(
            self.validation.score(self.head, getattr(self, "front_end", None)), self.validation.truth
        )
        return losses if isinstance(self.head, Parallel) else losses.sum(0, keepdim=True)


def _fast(device: torch.device, enabled: bool = True) -> torch.autocast:
    return torch.autocast("cpu", torch.bfloat16, enabled and has_fast_bfloat16(device))


class ClipLesson(HeadLesson):
    """A front end and its head together, on augmented segments. With `reduced`, a CPU may use bfloat16."""

    def __init__(
        self,
        front_end: nn.Module,
        head: nn.Module,
        rows: Examples,
        validation: Examples,
        criterion: Criterion,
        augmentation: Augmentation,
        reduced: bool = False,
    ) -> None:
        super().__init__(head, rows, validation, criterion)
        self.front_end, self.augmentation, self.reduced = front_end, augmentation, reduced
        self.identity = self.identity, augmentation

    def forward(self, rows: Tensor) -> Tensor:
        batch, jitter = self.rows[rows], self.augmentation.jitter
        assert batch.clips is not None
        waveforms, lengths = (table[batch.rows] for table in batch.clips.segments)
        longest = waveforms.shape[1] - 2 * MARGIN
        length = -(-waveforms.shape[1] * 5 // 3200) * 800  # room to slow down
        source = self.augmentation.source_length(length)
        stretched = self.augmentation(nn.functional.pad(waveforms, (0, source - waveforms.shape[1])), length)
        starts = (lengths * length // source - lengths) // 2 + MARGIN + torch.randint_like(lengths, -jitter, jitter + 1)
        index = (starts[:, None] + torch.arange(longest, device=rows.device)).clamp(0, length - 1)
        with _fast(rows.device, self.reduced):
            scores = self.head(self.front_end(stretched.gather(1, index), lengths - 2 * MARGIN))
        return self.criterion(scores.float(), batch.truth).sum()


class CropLesson(Lesson):
    """A frame-wise network on random, augmented crops of `audio` `(samples,)`.

    `targets` has a row for each millisecond, and `silence` is the row for crops that are replaced by noise alone.
    """

    def __init__(
        self,
        front_end: Any,
        head: nn.Module,
        audio: Tensor,
        targets: Tensor,
        silence: Tensor,
        criterion: Criterion,
        augmentation: Augmentation,
        crop: int = 16000,
    ) -> None:
        super().__init__()
        self.front_end: Any = front_end
        self.head, self.audio, self.targets, self.silence = head, audio, targets, silence
        self.criterion, self.augmentation, self.crop = criterion, augmentation, crop
        self.size, self.identity = max(len(audio) // crop, 1), (audio, targets, augmentation, crop)

    def forward(self, rows: Tensor) -> Tensor:
        source, device = self.augmentation.source_length(self.crop), rows.device
        last = max(len(self.audio) - source, 0) // MS
        starts = ((rows * self.crop + torch.randint_like(rows, self.crop)) // MS) % (last + 1)
        audio = self.audio if last else nn.functional.pad(self.audio, (0, source))
        muted = torch.rand(len(rows), 1, device=device) < 0.03
        waveforms = self.augmentation(audio.unfold(0, source, MS)[starts] * ~muted, self.crop)
        with _fast(device):
            scores = self.head(self.front_end(waveforms, torch.full_like(rows, self.crop)))
        times = torch.arange(scores.shape[1], device=device) * self.front_end.hop + self.front_end.window // 2
        index = (starts[:, None] + (times * (source / self.crop / MS)).round().long()).clamp(max=len(self.targets) - 1)
        targets = torch.where(muted[:, :, None], self.silence, self.targets[index])
        return self.criterion(scores.float().flatten(0, 1), targets.flatten(0, 1)).sum()
