"""Data modules that go from a corpus to batches, for a `Trainer` of your own. They read it as the experiments do."""

import copy
from abc import abstractmethod
from dataclasses import replace
from typing import Any

from lightning import LightningDataModule

from stopnet.alignment.corpora import read_corpus
from stopnet.corpus.source import Corpus, Source
from stopnet.evaluation.splits import Fold, SplitPolicy
from stopnet.experiments.frames.labelled import read_frames
from stopnet.experiments.landmarks.locate import Locator
from stopnet.experiments.settings import FrameOptions
from stopnet.experiments.stops.reading import read_tokens, token_examples, token_folds, with_features
from stopnet.features.protocols import FrameFrontEnd, SegmentFrontEnd
from stopnet.runtime.errors import require
from stopnet.tokens.frames import without_context
from stopnet.tokens.selection import Selection
from stopnet.training.augment import Augmentation
from stopnet.training.batches import FixedBatches, ShuffledBatches
from stopnet.training.data import ClipData, RowData
from stopnet.training.examples import Examples
from stopnet.training.runtime import Runtime


class CorpusData(LightningDataModule):
    """One `fold` of a corpus. Training, validation and testing share no speaker, or by the protocol `words`, no word.

    `prepare_data` computes the features into the cache, and `setup` reads and splits them. After that, `train`,
    `validation` and `test` are their `Examples`.

    Args:
        protocol: By default, the speakers are dealt into four folds.
        batch: Examples in a step of training.
    """

    train: Examples
    validation: Examples
    test: Examples

    def __init__(
        self, source: Source, protocol: SplitPolicy | None = None, fold: int = 0, batch: int = 64, seed: int = 0
    ) -> None:
        super().__init__()
        self.source = source
        self.protocol = protocol or SplitPolicy("speakers", folds=4)
        self.fold = fold
        self.batch = batch
        self.runtime = Runtime("cpu", seed=seed)

    @abstractmethod
    def _read(self, corpus: Corpus) -> tuple[Examples, Examples, list[Fold]]:
        """All its rows as for training, the same as for testing, and the folds over them."""

    def _batches(self, held_out: Examples) -> RowData:
        return RowData(self.train, held_out, self.batch, self.runtime.seed)

    def prepare_data(self) -> None:
        self._read(read_corpus(self.source, self.runtime.device))

    def setup(self, stage: str = "fit") -> None:
        for_training, for_testing, folds = self._read(read_corpus(self.source, self.runtime.device))
        require(0 <= self.fold < len(folds), f"The fold must be from 0 to {len(folds) - 1}.")
        fold = folds[self.fold]
        self.train, self.validation = for_training[fold.train], for_training[fold.validation]
        if not len(self.validation):
            self.train, self.validation = self.train.split(self.runtime.seed)
        self.test = for_testing[fold.test]

    def _on_device(self, held_out: Examples) -> RowData:
        batches = self._batches(held_out)
        batches.trainer = self.trainer
        batches.setup("fit")
        return batches

    def train_dataloader(self) -> ShuffledBatches:
        return self._on_device(self.validation).train_dataloader()

    def val_dataloader(self) -> FixedBatches:
        return self._on_device(self.validation).val_dataloader()

    def test_dataloader(self) -> FixedBatches:
        return self._on_device(self.test).val_dataloader()


class StopData(CorpusData):
    """A corpus's stops with their classes. The other arguments are those of `CorpusData`.

    Args:
        tokens: Which stops they are, and what is heard of them.
        landmarks: Where their bursts come from.
        augmentation: With one, a batch has waveforms and lengths in place of features, to train the front end on.

    Example:
        >>> data = StopData(Source("sample"), SurfaceFeatures(), batch=32)
        >>> data.setup()
        >>> next(iter(data.train_dataloader())).inputs.shape[1], data.train.labels
        (120, {'place': ['labial', 'alveolar', 'velar']})
    """

    def __init__(
        self,
        source: Source,
        front_end: SegmentFrontEnd,
        tokens: Selection | None = None,
        landmarks: Locator | None = None,
        augmentation: Augmentation | None = None,
        **arguments: Any,
    ) -> None:
        super().__init__(source, **arguments)
        self.front_end = front_end
        self.tokens = tokens or Selection()
        self.landmarks = landmarks or Locator()
        self.augmentation = augmentation

    def _read(self, corpus: Corpus) -> tuple[Examples, Examples, list[Fold]]:
        tokens = read_tokens(corpus, self.tokens, self.landmarks, self.protocol, self.runtime)
        labelled = token_examples(tokens, self.front_end.sets, self.protocol)
        front_end = _frozen(self.front_end)
        for_training, for_testing = (
            with_features(labelled, tokens, bounds, front_end, self.runtime.device, clips=bool(self.augmentation))
            for bounds in (tokens.train, tokens.test)
        )
        folds = token_folds(corpus, tokens, labelled.truth[:, 0], self.protocol, self.runtime.seed)
        return for_training, for_testing, folds

    def _batches(self, held_out: Examples) -> RowData:
        if self.augmentation is None:
            return super()._batches(held_out)
        return ClipData(self.train, held_out, self.batch, self.runtime.seed, self.augmentation)


class FrameData(CorpusData):
    """A corpus's frames with their articulatory features. The other arguments are those of `CorpusData`.

    Example:
        >>> data = FrameData(Source("sample"), Context(MFCC(), reach=3), batch=256)
        >>> data.setup()
        >>> next(iter(data.test_dataloader())).targets.shape[1], data.train.size
        (7, 273)
    """

    def __init__(
        self, source: Source, front_end: FrameFrontEnd, frames: FrameOptions | None = None, **arguments: Any
    ) -> None:
        super().__init__(source, **arguments)
        self.front_end = front_end
        self.frames = frames or FrameOptions()

    def _read(self, corpus: Corpus) -> tuple[Examples, Examples, list[Fold]]:
        base, reach = without_context(_frozen(self.front_end))
        frames = read_frames(corpus, self.frames.read_table(corpus.phones), base, self.runtime.device)
        examples = replace(frames.examples, reach=reach)
        folds = self.protocol.split_utterances(corpus.utterances, self.runtime.seed)
        return examples, examples, [fold.select(examples.utterances[examples.rows]) for fold in folds]


def _frozen(front_end: Any) -> Any:
    """A copy on the CPU in eval mode, so that one that is being trained is left as it is."""
    return copy.deepcopy(front_end).cpu().eval()
