"""Modules as JSON: `{"type": name, **arguments}`.

A saved model can build stopnet's modules, which have short names, and those that `own_modules` allows.
"""

import inspect
from typing import Any, TypeVar

from torch import nn

from stopnet import features, heads
from stopnet.model.own_modules import check_source, find_own_class, keep_plain_tensors, own_name, source_checksum
from stopnet.networks.convolutional import FrameNetwork, LandmarkNetwork, PooledFrames
from stopnet.networks.earlier import ClipNetwork, SpectrogramNetwork
from stopnet.networks.spectrogram import BurstNetwork
from stopnet.runtime.errors import StopnetError, require

Spec = dict[str, Any]
Module = TypeVar("Module", bound=nn.Module)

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
    "standardised": heads.Standardised,
}
_NAMES = {kind: name for name, kind in MODULES.items()}
_PLAIN = (bool, int, float, str, type(None))


def _is_plain(value: Any) -> bool:
    return all(map(_is_plain, value)) if isinstance(value, list | tuple) else isinstance(value, _PLAIN)


def make(kind: type[Module], /, **arguments: Any) -> Module:
    """A module that keeps its arguments, so that it can be saved. Defaults are kept too, in case they change later.

    Example:
        >>> describe(make(features.Duration))
        {'type': 'duration', 'padding': 0}
    """
    signature = inspect.signature(kind)
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise StopnetError(f"Bad settings for {_NAMES.get(kind, kind.__name__)}: {error}.") from None
    defaults = {name: each.default for name, each in signature.parameters.items() if _is_plain(each.default)}
    module = kind(**arguments)
    if kind not in _NAMES:
        keep_plain_tensors(module)
    vars(module)["made_with"] = defaults | arguments
    return module


def _nested(value: Any) -> Any:
    if isinstance(value, list):
        return [_nested(item) for item in value]
    if isinstance(value, dict) and "type" not in value:
        return {key: _nested(item) for key, item in value["mapping"].items()}
    return build(value) if isinstance(value, dict) else value


def build(spec: Spec) -> Any:
    name = str(spec.get("type"))
    if name in MODULES:
        kind, arguments = MODULES[name], {key: value for key, value in spec.items() if key != "type"}
    else:
        require("." in name, f"There is no module of type {name!r}. The types are {', '.join(MODULES)}.")
        kind, arguments = find_own_class(name), spec["arguments"]
        check_source(kind, spec["source"])
    try:
        return make(kind, **{key: _nested(value) for key, value in arguments.items()})
    except TypeError as error:
        raise StopnetError(f"Bad settings for {name}: {error}.") from None


def _arguments(module: nn.Module) -> dict[str, Any]:
    """One of stopnet's modules may say in its `settings` what they are, or what they have since become."""
    made_with = vars(module).get("made_with")
    settings = vars(module).get("settings") if type(module) in _NAMES else None
    are_known = made_with is not None or settings is not None
    require(are_known, f"{type(module).__name__} was built neither from a _target_ nor by make.")
    return (made_with or {}) | (settings or {})


def describe(value: Any) -> Any:
    """The spec of a head, or of a module that `make` made. One that cannot be saved is refused, with the reason."""
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"mapping": {key: describe(item) for key, item in value.items()}}
    if not isinstance(value, nn.Module):
        require(_is_plain(value), f"A module's argument must be a number, a text, a list or a module, not {value!r}.")
        return value
    kind = type(value)
    arguments = {key: describe(item) for key, item in _arguments(value).items()}
    if kind in _NAMES:
        return {"type": _NAMES[kind]} | arguments
    return {"type": own_name(kind), "source": source_checksum(kind), "arguments": arguments}
