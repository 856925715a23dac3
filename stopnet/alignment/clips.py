"""A clip is a recording that was made for one item. It is too short to show a carrier phrase, but its folder is not."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn

from stopnet.alignment.carriers import CarrierSounds, learn_carrier
from stopnet.alignment.readings import LEAST_GAIN
from stopnet.alignment.scores import ANYTHING, PAUSE, SILENT, ClassScores
from stopnet.alignment.spotting import in_steps, spot
from stopnet.alignment.vocabulary import Vocabulary
from stopnet.audio.audio import Audio
from stopnet.audio.track import expected_length
from stopnet.audio.units import SAMPLE_RATE
from stopnet.runtime.errors import StopnetError

_MOST_SPEECH = 300  # frames
_LONGEST = 10 * SAMPLE_RATE  # samples of a clip from which a carrier is learned
_MOST_CLIPS = 16  # from which it is learned
_GAP = 60  # frames of silence between two of those


def is_clip(scores: Tensor) -> bool:
    """Say whether a recording with these `scores` `(classes, frames)` has so little speech that it is a clip."""
    return int((scores[SILENT] < scores[ANYTHING]).sum()) <= _MOST_SPEECH


def _first_clips(folder: Path, suffix: str, vocabulary: Vocabulary) -> Iterator[Audio]:
    """Yield a folder's first short recordings, with at most one of those that are named after each item."""
    assert vocabulary.word_list
    named: set[int] = set()
    count = 0
    for path in sorted(each for each in folder.iterdir() if each.suffix == suffix):
        numbers = {item.number for item in vocabulary.word_list.named_by(path.stem)}
        if count < _MOST_CLIPS and not numbers & named and expected_length(path) <= _LONGEST:
            with contextlib.suppress(StopnetError, OSError):  # It is reported if it is annotated.
                yield Audio.open(path).channel(None)
                named |= numbers
                count += 1


def _with_gap(scores: Tensor) -> Tensor:
    padded = nn.functional.pad(scores, (0, _GAP), value=int(scores[:ANYTHING].min()) if scores.numel() else 0)
    padded[[SILENT, ANYTHING, PAUSE], -_GAP:] = 0
    return padded


@functools.lru_cache(4)
def _learned(folder: Path, suffix: str, changed: int, vocabulary: Vocabulary, model: ClassScores) -> CarrierSounds:
    clips = list(filter(is_clip, model.of(list(_first_clips(folder, suffix, vocabulary)))))
    if len(clips) < 2:
        return CarrierSounds()
    steps = in_steps(torch.cat(list(map(_with_gap, clips)), dim=1))
    return learn_carrier(steps, spot(steps, vocabulary.phrases_of(vocabulary.items), LEAST_GAIN).best_first())


def carrier_of_folder(clip: Path, vocabulary: Vocabulary, model: ClassScores) -> CarrierSounds:
    """Return the carrier phrase that the clips beside this one have, whether or not they are being annotated."""
    if not clip.is_file():
        return CarrierSounds()
    folder = clip.parent.resolve()
    return _learned(folder, clip.suffix, folder.stat().st_mtime_ns, vocabulary, model)
