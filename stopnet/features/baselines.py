"""The earlier features that Karjigi & Rao compare with."""

import torch
from torch import Tensor, nn

from stopnet.features.bases import dct_matrix
from stopnet.features.logmel import LogMel, fixed, frame_counts
from stopnet.features.mfcc import neighbours
from stopnet.features.surfaces import Surface

_FLANK = 480  # samples in the first and in the last sub-segment


def five_means(features: Tensor, counts: Tensor, flank: int) -> Tensor:
    """`(batch, frames, size)` to `(batch, 5 * size)`: means over `flank` frames at each end, and 3:4:3 between."""
    count = counts.to(features)[:, None]
    edge = (0.45 * count).clamp(max=flank)
    inner = count - 2 * edge
    edges = torch.cat([0 * edge, edge, edge + 0.3 * inner, edge + 0.7 * inner, edge + inner, count], dim=1)
    before = (edges[:, :, None] - torch.arange(features.shape[1], device=features.device)).clamp(0, 1)
    weights = nn.functional.normalize(before[:, 1:] - before[:, :-1], p=1.0, dim=2)
    return (weights @ features).flatten(1)


class SingleBlockDCT(nn.Module):
    """After Nossair & Zahorian: one block of all frequencies, 7 orders by 3 in time, less the level. 20 numbers."""

    def __init__(self, window: int = 240, hop: int = 80) -> None:
        super().__init__()
        self.logmel = LogMel(window, hop)
        terms = [(row, column) for row in range(7) for column in range(3) if row or column]
        self.dct = Surface("cosine", terms, blocks=[(2, 39)], mels=40)
        self.sets = {"single_block": 20}
        self.window = window
        self.hop = hop
        self.shortest = window + 3 * hop

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        return self.dct(self.logmel(waveforms, lengths), frame_counts(lengths, self.window, self.hop))


class SegmentMFCC(nn.Module):
    """After Halberstadt: 12 cepstra averaged over five sub-segments, the outer two of 30 ms. 60 numbers."""

    def __init__(self, window: int = 240, hop: int = 80) -> None:
        super().__init__()
        self.logmel = LogMel(window, hop)
        self.cosines = fixed(dct_matrix(40, 12))
        self.sets = {"mfcc": 60}
        self.window = window
        self.hop = hop
        self.shortest = window + 4 * hop

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        cepstra = self.logmel(waveforms, lengths).transpose(1, 2) @ self.cosines.to(waveforms)
        return five_means(cepstra, frame_counts(lengths, self.window, self.hop), _FLANK // self.hop)


class PatchDCT(nn.Module):
    """After Bouvrie, Ezzat & Poggio: six DCT coefficients of local patches of a narrowband spectrogram.

    Patches are 750 Hz by 42 ms, in 17 half-overlapping bands, and are averaged over five sub-segments. 510 numbers.
    """

    def __init__(self) -> None:
        super().__init__()
        self.window = 300
        self.hop = 32
        self.shortest = 428
        self.sets = {"patches": 510}
        self.spectrum = LogMel(self.window, self.hop, 512)
        band = nn.functional.pad(dct_matrix(24, 3), (0, 0, 0, 257 - 24))
        bands = [band.roll(12 * number, 0) for number in range(17)]
        self.frequency = fixed(torch.stack(bands, dim=2).flatten(1))
        self.time = fixed(dct_matrix(21, 3).T)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        counts = frame_counts(lengths.to(waveforms.device), self.window, self.hop)
        bands = torch.log(self.spectrum.power(waveforms) + 1e-10) @ self.frequency.to(waveforms)
        grid = self.time.to(waveforms) @ neighbours(bands, counts, 10)
        # The coefficients whose orders in time and frequency sum to 2 or less.
        lowest = torch.cat([grid[:, :, 0], grid[:, :, 1, :34], grid[:, :, 2, :17]], dim=2)
        return five_means(lowest, counts, _FLANK // self.hop)
