"""What the detector's output and the audio show of each stop, before anything is decided."""

from dataclasses import dataclass

import torch
from torch import Tensor

from stopnet.acoustics.spectra import high_band_level
from stopnet.audio.units import MS
from stopnet.landmarks import search
from stopnet.landmarks.bursts import burst_contrast, sharpen_bursts
from stopnet.landmarks.constraints import Columns, Constraints
from stopnet.landmarks.detector import BURSTS, VOICED, DetectorOutput
from stopnet.landmarks.periods import first_periods
from stopnet.landmarks.settings import DecoderSettings
from stopnet.landmarks.voicing_checks import falls_silent
from stopnet.runtime.devices import batch_stops
from stopnet.runtime.threads import for_each_batch


@dataclass(frozen=True)
class Evidence(Columns):
    """What the searches and the audio show of each stop on its own, in float64. Times are samples, and 1 is true."""

    burst: Tensor
    sharp_burst: Tensor
    release_end: Tensor
    voicing_start: Tensor
    falls_silent: Tensor
    at_search_limit: Tensor
    closure_start: Tensor
    heard_closure: Tensor
    closure_bound: Tensor
    has_bar: Tensor
    bar_start: Tensor
    voiced_share: Tensor
    burst_probability: Tensor
    voiced_probability: Tensor
    closure_probability: Tensor
    sonorant_probability: Tensor
    prevoiced_probability: Tensor
    high_band_level: Tensor
    burst_share: Tensor
    earlier_burst: Tensor
    end_share: Tensor
    bar_start_share: Tensor
    closed: Tensor
    friction: Tensor
    contrast: Tensor


def _gather_batch(output: DetectorOutput, constraints: Constraints, settings: DecoderSettings) -> Evidence:
    """For one batch of stops, with one transfer to the detector's device and one back."""
    is_known = ~constraints.burst.isnan()
    starts = constraints.burst.where(is_known, constraints.label_start)
    ends = constraints.burst.where(is_known, constraints.label_end)
    recording_starts, _ = output.timeline.extents(starts)
    own_start = constraints.label_start.where(constraints.follows_speech, -torch.inf)
    has_gap = constraints.is_ejective & constraints.before_sonorant
    times = [starts, ends, own_start, recording_starts, constraints.previous_burst, constraints.closure_start]
    flags = [is_known.double(), has_gap.double()]
    sent_times, sent_flags = torch.stack([*times, *flags]).to(output.logits.device).split([len(times), len(flags)])
    starts, ends, own_start, recording_starts, previous_bursts, marked_closures = (sent_times / MS).round()
    *_, unrounded_closures = sent_times
    is_known, has_gap = sent_flags > 0

    releases = search.releases(output, starts.long(), ends.long(), is_known, has_gap, settings)
    bursts = releases.bursts
    burst_times = bursts.double() * MS
    release_ends = releases.ends.double() * MS
    surroundings = search.surroundings(output, bursts)
    at_burst = output.event_probabilities(bursts)
    burst_probability = at_burst[:, BURSTS].sum(1)
    closures, closure_probability = search.closure_starts(output, bursts, previous_bursts, settings)
    is_likely = (closure_probability >= settings.likely_closure) & (closures > recording_starts + settings.at_the_start)
    # Where two stops share one silence, the second's closure has no start that can be heard.
    is_anothers = closures < own_start - settings.closure_before_label
    heard = closures.double().where(is_likely & ~is_anothers, torch.nan)
    bounds = heard.where(~(is_likely & is_anothers), own_start.fmax(previous_bursts).minimum(bursts - 1))
    is_marked = ~marked_closures.isnan()
    bounds = marked_closures.minimum(bursts - 1).where(is_marked, bounds)
    prevoiced = search.prevoiced_probabilities(output, bursts)
    bars = search.voice_bars(output, bursts, bounds, previous_bursts, prevoiced, settings)
    columns = {
        "burst": burst_times,
        "sharp_burst": sharpen_bursts(output.timeline, burst_times, settings.clear_rise),
        "release_end": release_ends,
        "voicing_start": first_periods(output.timeline, release_ends, settings),
        "falls_silent": falls_silent(output.timeline, release_ends) & ~search.is_sustained(output, releases.ends),
        "at_search_limit": releases.at_limit,
        "closure_start": closures * MS,
        "heard_closure": unrounded_closures.where(is_marked, heard * MS),
        "closure_bound": bounds * MS,
        "has_bar": bars.has_bar,
        "bar_start": bars.starts * MS,
        "voiced_share": bars.voiced_share,
        "burst_probability": burst_probability.clamp(max=1),
        "voiced_probability": at_burst[:, VOICED] / (burst_probability + 1e-12),
        "closure_probability": closure_probability,
        "sonorant_probability": search.sonorant_probabilities(output, releases.ends),
        "prevoiced_probability": prevoiced,
        "high_band_level": high_band_level(output.timeline, burst_times),
        "burst_share": surroundings.burst_share,
        "earlier_burst": search.earlier_bursts(output, bursts, starts, settings),
        "end_share": releases.end_share,
        "bar_start_share": bars.start_share,
        "closed": surroundings.closed,
        "friction": surroundings.friction,
        "contrast": burst_contrast(output.timeline, burst_times),
    }
    on_cpu = torch.stack([column.double() for column in columns.values()]).cpu()
    return Evidence(**dict(zip(columns, on_cpu, strict=True)))


def gather_evidence(output: DetectorOutput, constraints: Constraints, settings: DecoderSettings) -> Evidence:
    """Return the evidence for one stop or more, which is gathered in batches."""
    size = batch_stops(output.logits.device)
    batches = [constraints[start : start + size] for start in range(0, len(constraints), size)]
    parts = for_each_batch(lambda batch: _gather_batch(output, batch, settings), batches, output.logits.device)
    return Evidence.concatenate(list(parts))
