"""Decoding a track into samples, less its codec's delay, and noting what it has lost."""

import contextlib
import functools
import itertools
from array import array
from collections.abc import Iterator
from dataclasses import replace
from statistics import median

import av
import numpy as np

from stopnet.audio import praat
from stopnet.audio.containers import ogg_page_number, xing_header
from stopnet.audio.gaps import Damage, Gap, Junk, Stamps, gaps_in_junk, gaps_in_stamps, on_its_ogg_page
from stopnet.audio.resampling import resample
from stopnet.audio.track import Track
from stopnet.audio.units import SAMPLE_RATE
from stopnet.runtime.errors import require

_UNSTAMPED = ("mp3", "aac")  # formats that are only a row of frames
_SLACK = 0.1  # seconds by which a compressed file's stated duration may be rounded up
_PCM_SLACK = 0.002
_STEADY = 50  # frames whose median stamp is steady
_DRIFT = 0.001  # seconds
_PRE_ROLL = 1  # seconds that a codec is given to settle after a seek
_LONGEST_SEEK = 12  # seconds by which a seek may land early
_LAME_DELAY = 576  # samples
_MP3_DECODER_DELAY = 529
_AMR_DELAYS = {"amrnb": 40 / 8000, "amrwb": 95 / 16000}  # seconds
_AMR_PAUSE_BYTES = 7  # a packet this small stands for 20 ms without speech


