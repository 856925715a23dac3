"""The paper's second stage: four rules that refine rough landmarks, every 1 ms. Each takes a batch of windows."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from stopnet.corpus.audio import Audio
from stopnet.corpus.utterance import MS
from stopnet.errors import require
from stopnet.landmarks.times import BURST, OFFSET, ONSET, STEADY_END, STEADY_START, from_columns, windows

SEARCH = 30  # ms on each side of a rough burst
NEAR = 15  # ms on each side of a rough voicing onset or offset
ORDER = 16
PREDICTABLE = 0.2  # of the vowel's ratio of signal energy to residual energy
LONGEST = 200  # ms of an aligner's interval that are searched for its burst


def band_energy(clips: Tensor, low: float, high: float, window: int = 6) -> Tensor:
    """`(batch, samples)` to `(batch, steps)`: energy from `low` to `high` Hz in `window` ms from each millisecond."""
    frames = clips.unfold(1, window * MS, MS) * torch.hamming_window(window * MS, periodic=False, device=clips.device)
    power = torch.view_as_real(torch.fft.rfft(frames, 256)[..., round(low / 62.5) : round(high / 62.5) + 1])
    return power.square().sum((2, 3)) + 1e-20


def _first(mask: Tensor, default: int) -> Tensor:
    return torch.where(mask.any(1), mask.byte().argmax(1), default)


def rate_of_rise(clips: Tensor, span: int) -> Tensor:
    """The rise of smoothed log energy at 3.5-8 kHz over `span` ms, at each millisecond."""
    energy = nn.functional.avg_pool1d(band_energy(clips, 3500, 8000)[:, None], 3, 1)[:, 0].log()
    return energy[:, span:] - energy[:, :-span]


def voicing_onset(clips: Tensor, earliest: Tensor) -> Tensor:
    """The first glottal epoch, from `earliest` ms, after which the vowel's linear predictor predicts the signal well.

    Clips run from `NEAR + 1` ms before the rough onset to 40 ms after it. The result is in ms from the search's start.
    """
    clips = clips.double()
    vowel = clips[:, -30 * MS :] * torch.hamming_window(30 * MS, periodic=False, device=clips.device)
    lags = torch.fft.irfft(torch.fft.rfft(vowel, 1024).abs().square())[:, : ORDER + 1]
    index = torch.arange(ORDER, device=clips.device)
    toeplitz = lags[:, (index[:, None] - index).abs()] + torch.diag_embed(
        (1e-6 * lags[:, :1] + 1e-20).expand(-1, ORDER)
    )
    predictor = torch.linalg.solve(toeplitz, lags[:, 1:])
    signal = clips[:, ORDER:]
    residual = signal - (clips[:, :-1].unfold(1, ORDER, 1) @ predictor.flip(1)[:, :, None])[:, :, 0]
    ratio = signal.unfold(1, 6 * MS, MS).square().sum(2) / (residual.unfold(1, 6 * MS, MS).square().sum(2) + 1e-20)
    pulses = residual.unfold(1, MS, MS).square().sum(2)
    epochs = (pulses == nn.functional.max_pool1d(pulses[:, None], 3, 1, 1)[:, 0])[:, : ratio.shape[1]]
    voiced = (ratio > PREDICTABLE * ratio.amax(1, keepdim=True)) & epochs
    return _first(
        voiced[:, : 2 * NEAR + 1] & (torch.arange(2 * NEAR + 1, device=clips.device) >= earliest[:, None]), NEAR
    )


def voicing_offset(clips: Tensor, threshold: float) -> Tensor:
    """Where energy falls below `threshold` of its maximum for 10 ms, in ms from the search's start.

    Clips run from 20 ms before the search, which lasts `2 * NEAR` ms, to 15 ms after it.
    """
    energy = clips.unfold(1, 6 * MS, MS).square().sum(2)
    quiet = energy.unfold(1, 10, 1).amax(2) < threshold * energy.amax(1, keepdim=True)
    return _first(quiet[:, 20 : 21 + 2 * NEAR], NEAR)


def with_steady_states(audio: Audio, table: Tensor) -> Tensor:
    """Add the peaks of energy below 1 kHz, 20 to 50 ms into the vowel from the voicing onset and from the offset."""
    table = table.clone()
    for source, target, first in ((ONSET, STEADY_START, 20), (OFFSET, STEADY_END, -50)):
        energy = band_energy(windows(audio, table[:, source], 5 - first, first + 35), 0, 1000, 10)
        table[:, target] = table[:, source] + (first + energy.argmax(1)) * MS
    return table.cpu()


@dataclass(frozen=True)
class Rules:
    """The paper has a `rise` over 10 ms and a `quiet` share of 0.04 for English, and 2 ms and 0.1 for Marathi."""

    rise: int = 10
    quiet: float = 0.04

    def __post_init__(self) -> None:
        require(1 <= self.rise <= 50 and 0 < self.quiet < 1, "The rules need a rise of 1-50 ms, and 0 < quiet < 1.")

    def burst(self, audio: Audio, first: Tensor, widths: Tensor) -> Tensor:
        """The steepest rise within `widths` ms from each of `first`, in samples."""
        lead = self.rise + 4 - min(self.rise, 6) // 2  # over a long span, the rise peaks with the burst mid-window
        rises = rate_of_rise(windows(audio, first, lead, int(widths.max()) + self.rise + 7 - lead), self.rise)
        beyond = torch.arange(rises.shape[1], device=rises.device) > widths[:, None]
        return first + rises.masked_fill(beyond, -torch.inf).argmax(1) * MS

    def around(self, audio: Audio, burst: Tensor, onset: Tensor, offset: Tensor) -> Tensor:
        """A table of `burst`, with a rough `onset` and `offset` refined."""
        first = onset.fmax(burst + (2 - NEAR) * MS).where(~onset.isnan(), torch.nan) - NEAR * MS
        earliest = ((burst - first) / MS + 2).nan_to_num()
        onset = first + voicing_onset(windows(audio, first, 1, NEAR + 40), earliest).fmax(earliest.ceil()) * MS
        offset = offset + (voicing_offset(windows(audio, offset, 20 + NEAR, NEAR + 15), self.quiet) - NEAR) * MS
        return from_columns(burst, onset, offset)

    def refine(self, audio: Audio, rough: Tensor) -> Tensor:
        """Refine a table of first-stage landmarks. A burst is sought no later than its rough voicing onset."""
        first = rough[:, BURST] - SEARCH * MS
        widths = ((rough[:, ONSET] - first) / MS).nan_to_num().clamp(SEARCH, 2 * SEARCH)
        return self.around(audio, self.burst(audio, first, widths), rough[:, ONSET], rough[:, OFFSET])

    def inside(self, audio: Audio, edges: Tensor) -> Tensor:
        """Landmarks in intervals `(stops, 2)` that hold a closure and its release: an aligner is the first stage."""
        start, end = edges.T
        first = start.fmax(end - LONGEST * MS)
        return self.around(audio, self.burst(audio, first, (end - first) / MS + 10), end, start)
