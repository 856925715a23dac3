"""The fifth stage: from a group of decoded recordings to their rows."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from stopnet.annotation.batch import StopBatch
from stopnet.annotation.correct import correct
from stopnet.annotation.corrections import Slot
from stopnet.annotation.decode import Decoded
from stopnet.annotation.infer import Timeline, detect, frame_tables
from stopnet.annotation.measures import choose_measures
from stopnet.annotation.models import Models
from stopnet.annotation.study.folder import Study
from stopnet.annotation.study.grids import Edits
from stopnet.annotation.study.records import Row
from stopnet.annotation.study.upgrade import read_old_edits
from stopnet.annotation.timed import Speech, TimedStop, as_slots
from stopnet.annotation.timing import time_stops
from stopnet.corpus.utterance import SAMPLE_RATE
from stopnet.devices import batch_stops, in_groups
from stopnet.landmarks.detector import CHANNELS, DetectorOutput
from stopnet.threads import for_each_batch


@dataclass(frozen=True)
class Measured:
    """One recording's result, not yet saved.

    Args:
        rows: Each tier owner's rows.
        slots: What the VOT tiers will show.
        uncorrected: What they would show without corrections.
        frame_table: `(frames, columns)`, if any output needs it.
    """

    decoded: Decoded
    rows: dict[str, list[Row]]
    slots: list[Slot]
    uncorrected: list[Slot]
    edits: Edits
    frame_table: np.ndarray | None


def measure_stops(
    timeline: Timeline, speeches: Sequence[Speech], timed: Sequence[list[TimedStop]], models: Models, features: bool
) -> list[list[Row]]:
    """Each speech's rows, from its `timed` stops. With `features`, they have the surface coefficients too."""
    measures = choose_measures(models.places, features)
    names = [measure.name for measure in measures]
    pairs = [(index, stop) for index, stops in enumerate(timed) for stop in stops]

    def measure_batch(group: list[tuple[int, TimedStop]]) -> list[Row]:
        batch = StopBatch([stop for _, stop in group], [speeches[index] for index, _ in group], timeline, models)
        columns = [measure.cells(batch) for measure in measures]
        return [dict(zip(names, cells, strict=True)) for cells in zip(*columns, strict=True)]

    groups = in_groups(pairs, lambda _: 1, batch_stops(models.device))
    rows = itertools.chain(*for_each_batch(measure_batch, groups, models.device))
    return [list(itertools.islice(rows, len(stops))) for stops in timed]


def run_detectors(models: Models, timeline: Timeline) -> DetectorOutput:
    """The detector's output. One that does not know voicing gets those channels from the bundled detector."""
    output = detect(models.landmarks, timeline)
    if models.voicing is None:
        return output
    voicing = detect(models.voicing, timeline).logits[:, len(CHANNELS) :]
    return DetectorOutput(torch.cat([output.logits, voicing], dim=1), output.convention)


def _lay_out(group: Sequence[Decoded]) -> tuple[Timeline, list[dict[str, Speech]]]:
    """A timeline of every channel that a speaker needs, and each recording's speeches by their owners."""
    channels = {
        (index, utterance.channel): decoded.audio.channel(utterance.channel)
        for index, decoded in enumerate(group)
        for utterance in decoded.labels.utterances.values()
    }
    timeline = Timeline(list(channels.values()))
    offsets = dict(zip(channels, timeline.offsets, strict=True))
    speeches = [
        {
            owner: Speech(utterance, decoded.job.phones, offsets[index, utterance.channel], decoded.audio.length)
            for owner, utterance in decoded.labels.utterances.items()
        }
        for index, decoded in enumerate(group)
    ]
    return timeline, speeches


def _slots(timed: dict[str, list[TimedStop]], speeches: dict[str, Speech]) -> list[Slot]:
    return [slot for owner, stops in timed.items() for slot in as_slots(owner, stops, speeches[owner])]


def _corrected(
    timeline: Timeline,
    output: DetectorOutput,
    speeches: dict[str, Speech],
    timed: dict[str, list[TimedStop]],
    edits: Edits,
) -> dict[str, list[TimedStop]]:
    """With one speaker, every correction is theirs, even if their tier has since been given another owner."""
    corrected = {}
    for owner, speech in speeches.items():
        renamed = len(speeches) == 1 and len({correction.owner for correction in edits.corrections}) == 1
        corrections = [
            each for each in edits.corrections if each.owner == owner or (renamed and "" in (owner, each.owner))
        ]
        corrections = [each for each in corrections if each.suits(speech.utterance.channel)]
        corrected[owner] = correct(timeline, output, speech, timed[owner], corrections) if corrections else timed[owner]
    return corrected


def _overruled(decoded: Decoded, edits: Edits, uncorrected: list[Slot]) -> list[str]:
    """A notice for each correction of a stop that the user's own tier has since given other times."""
    marked = {owner for owner, utterance in decoded.labels.utterances.items() if utterance.marks is not None}
    spans = {slot.shown[:2] for slot in uncorrected if slot.shown}
    before = [each.original.vot for each in edits.corrections if each.owner in marked and each.original]
    return [
        f"{decoded.job.recording.audio}: at {vot.start / SAMPLE_RATE:.3f} s, your correction in the output TextGrid "
        "is used, and not your own tier."
        for vot in before
        if vot and vot[:2] not in spans
    ]


@torch.no_grad()
def measure(group: Sequence[Decoded], models: Models, study: Study | None) -> list[Measured]:
    """Run the networks over all of `group` at once, and then measure all its stops at once."""
    timeline, by_recording = _lay_out(group)
    speeches = [speech for owners in by_recording for speech in owners.values()]
    output = run_detectors(models, timeline)
    automatic = iter(time_stops(timeline, output, speeches))
    uncorrected = []
    corrected = []
    all_edits = []
    for decoded, owners in zip(group, by_recording, strict=True):
        timed = {owner: next(automatic) for owner in owners}
        uncorrected.append(_slots(timed, owners))
        edits = decoded.edits
        if study and any(grid.slots is None for grid in edits.grids):
            edits = read_old_edits(study, edits, decoded.previous, decoded.labels.utterances, uncorrected[-1])
        if decoded.job.options.marks:
            edits = replace(edits, notices=[*edits.notices, *_overruled(decoded, edits, uncorrected[-1])])
        all_edits.append(edits)
        corrected.append(_corrected(timeline, output, owners, timed, edits))
    del output  # an hour's is 144 MB

    features = any(decoded.job.options.features for decoded in group)
    stops = [owned for timed in corrected for owned in timed.values()]
    rows = iter(measure_stops(timeline, speeches, stops, models, features))
    framed = [study is not None and (each.job.options.frames or each.job.options.plot) for each in group]
    mixes = [each.audio.channel(each.job.options.channel) for each, wanted in zip(group, framed, strict=True) if wanted]
    tables = iter(frame_tables(models.frame_columns, mixes))
    return [
        Measured(
            decoded,
            rows={owner: next(rows) for owner in corrected[index]},
            slots=_slots(corrected[index], by_recording[index]),
            uncorrected=uncorrected[index],
            edits=all_edits[index],
            frame_table=next(tables) if framed[index] else None,
        )
        for index, decoded in enumerate(group)
    ]
