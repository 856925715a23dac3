"""Every frame of a corpus, with its articulatory features."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from stopnet.cache import cached
from stopnet.corpus.articulation import FeatureTable
from stopnet.corpus.audio import Audio
from stopnet.corpus.noise import Noise
from stopnet.corpus.source import Corpus
from stopnet.corpus.utterance import Utterance
from stopnet.errors import require
from stopnet.evaluation.splits import number
from stopnet.features.mfcc import Context
from stopnet.features.segments import scan
from stopnet.model.registry import describe
from stopnet.progress import track
from stopnet.training.examples import Examples


@dataclass(frozen=True)
class Frames:
    """`examples` views the scored frames. For all frames, `times` are centres in samples, and `phones` table rows."""

    corpus: Corpus
    table: FeatureTable
    examples: Examples
    times: Tensor
    phones: Tensor


def without_context(front_end: Any) -> tuple[Any, int]:
    """The front end inside any context window, and that window's reach, which `Examples` gathers when needed."""
    return (front_end.frames, front_end.reach) if isinstance(front_end, Context) else (front_end, 0)


def frame_features(
    utterances: list[Utterance], front_end: Any, device: torch.device, noise: Noise | None = None
) -> tuple[Tensor, Tensor]:
    """All frames `(frames, size)` on the CPU, and each utterance's count of them."""
    parts, counts = [], []
    for utterance in track(utterances, "Frame features"):
        audio = Audio.open(utterance.path, utterance.channel)
        read = noise.over(audio) if noise else audio.centred
        chunks = [chunk.cpu() for chunk in scan(front_end, read, audio.length, device)]
        parts += chunks
        counts.append(sum(map(len, chunks)))
    require(parts, "Every recording is shorter than one frame.")
    return torch.cat(parts), torch.tensor(counts)


def label_frames(corpus: Corpus, table: FeatureTable, front_end: Any, features: Tensor, counts: Tensor) -> Frames:
    """A frame takes the phone at its centre."""
    times = [torch.arange(count) * front_end.hop + front_end.window // 2 for count in counts.tolist()]
    phones = torch.cat([table.phones_at(*pair, corpus.phones) for pair in zip(corpus.utterances, times, strict=True)])
    targets, owners = table.targets()[phones], torch.repeat_interleave(counts)
    speakers = number([utterance.speaker for utterance in corpus.utterances])[owners]
    rows = (targets >= 0).any(1).nonzero()[:, 0]
    require(len(rows), "No frame has a phone that the feature table scores.")
    return Frames(
        corpus, table, Examples(features, targets, table.labels, speakers, owners, rows), torch.cat(times), phones
    )


def read_frames(corpus: Corpus, table: FeatureTable, front_end: Any, device: torch.device) -> Frames:
    """Labelled frames, with features from the cache."""
    for utterance in corpus.utterances:  # an unknown phone is refused before the long work
        table.phones_at(utterance, torch.zeros(0, dtype=torch.long), corpus.phones)

    def compute() -> dict[str, Tensor]:
        features, counts = frame_features(corpus.utterances, front_end.to(device).eval(), device)
        return {"features": features, "counts": counts}

    audio = [(utterance.path, utterance.channel) for utterance in corpus.utterances]
    return label_frames(corpus, table, front_end, **cached(("frames", audio, describe(front_end), device), compute))
