"""Karjigi & Rao's surfaces. Both are `frequency_basisᵀ · logmel · time_basis(length)`, with different bases."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from stopnet.errors import require
from stopnet.features.bases import cosines, monomial_coefficients, polynomials
from stopnet.features.logmel import LogMel, fixed, frame_counts

BLOCKS = ((2, 9), (8, 15), (14, 21), (20, 27), (26, 33), (32, 39))
Blocks = Sequence[Sequence[int]]


class Surface(nn.Module):
    """Coefficients of each block of mel filters. A block is `(first, last)`, counted from 1 and inclusive.

    `terms` are the `(frequency order, time order)` pairs that are kept. `basis` is `cosine`, `orthonormal` or
    `monomial`.
    """

    terms: Tensor
    kept: Tensor
    powers: Tensor

    def __init__(self, basis: str, terms: Sequence[tuple[int, int]], blocks: Blocks, mels: int) -> None:
        super().__init__()
        rows, columns = (1 + max(orders) for orders in zip(*terms, strict=True))
        fits = blocks and all(len(b) == 2 and b[0] >= 1 and b[0] + rows - 1 <= b[1] <= mels for b in blocks)
        require(fits, f"Each of features.blocks must be [first, last] within 1 to {mels}, of {rows} filters or more.")
        self.basis, self.blocks, self.rows, self.columns = basis, len(blocks), rows, columns
        self.size = len(blocks) * len(terms)
        heights = torch.tensor([last - first + 1.0 for first, last in blocks], dtype=torch.float64)
        bases = self.analysis(heights, mels, rows)
        placed = [block.roll(first - 1, 0) for block, (first, _) in zip(bases, blocks, strict=True)]
        self.frequency = fixed(torch.cat(placed, dim=1))
        self.time = fixed(torch.eye(columns))  # mixes the time basis, so that it can be learned for every length
        flat = torch.tensor([row * columns + column for row, column in terms])
        self.register_buffer("terms", flat, persistent=False)
        kept = torch.zeros(rows * columns, dtype=torch.float64).index_fill(0, flat, 1).view(rows, columns)
        self.register_buffer("kept", kept, persistent=False)
        self.register_buffer("powers", monomial_coefficients(heights, rows), persistent=False)

    def analysis(self, counts: Tensor, points: int, order: int) -> Tensor:
        if self.basis == "cosine":
            return cosines(counts, points, order)
        return polynomials(counts, points, order) / counts[:, None, None]

    def forward(self, logmel: Tensor, frames: Tensor) -> Tensor:
        """`(batch, mels, time)` and each segment's frame count `(batch,)` to `(batch, blocks * terms)`."""
        counts = frames.to(logmel).clamp(min=1)
        time = self.analysis(counts, logmel.shape[2], self.columns) @ self.time.to(logmel)
        grid = (time.transpose(1, 2) @ logmel.transpose(1, 2)) @ self.frequency.to(logmel)
        grid = grid.unflatten(2, (self.blocks, self.rows)).permute(0, 2, 3, 1)
        if self.basis == "monomial":
            across = monomial_coefficients(counts, self.columns).transpose(1, 2)
            grid = self.powers.to(grid) @ (grid * self.kept.to(grid)) @ across[:, None]
        return grid.flatten(2).index_select(2, self.terms.to(grid.device)).flatten(1)

    def reconstruct(self, logmel: Tensor, frames: Tensor) -> Tensor:
        """The fitted surfaces, `(batch, mels, time)`: averaged where blocks overlap, and NaN outside every block."""
        counts = frames.to(logmel).clamp(min=1)
        time = nn.functional.normalize(self.analysis(counts, logmel.shape[2], self.columns), dim=1)
        frequency = nn.functional.normalize(self.frequency.to(logmel), dim=0)
        grid = (frequency.T @ logmel @ time) * self.kept.to(logmel).repeat(self.blocks, 1)
        return frequency @ grid @ time.transpose(1, 2) / (frequency[:, :: self.rows] != 0).sum(1, keepdim=True)


def polynomial_terms(degree: int) -> list[tuple[int, int]]:
    """`(power of y, power of x)` in the paper's order: 1, x, x², x³, y, y², y³, xy, x²y, xy²."""
    pure = [(0, x) for x in range(degree + 1)] + [(y, 0) for y in range(1, degree + 1)]
    return pure + [(y, total - y) for total in range(2, degree + 1) for y in range(1, total)]


class DCTSurface(Surface):
    """The orthonormal 2D DCT-II of each block: the 3x3 corner row by row, then `F[0, 3]`."""

    def __init__(self, blocks: Blocks = BLOCKS, mels: int = 40) -> None:
        super().__init__("cosine", [(row, column) for row in range(3) for column in range(3)] + [(0, 3)], blocks, mels)


class PolynomialSurface(Surface):
    """The least-squares bivariate polynomial of each block, with time x and frequency y scaled to [0, 1]."""

    def __init__(self, blocks: Blocks = BLOCKS, mels: int = 40, degree: int = 3, basis: str = "orthonormal") -> None:
        require(basis in ("orthonormal", "monomial"), f"features.basis must be orthonormal or monomial, not {basis!r}.")
        require(1 <= degree <= 7, "features.degree must be from 1 to 7.")
        super().__init__(basis, polynomial_terms(degree), blocks, mels)


class SurfaceFeatures(nn.Module):
    """Waveforms to the DCT's coefficients of every block, then the polynomial's: 120 numbers by default."""

    def __init__(
        self,
        window: int = 240,
        hop: int = 80,
        fft: int = 256,
        mels: int = 40,
        blocks: Blocks = BLOCKS,
        degree: int = 3,
        basis: str = "orthonormal",
    ) -> None:
        super().__init__()
        self.logmel = LogMel(window, hop, fft, mels)
        self.dct = DCTSurface(blocks, mels)
        self.bvp = PolynomialSurface(blocks, mels, degree, basis)
        self.sets = {"dct": self.dct.size, "bvp": self.bvp.size}
        self.window, self.hop, self.shortest = window, hop, window + max(degree, 3) * hop

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        """`(batch, samples)` at 16 kHz and `(batch,)` to `(batch, coefficients)`."""
        logmel = self.logmel(waveforms, lengths)
        frames = frame_counts(lengths, self.window, self.hop)
        return torch.cat([self.dct(logmel, frames), self.bvp(logmel, frames)], dim=1)
