"""A `LightningDataModule` for each kind of data: feature rows, clips of stops, and crops of running speech.

The data lies on the training device, and each batch is gathered and augmented there in one piece.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import replace

import torch
from lightning import LightningDataModule
from torch import Tensor, nn

from stopnet.audio.units import MS
from stopnet.training.augment import Augmentation
from stopnet.training.batches import EpochOrder, FixedBatches, ShuffledBatches, padded_size
from stopnet.training.examples import MARGIN, Examples
from stopnet.training.labelled_audio import LabelledAudio
from stopnet.training.mixture import Mixture
from stopnet.training.module import SEEDS_A_RUN
from stopnet.training.tasks import Batch

_MUTED = 0.03  # the share of crops that are noise alone
_LONGEST_LEAD = 20  # ms before an onset at which a crop starts
_CLIP_STEP = 800  # samples: clips are stretched in lengths that keep FFTs quick


class TrainingData(LightningDataModule, ABC):
    """What the data modules share: batches of one size, shuffled anew each epoch and shared among the devices.

    Args:
        sizes: The numbers of training and of validation examples.
        batch: Examples in a step at most, over all devices together.
        mixture: Each example's corpus and each corpus's weight. With one, examples are drawn with replacement.
    """

    def __init__(self, sizes: tuple[int, int], batch: int, seed: int, mixture: Mixture | None) -> None:
        super().__init__()
        self.training_size, self.validation_size = sizes
        self.batch = batch
        self.seed = seed
        self.mixture = mixture
        self.device = torch.device("cpu")

    @property
    def identity(self) -> object:
        """All the data and its settings, for the key of a checkpoint."""
        return self.batch, self.mixture

    def move_to(self, device: torch.device) -> None:
        self.device = device

    @abstractmethod
    def training_batch(self, indices: Tensor) -> Batch:
        """The training examples with these `indices` `(batch,)`, after any augmentation."""

    def setup(self, stage: str) -> None:
        if self.trainer:
            self.move_to(self.trainer.strategy.root_device)

    def epoch_order(self) -> EpochOrder:
        processes = self.trainer.world_size if self.trainer else 1
        rank = self.trainer.global_rank if self.trainer else 0
        return EpochOrder(self.training_size, self.batch, self.seed * SEEDS_A_RUN, self.mixture, processes, rank)

    def train_dataloader(self) -> ShuffledBatches:
        return ShuffledBatches(self.epoch_order(), self.training_batch, self.device)


class RowData(TrainingData):
    """Rows of fixed features. In training, Gaussian noise with the deviations `noise` `(size,)` is added to them.

    Example:
        >>> batch = next(iter(RowData(train, validation, batch=256, seed=0).train_dataloader()))
    """

    validation_batch = 4096

    def __init__(
        self,
        train: Examples,
        validation: Examples,
        batch: int,
        seed: int,
        noise: Tensor | None = None,
        mixture: Mixture | None = None,
    ) -> None:
        super().__init__((len(train), len(validation)), batch, seed, mixture)
        self.train = train
        self.validation = validation
        self.noise = noise

    @property
    def identity(self) -> object:
        return super().identity, self.train.identity, self.validation.rows, self.noise

    def move_to(self, device: torch.device) -> None:
        super().move_to(device)
        self.train = self.train.to(device)
        self.validation = self.validation.to(device)
        self.noise = None if self.noise is None else self.noise.to(device)

    def training_batch(self, indices: Tensor) -> Batch:
        rows = self.train[indices]
        inputs = rows.inputs()
        if self.noise is not None:
            draws = inputs.new_empty(padded_size(len(inputs), self.batch), inputs.shape[1]).normal_()  # as in a stack
            inputs = torch.addcmul(inputs, draws[: len(inputs)], self.noise)
        return Batch(inputs, None, rows.truth)

    def validation_batch_of(self, indices: Tensor) -> Batch:
        rows = self.validation[indices]
        return Batch(rows.inputs(), None, rows.truth)

    def val_dataloader(self) -> FixedBatches:
        indices = torch.arange(self.validation_size, device=self.device)
        return FixedBatches(indices.split(self.validation_batch) if len(indices) else (), self.validation_batch_of)


class ClipData(RowData):
    """The audio of examples that have `clips`. In training it is stretched, degraded and moved by `augmentation`."""

    validation_batch = 256

    def __init__(
        self,
        train: Examples,
        validation: Examples,
        batch: int,
        seed: int,
        augmentation: Augmentation,
        ambience: Tensor | None = None,
        mixture: Mixture | None = None,
    ) -> None:
        super().__init__(train, validation, batch, seed, mixture=mixture)
        self.augmentation = augmentation
        self.ambience = ambience

    def move_to(self, device: torch.device) -> None:
        super().move_to(device)
        self.ambience = None if self.ambience is None else self.ambience.to(device)

    @property
    def identity(self) -> object:
        return super().identity, self.augmentation, self.ambience

    def training_batch(self, indices: Tensor) -> Batch:
        examples = self.train[indices]
        assert examples.clips is not None
        waveforms = examples.clips.segments.waveforms[examples.rows]
        lengths = examples.clips.segments.lengths[examples.rows]
        width = waveforms.shape[1]
        stretched_width = math.ceil(1.25 * width / _CLIP_STEP) * _CLIP_STEP  # room to slow down
        source_width = self.augmentation.source_length(stretched_width)
        padded = nn.functional.pad(waveforms, (0, source_width - width))
        stretched = self.augmentation(padded, stretched_width, self.ambience)

        centre_moves = (lengths * stretched_width // source_width - lengths) // 2
        jitter = torch.randint_like(lengths, -self.augmentation.jitter, self.augmentation.jitter + 1)
        starts = centre_moves + MARGIN + jitter
        samples = starts[:, None] + torch.arange(width - 2 * MARGIN, device=starts.device)
        return Batch(stretched.gather(1, samples.clamp(0, stretched_width - 1)), lengths - 2 * MARGIN, examples.truth)

    def validation_batch_of(self, indices: Tensor) -> Batch:
        examples = self.validation[indices]
        assert examples.clips is not None
        return Batch(*examples.clips.exact(examples.rows), examples.truth)


class CropData(TrainingData):
    """Random, augmented crops of several corpora's audio, with a target for each frame of a network.

    Args:
        corpora: The audio of each corpus, with its targets.
        silence: The targets of a crop that is replaced by noise alone.
        frame: The network's window and hop, in samples.
        crop: Samples in an example.
        weights: Each corpus's share of the crops. By default it is its share of the audio.
        epoch_size: The crops in an epoch, where there are weights. By default they last as long as the corpora.
        ambience: Recorded noise for the augmentation, `(samples,)`.
        onsets: Times in ms of the corpora end to end, and the share of crops that start just before the next.
    """

    def __init__(
        self,
        corpora: list[LabelledAudio],
        silence: Tensor,
        frame: tuple[int, int],
        crop: int,
        batch: int,
        seed: int,
        augmentation: Augmentation,
        weights: list[float] | None = None,
        epoch_size: int | None = None,
        ambience: Tensor | None = None,
        onsets: tuple[Tensor, float] | None = None,
    ) -> None:
        self.speech = LabelledAudio.concatenate(corpora).at_least(2 * crop, silence)
        size = len(self.speech.samples) // crop
        mixture = None
        if weights:
            ends = torch.tensor([len(corpus.samples) for corpus in corpora]).cumsum(0)
            sources = torch.searchsorted(ends, (torch.arange(size) + 1) * crop).clamp(max=len(corpora) - 1)
            mixture = Mixture(sources, weights, epoch_size or size)
        super().__init__((size, 0), batch, seed, mixture)
        self.silence = silence
        self.window, self.hop = frame
        self.crop = crop
        self.ambience = ambience
        self.onsets, self.from_onset = onsets or (torch.zeros(0, dtype=torch.long), 0.0)
        self.augmentation = augmentation

    @property
    def identity(self) -> object:
        speech = self.speech.samples, self.speech.targets
        return super().identity, speech, self.crop, self.augmentation, self.ambience, self.onsets, self.from_onset

    def move_to(self, device: torch.device) -> None:
        super().move_to(device)
        self.speech = replace(
            self.speech, samples=self.speech.samples.to(device), targets=self.speech.targets.to(device)
        )
        self.silence = self.silence.to(device)
        self.onsets = self.onsets.to(device)
        self.ambience = None if self.ambience is None else self.ambience.to(device)

    def training_batch(self, indices: Tensor) -> Batch:
        source_length = self.augmentation.source_length(self.crop)
        windows = self.speech.samples.unfold(0, source_length, MS)
        starts = (indices * self.crop + torch.randint_like(indices, self.crop)) // MS
        if len(self.onsets):
            following = self.onsets[torch.searchsorted(self.onsets, starts).clamp(max=len(self.onsets) - 1)]
            moved = torch.rand(len(starts), device=starts.device) < self.from_onset
            starts = torch.where(moved, following - torch.randint_like(starts, _LONGEST_LEAD), starts)
        starts = starts % len(windows)
        muted = torch.rand(len(indices), 1, device=indices.device) < _MUTED
        waveforms = self.augmentation(windows[starts].float() * ~muted, self.crop, self.ambience)

        centres = torch.arange(0, self.crop - self.window + 1, self.hop, device=indices.device) + self.window // 2
        milliseconds = starts[:, None] + (centres * (source_length / self.crop / MS)).round().long()
        targets = self.speech.targets[milliseconds.clamp(max=len(self.speech.targets) - 1)]
        targets = torch.where(muted[:, :, None], self.silence, targets)
        return Batch(waveforms, torch.full_like(indices, self.crop), targets)
