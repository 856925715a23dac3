"""A recording's tracks are cached in a binary file beside its result, since they are too many for JSON."""

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from stopnet.acoustics.tracks import Tracks
from stopnet.measuring.requested.vowel_tracks import VowelSpan, VowelTracks
from stopnet.runtime.files import write_bytes
from stopnet.study.store.folder import HIDDEN, Study
from stopnet.study.store.records import KnownRecording, Result


def tracks_file(known: KnownRecording, result: Result) -> str:
    """Return the file's path inside the folder. It has the result's key, so that no kill pairs it with another's."""
    return f"{HIDDEN}/cache/{known.number}-tracks-{result.key[:16]}.safetensors"


def write_tracks(study: Study, known: KnownRecording, result: Result, tracks: VowelTracks) -> None:
    owners = [speaker.owner for speaker in result.speakers]
    spans = [(owners.index(span.owner), span.start, span.end, len(frames)) for span, frames in tracks.items()]
    frames = np.concatenate([np.empty((0, len(Tracks._fields)), np.float32), *tracks.values()])
    content = save({"spans": np.array(spans, np.int64).reshape(-1, 4), "frames": frames})
    write_bytes(study.directory / tracks_file(known, result), content)


def read_tracks(study: Study, known: KnownRecording, result: Result) -> VowelTracks:
    """Return the cached tracks. A damaged file is deleted, so that the next run measures its recording again."""
    path = study.directory / tracks_file(known, result)
    try:
        saved = load_file(path)
    except (FileNotFoundError, SafetensorError):
        path.unlink(missing_ok=True)
        return {}
    speakers, starts, ends, frame_counts = saved["spans"].T
    owners = [result.speakers[number].owner for number in speakers]
    spans = map(VowelSpan, owners, starts.tolist(), ends.tolist())
    return dict(zip(spans, np.split(saved["frames"], frame_counts.cumsum()), strict=False))
