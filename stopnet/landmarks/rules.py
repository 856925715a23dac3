"""The paper's second stage: four rules that refine rough landmarks, every 1 ms. Each takes a batch of windows."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from stopnet.audio.audio import Signal
from stopnet.audio.units import MS
from stopnet.audio.windows import windows
from stopnet.landmarks.table import LandmarkTable
from stopnet.runtime.errors import require

SEARCH = 30  # ms on each side of a rough burst
NEAR = 15  # ms on each side of a rough voicing onset or offset
ORDER = 16  # of the linear predictor
PREDICTABLE = 0.2  # of the vowel's ratio of signal energy to residual energy
LONGEST = 200  # ms of an aligner's interval that are searched for its burst
BIN_HZ = 62.5


def band_energy(clips: Tensor, low: float, high: float, window: int = 6) -> Tensor:
    """`(batch, samples)` to `(batch, steps)`: energy from `low` to `high` Hz in `window` ms from each millisecond."""
    taper = torch.hamming_window(window * MS, periodic=False, device=clips.device)
    spectrum = torch.fft.rfft(clips.unfold(1, window * MS, MS) * taper, 256)
    band = spectrum[..., round(low / BIN_HZ) : round(high / BIN_HZ) + 1]
    return torch.view_as_real(band).square().sum((2, 3)) + 1e-20


def _short_time_energy(clips: Tensor, window: int) -> Tensor:
    """The energy in `window` ms from each millisecond."""
    return clips.unfold(1, window * MS, MS).square().sum(2)


def _first_true(mask: Tensor, default: int) -> Tensor:
    return torch.where(mask.any(1), mask.byte().argmax(1), default)


def rate_of_rise(clips: Tensor, span: int) -> Tensor:
    """The rise of smoothed log energy at 3.5-8 kHz over `span` ms, at each millisecond."""
    smoothed = nn.functional.avg_pool1d(band_energy(clips, 3500, 8000)[:, None], 3, 1)[:, 0]
    level = smoothed.log()
    return level[:, span:] - level[:, :-span]


def _linear_predictor(vowels: Tensor) -> Tensor:
    """`(batch, samples)` to `(batch, ORDER)` coefficients, by the autocorrelation method."""
    taper = torch.hamming_window(vowels.shape[1], periodic=False, device=vowels.device)
    power = torch.fft.rfft(vowels * taper, 1024).abs().square()
    lags = torch.fft.irfft(power)[:, : ORDER + 1]
    index = torch.arange(ORDER, device=vowels.device)
    toeplitz = lags[:, (index[:, None] - index).abs()]
    ridge = torch.diag_embed((1e-6 * lags[:, :1] + 1e-20).expand(-1, ORDER))
    return torch.linalg.solve(toeplitz + ridge, lags[:, 1:])


def voicing_onset(clips: Tensor, earliest: Tensor) -> Tensor:
    """The first glottal epoch, from `earliest` ms, after which the vowel's linear predictor predicts the signal well.

    Clips run from `NEAR + 1` ms before the rough onset to 40 ms after it. The result is in ms from the search's start.
    """
    clips = clips.double()
    predictor = _linear_predictor(clips[:, -30 * MS :])
    signal = clips[:, ORDER:]
    predicted = (clips[:, :-1].unfold(1, ORDER, 1) @ predictor.flip(1)[:, :, None])[:, :, 0]
    residual = signal - predicted
    ratio = _short_time_energy(signal, 6) / (_short_time_energy(residual, 6) + 1e-20)
    pulses = _short_time_energy(residual, 1)
    epochs = pulses == nn.functional.max_pool1d(pulses[:, None], 3, 1, 1)[:, 0]
    predictable = ratio > PREDICTABLE * ratio.amax(1, keepdim=True)
    steps = 2 * NEAR + 1
    late_enough = torch.arange(steps, device=clips.device) >= earliest[:, None]
    return _first_true(predictable[:, :steps] & epochs[:, :steps] & late_enough, NEAR)


def voicing_offset(clips: Tensor, threshold: float) -> Tensor:
    """Where energy falls below `threshold` of its maximum for 10 ms, in ms from the search's start.

    Clips run from 20 ms before the search, which lasts `2 * NEAR` ms, to 15 ms after it.
    """
    energy = _short_time_energy(clips, 6)
    quiet = energy.unfold(1, 10, 1).amax(2) < threshold * energy.amax(1, keepdim=True)
    return _first_true(quiet[:, 20 : 21 + 2 * NEAR], NEAR)


def _low_energy_peak(audio: Signal, first: Tensor) -> Tensor:
    """The peak of energy below 1 kHz in the 30 ms from each of `first`, in samples."""
    energy = band_energy(windows(audio, first, 5, 35), 0, 1000, 10)
    return first + energy.argmax(1) * MS


def with_steady_states(audio: Signal, table: LandmarkTable) -> LandmarkTable:
    """Add the peaks of energy below 1 kHz, 20 to 50 ms into the vowel from the voicing onset and from the offset."""
    steady_start = _low_energy_peak(audio, table.voicing_onset + 20 * MS)
    steady_end = _low_energy_peak(audio, table.voicing_offset - 50 * MS)
    return replace(table, steady_start=steady_start, steady_end=steady_end).to("cpu")


@dataclass(frozen=True)
class Rules:
    """The paper has a `rise` over 10 ms and a `quiet` share of 0.04 for English, and 2 ms and 0.1 for Marathi.

    Example:
        >>> landmarks = Rules().inside(audio, edges(stops))
    """

    rise: int = 10
    quiet: float = 0.04

    def __post_init__(self) -> None:
        require(1 <= self.rise <= 50 and 0 < self.quiet < 1, "The rules need a rise of 1-50 ms, and 0 < quiet < 1.")

    def burst(self, audio: Signal, first: Tensor, widths: Tensor) -> Tensor:
        """The steepest rise within `widths` ms from each of `first`, in samples."""
        lead = self.rise + 4 - min(self.rise, 6) // 2  # over a long span, the rise peaks with the burst mid-window
        clips = windows(audio, first, lead, int(widths.max()) + self.rise + 7 - lead)
        rises = rate_of_rise(clips, self.rise)
        beyond = torch.arange(rises.shape[1], device=rises.device) > widths[:, None]
        return first + rises.masked_fill(beyond, -torch.inf).argmax(1) * MS

    def around(self, audio: Signal, burst: Tensor, onset: Tensor, offset: Tensor) -> LandmarkTable:
        """A table of `burst`, with a rough voicing `onset` and `offset` refined."""
        centre = onset.fmax(burst + (2 - NEAR) * MS).masked_fill(onset.isnan(), torch.nan)
        first = centre - NEAR * MS
        earliest = ((burst - first) / MS + 2).nan_to_num()
        onset_step = voicing_onset(windows(audio, first, 1, NEAR + 40), earliest).fmax(earliest.ceil())
        offset_step = voicing_offset(windows(audio, offset, 20 + NEAR, NEAR + 15), self.quiet)
        return LandmarkTable.of(
            burst, voicing_onset=first + onset_step * MS, voicing_offset=offset + (offset_step - NEAR) * MS
        )

    def refine(self, audio: Signal, rough: LandmarkTable) -> LandmarkTable:
        """Refine a table of first-stage landmarks. A burst is sought no later than its rough voicing onset."""
        first = rough.burst - SEARCH * MS
        widths = ((rough.voicing_onset - first) / MS).nan_to_num().clamp(SEARCH, 2 * SEARCH)
        return self.around(audio, self.burst(audio, first, widths), rough.voicing_onset, rough.voicing_offset)

    def inside(self, audio: Signal, edges: Tensor) -> LandmarkTable:
        """Landmarks in intervals `(stops, 2)` that hold a closure and its release: an aligner is the first stage."""
        start, end = edges.T
        first = start.fmax(end - LONGEST * MS)
        burst = self.burst(audio, first, (end - first) / MS + 10)
        return self.around(audio, burst, end, start)
