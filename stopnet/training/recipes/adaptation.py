"""Fine-tuning a detector on a laboratory's own marks of VOT."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from stopnet.audio.units import MS
from stopnet.features.level import normalise
from stopnet.landmarks import detector
from stopnet.landmarks.detector import BURSTS, SPREAD
from stopnet.landmarks.settings import DecoderSettings
from stopnet.measuring.tokens import UtteranceAudio
from stopnet.model.model import Model
from stopnet.training.augment import Augmentation
from stopnet.training.detector.voice_bars import UNKNOWN
from stopnet.training.labelled_audio import LabelledAudio
from stopnet.training.recipes.detector import TASKS, VOICING_TASKS
from stopnet.training.recipes.networks import network_precision, trainable_copy
from stopnet.training.runtime import Runtime, Schedule

CLIP = 700  # ms around each marked burst
CROP = 500  # ms in a training example
_NEAR = 30  # ms on each side of a release, in which the laboratory may differ from the detector
_END_SPREAD = 2.0  # ms: narrower than a burst's, since only its peak is read
_TIMED = [
    detector.VOICELESS,
    detector.VOICED,
    detector.RELEASE_END,
    detector.RELEASE,
    detector.SONORANT,
    detector.VOWEL,
]
_CLIPS_AT_ONCE = 32


def _bump(centre: float, spread: float) -> Tensor:
    return torch.exp(-0.5 * ((torch.arange(CLIP) - centre) / spread).square())


def _without_stops(probabilities: Tensor) -> Tensor:
    """The detector's own answers `(CLIP, channels)` as targets, but unknown near any release that it finds."""
    evidence = probabilities[:, [detector.VOICELESS, detector.VOICED, detector.RELEASE]].amax(1)
    near = nn.functional.max_pool1d(evidence[None], 2 * _NEAR + 1, 1, _NEAR)[0] > 0.1
    targets = probabilities.clone()
    targets[near.nonzero(), _TIMED] = UNKNOWN
    return targets


def _write_mark(targets: Tensor, probabilities: Tensor, burst: float, onset: float, positive_only: bool) -> None:
    """Put one mark, whose times are in ms of the clip, into its `targets`."""
    times = torch.arange(CLIP)
    near = (times > burst - _NEAR) & (times < max(burst, onset) + _NEAR)
    by_voicing = probabilities[near, BURSTS].sum(0) + 1e-6
    targets[near.nonzero(), _TIMED] = UNKNOWN
    targets[near, BURSTS] = _bump(burst, SPREAD)[near, None] * by_voicing / by_voicing.sum()
    if onset >= burst:
        targets[near, detector.RELEASE_END] = _bump(onset, _END_SPREAD)[near]
        targets[near, detector.RELEASE] = ((times >= burst) & (times < onset))[near].float()
    if positive_only or targets.shape[1] <= detector.PREVOICED:
        return
    targets[(times - burst).abs() <= 10, detector.PREVOICED] = float(onset < burst)
    if onset < burst:
        targets[(times > onset - _NEAR) & (times < onset), detector.VOICE_BAR] = 0
        targets[(times >= onset) & (times < burst), detector.VOICE_BAR] = 1


@torch.no_grad()
def _labelled_audio(model: Model, sources: Sequence[UtteranceAudio], positive_only: bool) -> LabelledAudio:
    """A clip around every mark. An unmarked stop is unknown, and all else keeps the answers that `model` gives."""
    starts = [(source, mark.burst - CLIP // 2 * MS) for source in sources for mark in source.utterance.marks or ()]
    clips = normalise(torch.stack([source.audio.centred(start, start + CLIP * MS) for source, start in starts]))
    batches = clips.to(model.device).split(_CLIPS_AT_ONCE)
    answers = [model(batch, torch.full((len(batch),), CLIP * MS, device=model.device)).sigmoid() for batch in batches]
    all_targets = []
    for (source, start), probabilities in zip(starts, torch.cat(answers).cpu(), strict=True):
        targets = _without_stops(probabilities)
        for mark in source.utterance.marks or ():
            if 0 <= mark.burst - start < CLIP * MS and mark.voicing_onset is not None:
                _write_mark(
                    targets, probabilities, (mark.burst - start) / MS, (mark.voicing_onset - start) / MS, positive_only
                )
        all_targets.append(targets)
    return LabelledAudio(clips.flatten().half(), torch.cat(all_targets).half())


@dataclass(frozen=True)
class AdaptationRecipe:
    """Trains a copy of a detector further, on clips around marks.

    Args:
        crops: In an epoch.
        passes: How often each mark is seen. The number of epochs follows from it.
        epochs: The fewest and the most.
    """

    crops: int = 640
    passes: int = 40
    epochs: tuple[int, int] = (4, 16)
    schedule: Schedule = Schedule(batch=16, rate=0.001, decay=0.01, patience=None)  # noqa: RUF009 (frozen)
    augmentation: Augmentation = Augmentation(share=0.4, room=0.2, bandwidth=0.1, snr=25.0, speed=0.1)  # noqa: RUF009

    def fit(self, start: Model, sources: Sequence[UtteranceAudio], positive_only: bool, runtime: Runtime) -> Model:
        """`sources` have marks whose signs are settled. The caller adds their speakers to the model."""
        from stopnet.training.fit import fit, make_data
        from stopnet.training.run import Run

        torch.manual_seed(runtime.seed)
        marks = sum(len(source.utterance.marks or ()) for source in sources)
        fewest, most = self.epochs
        schedule = replace(self.schedule, epochs=min(max(math.ceil(self.passes * marks / self.crops), fewest), most))
        channels = sum(start.classes)
        data = make_data(
            runtime,
            "crops",
            schedule,
            corpora=[_labelled_audio(start, sources, positive_only)],
            silence=torch.full((channels,), UNKNOWN).half(),
            frame=(start.window, start.hop),
            crop=CROP * MS,
            augmentation=self.augmentation,
            weights=[1.0],
            epoch_size=self.crops,
        )
        model = trainable_copy(start)
        model.settings |= replace(DecoderSettings.of(start), first_period=False).saved()  # the marks say where it is
        tasks = [*TASKS, *(VOICING_TASKS if channels > detector.PREVOICED else [])]
        head = model.heads[model.default]
        precision = network_precision(runtime)
        fit(Run(head, tasks, data, schedule, runtime, "detector", model.front_end, precision=precision))
        return model.to(runtime.device).eval()
