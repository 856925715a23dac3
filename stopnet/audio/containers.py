"""Checks of an audio file's raw bytes, for whether it was cut short or its header was never finished.

In both cases FFmpeg decodes what it finds, and reports no error.
"""

import os
import re
from pathlib import Path
from typing import BinaryIO, NamedTuple

from stopnet.runtime.errors import require

_UNKNOWN_SIZE = 0x7FFF0000  # recorders that write to a pipe declare 2 or 4 GB
_LONGEST_HEADER = 1 << 16
_LONGEST_MP3_FRAME = 1441
_LONGEST_OGG_PAGE = 65307


def file_size(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size


def bytes_at(file: BinaryIO, start: int, count: int) -> bytes:
    file.seek(max(start, 0))
    return file.read(count)


def ogg_page_number(file: BinaryIO, position: int) -> int:
    """Return the sequence number of the Ogg page that starts at the byte `position`."""
    return int.from_bytes(bytes_at(file, position + 18, 4), "little")


def _ogg_page_is_cut(file: BinaryIO) -> bool:
    """Say whether the last page is unfinished. Nothing else shows a cut, as voice notes lack the end-of-stream flag."""
    tail = bytes_at(file, file_size(file) - _LONGEST_OGG_PAGE, _LONGEST_OGG_PAGE)
    _, found, page = tail.rpartition(b"OggS\0")
    if not found or len(page) < 22:
        return True
    segments = page[21]
    return len(page) < 22 + segments + sum(page[22 : 22 + segments])


def is_cut(file: BinaryIO, format_name: str, first_byte: int, ends_mid_packet: bool) -> bool:
    """Say whether a file is cut short, in formats where FFmpeg's duration hides it. Audio starts at `first_byte`."""
    if format_name == "wav" and bytes_at(file, 0, 4) == b"RIFF":
        declared = int.from_bytes(bytes_at(file, first_byte - 4, 4), "little")
        return file_size(file) - first_byte + 1 < declared < _UNKNOWN_SIZE
    if format_name == "caf":
        has_unknown_size = bytes_at(file, first_byte - 12, 8) == b"\xff" * 8
        return ends_mid_packet and not has_unknown_size
    if format_name == "ogg":
        return _ogg_page_is_cut(file)
    return ends_mid_packet and format_name in ("w64", "voc")


class Xing(NamedTuple):
    """An MP3's Xing header, which fills a separate frame. `frames` is the number of frames, if it states one."""

    frames: int | None


def xing_header(file: BinaryIO, first_byte: int) -> Xing | None:
    """Return the header before an MP3's first frame of audio, if there is one. FFmpeg passes on only the duration."""
    before = bytes_at(file, first_byte - _LONGEST_MP3_FRAME, min(first_byte, _LONGEST_MP3_FRAME))
    frame = re.search(rb"\xff[\xe0-\xff].{11,36}?(?=Xing|Info|VBRI)", before, re.DOTALL)
    if frame is None:
        return None
    header = before[frame.end() :].ljust(12, b"\0")
    states_frames = not header.startswith(b"VBRI") and header[7] & 1
    return Xing(int.from_bytes(header[8:12]) if states_frames else None)


def empty_header_end(file: BinaryIO) -> int:
    """Return the byte at which audio would start, in a WAV or an AIFF whose header says that it has none."""
    chunk = re.search(rb"data.{4}|SSND.{12}", bytes_at(file, 0, _LONGEST_HEADER), re.DOTALL)
    return chunk.end() if chunk else file_size(file)


def holds_audio_from(file: BinaryIO, format_name: str, position: int) -> bool:
    """Say whether audio goes on at `position`, where the header ends it. Tags, chunks and padding are not audio."""
    following = bytes_at(file, position, 1 << 20).lstrip(b"\0")
    if not following or following.startswith((b"ID3", b"TAG", b"APETAGEX")):
        return False
    chunk_size = min(int.from_bytes(following[4:8], order) for order in ("little", "big"))
    fits = chunk_size <= file_size(file) - position or format_name == "w64"
    return not (re.match(rb"[\w ]{4}", following) and fits)


def check_index(path: Path, file: BinaryIO) -> None:
    """Refuse an MP4 that has no index, which is why it does not open. The index is written last, so a cut loses it."""
    if bytes_at(file, 4, 4) != b"ftyp":
        return
    size = file_size(file)
    position = 0
    has_index = False
    while position < size and not has_index:
        header = bytes_at(file, position, 16)
        box_size = int.from_bytes(header[:4])
        box_size = int.from_bytes(header[8:]) if box_size == 1 else box_size
        position += box_size or size
        has_index = header[4:8] == b"moov" and position <= size
    require(has_index, f"{path}: truncated: the file ends before the index of its audio.")
