"""A learned detector's output: the log-odds of each event and state, for every millisecond."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from stopnet.audio.units import MS
from stopnet.features.chunks import scan
from stopnet.landmarks.timeline import Timeline
from stopnet.model.model import Model
from stopnet.networks.folding import with_folded_norms
from stopnet.runtime.errors import require

# Four events, each trained as a Gaussian bump of `SPREAD` ms, and then the states between them.
CHANNELS = (
    *("voiceless burst", "voiced burst", "release end", "closure start"),
    *("release", "closure", "sonorant", "vowel", "fricative", "silence"),
)
VOICELESS, VOICED, RELEASE_END, CLOSURE_START, RELEASE, CLOSURE, SONORANT, VOWEL, FRICATIVE, SILENCE = range(10)
# The bundled detector also says where a voice bar sounds, and at a burst, whether its stop is prevoiced.
VOICING_CHANNELS = ("voice bar", "prevoiced")
VOICE_BAR, PREVOICED = range(len(CHANNELS), len(CHANNELS) + 2)
BURSTS = slice(VOICELESS, VOICED + 1)
SPREAD = 3.0
NOTHING = -30.0  # every logit where there is no recording, and in a channel that a detector lacks
_BUMP_REACH = 10  # ms on each side of an event, within which its bump lies


@dataclass(frozen=True)
class DetectorOutput:
    """The `logits` `(milliseconds, channels)` along a `timeline`, on the detector's device."""

    logits: Tensor
    timeline: Timeline

    def around(self, centres: Tensor, before: int, after: int) -> tuple[Tensor, Tensor]:
        """Times in ms `(stops, steps)` and their logits. In float64, a stop's result is the same in any batch."""
        times = centres[:, None] + torch.arange(-before, after + 1, device=centres.device)
        inside = (times >= 0) & (times < len(self.logits))
        logits = nn.functional.embedding(times.clamp(0, len(self.logits) - 1), self.logits)
        return times, logits.masked_fill_(~inside[:, :, None], NOTHING).double()

    def event_probabilities(self, centres: Tensor) -> Tensor:
        """`(stops, channels)`: the probability of each event near `centres` in ms, which is the area of its bump."""
        _, logits = self.around(centres, _BUMP_REACH, _BUMP_REACH)
        return logits.sigmoid().sum(1) / (SPREAD * math.sqrt(2 * math.pi))


@torch.no_grad()
def scan_timeline(detectors: Sequence[Model], timeline: Timeline) -> DetectorOutput:
    """Run detectors along a timeline, as they are. Each overwrites the channels that it shares with an earlier one."""
    channels = len(CHANNELS) + len(VOICING_CHANNELS)
    logits = torch.full((timeline.length // MS, channels), NOTHING, device=detectors[0].device)
    for detector in detectors:
        for recording, first, chunk in scan(detector, timeline.recordings, detector.device, repeatable=True):
            start = timeline.offsets[recording] // MS + first
            logits[start : start + len(chunk), : chunk.shape[1]] = chunk
    return DetectorOutput(logits, timeline)


def detect(detector: Model, timeline: Timeline) -> DetectorOutput:
    """Run a detector along a timeline, in its fast form for inference.

    Example:
        >>> import stopnet, torch
        >>> from stopnet.audio.audio import Audio
        >>> from stopnet.landmarks.detector import BURSTS, Timeline, detect
        >>> silence = Audio.from_array("silence", torch.zeros(16000), 16000)
        >>> output = detect(stopnet.load("landmarks"), Timeline([silence]))
        >>> bool(output.logits[:, BURSTS].max() < 0)
        True
    """
    require(detector.kind == "landmarks", f"A landmark detector is needed, but this model is for {detector.kind}.")
    return scan_timeline([with_folded_norms(detector)], timeline)
