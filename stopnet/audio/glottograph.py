"""Telling a glottograph's channel from a microphone's.

A glottograph (EGG) follows the same voice as the microphone, but it is taken below the vocal tract. So its spectrum
keeps one shape, where the microphone's changes from sound to sound. A second speaker's channel has another voice.
"""

import itertools

import numpy as np

from stopnet.audio.units import SAMPLE_RATE

FRAME = 512  # samples
_BAND_EDGES = (70, 400, 800, 1500, 2500, 4000)  # Hz. The first band holds the voice's fundamental.
_VOICED_RANGE = 15.0  # dB under a channel's loudest voicing
_VOICE_RANGE = 30.0  # dB over which two channels' voicing is compared
_SHAPE_RANGE = 40.0  # dB under a frame's strongest band, below which there is only noise
_SAME_VOICE = 0.6  # the correlation of two channels' voicing
_STEADIER = 0.7  # a glottograph's changes of shape, as a share of the microphone's
_FEWEST_FRAMES = 4


def _band_levels(frames: np.ndarray) -> np.ndarray:
    """Return the level in dB of each band, `(channels, frames, bands)`, given `(channels, frames, samples)`."""
    centred = frames - frames.mean(2, keepdims=True)
    power = np.abs(np.fft.rfft(centred * np.hanning(FRAME))) ** 2
    first_bins = np.searchsorted(np.fft.rfftfreq(FRAME, 1 / SAMPLE_RATE), _BAND_EDGES)
    return 10 * np.log10(np.add.reduceat(power, first_bins, axis=2)[:, :, :-1] + 1e-20)


def _change_of_shape(levels: np.ndarray) -> float:
    """Return how far, in dB, the band `levels` `(frames, bands)` stray from their usual share of a frame."""
    shapes = (levels - levels.max(1, keepdims=True)).clip(min=-_SHAPE_RANGE)
    return float(np.abs(shapes - np.median(shapes, axis=0)).mean())


def find_glottographs(frames: np.ndarray) -> list[int]:
    """Return the indices of the glottograph channels, given `frames` `(channels, frames, FRAME)` of a recording."""
    levels = _band_levels(frames)
    voicing = levels[:, :, 0] - np.percentile(levels[:, :, 0], 98, axis=1, keepdims=True)
    floored = voicing.clip(min=-_VOICE_RANGE)
    found = set()
    for suspect, other in itertools.permutations(range(len(frames)), 2):
        voiced = (voicing[suspect] > -_VOICED_RANGE) & (voicing[other] > -_VOICED_RANGE)
        if voiced.sum() < _FEWEST_FRAMES or not floored[[suspect, other]].std(1).all():
            continue
        same_voice = np.corrcoef(floored[suspect], floored[other])[0, 1] > _SAME_VOICE
        steadier = _change_of_shape(levels[suspect, voiced]) < _STEADIER * _change_of_shape(levels[other, voiced])
        if same_voice and steadier:
            found.add(suspect)
    return sorted(found)
