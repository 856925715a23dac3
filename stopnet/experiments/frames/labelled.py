"""Every frame of a corpus, with its articulatory features."""

from dataclasses import dataclass

import torch
from torch import Tensor

from stopnet.corpus.source import Corpus
from stopnet.evaluation.splits import number
from stopnet.features.protocols import FrameFrontEnd
from stopnet.phonetics.articulation import FeatureTable
from stopnet.runtime.errors import require
from stopnet.tokens.frames import FrameFeatures, cached_frame_features
from stopnet.training.examples import Examples


@dataclass(frozen=True)
class Frames:
    """`examples` views the scored frames. For all frames, `times` are centres in samples, and `phones` table rows."""

    corpus: Corpus
    table: FeatureTable
    examples: Examples
    times: Tensor
    phones: Tensor


def label_frames(corpus: Corpus, table: FeatureTable, front_end: FrameFrontEnd, computed: FrameFeatures) -> Frames:
    """A frame takes the phone at its centre."""
    times = [torch.arange(count) * front_end.hop + front_end.window // 2 for count in computed.counts.tolist()]
    pairs = zip(corpus.utterances, times, strict=True)
    phones = torch.cat([table.phones_at(utterance, centres, corpus.phones) for utterance, centres in pairs])
    targets = table.targets()[phones]
    utterances = torch.repeat_interleave(computed.counts)
    speakers = number([utterance.speaker for utterance in corpus.utterances])[utterances]
    rows = (targets >= 0).any(1).nonzero()[:, 0]
    require(len(rows), "No frame has a phone that the feature table scores.")
    examples = Examples(computed.features, targets, table.labels, speakers, utterances, rows, front_end.sets)
    return Frames(corpus, table, examples, torch.cat(times), phones)


def read_frames(corpus: Corpus, table: FeatureTable, front_end: FrameFrontEnd, device: torch.device) -> Frames:
    """Labelled frames, with features from the cache or from a front end that is on `device`."""
    for utterance in corpus.utterances:  # an unknown phone is refused before the long work
        table.phones_at(utterance, torch.zeros(0, dtype=torch.long), corpus.phones)
    return label_frames(corpus, table, front_end, cached_frame_features(corpus.utterances, front_end, device))
