"""Tracking the vowels that corrections have moved or added."""

import torch

from stopnet.audio.excerpts import Excerpts
from stopnet.landmarks.timeline import Timeline, group_samples, group_share
from stopnet.measuring.requested.vowel_tracks import Placed, VowelTracks, span_of, track_vowels
from stopnet.runtime.devices import in_groups
from stopnet.study.store.records import Corrected, Result


def missing_tracks(
    tracks: VowelTracks, result: Result, corrected: Corrected, excerpts: Excerpts, device: torch.device
) -> VowelTracks:
    """Return the tracks that the corrected rows need, and that are not among the `tracks`."""
    needed = dict.fromkeys(span_of(each.owner, each.row) for each in corrected.applied_to(result))
    channels = {speaker.owner: speaker.channel for speaker in result.speakers}
    missing = (span for span in needed if span and span not in tracks)
    clips = ((span, *excerpts.around(span.start, span.end, channels[span.owner])) for span in missing)
    found: VowelTracks = {}
    for group in in_groups(clips, lambda clip: group_share(clip[1]), group_samples(device)):
        timeline = Timeline([audio for _, audio, _ in group])
        vowels = [
            Placed(span, offset - first, result.ceilings[span.owner])
            for (span, _, first), offset in zip(group, timeline.offsets, strict=True)
        ]
        found.update(zip((each.span for each in vowels), track_vowels(timeline, vowels, device), strict=True))
    return found
