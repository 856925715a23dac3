"""Each speaker's formant ceiling, which is the frequency under which their vocal tract has five formants.

It follows from their median pitch. Choosing it by the narrowest bandwidths instead scatters a vowel's formants more.
"""

from collections.abc import Sequence

import numpy as np
import torch

from stopnet.acoustics import pitch
from stopnet.landmarks.table import as_times
from stopnet.measuring.batch import StopBatch
from stopnet.measuring.tokens import UtteranceAudio
from stopnet.runtime.grouping import grouped

_PITCHES = (120, 200, 300)  # Hz, as of a man, a woman and a young child
_CEILINGS = (5000, 5500, 7000)  # Hz, for each of those
_STEP = 250  # Hz, to which a ceiling is rounded
_MOST_VOWELS = 40  # of a speaker in one recording, whose pitch is taken
_LEAST_SHARE = 0.9  # of a ceiling that a recording's own band must reach


def ceiling_for(median_pitch: float) -> int:
    return _STEP * round(float(np.interp(median_pitch, _PITCHES, _CEILINGS)) / _STEP)


def _within_band(ceiling: int, source: UtteranceAudio) -> int:
    """Return the ceiling or the top of the recording's band, or 0 if that is too low to hold five formants."""
    top = source.audio.rate // 2
    return min(ceiling, top) if top >= _LEAST_SHARE * ceiling else 0


def _voiced_times(source: UtteranceAudio, offset: int, onsets: Sequence[float]) -> list[float]:
    """Return some samples of the timeline after which a speaker is voiced: in their vowels, or else after stops."""
    vowels = [each for each in source.utterance.phones if source.phones[each.label].kind == "vowel"]
    times = [offset + (3 * start + end) // 4 for start, end, _ in vowels if end <= source.audio.length] or onsets
    return list(times[:: len(times) // _MOST_VOWELS + 1])


def speaker_ceilings(
    sources: Sequence[UtteranceAudio], stops: StopBatch, chosen: int | None
) -> dict[UtteranceAudio, int]:
    """Return each source's ceiling in Hz, from its own recording. A user may have `chosen` one for all."""
    if chosen:
        return {source: _within_band(chosen, source) for source in sources}
    offsets = dict(zip(stops.timeline.recordings, stops.timeline.offsets, strict=True))
    timed = zip(stops.tokens, stops.table.voicing_after.tolist(), strict=True)
    by_source = grouped((pair for pair in timed if not np.isnan(pair[1])), lambda pair: pair[0].source)
    times = [_voiced_times(each, offsets[each.audio], [time for _, time in by_source[each]]) for each in sources]
    joined = as_times(time for own in times for time in own)
    pitches = pitch.f0(stops.timeline, joined.to(stops.models.device)).cpu() if len(joined) else torch.zeros(0)
    medians = [own.nanmedian().nan_to_num(_PITCHES[1]) for own in pitches.split(list(map(len, times)))]
    return {each: _within_band(ceiling_for(float(hertz)), each) for each, hertz in zip(sources, medians, strict=True)}
