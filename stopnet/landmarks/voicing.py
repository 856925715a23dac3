"""Reading the voicing of closures from a detector that has learned it."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from stopnet.corpus.utterance import MS
from stopnet.devices import batch_stops
from stopnet.landmarks.detector import PREVOICED, VOICE_BAR, DetectorOutput

SEARCH = 450  # ms before a burst in which its voice bar is sought
_FADE = 40  # ms before a burst in which a bar may have faded
_UNHEARD_CLOSURE = 60  # ms that stand for a closure whose start cannot be heard
_SURE = 0.9
_LONGEST_LOG_ODDS = 3.0  # of any one millisecond


@dataclass(frozen=True)
class ClosureVoicing:
    """Each field is `(stops,)`, on the CPU.

    Args:
        prevoiced_probability: That a voice bar leads into the burst after a pause, or fills over half of the closure.
        prevoiced: The answer. Where the closure is known, its `share` must agree, unless that probability is high.
        has_bar: Whether any stretch before the burst is likely to be a voice bar.
        bar_start: Where the likeliest one starts, in samples. NaN if it has no start within the search.
        share: Of the closure that is voiced, from 0 to 1.
    """

    prevoiced_probability: Tensor
    prevoiced: Tensor
    has_bar: Tensor
    bar_start: Tensor
    share: Tensor


def _read(output: DetectorOutput, bursts: Tensor, closures: Tensor) -> Tensor:
    """`(stops, 4)`, from bursts and closures' starts in ms. A start of NaN is not known."""
    times, logits = output.around(bursts, SEARCH, 3)
    prevoiced = logits[:, -7:, PREVOICED].mean(1).sigmoid()
    times = times[:, :SEARCH]
    bar = logits[:, :SEARCH, VOICE_BAR]
    heard = ~closures.isnan()

    # The bar is the stretch with the most log-odds. It ends near the burst, or else inside a closure that is heard.
    sums = nn.functional.pad(bar.clamp(-_LONGEST_LOG_ODDS, _LONGEST_LOG_ODDS).cumsum(1), (1, 0))
    lowest, starts = sums[:, :-1].cummin(1)
    earliest_end = (bursts - _FADE).double().fmin((closures + bursts) / 2)
    gains = (sums[:, 1:] - lowest).masked_fill(times < earliest_end[:, None], -torch.inf)
    gain, end = gains.max(1, keepdim=True)
    step = starts.gather(1, end)
    start = times.gather(1, step)[:, 0].double()
    has_bar = gain[:, 0] > 0
    first = torch.where(heard, closures, torch.where(has_bar & (prevoiced > 0.5), start, bursts - _UNHEARD_CLOSURE))
    inside = times >= first[:, None]
    share = (bar.sigmoid() * inside).sum(1) / inside.sum(1).clamp(min=1)
    return torch.stack([prevoiced, has_bar.double(), start.where(has_bar & (step[:, 0] > 0), torch.nan), share], dim=1)


def read_voicing(output: DetectorOutput, bursts: Tensor, closure_starts: Tensor) -> ClosureVoicing:
    """For stops with these bursts and closures, in samples. A closure's start is NaN where it cannot be heard."""
    times = (torch.stack([bursts, closure_starts], dim=1).to(output.logits.device) / MS).round()
    parts = [_read(output, batch[:, 0].long(), batch[:, 1]) for batch in times.split(batch_stops(times.device))]
    probability, has_bar, start, share = torch.cat(parts).cpu().unbind(1)
    mostly_voiceless = ~closure_starts.isnan() & (share <= 0.5)
    prevoiced = probability > torch.where(mostly_voiceless, _SURE, 0.5)
    return ClosureVoicing(probability, prevoiced, has_bar > 0, start * MS, share)
