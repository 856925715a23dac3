"""Audio files of any format, made in memory."""

import io

import av
import numpy as np
import scipy.signal
from studies import SPEECH


class Pipe(io.BytesIO):
    """A writer cannot go back in it to finish a header."""

    seek = None

    def seekable(self):
        return False


def encode(container, codec, rate=48000, piped=False, samples=SPEECH, lost=(0, 0), bit_rate=64000, **options):
    """The packets whose times lie in the seconds `lost` are left out."""
    target = Pipe() if piped else io.BytesIO()
    with av.open(target, "w", container, options) as output:
        stream = output.add_stream(codec, rate, layout="mono")
        stream.codec_context.bit_rate = bit_rate
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
        frame.sample_rate = 16000
        frame.pts = 0
        packets = [*stream.encode(frame), *stream.encode(None)]
        output.mux([each for each in packets if not lost[0] <= (each.pts or 0) / rate < lost[1]])
    return target.getvalue()


def saved(folder, name, content):
    (folder / name).write_bytes(content)
    return folder / name


def lag(samples, original=SPEECH):
    """By how many samples they are later than the original."""
    return int(scipy.signal.correlate(np.asarray(samples), original).argmax()) - len(original) + 1
