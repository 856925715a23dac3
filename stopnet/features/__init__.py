"""Front ends: `(waveforms, lengths)` in, features out. They are batched, differentiable and free of padding effects.

`SegmentFrontEnd` and `FrameFrontEnd` say what else one needs.
"""

from stopnet.features.baselines import PatchDCT, SegmentMFCC, SingleBlockDCT
from stopnet.features.compose import Crop, Duration, Joined
from stopnet.features.encoder import EncoderClip, EncoderFrames
from stopnet.features.logmel import LogMel
from stopnet.features.mfcc import MFCC, Context
from stopnet.features.protocols import FrameFrontEnd, SegmentFrontEnd
from stopnet.features.segments import Segments, extract
from stopnet.features.surfaces import DCTSurface, PolynomialSurface, SurfaceFeatures

__all__ = [
    "MFCC",
    "Context",
    "Crop",
    "DCTSurface",
    "Duration",
    "EncoderClip",
    "EncoderFrames",
    "FrameFrontEnd",
    "Joined",
    "LogMel",
    "PatchDCT",
    "PolynomialSurface",
    "SegmentFrontEnd",
    "SegmentMFCC",
    "Segments",
    "SingleBlockDCT",
    "SurfaceFeatures",
    "extract",
]
