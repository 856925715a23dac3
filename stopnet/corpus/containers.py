"""Telling a whole audio file from one that was cut short, or whose header was never finished.

FFmpeg decodes what it finds in either, and reports no error.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import av
from av.container import InputContainer

from stopnet.errors import require

_ESTIMATED = ("aac", "amr", "voc")  # formats whose duration FFmpeg works out from the file's size
_SIZED = ("wav", "w64", "aiff", "au", "caf", "nistsphere")  # formats whose header says where the audio ends
_UNKNOWN_SIZE = 0x7FFF0000  # recorders that write to a pipe declare 2 or 4 GB
_SLACK = 0.1  # seconds by which a compressed file's stated duration may be rounded up
_PCM_SLACK = 0.002
_LONGEST_OGG_PAGE = 65307


@dataclass
class Extent:
    """How far reading a file got: in seconds by its packets' times and by its decoded audio, and in bytes."""

    timed: float = 0.0
    decoded: float = 0.0
    first_byte: int | None = None
    last_byte: int = 0
    ends_mid_packet: bool = False
    ends_unreadable: bool = False

    def add(self, packet: av.Packet) -> None:
        if not packet.size:
            return
        self.ends_mid_packet = packet.is_corrupt
        if packet.pts is not None and packet.time_base is not None:
            end = packet.pts + (packet.duration or 0)
            self.timed = max(self.timed, end * packet.time_base.numerator / packet.time_base.denominator)
        if packet.pos is not None:
            self.first_byte = packet.pos if self.first_byte is None else self.first_byte
            self.last_byte = max(self.last_byte, packet.pos + packet.size)


def stated_seconds(container: InputContainer) -> float | None:
    """The duration that the file itself states, if it does. An MP3 does only in a header that delays its start."""
    name = container.format.name
    if name in _ESTIMATED or (name == "mp3" and not container.start_time) or not container.duration:
        return None
    return container.duration / av.time_base


def _bytes_at(file: BinaryIO, start: int, count: int) -> bytes:
    file.seek(max(start, 0))
    return file.read(count)


def _ogg_page_is_cut(file: BinaryIO, size: int) -> bool:
    """Voice notes lack the end-of-stream flag, so only an unfinished page shows a cut."""
    tail = _bytes_at(file, size - _LONGEST_OGG_PAGE, _LONGEST_OGG_PAGE)
    _, found, page = tail.rpartition(b"OggS\0")
    if not found or len(page) < 22:
        return True
    segments = page[21]
    return len(page) < 22 + segments + sum(page[22 : 22 + segments])


def _is_truncated(file: BinaryIO, size: int, container: InputContainer, extent: Extent) -> bool:
    name = container.format.name
    stated = stated_seconds(container)
    uncompressed = container.streams.audio[0].codec_context.name.startswith("pcm")
    slack = _PCM_SLACK if uncompressed and name in _SIZED else _SLACK
    if stated is not None and max(extent.timed, extent.decoded) < stated - slack:
        return True
    if name == "wav" and extent.first_byte is not None:
        declared = int.from_bytes(_bytes_at(file, extent.first_byte - 4, 4), "little")
        little_endian = _bytes_at(file, 0, 4) == b"RIFF"
        return little_endian and size - extent.first_byte + 1 < declared < _UNKNOWN_SIZE
    if name == "ogg":
        return _ogg_page_is_cut(file, size)
    if name == "caf" and extent.first_byte is not None:
        unknown_size = _bytes_at(file, extent.first_byte - 12, 8) == b"\xff" * 8
        return extent.ends_mid_packet and not unknown_size
    if name in ("w64", "voc"):
        return extent.ends_mid_packet
    if name == "mp3" or (name == "flac" and stated is not None):  # tags may follow the audio
        return False
    return extent.ends_unreadable


def _seconds_past_header(file: BinaryIO, size: int, container: InputContainer, extent: Extent) -> float:
    """The audio that lies beyond the end that the header states. Tags, chunks and padding are not audio."""
    if container.format.name not in _SIZED or extent.first_byte is None:
        return 0.0
    left = size - extent.last_byte
    following = _bytes_at(file, extent.last_byte, 1 << 20).lstrip(b"\0")
    if not following or following.startswith((b"ID3", b"TAG", b"APETAGEX")):
        return 0.0
    if re.match(rb"[\w ]{4}", following):
        sizes = [int.from_bytes(following[4:8], order) for order in ("little", "big")]
        if min(sizes) <= left or container.format.name == "w64":
            return 0.0
    return extent.decoded * left / (extent.last_byte - extent.first_byte)


def check_whole(path: Path, file: BinaryIO, container: InputContainer, extent: Extent) -> None:
    """Refuse a file that has been read to `extent`, if that is not all of its recording."""
    size = os.fstat(file.fileno()).st_size
    require(
        not _is_truncated(file, size, container, extent),
        f"{path}: truncated: the file ends at {extent.decoded:.2f} s, before its audio does.",
    )
    unread = _seconds_past_header(file, size, container, extent)
    advice = " To repair a copy: ffmpeg -ignore_length 1 -i FILE copy.wav" if container.format.name == "wav" else ""
    require(
        unread < _SLACK,
        f"{path}: its header is stale, as when a recorder stops suddenly: it says {extent.decoded:.2f} s, "
        f"but the file holds {extent.decoded + unread:.2f} s.{advice}",
    )


def check_index(path: Path, file: BinaryIO) -> None:
    """Give the cause for an MP4 that does not open: its index is written last, so a cut file has none."""
    if _bytes_at(file, 4, 4) != b"ftyp":
        return
    size = os.fstat(file.fileno()).st_size
    position = 0
    has_index = False
    while position < size and not has_index:
        header = _bytes_at(file, position, 16)
        box_size = int.from_bytes(header[:4])
        box_size = int.from_bytes(header[8:]) if box_size == 1 else box_size
        position += box_size or size
        has_index = header[4:8] == b"moov" and position <= size
    require(has_index, f"{path}: truncated: the file ends before the index of its audio.")
