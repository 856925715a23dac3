"""`model.safetensors`: tensors, and JSON under the metadata key `stopnet`. No pickle."""

import hashlib
import json
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from stopnet import __version__
from stopnet.corpus.identity import Speaker
from stopnet.features.encoder import Encoder
from stopnet.model.limits import AllocationLimit
from stopnet.model.model import Model
from stopnet.model.own_modules import allowing_its_classes
from stopnet.model.probe import give_the_same
from stopnet.model.registry import build, describe
from stopnet.runtime.cache import class_code, fingerprint, is_users
from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.files import atomic

FORMAT = 2  # format 1 has no extra tasks, and only stopnet's own modules
FILE_NAME = "model.safetensors"
BUNDLED = Path(__file__).parent / "bundled"
_PLAIN = ("kind", "default", "labels", "settings", "temperatures")


def _saved_tensors(model: Model) -> dict[str, Tensor]:
    """All but a pretrained encoder's weights, which are fetched by name."""
    fetched = tuple(f"{name}.pretrained." for name, module in model.named_modules() if isinstance(module, Encoder))
    return {name: tensor for name, tensor in model.state_dict().items() if not name.startswith(fetched)}


def _checksum(description: dict[str, Any], tensors: dict[str, Tensor]) -> str:
    """Part of the format: a change here would make every saved model look damaged."""
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].numpy().tobytes())
    return digest.hexdigest()


def _own_classes(model: Model) -> set[type]:
    """Return the user's classes that the model's description names."""
    return {type(part) for part in model.modules() if "made_with" in vars(part) and is_users(type(part))}


def _version(model: Model, checksum: str) -> str:
    """Return what identifies a model's answers: its file's `checksum`, with the present code of the user's classes."""
    own_code = sorted(map(class_code, _own_classes(model)))
    return (fingerprint(checksum, own_code) if own_code else checksum)[:12]


def _check_reloads(model: Model, scratch: Path, path: Path, tolerance: float) -> None:
    """Refuse a file that would load as another model. `tolerance` is a share of the largest score."""
    with allowing_its_classes(model):
        reloaded = _read(scratch, f"{path} was not written, since it would not load")
    require(
        give_the_same(model, reloaded, tolerance),
        f"{path} was not written, since it would load as a model with other outputs. A module holds something "
        "that is neither an argument nor a tensor, or is random in eval mode. Keep its state in parameters or buffers.",
    )


def save_model(model: Model, path: Path, half: bool = False) -> None:
    """Write a file, if it gives the model's own outputs. With `half`, large float32 tensors are stored as float16."""
    tensors = {}
    for name, tensor in _saved_tensors(model).items():
        halve = half and tensor.dtype == torch.float32 and tensor.numel() > 1024
        tensors[name] = tensor.detach().to("cpu", torch.float16 if halve else tensor.dtype, copy=True).contiguous()
    description = {"format": FORMAT, "stopnet": __version__, **{key: getattr(model, key) for key in _PLAIN}}
    description["speakers"] = model.speakers
    description["identities"] = {
        speaker.name: [" ".join(sorted(speaker.recordings)), sorted(speaker.traces)] for speaker in model.trained_on
    }
    description["front_end"] = describe(model.front_end)
    description["heads"] = {name: describe(head) for name, head in model.heads.items()}
    description["extra_heads"] = {task: describe(head) for task, head in model.extra_heads.items()}
    description["extra_labels"] = model.extra_labels
    description["checksum"] = _checksum(description, tensors)
    with atomic(path) as scratch:
        save_file(tensors, scratch, {"stopnet": json.dumps(description)})
        scratch.chmod(0o644)  # safetensors leaves its files private
        _check_reloads(model, scratch, path, tolerance=5e-2 if half else 1e-4)
    model.version = _version(model, description["checksum"])


def _speakers(description: dict[str, Any]) -> list[Speaker]:
    """A file without `identities` knows its speakers by name alone."""
    speakers = []
    for name in description["speakers"]:
        recordings, traces = description.get("identities", {}).get(name, ("", ()))
        speakers.append(Speaker(name, frozenset(recordings.split()), frozenset(traces)))
    return speakers


