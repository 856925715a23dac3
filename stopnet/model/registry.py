"""Modules as JSON: `{"type": name, **arguments}`. Saved models can build these, and nothing else."""

import inspect
from typing import Any

from torch import nn

from stopnet import features, heads
from stopnet.errors import StopnetError, require
from stopnet.networks.convolutional import ClipNetwork, FrameNetwork, LandmarkNetwork, PooledFrames
from stopnet.networks.spectrogram import BurstNetwork, SpectrogramNetwork

Spec = dict[str, Any]

MODULES: dict[str, type[nn.Module]] = {
    "surfaces": features.SurfaceFeatures,
    "single_block": features.SingleBlockDCT,
    "segment_mfcc": features.SegmentMFCC,
    "patches": features.PatchDCT,
    "duration": features.Duration,
    "mfcc": features.MFCC,
    "context": features.Context,
    "crop": features.Crop,
    "joined": features.Joined,
    "encoder_clip": features.EncoderClip,
    "encoder_frames": features.EncoderFrames,
    "clip_network": ClipNetwork,
    "spectrogram_network": SpectrogramNetwork,
    "burst_network": BurstNetwork,
    "frame_network": FrameNetwork,
    "pooled_frames": PooledFrames,
    "landmark_network": LandmarkNetwork,
    "gmm": heads.GMM,
    "mlp": heads.MLP,
    "svm": heads.SVM,
    "parallel": heads.Parallel,
    "product": heads.Product,
    "sum": heads.Sum,
    "select": heads.Select,
}


def _nested(value: Any) -> Any:
    if isinstance(value, list):
        return [_nested(item) for item in value]
    return build(value) if isinstance(value, dict) else value


def build(spec: Spec) -> Any:
    """The module keeps all its arguments, defaults too, so that a later change of default alters no saved model."""
    name = spec.get("type")
    require(name in MODULES, f"There is no module of type {name!r}. The types are {', '.join(MODULES)}.")
    kind = MODULES[str(name)]
    try:
        bound = inspect.signature(kind).bind(**{key: _nested(value) for key, value in spec.items() if key != "type"})
        bound.apply_defaults()
        module: Any = kind(**bound.arguments)
    except TypeError as error:
        raise StopnetError(f"Bad settings for {name}: {error}.") from None
    module.settings = bound.arguments | getattr(module, "settings", {})
    return module


def is_registered(value: Any) -> bool:
    """Whether a module, with all the modules among its settings, can be saved."""
    if isinstance(value, list | tuple):
        return all(map(is_registered, value))
    if not isinstance(value, nn.Module):
        return True
    settings = vars(value).get("settings")
    return type(value) in MODULES.values() and settings is not None and is_registered(list(settings.values()))


def describe(value: Any) -> Any:
    """The spec of a head, or of a module that `build` made."""
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if not isinstance(value, nn.Module):
        return value
    name = next(name for name, kind in MODULES.items() if type(value) is kind)
    return {"type": name} | {key: describe(item) for key, item in vars(value)["settings"].items()}
