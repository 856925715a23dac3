"""Audio of any rate, depth and channel count, read as mono at 16 kHz."""

import copy
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from stopnet.audio import glottograph, praat
from stopnet.audio.clock import Clock
from stopnet.audio.decoding import Decoder
from stopnet.audio.dropouts import find_dropouts
from stopnet.audio.gaps import Damage
from stopnet.audio.resampling import RATES, resample_array
from stopnet.audio.samples import Samples
from stopnet.audio.track import check_duration, open_track
from stopnet.audio.units import SAMPLE_RATE
from stopnet.runtime.errors import require

SUFFIXES = (
    *(".wav", ".flac", ".sph", ".nist", ".aiff", ".aif", ".aifc", ".au", ".snd", ".caf", ".w64", ".rf64", ".bwf"),
    *(".voc", ".sf", ".wv", ".ogg", ".oga", ".opus", ".mp3", ".m4a", ".m4b", ".aac", ".wma", ".amr", ".awb", ".3ga"),
    *(".mka", ".weba", ".mp4", ".m4v", ".mov", ".3gp", ".webm", ".mkv", ".wmv"),
)
MOST_CHANNELS = 64
_MOST_COMPARED = 4000  # frames, spread over a recording, by which its channels are compared


class Signal(Protocol):
    """A source from which spans of mono audio at 16 kHz can be read."""

    def centred(self, start: int, end: int) -> Tensor:
        """Return samples `[start, end)` less the recording's DC offset, with zeros where there is no recording."""


