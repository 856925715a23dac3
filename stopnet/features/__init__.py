"""Front ends: `(waveforms, lengths)` in, features out. They are batched, differentiable and free of padding effects."""

from stopnet.features.logmel import LogMel
from stopnet.features.mfcc import MFCC, Context
from stopnet.features.segments import Segments, extract
from stopnet.features.surfaces import DCTSurface, PolynomialSurface, SurfaceFeatures

__all__ = ["MFCC", "Context", "DCTSurface", "LogMel", "PolynomialSurface", "Segments", "SurfaceFeatures", "extract"]