class Decoder:
    """A single-use reader of a track. Once its `blocks` are read, it can give the `damage` and the `praat_clock`."""

    def __init__(self, track: Track) -> None:
        self.track = track
        self.codec = track.codec
        self._delay = 0.0  # seconds
        self._decoded = 0.0  # seconds
        self._ends_in_failure = False
        self._stamps = Stamps()
        self._junk: list[Junk] = []
        self._frame_sizes = array("l")

    def _remaining_delay(self, packet: av.Packet, frame: av.AudioFrame) -> float:
        """Return the seconds by which the first `frame`, from `packet`, would make the audio late. Negative is early.

        Most files state their encoder's delay, and FFmpeg removes it. These are the known cases in which it does not.
        """
        name = self.codec.name
        if name == "opus" and self.track.skipped is not None:  # the container's figure replaces the codec's
            return (self.track.pre_skip - self.track.skipped) / frame.sample_rate
        if name.startswith("mp3") and self.track.skipped == _LAME_DELAY:  # FFmpeg 9 may leave the decoder's share out
            return _MP3_DECODER_DELAY / frame.sample_rate
        if name == "aac" and b"Lavc" in bytes(packet)[:32]:  # FFmpeg's encoder signs the frame that primes it
            return frame.samples / frame.sample_rate
        if name in ("wmav1", "wmav2") and self.track.container.metadata.get("encoder", "").startswith("Lavf"):
            return -frame.samples / frame.sample_rate
        return _AMR_DELAYS.get(name, 0.0)

    def _decode(self, packet: av.Packet) -> list[av.AudioFrame]:
        if self.codec.name in _AMR_DELAYS and packet.size < _AMR_PAUSE_BYTES:  # FFmpeg 8 cannot decode these
            rate = self.codec.sample_rate
            pause = av.AudioFrame.from_ndarray(np.zeros((1, rate // 50), np.float32), self.codec.format.name, "mono")
            pause.sample_rate = rate
            return [pause]
        return self.codec.decode(packet)

    def _counted(self, frame: av.AudioFrame) -> av.AudioFrame:
        self._decoded += frame.samples / frame.sample_rate
        frame.pts = None  # otherwise the resampler would follow the stamps
        return frame

    def _frames(self) -> Iterator[av.AudioFrame]:
        """Yield every frame that can be decoded, in order."""
        is_stamped = self.track.format not in _UNSTAMPED
        time_base = float(self.track.stream.time_base or 0)
        next_byte = None
        for packet, position in self.track.packets():
            try:
                frames = self._decode(packet)
            except av.FFmpegError:
                self._ends_in_failure = True
                continue
            if not is_stamped:
                if next_byte is not None and position > next_byte:
                    junk = Junk(self._decoded, len(self._frame_sizes), next_byte, position, self._ends_in_failure)
                    self._junk.append(junk)
                next_byte = position + packet.size
                count = max(len(frames), 1)  # a frame of the codec's delay gives no audio
                self._frame_sizes.extend([packet.size // count] * count)
            self._ends_in_failure = False
            for frame in frames:
                if not self._decoded:
                    self._delay = self._remaining_delay(packet, frame)
                if is_stamped and frame.pts is not None:
                    self._stamps.add(self._decoded, frame.pts * time_base, position)
                yield self._counted(frame)
        with contextlib.suppress(av.FFmpegError):
            yield from map(self._counted, self.codec.decode(None))
        require(self._decoded, f"{self.track.path}: holds no audio.")

    def blocks(self) -> Iterator[np.ndarray]:
        """Yield all the audio that can be decoded, as float32 blocks `(samples, channels)` at 16 kHz."""
        blocks = resample(self._frames())
        for first in itertools.islice(blocks, 1):
            delay = round(self._delay * SAMPLE_RATE)
            yield first[delay:] if delay >= 0 else np.pad(first, [(-delay, 0), (0, 0)])
        yield from blocks

    def keeps_time(self) -> bool:
        """Say whether the stamps lead the audio as much at the end as at the start. A live recording's stamps drift."""
        leads = np.subtract(self._stamps.time, self._stamps.decoded)
        if not len(leads):
            return True
        at_start = median(leads[:_STEADY].tolist())
        at_end = median(leads[-_STEADY:].tolist())
        return abs(at_start - at_end) < _DRIFT

    def _stamped_from_here(self, seconds: float) -> tuple[list[av.AudioFrame], float | None]:
        """Return the next `seconds` of frames, and the time at which they start by the median of their stamps."""
        time_base = float(self.track.stream.time_base or 0)
        frames: list[av.AudioFrame] = []
        starts = []
        decoded = 0.0
        for packet, _ in self.track.packets():
            for frame in self._decode(packet):
                self._delay = self._delay if self._decoded else self._remaining_delay(packet, frame)
                starts += [] if frame.pts is None else [frame.pts * time_base - decoded]
                decoded += frame.samples / frame.sample_rate
                frames.append(self._counted(frame))
            if decoded >= seconds:
                break
        return frames, median(starts) if starts else None

    @functools.cached_property
    def _first_stamp(self) -> float:
        """Return the timestamp of the audio's first sample, in seconds."""
        _, start = self._stamped_from_here(_PRE_ROLL)
        return (start or 0.0) + self._delay

    def span(self, start: int, end: int) -> np.ndarray | None:
        """Return the audio from `start` to `end` seconds, `(samples, channels)` at the codec's rate.

        Call this instead of `blocks`, on a file that `keeps_time`. It returns None if the seek fails.
        """
        stream = self.track.stream
        target = self._first_stamp + max(start - _PRE_ROLL, 0)
        self.track.container.seek(int(target / (stream.time_base or 1)), stream=stream)
        frames, stamp = self._stamped_from_here(end - start + _LONGEST_SEEK)
        rate = self.codec.sample_rate
        first = -1 if stamp is None else round((start + self._first_stamp - stamp) * rate)
        if not 0 <= first <= _LONGEST_SEEK * rate:
            return None
        to_floats = av.AudioResampler("flt")
        parts = [part.to_ndarray().reshape(part.samples, -1) for frame in frames for part in to_floats.resample(frame)]
        return np.concatenate(parts)[first : first + (end - start) * rate]

    def _shortfall(self, gaps: list[Gap]) -> float:
        """Return the seconds by which the audio and its `gaps` fall short of the stated duration, or 0 without one."""
        track = self.track
        counts_from_zero = track.format == "matroska" and self._stamps.time
        start = max(self._stamps.time[0], 0) if counts_from_zero else 0
        reached = max(start + self._decoded + sum(gap.seconds for gap in gaps), track.others_end)
        return (track.stated_seconds or reached) - reached

    def _gaps_in_junk(self) -> list[Gap]:
        frame = self.codec.frame_size / self.codec.sample_rate
        xing = xing_header(self.track.file, self.track.first_byte)
        missing = xing.frames - len(self._frame_sizes) if xing and xing.frames else None
        is_usable = missing is not None and missing >= -len(self._junk) and not self._ends_in_failure
        return gaps_in_junk(self._junk, np.asarray(self._frame_sizes), frame, missing if is_usable else None)

    def _gaps_in_ogg(self) -> list[Gap]:
        """Find an Ogg's gaps. A loss before the last page shows only in the duration, which counts Opus's delay."""
        gaps = gaps_in_stamps(self._stamps)
        shortfall = self._shortfall(gaps) - self.track.pre_skip / self.codec.sample_rate
        if shortfall > _SLACK and self._stamps.time and not self.track.is_cut:
            gaps.append(Gap(self._decoded, shortfall))
        page_number = functools.partial(ogg_page_number, self.track.file)
        return [on_its_ogg_page(gap, self._stamps, page_number) for gap in gaps]

    def damage(self) -> Damage:
        track = self.track
        if self._junk:
            gaps = self._gaps_in_junk()
        else:
            gaps = self._gaps_in_ogg() if track.format == "ogg" else gaps_in_stamps(self._stamps)
        falls_short = self._shortfall(gaps) > (_PCM_SLACK if track.is_pcm else _SLACK)
        breaks_off = self._ends_in_failure and track.stated_seconds is None and not track.is_pcm
        return Damage(
            gaps=tuple(replace(gap, at=max(gap.at - self._delay, 0.0)) for gap in gaps),
            is_cut=track.is_cut or falls_short or breaks_off,
            has_stale_header=track.has_stale_header,
        )

    def praat_clock(self, gaps: tuple[Gap, ...]) -> praat.PraatClock | None:
        """Return Praat's times if the file is an MP3, and otherwise None."""
        if self.track.format != "mp3":
            return None
        removed = (self.track.skipped or 0) + round(self._delay * self.codec.sample_rate)
        return praat.mp3_clock(self.track, self._frame_sizes, removed, list(zip(self._junk, gaps, strict=True)))