class Audio:
    """A recording decoded once, for exact random access to one channel or to the mix of its microphones.

    Attributes:
        length: The number of samples at 16 kHz.
        rate: The recording's original sample rate, in Hz.
        lost: The start and the end of each stretch whose audio is missing, or is not to be trusted.
        dropouts: The start and the end of each stretch in which a recorder wrote zeros.
        microphones: The channels that do not come from a glottograph, counted from 1.
        clock: The timeline against which its labels are checked.
        fits_praat: Whether Praat opens its file with the same times.
        keeps_time: Whether its file's timestamps agree with its samples.
        weights: The weight of each channel in the mono signal that is read.

    Example:
        >>> import numpy as np
        >>> from stopnet.audio.audio import Audio
        >>> audio = Audio.from_array("tone", np.sin(np.arange(44100) / 9), 44100)
        >>> audio.channel(1).centred(0, 16000).shape
        torch.Size([16000])
    """

    def __init__(self, name: str, samples: Samples, rate: int, damage: Damage | None = None) -> None:
        self.name = name
        self.rate = rate
        self.damage = damage or Damage()
        self.lost = sorted([*self.damage.doubtful_spans(), *samples.unreadable])
        self.dropouts = [] if self.lost else find_dropouts(samples)
        if silences := self.damage.silences():
            check_duration(name, samples.length / SAMPLE_RATE + sum(gap.seconds for gap in self.damage.gaps))
            samples = Samples(name, samples.with_silences(silences))
        self._samples = samples
        self.length = samples.length
        self.channels = samples.channels
        self.clock = Clock(self.length, self.damage.is_cut)
        self.fits_praat = False
        self.keeps_time = False
        self.tracks = 1
        self.chosen: int | None = None
        self.microphones = self._find_microphones()
        self.weights = self._mix_weights()

    def _find_microphones(self) -> list[int]:
        everything = range(1, self.channels + 1)
        if self.channels == 1 or self.length < glottograph.FRAME:
            return list(everything)
        hop = max(glottograph.FRAME // 2, self.length // _MOST_COMPARED)
        starts = range(0, self.length - glottograph.FRAME + 1, hop)
        frames = np.stack([self._samples.read(start, start + glottograph.FRAME).T for start in starts], axis=1)
        others = glottograph.find_glottographs(frames)
        return [number for number in everything if number - 1 not in others] or list(everything)

    def _mix_weights(self) -> np.ndarray:
        """Return an equal weight for every microphone, negated for one that would cancel the loudest."""
        used = np.array([number in self.microphones for number in range(1, self.channels + 1)])
        covariance = self._samples.covariance
        opposed = covariance[(covariance.diagonal() * used).argmax()] < 0
        return (np.where(opposed, -1, 1) * used / used.sum()).astype(np.float32)

    @classmethod
    def open(cls, path: Path, channel: int | None = None) -> "Audio":
        with open_track(path) as source:
            source.check_length()
            decoder = Decoder(source)
            samples = Samples(str(path), decoder.blocks())
            audio = cls(str(path), samples, source.rate, decoder.damage())
            audio.clock = Clock(audio.length, audio.damage.is_cut, decoder.praat_clock(audio.damage.gaps))
            audio.fits_praat = praat.opens_alike(source, audio.clock.duration) and not audio.damage
            audio.keeps_time = decoder.keeps_time() and not audio.damage and not audio.lost
            audio.tracks = len(source.container.streams.audio)
        return audio.channel(channel)

    @classmethod
    def from_array(cls, name: str, samples: np.ndarray | Tensor, rate: int) -> "Audio":
        """Read an array `(samples,)`, or one with channels on its shorter axis. Integers span their type's range."""
        require(rate in RATES, f"{name}: sample_rate={rate} is not a whole number from 4 to 768 kHz.")
        if isinstance(samples, Tensor):
            samples = samples.detach().cpu()
            samples = (samples.float() if samples.is_floating_point() else samples).numpy()
        require(samples.dtype.kind in "fiu", f"{name}: samples must be real numbers, not {samples.dtype}.")
        require(samples.ndim in (1, 2), f"{name}: expected samples, or channels of samples, not {samples.shape}.")
        require(samples.size, f"{name}: holds no audio.")
        scale = 1 if samples.dtype.kind == "f" else 2.0 ** (1 - 8 * samples.itemsize)
        columns = np.atleast_2d(samples).astype(np.float32) * np.float32(scale)
        if columns.shape[0] < columns.shape[1]:
            columns = columns.T
        require(columns.shape[1] <= MOST_CHANNELS, f"{name}: has more than {MOST_CHANNELS} channels.")
        return cls(name, Samples(name, resample_array(columns, int(rate))), int(rate))

    def channel(self, number: int | None) -> "Audio":
        """Return the recording as heard on one channel, counted from 1. With None, return it unchanged."""
        if number is None:
            return self
        require(1 <= number <= self.channels, f"{self.name}: has {self.channels} channel(s), so no channel {number}.")
        single = copy.copy(self)
        single.chosen = number
        single.weights = np.eye(self.channels, dtype=np.float32)[number - 1]
        return single

    @property
    def untrusted(self) -> list[tuple[int, int]]:
        """Return the `lost` stretches, the `dropouts`, and the second after the end of a file that is cut short."""
        return [*self.lost, *self.dropouts, *([(self.length, self.length + SAMPLE_RATE)] if self.damage.is_cut else [])]

    @property
    def notices(self) -> list[str]:
        """Return what the user should know about this audio, apart from its rate."""
        missing = self.lost or self.dropouts
        notices = [f"{self.name}: {self.damage.describe(missing)}"] if missing else []
        duration = f"{self.length / SAMPLE_RATE:.2f} s"
        if self.damage.is_cut:
            notices.append(f"{self.name}: truncated: the file ends at {duration}, before its audio does.")
        if self.damage.has_stale_header:
            notices.append(f"{self.name}: its header is stale, as after a recorder's crash. All {duration} are read.")
        if self.tracks > 1:
            notices.append(f"{self.name}: has {self.tracks} audio tracks, and only the first is read.")
        for number in range(1, self.channels + 1):
            if number not in self.microphones and self.chosen in (None, number):
                outcome = "but you chose it" if self.chosen else "so it is left out"
                notices.append(f"{self.name}: channel {number} is like a glottograph (EGG), {outcome}.")
        return notices

    def read(self, start: int, end: int, offset: float = 0.0) -> Tensor:
        """Return samples `[start, end)` less `offset`, with zeros beyond either end of the recording."""
        samples = np.zeros(end - start, np.float32)
        first = max(start, 0)
        last = min(end, self.length)
        if first < last:
            block = self._samples.read(first, last)
            mixed = block[:, 0] if self.channels == 1 else np.einsum("tc,c->t", block, self.weights)
            np.subtract(mixed, np.float32(offset), out=samples[first - start : last - start])
        return torch.from_numpy(samples)

    def centred(self, start: int, end: int) -> Tensor:
        """Return the same samples as `read`, less the recording's DC offset."""
        return self.read(start, end, float(self._samples.means @ self.weights))

    def frame_powers(self, frame: int) -> np.ndarray:
        """Return the mean square of each run of `frame` samples. The last frame is padded with zeros."""
        end = -(-self.length // frame) * frame
        step = 1000 * frame
        blocks = (self.centred(start, min(start + step, end)).numpy() for start in range(0, end, step))
        return np.concatenate([np.square(block).reshape(-1, frame).mean(1) for block in blocks])


def band_notice(name: Path | str, rate: int) -> str | None:
    if rate >= SAMPLE_RATE:
        return None
    return f"{name}: sampled at {rate} Hz, so it lacks the burst's band from {rate // 2} to 8000 Hz."


def probe(path: Path) -> tuple[Clock, int]:
    """Return a recording's clock and original rate. The file is decoded only if its header cannot give them."""
    with open_track(path) as source:
        source.check_length()
        seconds = source.stated_seconds
        if seconds and source.is_alone and source.format != "mp3" and not source.may_outlast_its_header:
            return Clock(round(seconds * SAMPLE_RATE)), source.rate
    audio = Audio.open(path)
    return audio.clock, audio.rate


def read_audio(path: Path, channel: int | None = None) -> Tensor:
    """Return a whole recording as `(samples,)` float32 at 16 kHz."""
    audio = Audio.open(path, channel)
    return audio.read(0, audio.length)
