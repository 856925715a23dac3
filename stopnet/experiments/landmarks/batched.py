"""Finding the landmarks of a corpus's stops many recordings at a time."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from stopnet.corpus.reading import by_recording
from stopnet.landmarks.table import LandmarkTable
from stopnet.landmarks.timeline import Timeline, group_samples, group_share
from stopnet.phonetics.utterance import Utterance
from stopnet.runtime.devices import batch_stops, in_groups

Work = Callable[[Timeline, Tensor], LandmarkTable]  # from a timeline and times `(stops, columns)` on it


def on_timelines(utterances: Sequence[Utterance], times: Tensor, work: Work, device: torch.device) -> LandmarkTable:
    """Each stop's landmarks, given its utterance and some `times` `(stops, columns)` in samples of that recording."""
    tables = []
    recordings = by_recording(utterances, "Landmarks")
    for group in in_groups(recordings, lambda pair: group_share(pair[0]), group_samples(device)):
        audios, runs = zip(*group, strict=True)
        timeline = Timeline(audios)
        counts = torch.tensor([run.stop - run.start for run in runs])
        offsets = times.new_tensor(timeline.offsets).repeat_interleave(counts)[:, None]
        table = work(timeline, times[runs[0].start : runs[-1].stop] + offsets)
        tables.append(LandmarkTable.from_matrix(table.matrix - offsets))
    return LandmarkTable.concatenate(tables)


def apply_rule(utterances: Sequence[Utterance], times: Tensor, rule: Work, device: torch.device) -> LandmarkTable:
    """As `on_timelines`, for a `rule` that works on the device of its times."""

    def work(timeline: Timeline, placed: Tensor) -> LandmarkTable:
        batches = placed.to(device).split(batch_stops(device))
        return LandmarkTable.concatenate([rule(timeline, batch) for batch in batches])

    return on_timelines(utterances, times, work, device)
