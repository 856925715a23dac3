"""Speech as a messaging app leaves it."""

import io

import av
import numpy as np
import torch
from torch import Tensor

from stopnet.audio.resampling import resample
from stopnet.audio.units import SAMPLE_RATE


def through_opus(samples: Tensor, bit_rate: int) -> Tensor:
    """`(samples,)` at 16 kHz, encoded at `bit_rate` bits a second and decoded again, at the same times and level."""
    gain = 0.5 / float(samples.abs().max().clamp(min=1e-9))
    frame = av.AudioFrame.from_ndarray((samples * gain).numpy()[None], "flt", "mono")
    frame.sample_rate = SAMPLE_RATE
    frame.pts = 0
    encoded = io.BytesIO()
    with av.open(encoded, "w", "ogg") as container:
        stream = container.add_stream("libopus", SAMPLE_RATE, {"application": "voip", "compression_level": "1"})
        stream.codec_context.layout = "mono"
        stream.codec_context.bit_rate = bit_rate
        container.mux([*stream.encode(frame), *stream.encode(None)])
    with av.open(io.BytesIO(encoded.getvalue()), "r", "ogg") as container:
        decoded = np.concatenate([np.zeros((0, 1), np.float32), *resample(container.decode(audio=0))])[:, 0]
    return torch.nn.functional.pad(torch.from_numpy(decoded), (0, len(samples)))[: len(samples)] / gain
