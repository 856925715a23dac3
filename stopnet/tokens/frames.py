"""The features of every frame of some utterances."""

from typing import NamedTuple

import torch
from torch import Tensor

from stopnet.audio.noise import Noise
from stopnet.corpus.reading import by_recording
from stopnet.features.chunks import scan_whole
from stopnet.features.mfcc import Context
from stopnet.features.protocols import FrameFrontEnd
from stopnet.phonetics.utterance import Utterance
from stopnet.runtime.cache import cached, checksums
from stopnet.runtime.devices import batch_samples, in_groups
from stopnet.runtime.errors import require

_BATCHES_AT_ONCE = 4  # of audio that is decoded before it is sorted into batches


class FrameFeatures(NamedTuple):
    """All frames `(frames, size)` on the CPU, and each utterance's count of them."""

    features: Tensor
    counts: Tensor


def without_context(front_end: FrameFrontEnd) -> tuple[FrameFrontEnd, int]:
    """The front end inside any context window, and that window's reach, which is gathered later when needed."""
    return (front_end.frames, front_end.reach) if isinstance(front_end, Context) else (front_end, 0)


def frame_features(
    utterances: list[Utterance], front_end: FrameFrontEnd, device: torch.device, noise: Noise | None = None
) -> FrameFeatures:
    """From a front end that is on `device`."""
    audios = (audio for audio, run in by_recording(utterances, "Frame features") for _ in utterances[run])
    recordings = (noise.over(audio) if noise else audio for audio in audios)
    groups = in_groups(recordings, lambda recording: recording.length, _BATCHES_AT_ONCE * batch_samples(device))
    parts = [part for group in groups for part in scan_whole(front_end, group, device)]
    counts = torch.tensor([len(part) for part in parts])
    require(counts.any(), "Every recording is shorter than one frame.")
    return FrameFeatures(torch.cat(parts), counts)


def cached_frame_features(utterances: list[Utterance], front_end: FrameFrontEnd, device: torch.device) -> FrameFeatures:
    audio = checksums([utterance.path for utterance in utterances]), [utterance.channel for utterance in utterances]
    key = ("frames", audio, front_end, device)
    return FrameFeatures(**cached(key, lambda: frame_features(utterances, front_end, device)._asdict()))
