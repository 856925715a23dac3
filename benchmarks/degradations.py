"""Three fixed ways to spoil a recording. They use SciPy, and share no code with the augmentation in training."""

from collections.abc import Callable

import numpy as np
import scipy.signal

from stopnet.audio.audio import Audio
from stopnet.audio.units import SAMPLE_RATE

HUM_BELOW_SPEECH = 20  # dB
REVERBERATION_TIME = 0.3  # seconds
TAIL_BELOW_DIRECT = 5  # dB


def hum(samples: np.ndarray) -> np.ndarray:
    """50 Hz and its harmonics to 400 Hz, falling by 6 dB an octave, against the power of the whole recording."""
    seconds = np.arange(len(samples)) / SAMPLE_RATE
    noise = sum(np.sin(2 * np.pi * 50 * order * seconds + order) / order for order in range(1, 9))
    return samples + noise * samples.std() / np.std(noise) / 10 ** (HUM_BELOW_SPEECH / 20)


def room(samples: np.ndarray) -> np.ndarray:
    """The direct sound, and from 5 ms after it a tail of decaying noise."""
    seconds = np.arange(int(REVERBERATION_TIME * SAMPLE_RATE)) / SAMPLE_RATE
    decay = 10 ** (-3 * seconds / REVERBERATION_TIME) * (seconds >= 0.005)
    response = np.random.default_rng(0).normal(size=len(seconds)) * decay
    response /= np.linalg.norm(response) * 10 ** (TAIL_BELOW_DIRECT / 20)
    response[0] = 1
    return scipy.signal.fftconvolve(samples, response)[: len(samples)]


def telephone(samples: np.ndarray) -> np.ndarray:
    """300 to 3,400 Hz, with no delay."""
    band = scipy.signal.butter(4, (300, 3400), "bandpass", output="sos", fs=SAMPLE_RATE)
    return scipy.signal.sosfiltfilt(band, samples)


def on_audio(degradation: Callable[[np.ndarray], np.ndarray]) -> Callable[[Audio], Audio]:
    def degrade(audio: Audio) -> Audio:
        samples = degradation(audio.centred(0, audio.length).double().numpy())
        return Audio.from_array(degradation.__name__, samples.copy(), SAMPLE_RATE)

    return degrade


DEGRADATIONS = {degradation.__name__: on_audio(degradation) for degradation in (hum, room, telephone)}
