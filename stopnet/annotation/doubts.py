"""The reasons for which a row's values cannot be trusted."""

import itertools

import torch
from torch import Tensor

from stopnet.annotation import acoustics
from stopnet.annotation.infer import Timeline
from stopnet.annotation.timed import Speech, edges_on_timeline
from stopnet.corpus.stops import Stop
from stopnet.corpus.utterance import MS
from stopnet.devices import batch_stops
from stopnet.landmarks.detector import Detections, DetectorOutput
from stopnet.landmarks.table import distance_outside
from stopnet.landmarks.voicing import ClosureVoicing

WEAK_IN_LABEL = 0.15  # the burst's probability under which it is weak, where a label says that there is a stop
WEAK_ALONE = 0.65  # the same, without labels
OUTSIDE_LABEL = 20 * MS  # which is more than an aligner usually errs by
ANOTHER_PHONES = 45 * MS  # a burst this far outside its label is not the stop's at all
CLEAR = 0.7  # the probability that a VOT's sign needs
NARROW = -38.0  # dB of the high band against the middle one


def _is_narrow(timeline: Timeline, bursts: Tensor, device: torch.device) -> Tensor:
    batches = bursts.to(device).split(batch_stops(device))
    return torch.cat([acoustics.high_band_level(timeline, batch) for batch in batches]).cpu() < NARROW


def find_doubts(
    timeline: Timeline,
    pairs: list[tuple[Speech, Stop]],
    found: Detections,
    voicing: ClosureVoicing,
    closures: Tensor,
    onsets: Tensor,
    output: DetectorOutput,
) -> list[tuple[str, ...]]:
    """Each stop's doubts. `closures` and `onsets` are where its closure and its voicing start, or NaN."""
    bursts = found.landmarks.burst
    labelled = torch.tensor([bool(stop.phone) for _, stop in pairs])
    outside = distance_outside(edges_on_timeline(pairs), bursts)
    chance = voicing.prevoiced_probability
    prevoiced = voicing.prevoiced
    contradicted = ~closures.isnan() & ((voicing.share > 0.5) != prevoiced)
    unmeasured = prevoiced & (onsets.isnan() | ~voicing.has_bar)
    unclear_sign = (chance.where(prevoiced, 1 - chance) < CLEAR) | contradicted | unmeasured
    masks = {
        "weak burst": found.burst_probability < torch.where(labelled, WEAK_IN_LABEL, WEAK_ALONE),
        "burst outside its label": labelled & (outside > OUTSIDE_LABEL),
        "unclear voicing": found.at_search_limit | (unclear_sign & (not output.convention.positive_only)),
        "narrow band": _is_narrow(timeline, bursts, output.logits.device),
    }
    return [tuple(itertools.compress(masks, row)) for row in torch.stack(list(masks.values()), dim=1).tolist()]
