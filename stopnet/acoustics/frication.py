"""The noise of fricatives and affricates: where it starts, and its spectrum at any sample rate."""

import torch
from torch import Tensor, nn

from stopnet.acoustics.spectra import moments_of
from stopnet.audio.audio import Signal
from stopnet.audio.units import MS, SAMPLE_RATE
from stopnet.audio.windows import read_windows

LONGEST_WINDOW = 100  # ms
SMOOTHING = 200  # Hz over which a spectrum is averaged before its peak is taken
_LONGEST_AFFRICATE = 400  # ms at a label's end, in which the release is sought
_FRAME = 4 * MS
_NOISE_FROM = 2500  # Hz, above a voice bar and most of a nasal's murmur
_LEAST_RISE = 12  # dB from a closure to its frication
_RELEASE_SHARE = 0.5  # of that rise, which the release is the first to pass
_STEADY = 5  # frames over which the noise is averaged


def releases(audio: Signal, spans: Tensor, device: torch.device) -> Tensor:
    """Return the sample `(spans,)` at which each affricate's frication starts, or NaN if it has no closure.

    That is halfway up the greatest rise of the noise's level. The `spans` `(spans, 2)` are samples on the CPU.
    """
    firsts = spans[:, 0].maximum(spans[:, 1] - _LONGEST_AFFRICATE * MS)
    clips = read_windows(audio, firsts.long() - _FRAME // 2, _LONGEST_AFFRICATE * MS + _FRAME).to(device)
    spectra = torch.fft.rfft(clips.unfold(1, _FRAME, MS) * torch.hann_window(_FRAME, device=device))
    power = torch.view_as_real(spectra[:, :, _NOISE_FROM * _FRAME // SAMPLE_RATE :]).square().sum((2, 3))
    steady = nn.functional.avg_pool1d(power[:, None], _STEADY, 1, _STEADY // 2, count_include_pad=False)[:, 0]
    levels = 10 * (steady + 1e-12).log10()
    frames = torch.arange(levels.shape[1], device=device)
    is_inside = frames * MS < (spans[:, 1:] - firsts[:, None]).to(levels)
    lowest, troughs = levels.cummin(1)
    rises, tops = (levels - lowest).where(is_inside, 0).max(1, keepdim=True)
    has_risen = (levels > lowest.gather(1, tops) + _RELEASE_SHARE * rises) & (frames > troughs.gather(1, tops))
    found = has_risen.byte().argmax(1).where(rises[:, 0] >= _LEAST_RISE, torch.nan)
    return firsts + found.cpu() * MS


def noise_spectra(clips: Tensor, lengths: Tensor, rate: int, band: tuple[int, int]) -> Tensor:
    """Return `(clips, 5)`: the four `moments_of` each clip's power spectrum within `band`, and its peak in Hz.

    Args:
        clips: Samples `(clips, samples)` at `rate` Hz, of `LONGEST_WINDOW` ms.
        lengths: How many of each clip's first samples `(clips,)` lie under its Hamming window.
    """
    positions = (torch.arange(clips.shape[1], device=clips.device) + 0.5) / lengths[:, None]
    is_inside = positions < 1
    clips = clips - clips[:, :1]  # so that a muted stretch is exactly zero, and has no spectrum
    means = (clips * is_inside).sum(1, keepdim=True) / lengths[:, None]
    taper = (0.54 - 0.46 * (2 * torch.pi * positions).cos()) * is_inside
    size = 1 << clips.shape[1].bit_length()
    power = torch.view_as_real(torch.fft.rfft((clips - means) * taper, size)).square().sum(2).double()
    hertz = torch.fft.rfftfreq(size, 1 / rate, device=clips.device, dtype=power.dtype)
    # The moments take only the bins of the shortest FFT that holds each window, so that they are the same as Praat's.
    steps = size >> (lengths.double() - 0.5).log2().ceil().long()
    moments = moments_of(power * (torch.arange(len(hertz), device=clips.device) % steps[:, None] == 0), hertz, band)
    in_band = (hertz >= band[0]) & (hertz <= band[1])
    reach = SMOOTHING * size // (2 * rate)
    smoothed = nn.functional.avg_pool1d((power * in_band)[:, None], 2 * reach + 1, 1, reach)[:, 0]
    peaks = hertz[(smoothed * in_band).argmax(1)].where(~moments[:, 0].isnan(), torch.nan)
    return torch.cat([moments, peaks[:, None]], dim=1)
