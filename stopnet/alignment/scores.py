"""How well each broad class of phone fits each frame.

A score is a log likelihood less that of the frame's best class, so none is above 0. Scores are whole numbers, of which
`NAT` make one nat. So sums are exact, and a path does not depend on its batch.
"""

import functools
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from stopnet.features.chunks import Recording, scan
from stopnet.model.model import Model
from stopnet.networks.folding import with_folded_norms
from stopnet.phonetics.ipa import CLASS_TASK, CLASSES, SILENCE, broad_classes
from stopnet.phonetics.phones import PhoneSet
from stopnet.runtime.errors import require

NAT = 16
WINDOW = 400  # samples in a frame
HOP = 160
SILENT = CLASSES.index(SILENCE)
# Four more classes: silence or stray speech, a word whose phones are unknown, a pause that may hold a breath or a
# click, and one that no frame fits.
ANYTHING, ANY_SPEECH, PAUSE, NOTHING = range(len(CLASSES), len(CLASSES) + 4)
STRAY_COST = 1.75  # nats for a frame of speech that is no word's
_NOISE_COST = 3.0  # nats for a frame of a pause that is not silent
_FLOOR = -9.0  # so that no single frame rules a word out
_PRIOR_WEIGHT = 0.5
# Sounds that one language's letters may stand for in another's, or that the network confuses.
_NEIGHBOURS = (
    "i e, e ɛ, ɛ a, a ə, ə e, ə ɛ, ə o, ə u, ə i, u o, o a, y i, y u, y ə, i j, u w, w v, ɹ r, ɹ ə, r l, r d, r ɖ, "
    "p b, t d, k ɡ, ʈ ɖ, t ʈ, d ɖ, d ð, b v, ɡ ɣ, ts s, ts t, ts tʃ, tʃ ʃ, tʃ dʒ, dʒ ʒ, dʒ z, s z, s ʃ, ʃ ʒ, f v, "
    "x h, x ɣ, m n, n ŋ, m ŋ"
)
_NEIGHBOURS_SHARE = 0.1


def _confusions() -> Tensor:
    """`(heard, meant)`: how much each class that is heard speaks for each that is meant."""
    confusions = torch.eye(len(CLASSES))
    for pair in _NEIGHBOURS.split(", "):
        first, second = map(CLASSES.index, pair.split())
        confusions[first, second] = confusions[second, first] = _NEIGHBOURS_SHARE
    return confusions


def class_scores(logits: Tensor, log_priors: Tensor) -> Tensor:
    """`(batch, frames, classes)` and `(classes,)` to scores, which have the four more classes."""
    heard = (logits - _PRIOR_WEIGHT * log_priors).softmax(2)
    likelihoods = (heard @ _confusions().to(heard)).log()
    scores = (likelihoods - likelihoods.amax(2, keepdim=True)).clamp(min=_FLOOR)
    anything = scores[:, :, SILENT, None].clamp(min=-STRAY_COST)
    any_speech = -STRAY_COST - 0.5 - 0.4 * anything  # a little better than that in speech, and worse in silence
    pause = scores[:, :, SILENT, None].clamp(min=-_NOISE_COST)
    nothing = torch.full_like(anything, 2 * _FLOOR)
    return (NAT * torch.cat([scores, anything, any_speech, pause, nothing], dim=2)).round().short()


def knows_classes(model: Model) -> bool:
    return model.extra_labels.get(CLASS_TASK) == list(CLASSES) and (model.window, model.hop) == (WINDOW, HOP)


class ClassScores(nn.Module):
    """A frame model, giving `(batch, frames, classes)` scores for `(batch, samples)` and `(batch,)`."""

    log_priors: Tensor

    def __init__(self, model: Model) -> None:
        super().__init__()
        require(knows_classes(model), "This frame model does not know the classes of phones, so it cannot align.")
        self.classifier = with_folded_norms(model).classifier(CLASS_TASK)
        self.register_buffer("log_priors", torch.tensor(model.settings["class_shares"], device=model.device).log())
        self.sets = {"classes": NOTHING + 1}
        self.window = WINDOW
        self.hop = HOP
        self.margin = model.margin

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        return class_scores(self.classifier(waveforms, lengths), self.log_priors)

    def of(self, recordings: Sequence[Recording]) -> list[Tensor]:
        """Each recording's scores `(classes, frames)`, on the CPU."""
        counts = [max((recording.length - WINDOW) // HOP + 1, 0) for recording in recordings]
        scores = [torch.empty(NOTHING + 1, count, dtype=torch.int16) for count in counts]
        for index, first, frames in scan(
            self, recordings, self.log_priors.device, torch.device("cpu"), repeatable=True
        ):
            scores[index][:, first : first + len(frames)] = frames.T
        return scores


class PhoneClasses:
    """The numbers of the classes that each label of an alphabet passes through.

    A long phone has its first class twice, and an unknown label fits any speech.
    """

    def __init__(self, phones: PhoneSet) -> None:
        self.phones = phones
        self.of = functools.cache(self._of)

    def _of(self, label: str) -> tuple[int, ...]:
        classes = tuple(map(CLASSES.index, broad_classes(label, self.phones))) or (ANY_SPEECH,)
        return classes[:1] + classes if "ː" in self.phones.normal(label) else classes


def frame_at(sample: int) -> int:
    """The frame whose share of time starts nearest to this sample."""
    return max(round((sample - (WINDOW - HOP) / 2) / HOP), 0)


def start_of(frame: int) -> int:
    """In samples. A frame's share of time is the hop around its centre, and the first one's starts with the audio."""
    return frame * HOP + (WINDOW - HOP) // 2 if frame else 0
