"""Front ends against SciPy and NumPy, and the properties that they all share."""

from types import SimpleNamespace

import numpy as np
import pytest
import scipy.fft
import torch
import torchaudio
from conftest import SENTENCE

from stopnet import features
from stopnet.audio.audio import read_audio
from stopnet.features import chunks, grouped, segments
from stopnet.features.level import normalise
from stopnet.features.surfaces import BLOCKS
from stopnet.model.registry import build, describe

SURFACES = {"type": "surfaces"}
FOR_SEGMENTS = [
    SURFACES,
    SURFACES | {"basis": "monomial", "window": 102, "hop": 16},
    {"type": "single_block"},
    {"type": "segment_mfcc"},
    {"type": "patches"},
    {
        "type": "joined",
        "parts": [{"type": "crop", "part": SURFACES, "start": 100, "length": 900}, {"type": "duration"}],
    },
    {"type": "clip_network", "width": 8, "depth": 2},
    {"type": "spectrogram_network", "width": 8},
    {"type": "burst_network", "channels": 4, "width": 16},
    {"type": "pooled_frames", "width": 16, "depth": 2, "stem": 4},
]
FOR_FRAMES = [
    {"type": "mfcc"},
    {"type": "context", "frames": {"type": "mfcc"}},
    {"type": "frame_network", "width": 8, "depth": 4},
    {"type": "landmark_network", "coarse": 8, "fine": 4, "depth": 2},
    {"type": "landmark_network", "coarse": 8, "fine": 4, "depth": 2, "stem": 4},
]
every_module = pytest.mark.parametrize("spec", FOR_SEGMENTS + FOR_FRAMES, ids=lambda spec: spec["type"])
TERMS = [(0, 0), (1, 0), (2, 0), (3, 0), (0, 1), (0, 2), (0, 3), (1, 1), (2, 1), (1, 2)]


def speech(lengths, dtype=torch.float32):
    waveform = 30 * read_audio(SENTENCE).to(dtype)
    return features.Segments.pad([waveform[5000 + 3000 * at :][:length] for at, length in enumerate(lengths)])


