"""Karjigi & Rao's surfaces. Both are `frequency_basisᵀ · logmel · time_basis(length)`, with different bases."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from stopnet.features.bases import cosines, monomial_coefficients, polynomials
from stopnet.features.logmel import LogMel, fixed, frame_counts
from stopnet.runtime.errors import require

BLOCKS = ((2, 9), (8, 15), (14, 21), (20, 27), (26, 33), (32, 39))
Blocks = Sequence[Sequence[int]]


def _block_fits(block: Sequence[int], rows: int, mels: int) -> bool:
    return len(block) == 2 and block[0] >= 1 and block[0] + rows - 1 <= block[1] <= mels


class Surface(nn.Module):
    """Coefficients of each block of mel filters.

    Args:
        basis: `cosine`, `orthonormal` or `monomial`.
        terms: The `(frequency order, time order)` pairs that are kept.
        blocks: Each block's `(first, last)` filters, counted from 1 and inclusive.
        mels: The number of filters.
    """

    terms: Tensor
    kept: Tensor
    powers: Tensor

    def __init__(self, basis: str, terms: Sequence[tuple[int, int]], blocks: Blocks, mels: int) -> None:
        super().__init__()
        rows, columns = (1 + max(orders) for orders in zip(*terms, strict=True))
        fits = 0 < len(blocks) <= mels and all(_block_fits(block, rows, mels) for block in blocks)
        require(fits, f"Each of features.blocks must be [first, last] within 1 to {mels}, of {rows} filters or more.")
        self.basis = basis
        self.rows = rows
        self.columns = columns
        self.size = len(blocks) * len(terms)
        heights = torch.tensor([last - first + 1.0 for first, last in blocks], dtype=torch.float64)
        bases = self.analysis(heights, mels, rows)
        placed = [block.roll(first - 1, 0) for block, (first, _) in zip(bases, blocks, strict=True)]
        self.frequency = fixed(torch.cat(placed, dim=1))
        self.time = fixed(torch.eye(columns))  # mixes the time basis, so that it can be learned for every length
        # Coefficients lie on a `(columns, blocks * rows)` grid, and `terms` are the places of those that are kept.
        places = torch.arange(columns * len(blocks) * rows).view(columns, len(blocks), rows)
        places = torch.stack([places[column, :, row] for row, column in terms], dim=1).flatten()
        kept = torch.zeros(columns * len(blocks) * rows, dtype=torch.float64).index_fill(0, places, 1)
        self.register_buffer("terms", places, persistent=False)
        self.register_buffer("kept", kept.view(columns, -1), persistent=False)
        self.register_buffer("powers", torch.block_diag(*monomial_coefficients(heights, rows).mT), persistent=False)

    def analysis(self, counts: Tensor, points: int, order: int) -> Tensor:
        if self.basis == "cosine":
            return cosines(counts, points, order)
        return polynomials(counts, points, order) / counts[:, None, None]

    def over_time(self, counts: Tensor, points: int) -> Tensor:
        """The time bases of segments of `counts` `(batch,)` frames, as `(batch, columns, points)`."""
        return (self.analysis(counts, points, self.columns).contiguous() @ self.time.to(counts)).transpose(1, 2)

    def over_frequency(self, sums: Tensor, counts: Tensor) -> Tensor:
        """Spectrograms that `over_time` has reduced, `(batch, columns, mels)`, to `(batch, blocks * terms)`."""
        grid = sums.contiguous() @ self.frequency.to(sums)
        if self.basis == "monomial":
            across = monomial_coefficients(counts, self.columns).contiguous()
            grid = across @ ((grid * self.kept.to(grid)) @ self.powers.to(grid))
        return grid.flatten(1).index_select(1, self.terms.to(grid.device))

    def forward(self, logmel: Tensor, frames: Tensor) -> Tensor:
        """`(batch, mels, time)` and each segment's frame count `(batch,)` to `(batch, blocks * terms)`."""
        counts = frames.to(logmel).clamp(min=1)
        return self.over_frequency(self.over_time(counts, logmel.shape[2]) @ logmel.transpose(1, 2), counts)

    def reconstruct(self, logmel: Tensor, frames: Tensor) -> Tensor:
        """The fitted surfaces, `(batch, mels, time)`: averaged where blocks overlap, and NaN outside every block."""
        counts = frames.to(logmel).clamp(min=1)
        time = nn.functional.normalize(self.analysis(counts, logmel.shape[2], self.columns), dim=1)
        frequency = nn.functional.normalize(self.frequency.to(logmel), dim=0)
        grid = (frequency.T @ logmel @ time) * self.kept.to(logmel).T
        covering_blocks = (frequency[:, :: self.rows] != 0).sum(1, keepdim=True)
        return frequency @ grid @ time.transpose(1, 2) / covering_blocks


def polynomial_terms(degree: int) -> list[tuple[int, int]]:
    """`(power of y, power of x)` in the paper's order: 1, x, x², x³, y, y², y³, xy, x²y, xy²."""
    pure = [(0, x) for x in range(degree + 1)] + [(y, 0) for y in range(1, degree + 1)]
    return pure + [(y, total - y) for total in range(2, degree + 1) for y in range(1, total)]


class DCTSurface(Surface):
    """The orthonormal 2D DCT-II of each block: the 3x3 corner row by row, then `F[0, 3]`."""

    def __init__(self, blocks: Blocks = BLOCKS, mels: int = 40) -> None:
        corner = [(row, column) for row in range(3) for column in range(3)]
        super().__init__("cosine", [*corner, (0, 3)], blocks, mels)


class PolynomialSurface(Surface):
    """The least-squares bivariate polynomial of each block, with time x and frequency y scaled to [0, 1]."""

    def __init__(self, blocks: Blocks = BLOCKS, mels: int = 40, degree: int = 3, basis: str = "orthonormal") -> None:
        require(basis in ("orthonormal", "monomial"), f"features.basis must be orthonormal or monomial, not {basis!r}.")
        require(1 <= degree <= 7, "features.degree must be from 1 to 7.")
        super().__init__(basis, polynomial_terms(degree), blocks, mels)


class SurfaceFeatures(nn.Module):
    """Waveforms to the DCT's coefficients of every block, then the polynomial's: 120 numbers by default.

    Args:
        window: Samples in a frame, at 16 kHz.
        hop: Samples from one frame to the next.
        fft: Points in the DFT.
        mels: The number of filters.
        blocks: Each block's `(first, last)` filters, counted from 1 and inclusive.
        degree: Of the polynomial.
        basis: The polynomial's: `orthonormal` or `monomial`.

    Example:
        >>> SurfaceFeatures()(torch.randn(2, 1600), torch.tensor([1600, 800])).shape
        torch.Size([2, 120])
    """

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
        self.window = window
        self.hop = hop
        self.shortest = window + max(degree, 3) * hop

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        """`(batch, samples)` at 16 kHz and `(batch,)` to `(batch, coefficients)`."""
        logmel = self.logmel(waveforms, lengths)
        frames = frame_counts(lengths, self.window, self.hop)
        return torch.cat([self.dct(logmel, frames), self.bvp(logmel, frames)], dim=1)
