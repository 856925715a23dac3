"""Small figures that a page draws itself, as SVG. They take milliseconds, so every annotation can have a report."""

import base64
import hashlib
import io
import wave
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from stopnet.audio.audio import Signal
from stopnet.audio.units import MS, SAMPLE_RATE

WIDTH = 300  # of a panel's drawing, as in page.html
BINS = 60
CLIP_DIGITS = 16  # of the checksum that names a clip
_BAR_HEIGHT = 70
_WAVE_HEIGHT = 50
_SHOWN = 100 * MS  # on each side of a token
_PLAYED = 350 * MS
_LONGEST = 600 * MS
_RANGE = 55  # dB that a spectrogram shows


@dataclass(frozen=True)
class Histogram:
    """`outline` is an SVG path. `ticks` are values with their positions, and `zero` is the position of 0."""

    caption: str
    outline: str
    ticks: list[tuple[int, float]]
    zero: float


class Line(NamedTuple):
    """A time in a token's panel. `kind` is `burst`, `voicing` or `mark`."""

    kind: str
    position: float


@dataclass(frozen=True)
class TokenPanel:
    """`waveform` is an SVG path. `spectrogram` is a PNG in base64, and `sound` is a WAV."""

    caption: str
    waveform: str
    spectrogram: str
    sound: bytes
    lines: list[Line]
    milliseconds: int

    @property
    def clip_name(self) -> str:
        return hashlib.sha256(self.sound).hexdigest()[:CLIP_DIGITS] + ".wav"


def histogram(caption: str, values: Sequence[float], low: int, high: int) -> Histogram:
    """From `low` to `high`, which are multiples of 50. Values beyond them count in the outer bins."""
    counts, _ = np.histogram(np.clip(values, low, high), BINS, (low, high))
    heights = _BAR_HEIGHT * counts / max(counts.max(), 1)
    steps = "".join(f"V{_BAR_HEIGHT - height:.1f}h{WIDTH // BINS}" for height in heights)
    scale = WIDTH / (high - low)
    spacing = 50 if high - low <= 300 else 100
    ticks = [(value, round((value - low) * scale, 1)) for value in range(low, high + 1, 50) if value % spacing == 0]
    return Histogram(caption, f"M0 {_BAR_HEIGHT}{steps}V{_BAR_HEIGHT}z", ticks, round(-low * scale, 1))


def _at_full_scale(clip: Tensor) -> Tensor:
    return clip / clip.abs().max().clamp(min=1e-9)


def _waveform_path(clip: Tensor) -> str:
    """The outline of the highest and the lowest sample under each point of the panel's width."""
    highest = torch.nn.functional.adaptive_max_pool1d(torch.stack([clip, -clip]), WIDTH)
    top = (_WAVE_HEIGHT / 2 * (1 - highest[0])).tolist()
    bottom = (_WAVE_HEIGHT / 2 * (1 + highest[1])).tolist()
    points = [*enumerate(top), *reversed(list(enumerate(bottom)))]
    return "M" + " ".join(f"{x} {y:.1f}" for x, y in points) + "z"


def _spectrogram_png(clip: Tensor) -> bytes:
    spectrum = torch.stft(clip, 256, MS, 80, torch.hann_window(80), return_complex=True)
    emphasis = torch.linspace(0.1, 2, len(spectrum))[:, None]
    decibels = 20 * (spectrum.abs() * emphasis + 1e-9).log10()
    greys = ((decibels.max() - decibels) / _RANGE).clamp(max=1) * 255
    file = io.BytesIO()
    Image.fromarray(greys.flip(0).byte().contiguous().numpy()).save(file, "png", compress_level=1)
    return file.getvalue()


def _wav(clip: Tensor) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        writer.writeframes((clip * 25000).short().numpy().tobytes())
    return file.getvalue()


def token_panel(caption: str, audio: Signal, times: Sequence[tuple[str, int]]) -> TokenPanel:
    """The audio around `times`, each of which is a kind of `Line` and a sample."""
    first = min(time for _, time in times)
    last = min(max(time for _, time in times), first + _LONGEST)
    sound = _at_full_scale(audio.centred(first - _PLAYED, last + _PLAYED))
    clip = _at_full_scale(audio.centred(first - _SHOWN, last + _SHOWN))
    lines = [Line(kind, round(WIDTH * (time - first + _SHOWN) / len(clip), 1)) for kind, time in times]
    spectrogram = base64.b64encode(_spectrogram_png(clip)).decode()
    return TokenPanel(caption, _waveform_path(clip), spectrogram, _wav(sound), lines, len(clip) // MS)