def _migrated(spec: Any) -> Any:
    """An encoder that was saved without `final_norm` was trained with it."""
    if isinstance(spec, list):
        return [_migrated(item) for item in spec]
    if not isinstance(spec, dict):
        return spec
    unsaved = {"final_norm": True} if spec.get("type") in ("encoder_clip", "encoder_frames") else {}
    return unsaved | {key: _migrated(value) for key, value in spec.items()}


def _untrained(description: dict[str, Any], seed: int) -> Model:
    """Build the model that a file describes. Whatever its modules draw at random is drawn from this `seed`."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return Model(
            front_end=build(_migrated(description["front_end"])),
            heads={name: build(spec) for name, spec in description["heads"].items()},
            trained_on=_speakers(description),
            extra_heads={task: build(spec) for task, spec in description.get("extra_heads", {}).items()},
            extra_labels=description.get("extra_labels"),
            **{key: description[key] for key in _PLAIN},
        )


def _check_unsaved(model: Model, description: dict[str, Any], names: set[str], damaged: str) -> None:
    """An older file lacks a user's plain tensors. They are built again, which is right only if they are not random."""
    buffers = dict(model.named_buffers())
    may_lack = _own_classes(model) and names <= set(buffers)
    require(may_lack, f"{damaged}: its tensors do not fit its description.")
    others = dict(_untrained(description, seed=1).named_buffers())
    for name in names:
        require(
            torch.equal(buffers[name], others[name]),
            f"{damaged}: its tensor {name} was drawn at random, and was never saved. Train the model again.",
        )


def _read(path: Path, damaged: str) -> Model:
    with safe_open(path, "pt") as file:
        description = json.loads((file.metadata() or {})["stopnet"])
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    require(
        description["format"] <= FORMAT,
        f"{path}: has format {description['format']}, but this stopnet reads up to {FORMAT}. Upgrade stopnet.",
    )
    checksum = description.pop("checksum")
    require(checksum == _checksum(description, tensors), f"{damaged}: its checksum does not match.")
    with AllocationLimit(tensors, f"{damaged}: it describes more than its tensors hold."):
        model = _untrained(description, seed=0)
    if unmatched := set(_saved_tensors(model)) ^ set(tensors):
        _check_unsaved(model, description, unmatched, damaged)
    model.load_state_dict(tensors, strict=False)
    model.version = _version(model, checksum)
    return model.requires_grad_(False)


def bundled_names() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.safetensors"))


def model_path(run: str | PathLike[str]) -> Path:
    """The file of a run's folder, or the file itself. Where there is neither, `run` may be a bundled model's name."""
    path = Path(run) / FILE_NAME if Path(run).is_dir() else Path(run)
    if not path.is_file() and str(run) in bundled_names():
        return BUNDLED / f"{run}.safetensors"
    choices = ", ".join(bundled_names())
    require(path.is_file(), f"{path}: no such model. Give a run's folder, its {FILE_NAME}, or one of: {choices}.")
    return path


def load_model(run: str | PathLike[str]) -> Model:
    """Open a run's folder, a model file, or a bundled model by name."""
    path = model_path(run)
    damaged = f"{path}: damaged, or not a stopnet model"
    try:
        return _read(path, damaged)
    except StopnetError:
        raise
    except (SafetensorError, ValueError, LookupError, TypeError, AttributeError, RuntimeError, ArithmeticError):
        raise StopnetError(f"{damaged}.") from None


def load_bundled(name: str) -> Model:
    path = BUNDLED / f"{name}.safetensors"
    require(path.is_file(), f"This stopnet was built without its bundled {name} model. Supply your own.")
    return load_model(path)


def load_fold_detectors() -> Iterator[Model]:
    """The versions of the bundled detector that each lack some of its speakers."""
    return (load_bundled(name) for name in bundled_names() if name.startswith("landmarks-"))


def with_fold_detectors(detector: Model) -> Iterator[Model]:
    """`detector`, and if it is the bundled one, then the fold detectors."""
    yield detector
    if "landmarks" in bundled_names() and detector.version == load_bundled("landmarks").version:
        yield from (model.to(detector.device) for model in load_fold_detectors())