def reference_logmel(samples, window=240, hop=80, fft=256, mels=40):
    signal = np.append(samples[0], samples[1:] - 0.97 * samples[:-1])
    frames = np.stack([signal[at : at + window] for at in range(0, len(signal) - window + 1, hop)])
    filters = torchaudio.functional.melscale_fbanks(fft // 2 + 1, 0, 8000, mels, 16000).double().numpy()
    return np.log(np.abs(np.fft.rfft(frames * np.hamming(window), fft)) ** 2 @ filters + 1e-10).T


def design(block):
    x, y = np.meshgrid(np.linspace(0, 1, block.shape[1]), np.linspace(0, 1, block.shape[0]))
    return np.stack([x.ravel() ** a * y.ravel() ** b for a, b in TERMS], axis=1)


@pytest.mark.parametrize(("window", "hop"), [(240, 80), (102, 16)])
def test_surfaces_match_dctn_and_lstsq(window, hop):
    batch = speech([1200, 481, 2077], torch.float64)
    found = features.SurfaceFeatures(window, hop, basis="monomial")(*batch).numpy()
    for row, waveform, length in zip(found, *batch, strict=True):
        blocks = [reference_logmel(waveform[:length].numpy(), window, hop)[first - 1 : last] for first, last in BLOCKS]
        transforms = [scipy.fft.dctn(block, norm="ortho") for block in blocks]
        np.testing.assert_allclose(
            row[:60], np.ravel([[*block[:3, :3].ravel(), block[0, 3]] for block in transforms]), atol=1e-9
        )
        np.testing.assert_allclose(
            row[60:], np.ravel([np.linalg.lstsq(design(b), b.ravel(), None)[0] for b in blocks]), atol=1e-8
        )


def test_orthonormal_basis_gives_the_least_squares_surface():
    block = torch.randn(1, 8, 13, dtype=torch.float64)
    frames = torch.tensor([13])
    surface = features.PolynomialSurface([(1, 8)], 8)
    matrix = design(block[0].numpy())
    fitted = matrix @ np.linalg.lstsq(matrix, block.numpy().ravel(), None)[0]
    np.testing.assert_allclose(surface.reconstruct(block, frames).ravel(), fitted, atol=1e-10)
    assert surface(block, frames).square().sum() == pytest.approx(np.mean(fitted**2))


def test_mfcc_matches_scipy():
    batch = speech([4000], torch.float64)
    found = features.MFCC()(*batch)[0]
    cepstra = scipy.fft.dct(reference_logmel(batch.waveforms[0].numpy(), 400, 160, 512, 26), axis=0, norm="ortho")
    np.testing.assert_allclose(found[:, :12].T, cepstra[1:13], atol=1e-4)
    energy = np.log(np.lib.stride_tricks.sliding_window_view(batch.waveforms[0].numpy(), 400)[::160].var(1))
    np.testing.assert_allclose(np.diff(found[:, 12]), np.diff(energy), atol=1e-5)
    torch.testing.assert_close(found[:, 13:].T, torchaudio.functional.compute_deltas(found[:, :26].T))


@every_module
def test_padding_and_batch_mates_change_nothing(spec):
    module = build(spec).eval()
    waveforms, lengths = speech([3000, 811, 1500])
    noisy = torch.where(torch.arange(3000) < lengths[:, None], waveforms, torch.randn_like(waveforms))
    together = module(noisy, lengths)
    for at, length in enumerate(lengths):
        alone = module(waveforms[at : at + 1, :length], lengths[at : at + 1])[0]
        torch.testing.assert_close(together[at, : len(alone)], alone, atol=2e-3, rtol=1e-4)
    assert together.shape[-1] == sum(module.sets.values())


@every_module
def test_gradients_match_finite_differences(spec):
    module = build(spec).double().eval()
    waveforms, lengths = speech([1100, 900], torch.float64)
    assert torch.autograd.gradcheck(
        lambda samples: module(samples, lengths), waveforms.requires_grad_(), eps=1e-8, atol=1e-3, fast_mode=True
    )


@every_module
def test_digital_silence_is_finite(spec):
    assert build(spec).eval()(torch.zeros(2, 2000), torch.tensor([2000, 900])).isfinite().all()


@every_module
def test_description_rebuilds_the_module(spec):
    module = build(spec).eval()
    again = build(describe(module)).eval()
    again.load_state_dict(module.state_dict())
    assert torch.equal(module(*speech([1500])), again(*speech([1500])))


@every_module
def test_nothing_is_left_on_the_cpu(spec):
    assert build(spec).eval().to("meta")(*speech([1500, 900]).to("meta")).is_meta


@every_module
def test_cuda_matches_cpu(spec, gpu):
    module = build(spec).eval()
    batch = speech([3000, 900])
    torch.testing.assert_close(module(*batch), module.cuda()(*batch.to("cuda")).cpu(), atol=2e-2, rtol=1e-3)


@pytest.mark.parametrize("spec", FOR_FRAMES, ids=lambda spec: spec["type"])
def test_chunks_and_gain_leave_no_trace(spec, monkeypatch):
    module = build(spec).eval()
    waveform = read_audio(SENTENCE).repeat(3)
    monkeypatch.setattr(chunks, "CHUNK", 16000)
    parts = [waveform, waveform[9000:14321], waveform[:0], waveform[5000:11000]]
    quiet = [SimpleNamespace(length=len(part), centred=lambda a, b, part=part: 0.1 * part[a:b]) for part in parts]
    for part, found in zip(parts, chunks.scan_whole(module, quiet, torch.device("cpu")), strict=True):
        expected = module(part[None], torch.tensor([len(part)]))[0] if len(part) else found[:0]
        torch.testing.assert_close(found, expected, atol=1e-2, rtol=0)


def test_extract_keeps_the_order(monkeypatch):
    monkeypatch.setattr(segments, "batch_samples", lambda device: 3000)
    module = features.SegmentMFCC()
    batch = speech([600, 2000, 481, 1400, 1400])
    torch.testing.assert_close(features.extract(module, batch, torch.device("cpu")), module(*batch), atol=1e-3, rtol=0)


@pytest.mark.parametrize("learned", [False, True])
@pytest.mark.parametrize(
    "options",
    [{}, {"basis": "monomial", "degree": 5}, {"window": 102, "hop": 16}, {"window": 512, "fft": 512, "mels": 64}],
    ids=str,
)
def test_grouped_surfaces_are_the_modules(options, learned, monkeypatch):
    monkeypatch.setattr(grouped, "CACHED", 6000)
    torch.manual_seed(0)
    module = features.SurfaceFeatures(**options)
    for parameter in module.parameters() if learned else ():
        parameter.add_(0.01 * torch.randn_like(parameter)).requires_grad_()
    batch = speech([1400, 2000, 90, 1401, 241, 1399, 1400, 560, 1400], torch.float64)
    torch.testing.assert_close(features.extract(module, batch, torch.device("cpu")), module(*batch))


def test_padding_may_hold_anything():
    module = features.SurfaceFeatures()
    waveforms, lengths = speech([2000, 800, 801])
    spoiled = features.Segments(torch.where(torch.arange(2000) < lengths[:, None], waveforms, torch.nan), lengths)
    for found in (module(*spoiled), features.extract(module, spoiled, torch.device("cpu"))):
        torch.testing.assert_close(found, module(waveforms, lengths), atol=1e-3, rtol=0)


@pytest.mark.parametrize("rule", ["speech", "peak"])
def test_level_ignores_gain_and_offset(rule):
    context = speech([16000]).waveforms
    torch.testing.assert_close(normalise(0.1 * context + 0.05, rule), normalise(context, rule), atol=1e-4, rtol=0)
