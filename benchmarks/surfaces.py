"""Surface features, beside NumPy and torchaudio."""

import functools
from collections import defaultdict

import numpy as np
import scipy.fft
import torch
import torchaudio
from timing import Row, check, in_turns

from stopnet.audio.audio import read_audio
from stopnet.corpus.source import Corpus
from stopnet.features import Segments, SurfaceFeatures, extract
from stopnet.features.surfaces import BLOCKS, polynomial_terms

SEGMENTS = 10_000
CHUNKS = (64, 128, 256, 512, 1024, SEGMENTS)  # segments at once: torchaudio is timed at its fastest
FILTERS = torchaudio.functional.melscale_fbanks(129, 0, 8000, 40, 16000).numpy()
TAPER = np.hamming(240).astype(np.float32)


def cut(corpus: Corpus) -> list[torch.Tensor]:
    """Segments of 30 to 150 ms, as releases with their first voicing are."""
    generator = torch.Generator().manual_seed(0)
    speech = torch.cat([read_audio(each.path) for each in corpus.utterances[::4]])
    speech /= speech.std()
    starts = torch.randint(len(speech) - 2400, (SEGMENTS,), generator=generator)
    lengths = torch.randint(480, 2400, (SEGMENTS,), generator=generator)
    return [speech[start : start + length] for start, length in zip(starts, lengths, strict=True)]


@functools.cache
def _bases(frames: int) -> np.ndarray:
    """`(frames * 8, 20)`: one block's map to its DCT coefficients, and to its least-squares polynomial."""
    over_time, over_frequency = (scipy.fft.dct(np.eye(size), norm="ortho", axis=0) for size in (frames, 8))
    orders = [*((row, column) for row in range(3) for column in range(3)), (0, 3)]
    cosines = np.stack([np.outer(over_time[column], over_frequency[row]).ravel() for row, column in orders])
    y, x = np.meshgrid(np.linspace(0, 1, 8), np.linspace(0, 1, frames))
    design = np.stack([y.ravel() ** of_y * x.ravel() ** of_x for of_y, of_x in polynomial_terms(3)], axis=1)
    return np.concatenate([cosines, np.linalg.pinv(design)]).T.astype(np.float32)


def numpy_by_length(waveforms: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The same 120 coefficients in float32, with one batch and one cached pseudo-inverse for each number of frames."""
    by_frames = defaultdict(list)
    for row, frames in enumerate(((lengths - 240) // 80 + 1).tolist()):
        by_frames[frames].append(row)
    features = np.empty((len(lengths), 120), np.float32)
    for frames, rows in by_frames.items():
        clips = waveforms[rows, : 240 + 80 * (frames - 1)]
        clips[:, 1:] -= 0.97 * clips[:, :-1]
        windows = np.lib.stride_tricks.sliding_window_view(clips, 240, axis=1)[:, ::80]
        spectrum = scipy.fft.rfft(windows * TAPER, 256, workers=torch.get_num_threads())
        power = (spectrum.real**2 + spectrum.imag**2).reshape(-1, 129)
        logmel = np.log(power @ FILTERS + 1e-10).reshape(len(rows), frames, 40)
        blocks = np.stack([logmel[:, :, first - 1 : last] for first, last in BLOCKS], axis=1)
        coefficients = blocks.reshape(-1, frames * 8) @ _bases(frames)
        features[rows] = coefficients.reshape(len(rows), 6, 2, 10).transpose(0, 2, 1, 3).reshape(len(rows), 120)
    return features


@torch.inference_mode()
def mel_in_chunks(mel: torch.nn.Module, segments: Segments, size: int) -> None:
    """Sorted by length, so that little work goes on padding. The spectrograms are not even kept."""
    lengths, order = segments.lengths.sort(descending=True)
    for longest, rows in zip(lengths[::size].tolist(), order.split(size), strict=True):
        mel(segments.waveforms[:, :longest].index_select(0, rows))


def feature_rows(clips: list[torch.Tensor], device: torch.device) -> dict[str, Row]:
    on_cpu = Segments.pad(clips)
    segments = on_cpu.to(device)
    module = SurfaceFeatures(basis="monomial").to(device)
    mel = torchaudio.transforms.MelSpectrogram(
        16000, 256, 240, 80, n_mels=40, window_fn=lambda size: torch.hamming_window(size, False), center=False
    ).to(device)
    ours = functools.partial(extract, module, segments, device)
    beside_mel, *by_size = in_turns(
        [ours, *(functools.partial(mel_in_chunks, mel, segments, n) for n in CHUNKS)], device
    )
    fastest = min(by_size, key=lambda timing: timing.seconds)
    peer = functools.partial(numpy_by_length, on_cpu.waveforms.numpy(), on_cpu.lengths.numpy())
    beside_numpy, by_length = in_turns([ours, peer], device)

    operations = float(((segments.lengths - 240) // 80 + 1).sum()) * (2.5 * 256 * 8 + 2 * 129 * 40 + 2 * 8 * 40)
    error = np.quantile(np.abs(beside_numpy.result.cpu().numpy() - by_length.result).max(1), 0.999)
    # torchaudio centres the window in its 256 points, and has no pre-emphasis.
    some = segments.waveforms[:100]
    theirs = mel(torch.nn.functional.pad(torchaudio.functional.preemphasis(some), (8, 8))).mT
    difference = float((module.logmel.energies(some) - theirs).abs().max() / theirs.max())
    chunks = f"chunks of {CHUNKS[by_size.index(fastest)]}"
    return {
        "features_numpy": Row(beside_numpy, by_length, operations, check(error, 0.05, "99.9% of coefficients")),
        "features_torchaudio": Row(beside_mel, fastest, operations, f"{chunks}; {check(difference, 1e-4, 'energies')}"),
    }
