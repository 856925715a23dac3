"""The tracks through the vowel after each stop. They depend only on a `VowelSpan`, which a stop's row gives."""

from typing import NamedTuple

import numpy as np
import torch

from stopnet.acoustics.intensity import WINDOW
from stopnet.acoustics.tracks import HOP, Tracks, track_spans
from stopnet.audio.units import MS, SAMPLE_RATE, in_samples
from stopnet.landmarks.table import as_times
from stopnet.landmarks.timeline import Timeline
from stopnet.measuring.columns import Row

# Each column that changes from frame to frame, with its number of decimals and its description.
FRAME_COLUMNS = {
    "time": (6, "Seconds: the frame's centre in the recording."),
    "time_ms": (1, "From the onset of voicing after the release. Empty if the stop has none."),
    "time_normalised": (4, "From 0 at the first frame to 1 at the vowel's end."),
    "f0_hz": (1, "The pitch, if the frame is periodic."),
    "intensity_db": (1, "As in Praat, where a sample counts as a pressure in pascals."),
    **{f"f{number}_hz": (0, f"Formant {number}.") for number in (1, 2, 3)},
    **{f"b{number}_hz": (0, f"The bandwidth of formant {number}.") for number in (1, 2, 3)},
    "h1h2_db": (2, "The first harmonic's level less the second's."),
    "h1h2_corrected_db": (2, "H1-H2, corrected for the formants."),
    **{
        f"h1a{number}_corrected_db": (2, f"H1 less the strongest harmonic at F{number}, corrected for the formants.")
        for number in (1, 2, 3)
    },
    "cpp_db": (2, "Cepstral peak prominence."),
    "hnr_db": (2, "The harmonics-to-noise ratio."),
}
assert list(FRAME_COLUMNS)[3:] == list(Tracks._fields)


class VowelSpan(NamedTuple):
    """The samples of a recording from which and up to which one `owner`'s vowel is tracked."""

    owner: str
    start: int
    end: int


VowelTracks = dict[VowelSpan, np.ndarray]  # the frames of each span, `(frames, tracks)`


def _voicing_after(row: Row) -> int | None:
    return None if row["release_ms"] is None else in_samples(row["burst"]) + round(row["release_ms"] * MS)


def span_of(owner: str, row: Row) -> VowelSpan | None:
    """Return the span of a stop's vowel, if it has one. It starts with the voicing, or failing that with its label."""
    if row.get("vowel_end") is None:
        return None
    end = in_samples(row["vowel_end"])
    onset = _voicing_after(row)
    start = onset if onset is not None and onset < end else in_samples(row["vowel_start"])
    return VowelSpan(owner, start, end) if start < end else None


class Placed(NamedTuple):
    """A `span` whose recording's times lie `offset` later on a timeline, and its speaker's formant `ceiling`."""

    span: VowelSpan
    offset: int
    ceiling: int


def track_vowels(timeline: Timeline, vowels: list[Placed], device: torch.device) -> list[np.ndarray]:
    """Return the frames `(frames, tracks)` of each vowel. A frame that touches damaged audio has no values."""
    if not vowels:
        return []
    spans = as_times(offset + time for span, offset, _ in vowels for time in (span.start, span.end)).view(-1, 2)
    tracks, counts = track_spans(timeline, spans, torch.tensor([each.ceiling for each in vowels]), device)
    frames = torch.stack(tracks, dim=1)
    firsts = counts.cumsum(0) - counts
    times = (spans[:, 0] - firsts * HOP * MS).repeat_interleave(counts) + torch.arange(len(frames)) * HOP * MS
    frames[timeline.touches_untrusted(times - WINDOW * MS // 2, times + WINDOW * MS // 2)] = torch.nan
    return np.split(frames.numpy(), firsts[1:].numpy())


def frame_cells(row: Row, span: VowelSpan, frames: np.ndarray) -> np.ndarray:
    """Return a stop's values in the `FRAME_COLUMNS`, `(frames, columns)`, from the `frames` of its `span`."""
    times = span.start + HOP * MS * np.arange(len(frames))
    onset = _voicing_after(row)
    since_onset = (times - (np.nan if onset is None else onset)) / MS
    normalised = (times - span.start) / (span.end - span.start)
    return np.column_stack([times / SAMPLE_RATE, since_onset, normalised, frames])
