"""The one decoder: from a detector's output and what is known of each stop, to a table of their times and doubts."""

from dataclasses import dataclass

import torch
from torch import Tensor

from stopnet.audio.units import MS
from stopnet.landmarks.constraints import Columns, Constraints
from stopnet.landmarks.decisions import after_previous_bursts, decide_bursts, decide_voicing
from stopnet.landmarks.detector import DetectorOutput
from stopnet.landmarks.doubts import calibration_cues, open_questions, plain_doubts
from stopnet.landmarks.evidence import gather_evidence
from stopnet.landmarks.settings import DecoderSettings
from stopnet.landmarks.table import LandmarkTable

DOUBTS = ("burst outside its label", "another burst before it", "unclear voicing", "narrow band", "damaged audio")


@dataclass(frozen=True)
class StopTable(Columns):
    """Each field is `(stops,)` on the CPU. Times are float64 samples on the timeline, and NaN where there is none.

    Args:
        burst: The user's, or else the sharpest rise of energy near the detector's. An unreleased stop has none.
        voicing_onset: Before the burst, if the stop is prevoiced.
        voicing_after: Where voicing follows the release.
        closure_start: Only where it can be heard.
        closure_voicing: The share of the closure that is voiced.
        start: Of the closure, or of the burst where the closure cannot be heard.
        end: Of the release.
        likeliest_burst: The detector's own best guess, even at a stop that has no burst. Stop models learn from these.
        likeliest_release_end: The same, for the release's end.
        likeliest_closure_start: The same, for the closure's start.
        burst_probability: That there is a burst there.
        voiced_probability: That it is a voiced stop's.
        closure_probability: That the closure starts there.
        sonorant_probability: That a sonorant follows.
        doubts: `(stops, len(DOUBTS))`: what is plainly wrong with each stop.
        cues: `(stops, len(CUES))`: what bears on the probability that its VOT is right.
        open_questions: `(stops, len(QUESTIONS))`: those that no mark of the user's has answered.
    """

    burst: Tensor
    voicing_onset: Tensor
    voicing_after: Tensor
    closure_start: Tensor
    closure_voicing: Tensor
    start: Tensor
    end: Tensor
    likeliest_burst: Tensor
    likeliest_release_end: Tensor
    likeliest_closure_start: Tensor
    burst_probability: Tensor
    voiced_probability: Tensor
    closure_probability: Tensor
    sonorant_probability: Tensor
    doubts: Tensor
    cues: Tensor
    open_questions: Tensor

    @property
    def landmarks(self) -> LandmarkTable:
        """The best guesses. There, the voicing onset is the release's end."""
        return LandmarkTable.of(
            self.likeliest_burst, voicing_onset=self.likeliest_release_end, voicing_offset=self.likeliest_closure_start
        )


def decode(output: DetectorOutput, constraints: Constraints, settings: DecoderSettings) -> StopTable:
    """The stop that best fits each constraint.

    Example:
        >>> audio = Audio.open(SAMPLE / "dr2-faem0" / "sx222.flac")
        >>> output = detect(stopnet.load("landmarks"), Timeline([audio]))
        >>> label = Constraints.in_labels(torch.tensor([[8520.0, 10460.0]]).double())
        >>> stops = decode(output, label, DecoderSettings())
        >>> round(float(stops.burst) / 16000, 2), round(float(stops.voicing_onset) / 16000, 2)
        (0.58, 0.65)
    """
    if not len(constraints):
        return decode(output, Constraints.at_bursts(torch.zeros(1).double()), settings)[:0]
    found = gather_evidence(output, constraints, settings)
    bursts = decide_bursts(found, constraints, output.timeline, settings)
    found = after_previous_bursts(output, found, constraints, bursts, settings)
    voicing = decide_voicing(found, constraints, bursts, settings)
    released = bursts.released
    start = found.heard_closure.fmin(bursts.sharp)
    next_start = start.roll(-1).maximum(found.burst + settings.same_burst * MS)
    end = found.release_end.where(~bursts.overruns, next_start)

    margin = settings.loss_margin * MS
    earliest = constraints.label_start.fmin(start.where(released, torch.nan)).fmin(voicing.onset).fmin(found.burst)
    last = constraints.label_end.fmax(end.where(released, torch.nan)).fmax(found.burst)
    doubts = plain_doubts(output.timeline, found, constraints, bursts, voicing, settings)
    doubts["damaged audio"] = output.timeline.touches_untrusted(earliest - margin, last + margin)
    return StopTable(
        burst=bursts.time,
        voicing_onset=voicing.onset,
        voicing_after=voicing.after_release,
        closure_start=found.heard_closure,
        closure_voicing=found.voiced_share.where(released, torch.nan),
        start=start,
        end=end,
        likeliest_burst=found.burst,
        likeliest_release_end=found.release_end,
        likeliest_closure_start=found.closure_start,
        burst_probability=bursts.probability,
        voiced_probability=found.voiced_probability,
        closure_probability=found.closure_probability,
        sonorant_probability=found.sonorant_probability,
        doubts=torch.stack([doubts[reason] for reason in DOUBTS], dim=1),
        cues=calibration_cues(found, constraints, bursts, voicing),
        open_questions=open_questions(constraints, settings),
    )
