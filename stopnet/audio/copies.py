"""A WAV with stopnet's times, for a recording that Praat cannot open or times differently."""

from pathlib import Path

import av

from stopnet.audio.audio import Audio
from stopnet.audio.resampling import BLOCK
from stopnet.audio.units import SAMPLE_RATE
from stopnet.runtime.files import atomic

_COMMENT = "A copy for Praat, made by stopnet"
_HEADER_BYTES = 256


def is_copy(path: Path) -> bool:
    """Say whether `write_copy` wrote this file. Any other file belongs to the user."""
    try:
        with path.open("rb") as file:
            return _COMMENT.encode() in file.read(_HEADER_BYTES)
    except OSError:
        return False


def write_copy(path: Path, audio: Audio) -> None:
    """Write the audio to a WAV as stopnet hears it: mono at 16 kHz, in 16 bits."""
    with atomic(path) as scratch, scratch.open("wb") as file, av.open(file, "w", "wav") as container:
        container.metadata["comment"] = _COMMENT
        stream = container.add_stream("pcm_s16le", SAMPLE_RATE, layout="mono")
        for start in range(0, audio.length, BLOCK):
            samples = audio.read(start, min(start + BLOCK, audio.length))
            frame = av.AudioFrame.from_ndarray(samples.numpy()[None], "flt", "mono")
            frame.sample_rate = SAMPLE_RATE
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
