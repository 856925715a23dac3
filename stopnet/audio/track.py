"""This module opens an audio file with FFmpeg, through PyAV, and reads its header and its packets."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import av
from av.container import InputContainer

from stopnet.audio import containers
from stopnet.audio.resampling import RATES
from stopnet.audio.units import SAMPLE_RATE
from stopnet.runtime.errors import StopnetError, require

LONGEST_HOURS = 30

# FFmpeg also reads playlists and URLs. It gets an open file, no protocol, and only formats that hold their own audio.
_FORMATS = "wav,w64,flac,nistsphere,aiff,au,caf,voc,ircam,iff,pvf,avr,sds,wve,wv,ogg,mp3,aac,mov,matroska,asf,amr"
_OPEN_OPTIONS = {"format_whitelist": _FORMATS, "protocol_whitelist": "none", "max_probe_packets": "1"}
# PyAV 18 refuses tags that are not UTF-8 unless it is told otherwise. 19 reads them, and no longer has this argument.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
_ESTIMATED = ("aac", "amr", "voc", "caf", "w64")  # formats whose duration FFmpeg works out from the file's size
_SIZED = ("wav", "w64", "aiff", "au", "caf", "nistsphere")  # formats whose header says where the audio ends
_SHORTEST_EXCESS = 0.1  # seconds beyond that end, under which bytes are taken for padding
_PCM_PACKET = 24 * 1024  # bytes a channel: whole samples at any depth


def check_duration(name: Path | str, seconds: float) -> None:
    limit = f"{LONGEST_HOURS} hours, which is the most that stopnet reads"
    require(seconds <= 3600 * LONGEST_HOURS, f"{name}: lasts over {limit}. Cut it into parts.")


class Packet(NamedTuple):
    """A packet of encoded audio, and the byte of its file at which it starts."""

    content: av.Packet
    position: int


def _skipped_samples(packet: av.Packet) -> int | None:
    if not packet.has_sidedata("skip_samples"):
        return None
    return int.from_bytes(bytes(packet.get_sidedata("skip_samples"))[:4], "little")


def _end_seconds(packet: av.Packet) -> float:
    return ((packet.pts or 0) + (packet.duration or 0)) * float(packet.time_base or 0)


class Track:
    """The first audio track of an open file. Use `open_track` to get one. Reading its `packets` fills in the rest.

    Attributes:
        first_byte: The position in the file at which the audio starts.
        skipped: The samples that the container has FFmpeg drop at the start, if it says.
        others_end: The seconds that any other track reaches, such as a video's.
        is_cut: Whether the file's bytes show that it ends before its audio does.
        has_stale_header: Whether audio goes on past the end that the header states.
    """

    def __init__(self, path: Path, file: BinaryIO, container: InputContainer) -> None:
        require(container.streams.audio, f"{path}: holds no audio.")
        self.path = path
        self.file = file
        self.container = container
        self.format = container.format.name.partition(",")[0]
        self.stream = container.streams.audio[0]
        self.codec = self.stream.codec_context
        require(self.codec is not None, f"{path}: not readable as audio (its codec is unknown).")
        require(self.rate in RATES, f"{path}: {self.rate} Hz is outside 4 to 768 kHz.")
        self.is_pcm = self.codec.name.startswith("pcm") and self.format in _SIZED
        self.first_byte = 0
        self.skipped: int | None = None
        self.others_end = 0.0
        self.is_cut = False
        self.has_stale_header = False

    def _opus_field(self, start: int, end: int) -> int:
        header = self.codec.extradata if self.codec.name == "opus" else None
        return int.from_bytes((header or b"")[start:end], "little")

    @property
    def rate(self) -> int:
        """The rate of the recording. Opus always decodes at 48 kHz, and notes the original rate in its header."""
        original = self._opus_field(12, 16)
        return original if original in RATES else self.codec.sample_rate

    @property
    def pre_skip(self) -> int:
        """The samples of delay that an Opus header states, and 0 for any other codec."""
        return self._opus_field(10, 12)

    @property
    def is_alone(self) -> bool:
        """Whether the file holds only this track, apart from any cover picture."""
        pictures = sum(bool(each.disposition & av.stream.Disposition.attached_pic) for each in self.container.streams)
        return len(self.container.streams) == 1 + pictures

    @property
    def stated_seconds(self) -> float | None:
        """The duration that the file itself states, if it does. An MP3 does only in a header that delays its start."""
        has_none = self.format in _ESTIMATED or (self.format == "mp3" and not self.container.start_time)
        has_none |= self.format == "matroska" and bool(self.stream.duration)  # A track has only an estimated one.
        return None if has_none or not self.container.duration else self.container.duration / av.time_base

    def _pcm_seconds(self, size: int) -> float:
        return 8 * size / self.codec.bit_rate if self.is_pcm and self.codec.bit_rate else 0.0

    @property
    def may_outlast_its_header(self) -> bool:
        return self._pcm_seconds(containers.file_size(self.file)) > (self.stated_seconds or 0) + _SHORTEST_EXCESS

    def check_length(self) -> None:
        """Refuse a recording that is too long, without decoding it."""
        check_duration(self.path, max(self.stated_seconds or 0, self._pcm_seconds(containers.file_size(self.file))))
        estimate = (self.container.duration or 0) / av.time_base
        if self.stated_seconds is None and not 0 < estimate <= 3600 * LONGEST_HOURS:
            with open_track(self.path) as again:
                start = (self.container.start_time or 0) / av.time_base
                for packet in again._demuxed():
                    check_duration(self.path, _end_seconds(packet.content) - start)

    def _demuxed(self) -> Iterator[Packet]:
        last = None
        is_from_the_start = not self.first_byte
        try:
            for content in self.container.demux():
                if content.size and content.stream.index != self.stream.index:
                    self.others_end = max(self.others_end, _end_seconds(content))
                elif content.size:
                    if last is None and is_from_the_start:
                        self.first_byte = content.pos or 0
                        self.skipped = _skipped_samples(content)
                    last = Packet(content, content.pos or (last.position if last else 0))
                    yield last
        except av.InvalidDataError:
            self.is_cut = True
        if last and is_from_the_start:
            self.is_cut |= containers.is_cut(self.file, self.format, self.first_byte, last.content.is_corrupt)

    def _mp3_frames(self) -> Iterator[Packet]:
        """Yield MP3 frames without leading stray bytes. FFmpeg joins those to the next frame, and then loses both."""
        sync = b""  # Every frame starts with these two bytes, until another kind of MP3 is joined on.
        previous_start = b""
        for packet in self._demuxed():
            content = bytes(packet.content)
            if not sync or (content[:2] == previous_start and content[0] == 0xFF):
                sync = content[:2]
            previous_start = content[:2]
            start = content.find(sync)
            if start == 0:
                yield packet
            elif start > 0:
                yield Packet(av.Packet(content[start:]), packet.position + start)

    def _past_any_header(self) -> Iterator[Packet]:
        end = None
        for packet in self._demuxed():
            end = packet.position + packet.content.size
            yield packet
        end = end or containers.empty_header_end(self.file)
        size = containers.file_size(self.file)
        is_long = self._pcm_seconds(size - end) >= _SHORTEST_EXCESS
        if is_long and containers.holds_audio_from(self.file, self.format, end):
            self.has_stale_header = True
            step = _PCM_PACKET * self.codec.channels
            for position in range(end, size, step):
                yield Packet(av.Packet(containers.bytes_at(self.file, position, step)), position)

    def packets(self) -> Iterator[Packet]:
        """Yield, in order, every packet that may hold audio."""
        if self.format == "mp3":
            return self._mp3_frames()
        return self._past_any_header() if self.is_pcm else self._demuxed()


class _File(io.BufferedReader):
    """A file whose failed seeks return -1, as FFmpeg expects after a damaged header. PyAV would print each error."""

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        try:
            return super().seek(offset, whence)
        except OSError:
            return -1


@contextmanager
def open_track(path: Path) -> Iterator[Track]:
    """Open a local file. FFmpeg's errors, there or while it is read, become errors that name the file."""
    with _File(io.FileIO(path)) as file:
        require(file.peek(1), f"{path}: holds no audio.")
        options = dict(_OPEN_OPTIONS)
        if file.peek(12)[8:12] == b"WAVE":  # A WAV takes time for each byte that is probed, and for each packet.
            options["max_size"] = str(min(max(path.stat().st_size // 256, 4096), 65536))
        try:
            with av.open(file, "r", container_options=options, **_ANY_TAGS) as container:
                yield Track(path, file, container)
        except av.FFmpegError as error:
            containers.check_index(path, file)
            raise StopnetError(f"{path}: not readable as audio ({error.strerror}).") from None


def expected_length(path: Path) -> int:
    """Return about how many samples a recording has at 16 kHz, from its header. Failing that, use its size."""
    with suppress(Exception), open_track(path) as track:  # Decoding will say what is wrong with the file.
        if track.container.duration and not track.may_outlast_its_header:
            return round(track.container.duration / av.time_base * SAMPLE_RATE)
    return path.stat().st_size // 2 if path.is_file() else 0
