"""Front ends: `(waveforms, lengths)` in, features out. They are batched, differentiable and free of padding effects.

Each names its `sets` of columns. One for segments gives the `window` by which an interval is widened, and the
`shortest` segment that it takes. One for frames gives its `window`, its `hop`, and the `margin` that a frame hears.
"""

from stopnet.features.baselines import PatchDCT, SegmentMFCC, SingleBlockDCT
from stopnet.features.compose import Crop, Duration, Joined
from stopnet.features.encoder import EncoderClip, EncoderFrames
from stopnet.features.logmel import LogMel
from stopnet.features.mfcc import MFCC, Context
from stopnet.features.networks import ClipNetwork, FrameNetwork, LandmarkNetwork
from stopnet.features.segments import Segments, extract
from stopnet.features.surfaces import DCTSurface, PolynomialSurface, SurfaceFeatures

__all__ = [
    "MFCC",
    "ClipNetwork",
    "Context",
    "Crop",
    "DCTSurface",
    "Duration",
    "EncoderClip",
    "EncoderFrames",
    "FrameNetwork",
    "Joined",
    "LandmarkNetwork",
    "LogMel",
    "PatchDCT",
    "PolynomialSurface",
    "SegmentMFCC",
    "Segments",
    "SingleBlockDCT",
    "SurfaceFeatures",
    "extract",
]
