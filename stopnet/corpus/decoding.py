"""Decoding audio with FFmpeg, through PyAV, into blocks of samples at 16 kHz."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from stopnet.corpus import containers
from stopnet.corpus.utterance import SAMPLE_RATE
from stopnet.errors import StopnetError, require

RATES = range(4000, 768001)
BLOCK = 20 * SAMPLE_RATE

# FFmpeg also reads playlists and URLs. It gets an open file, no protocol, and only formats that hold their own audio.
_FORMATS = "wav,w64,flac,nistsphere,aiff,au,caf,voc,ircam,iff,pvf,avr,sds,wve,wv,ogg,mp3,aac,mov,matroska,asf,amr"
_OPEN_OPTIONS = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
_FILTER_OPTIONS = {"filter_size": "64", "kaiser_beta": "9", "cutoff": "1"}  # flat to about 7.3 kHz
_AMR_DELAYS = {"amrnb": 40 / 8000, "amrwb": 95 / 16000}  # seconds
_AMR_PAUSE_BYTES = 7  # a packet this small stands for 20 ms without speech


def resample(frames: Iterable[av.AudioFrame]) -> Iterator[np.ndarray]:
    """Frames of any rate and depth, as float32 blocks `(samples, channels)` at 16 kHz."""
    resampler = av.AudioResampler("flt", rate=SAMPLE_RATE, frame_size=BLOCK, options=_FILTER_OPTIONS, threads=1)
    for frame in itertools.chain(frames, [None]):
        for block in resampler.resample(frame):
            yield block.to_ndarray().reshape(block.samples, -1)


def resample_array(samples: np.ndarray, rate: int) -> Iterator[np.ndarray]:
    """As `resample`, for float32 `samples` `(samples, channels)` at `rate` Hz."""

    def frames() -> Iterator[av.AudioFrame]:
        for start in range(0, len(samples), BLOCK):
            interleaved = np.ascontiguousarray(samples[start : start + BLOCK]).reshape(1, -1)
            frame = av.AudioFrame.from_ndarray(interleaved, "flt", f"{samples.shape[1]} channels")
            frame.sample_rate = rate
            yield frame

    return resample(frames())


class AudioFile:
    """The first audio track of an open file. Use `open_audio` to get one."""

    def __init__(self, path: Path, file: BinaryIO, container: InputContainer) -> None:
        require(container.streams.audio, f"{path}: holds no audio.")
        self.path = path
        self.file = file
        self.container = container
        self.tracks = len(container.streams.audio)
        self.stream = container.streams.audio[0]
        self.codec = self.stream.codec_context
        require(self.codec is not None, f"{path}: not readable as audio (its codec is unknown).")
        require(self.rate in RATES, f"{path}: {self.rate} Hz is outside 4 to 768 kHz.")
        self._removed_samples = self.codec.delay  # what the container has FFmpeg skip; opening the codec resets it
        self._delay = 0.0

    def _opus_field(self, start: int, end: int) -> int:
        return int.from_bytes((self.codec.extradata or b"")[start:end], "little")

    @property
    def rate(self) -> int:
        """The rate of the recording. Opus always decodes at 48 kHz, and notes the original rate in its header."""
        if self.codec.name == "opus" and self._opus_field(12, 16) in RATES:
            return self._opus_field(12, 16)
        return self.codec.sample_rate

    def _remaining_delay(self, packet: av.Packet, frame: av.AudioFrame) -> float:
        """Seconds by which the first decoded `frame`, from `packet`, would make the audio late. Negative is early.

        Most files state their encoder's delay, and FFmpeg removes it. These are the known cases in which it does not.
        """
        name = self.codec.name
        if name == "opus":
            return (self._opus_field(10, 12) - self._removed_samples) / frame.sample_rate
        if name == "aac" and b"Lavc" in bytes(packet)[:32]:  # FFmpeg's encoder signs the frame that primes it
            return frame.samples / frame.sample_rate
        if name in ("wmav1", "wmav2") and self.container.metadata.get("encoder", "").startswith("Lavf"):
            return -frame.samples / frame.sample_rate
        return _AMR_DELAYS.get(name, 0.0)

    def _decode(self, packet: av.Packet) -> list[av.AudioFrame]:
        if self.codec.name in _AMR_DELAYS and 0 < packet.size < _AMR_PAUSE_BYTES:  # FFmpeg cannot decode these
            rate = self.codec.sample_rate
            pause = av.AudioFrame.from_ndarray(np.zeros((1, rate // 50), np.float32), self.codec.format.name, "mono")
            pause.sample_rate = rate
            return [pause]
        return self.codec.decode(packet)

    def _frames(self) -> Iterator[av.AudioFrame]:
        """Every frame in order, and then an error if the file should have held more."""
        extent = containers.Extent()
        shape = None
        for packet in self.container.demux():
            extent.add(packet)
            if packet.stream.index != self.stream.index:
                continue
            try:
                frames = self._decode(packet)
            except av.InvalidDataError:
                is_tag = bytes(packet).startswith((b"ID3", b"TAG"))  # as between MP3s that were joined
                extent.ends_unreadable = shape is not None and not is_tag  # junk before the audio is harmless
                continue
            for frame in frames:
                if shape is None:
                    shape = (frame.sample_rate, frame.layout.nb_channels)
                    self._delay = self._remaining_delay(packet, frame)
                if extent.ends_unreadable and packet.size:
                    raise StopnetError(f"{self.path}: damaged: its audio breaks at {extent.decoded:.2f} s.")
                if shape != (frame.sample_rate, frame.layout.nb_channels):
                    raise StopnetError(f"{self.path}: its rate or channels change at {extent.decoded:.2f} s.")
                extent.decoded += frame.samples / frame.sample_rate
                frame.pts = None
                yield frame
        require(shape, f"{self.path}: holds no audio.")
        containers.check_whole(self.path, self.file, self.container, extent)

    def blocks(self) -> Iterator[np.ndarray]:
        """The whole track as float32 blocks `(samples, channels)` at 16 kHz, with its codec's delay removed."""
        blocks = resample(self._frames())
        for first in itertools.islice(blocks, 1):
            delay = round(self._delay * SAMPLE_RATE)
            yield first[delay:] if delay >= 0 else np.pad(first, [(-delay, 0), (0, 0)])
        yield from blocks


@contextmanager
def open_audio(path: Path) -> Iterator[AudioFile]:
    """Open a local file. FFmpeg's errors, there or while it is read, become errors that name the file."""
    with path.open("rb") as file:
        require(file.peek(1), f"{path}: holds no audio.")
        # A WAV takes time for each byte that is probed, and then for each packet that is read.
        packet_bytes = min(max(path.stat().st_size // 256, 4096), 65536)
        options = _OPEN_OPTIONS | {"max_probe_packets": "1", "max_size": str(packet_bytes)}
        try:
            with av.open(file, "r", container_options=options, metadata_errors="replace") as container:
                yield AudioFile(path, file, container)
        except av.FFmpegError as error:
            containers.check_index(path, file)
            raise StopnetError(f"{path}: not readable as audio ({error.strerror}).") from None
