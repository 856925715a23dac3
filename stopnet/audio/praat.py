"""How Praat reads audio: which files it opens, and how its times for an MP3 differ from stopnet's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO

from stopnet.audio.containers import bytes_at, xing_header
from stopnet.audio.gaps import Gap, Junk
from stopnet.audio.track import Track

# These are the codecs that Praat 6.3 opens with the same times as stopnet, keyed by a file's first four bytes.
_OPENED = {
    b"RIFF": "pcm_u8 pcm_s16le pcm_s24le pcm_s32le pcm_f32le pcm_f64le pcm_mulaw pcm_alaw",
    b"FORM": "pcm_s8 pcm_s16be pcm_s24be pcm_s32be",
    b".snd": "pcm_s8 pcm_s16be pcm_mulaw pcm_alaw",
    b"NIST": "pcm_s16le pcm_s16be",
    b"fLaC": "flac",
    b"OggS": "vorbis opus",
}
_SAME_DURATION = 0.02  # seconds
_SKIPPED = 625  # samples that Praat skips at the start of every MP3, whatever its header says
_FIRST_FRAMES = 16  # within this many frames, a cut MP3 has one that needs nothing from before the cut


def opens_alike(track: Track, duration: float) -> bool:
    """Say whether Praat opens this file with the same times as stopnet. Praat trusts the length that a file states."""
    kind = bytes_at(track.file, 0, 4)
    stated = (track.stated_seconds or 0) - track.pre_skip / track.codec.sample_rate
    is_unsized = kind == b"RIFF" and bytes_at(track.file, track.first_byte - 4, 4) in (bytes(4), b"\xff" * 4)
    is_whole = abs(stated - duration) < _SAME_DURATION and not track.container.start_time and not is_unsized
    return is_whole and track.is_alone and track.codec.name in _OPENED.get(kind, "").split()


@dataclass(frozen=True)
class PraatClock:
    """Praat's times for an MP3, in seconds.

    Args:
        lateness: How much later Praat puts a sound than stopnet does, before any gap.
        durations: The durations that Praat may give the file. It drops the last frame unless other bytes follow.
        gaps: The audio that is lost or that Praat drops. Praat closes these gaps up.
        leeway: How much later still Praat may be. After a cut, it takes a Xing header for a frame's missing data, and
            keeps that frame if it happens to decode.
    """

    lateness: float
    durations: tuple[float, ...]
    gaps: tuple[Gap, ...]
    leeway: float = 0.0


def _frames_that_need_earlier_ones(file: BinaryIO, position: int, sizes: Sequence[int]) -> int:
    """Count the frames that Praat drops after a cut or a break, because they keep data in earlier MP3 frames.

    The frames start at the byte `position`, and have these `sizes` in bytes.
    """
    held = 0  # bytes of data in the frames so far
    for count, size in enumerate(sizes[:_FIRST_FRAMES]):
        header = bytes_at(file, position, 8).ljust(8, b"\0")
        is_mpeg1 = bool(header[1] & 0x08)
        is_mono = header[3] >> 6 == 3
        header_size = 4 if header[1] & 1 else 6  # a checksum adds two bytes
        reaches_back = int.from_bytes(header[header_size : header_size + 2]) >> (7 if is_mpeg1 else 8)
        if reaches_back <= held:
            return count
        side_information = (17 if is_mono else 32) if is_mpeg1 else (9 if is_mono else 17)
        held += size - header_size - side_information
        position += size
    return 0


def mp3_clock(track: Track, sizes: Sequence[int], removed: int, breaks: Sequence[tuple[Junk, Gap]]) -> PraatClock:
    """Return Praat's times for an MP3. Praat plays a Xing header as a frame of audio, and ignores its stated delay.

    `sizes` has the bytes in each frame that was decoded from the `track`, and `removed` the samples of its delay.
    `breaks` has each run of junk, with the audio that it cost.
    """
    xing = xing_header(track.file, track.first_byte)
    cut_frames = _frames_that_need_earlier_ones(track.file, track.first_byte, sizes)
    extra_frames = bool(xing) - cut_frames
    frame = track.codec.frame_size
    rate = track.codec.sample_rate
    frames = len(sizes) + bool(xing)
    gaps = []
    for junk, gap in breaks:
        following = sizes[junk.frames_before : junk.frames_before + _FIRST_FRAMES]
        dropped = _frames_that_need_earlier_ones(track.file, junk.end, following)
        gaps.append(Gap(gap.at, gap.seconds + dropped * frame / rate))
    slack = 2 * len(gaps)  # the two decoders may count the frames beside a gap differently
    return PraatClock(
        lateness=(extra_frames * frame + removed - _SKIPPED) / rate,
        durations=tuple((count * frame - _SKIPPED) / rate for count in range(frames - 1 - slack, frames + 1 + slack)),
        gaps=tuple(gaps),
        leeway=frame / rate if xing and cut_frames else 0.0,
    )
