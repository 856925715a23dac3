"""Surface features and the GMM search, beside NumPy, torchaudio and scikit-learn."""

import warnings

import numpy as np
import scipy.fft
import torch
import torchaudio
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits
from timing import Row, check, timed

from stopnet.corpus.audio import read_audio
from stopnet.corpus.source import Corpus
from stopnet.features import Segments, SurfaceFeatures, extract
from stopnet.features.surfaces import BLOCKS, polynomial_terms
from stopnet.training.solvers import em
from stopnet.training.solvers.gmm import principal_axes

SEGMENTS = 10_000
TIMIT_TOKENS = (1533, 2973, 2487)
SIZES = [1] + [size for size in range(2, 7) for _ in range(4)]
ITERATIONS = 20


def cut(corpus: Corpus) -> list[torch.Tensor]:
    """Segments of 30 to 150 ms, as releases with their first voicing are."""
    generator = torch.Generator().manual_seed(0)
    tape = torch.cat([read_audio(each.path) for each in corpus.utterances[::4]])
    starts, lengths = (
        torch.randint(*span, (SEGMENTS,), generator=generator) for span in ((0, len(tape) - 2400), (480, 2400))
    )
    tape /= tape.std()
    return [tape[start : start + length] for start, length in zip(starts, lengths, strict=True)]


def numpy_loop(clips: list[np.ndarray]) -> np.ndarray:
    filters = torchaudio.functional.melscale_fbanks(129, 0, 8000, 40, 16000).numpy()
    taper = np.hamming(240)
    rows = []
    for clip in clips:
        frames = np.lib.stride_tricks.sliding_window_view(np.append(clip[0], clip[1:] - 0.97 * clip[:-1]), 240)[::80]
        logmel = np.log(np.abs(np.fft.rfft(frames * taper, 256)) ** 2 @ filters + 1e-10).T
        x, y = np.meshgrid(np.linspace(0, 1, len(frames)), np.linspace(0, 1, 8))
        design = np.stack([y.ravel() ** a * x.ravel() ** b for a, b in polynomial_terms(3)], axis=1)
        blocks = [logmel[first - 1 : last] for first, last in BLOCKS]
        cosines = [scipy.fft.dctn(block, norm="ortho") for block in blocks]
        fits = [np.linalg.lstsq(design, block.ravel(), rcond=None)[0] for block in blocks]
        rows.append(np.concatenate([np.append(block[:3, :3], block[0, 3]) for block in cosines] + fits))
    return np.stack(rows)


def feature_rows(clips: list[torch.Tensor], device: torch.device) -> dict[str, Row]:
    segments = Segments.pad(clips).to(device)
    module = SurfaceFeatures(basis="monomial").to(device)
    mel = torchaudio.transforms.MelSpectrogram(
        16000, 256, 240, 80, n_mels=40, window_fn=lambda n: torch.hamming_window(n, False), center=False
    ).to(device)
    ours = timed(lambda: extract(module, segments, device), device, 20)
    loop = timed(lambda: numpy_loop([clip.numpy() for clip in clips]), budget=20)
    batched = timed(lambda: mel(segments.waveforms), device)
    operations = float(((segments.lengths - 240) // 80 + 1).sum()) * (2.5 * 256 * 8 + 2 * 129 * 40 + 2 * 8 * 40)
    error = np.quantile(np.abs(ours.result.cpu().numpy() - loop.result).max(1), 0.999)
    # torchaudio centres the window in its 256 points, and has no pre-emphasis.
    some = segments.waveforms[:100]
    theirs = mel(torch.nn.functional.pad(torchaudio.functional.preemphasis(some), (8, 8))).mT
    difference = float((module.logmel.energies(some) - theirs).abs().max() / theirs.max())
    return {
        "features_numpy": Row(ours, loop, operations, check(error, 0.05, "99.9% of coefficients")),
        "features_torchaudio": Row(ours, batched, operations, check(difference, 1e-4, "relative mel energies")),
    }


def gmm_row(clips: list[torch.Tensor], device: torch.device) -> dict[str, Row]:
    """Every dimension and number of components, four fits each, from the same starts on both sides."""
    features = extract(SurfaceFeatures(), Segments.pad(clips[: sum(TIMIT_TOKENS)]), torch.device("cpu"))[:, :60]
    points = (features - features.mean(0)) @ principal_axes(features).float()
    problems = [(points / points.std(0))[:, :size].contiguous().split(TIMIT_TOKENS) for size in range(10, 61, 10)]

    def fused() -> torch.Tensor:
        placed = ([rows.to(device) for rows in classes] for classes in problems)
        return torch.stack(
            [
                em.expectation_maximisation(classes, em.start(classes, SIZES, 0), SIZES, ITERATIONS)[1]
                for classes in placed
            ]
        )

    def one_by_one() -> list[float]:
        warnings.filterwarnings("ignore", "Best performing initialization did not converge")
        bounds = []
        for classes in problems:
            for rows, *first in zip(classes, *em.start(classes, SIZES, 0), strict=True):
                for weights, means, precisions in zip(*(part.split(SIZES) for part in first), strict=True):
                    start = {
                        "weights_init": weights.double().softmax(0),
                        "means_init": means,
                        "precisions_init": precisions,
                    }
                    start = {name: value.numpy() for name, value in start.items()}
                    mixture = GaussianMixture(
                        len(means),
                        tol=0,
                        max_iter=ITERATIONS,
                        reg_covar=em.FLOOR,
                        init_params="random_from_data",
                        **start,
                    )
                    bounds.append(mixture.fit(rows.numpy()).lower_bound_)
        return bounds

    ours = timed(fused, device)
    with threadpool_limits(1):  # its products are small, and a second thread makes it several times slower
        peer = timed(one_by_one)
    operations = (
        sum(2 * (size + 1) * (size + 2) for size in range(10, 61, 10)) * sum(TIMIT_TOKENS) * sum(SIZES) * ITERATIONS
    )
    difference = np.abs(ours.result.cpu().flatten().numpy() - peer.result).mean()
    return {"gmm_sklearn": Row(ours, peer, operations, check(difference, 0.01, "mean log-likelihoods"))}
