"""The name of each column that a front end gives."""

import functools
import itertools
from typing import Any

from stopnet.features.compose import Crop, Joined
from stopnet.features.encoder import EncoderClip, EncoderFrames
from stopnet.features.mfcc import MFCC, Context
from stopnet.features.surfaces import SurfaceFeatures

_TERMS = 10  # of the DCT of each block


@functools.singledispatch
def feature_names(front_end: Any) -> list[str]:
    """Return a name for each column, in order. Unless more is known, it is the set's name and a number from 1.

    Example:
        >>> feature_names(Joined([SurfaceFeatures(), Duration()]))[-3:]
        ['bvp_6_9', 'bvp_6_10', 'duration_1']
    """
    return [f"{name}_{number}" for name, size in front_end.sets.items() for number in range(1, size + 1)]


@feature_names.register
def _(front_end: SurfaceFeatures) -> list[str]:
    blocks = front_end.dct.size // _TERMS
    return [
        f"{surface}_{block + 1}_{term + 1}"
        for surface, size in front_end.sets.items()
        for block, term in itertools.product(range(blocks), range(size // blocks))
    ]


@feature_names.register
def _(front_end: MFCC) -> list[str]:
    static = [*(f"cepstrum_{number}" for number in range(1, 13)), "energy"]
    return [prefix + name for prefix in ("", "delta_", "delta_delta_") for name in static]


@feature_names.register
def _(front_end: Context) -> list[str]:
    offsets = range(-front_end.reach, front_end.reach + 1)
    return [f"{name}@{offset:+}" for offset in offsets for name in feature_names(front_end.frames)]


@feature_names.register
def _(front_end: Crop) -> list[str]:
    return feature_names(front_end.part)


@feature_names.register
def _(front_end: Joined) -> list[str]:
    return [name for part in front_end.parts for name in feature_names(part)]


@feature_names.register(EncoderFrames)
def _encoder_channels(front_end: EncoderFrames | EncoderClip) -> list[str]:
    channels = range(1, front_end.width // len(front_end.layers) + 1)
    return [f"{front_end.family}_layer_{layer}_{channel}" for layer in front_end.layers for channel in channels]


@feature_names.register
def _(front_end: EncoderClip) -> list[str]:
    return [f"{name}_span_{span + 1}" for name in _encoder_channels(front_end) for span in range(front_end.pools)]
