"""From Hydra's configuration to typed settings."""

import dataclasses
import functools
import re
import typing
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from torch import nn

from stopnet.experiments.settings import Settings
from stopnet.labels.options import LabelOptions, declared
from stopnet.model.registry import make
from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.extras import install_hint
from stopnet.runtime.files import YAML_DEPTH
from stopnet.training.recipes.base import Recipe
from stopnet.training.runtime import Runtime

TOO_DEEP = f"Settings may be nested {YAML_DEPTH} levels deep at most."
_PACKAGE = Path(__file__).resolve().parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"  # a wheel, or a checkout
_BUILT = ("corpus", "protocol", "tokens", "landmarks", "frames", "bundle", "head", "rival")
_RUNTIME = ("seed", "trainer", "callbacks", "logger", "datamodule")
_CORPUS_OPTIONS = [f"corpus.{name}" for name in declared(LabelOptions)]
_CORPUS_TEXTS = "|".join(["root", "labels", *declared(LabelOptions, "text", "file", "names")])
_TEXT_KEY = re.compile(
    rf"\+*(corpus\.({_CORPUS_TEXTS})"
    r"|frames\.table|landmarks\.detector"
    r"|bundle\.(extra|data|output)|(rival_)?features\.(parts\.\d+\.)?name|(head|rival)\.start|hydra\.(run|sweep)\.dir)"
)


def as_hydra_override(override: str, sweeping: bool = False) -> str:
    """Quote a path or a name, which Hydra's grammar would refuse for its accents, brackets or commas.

    Any argument of Lightning's `Trainer`, and any option of a corpus, can be set. A `+` is harmless on any setting.
    """
    key, equals, value = override.partition("=")
    if re.fullmatch(r"\+\w+(\.\w+)+|trainer\.\w+", key) or key in _CORPUS_OPTIONS:
        key = "++" + key.lstrip("+")
    is_list = key.endswith((*declared(LabelOptions, "names"),)) and re.fullmatch(r"\[.*\]", value)
    is_as_meant = value in ("", "null") or value[0] in "'\"" or is_list or (sweeping and "," in value)
    if not _TEXT_KEY.fullmatch(key) or is_as_meant:
        return key + equals + value
    escaped = re.sub(r"(\\*)('|\Z)", lambda match: 2 * match[1] + ("\\'" if match[2] else ""), value)
    return f"{key}='{escaped}'"


@contextmanager
def plain_errors() -> Iterator[None]:
    """Hydra's and OmegaConf's complaints, without their traces and search paths."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        if isinstance(error.__cause__, StopnetError):
            raise error.__cause__ from None
        text = re.split(r"Config search path|See https|\n\s*(?:full_key|object_type)", str(error))[0].strip()
        cause = str(error.__cause__ or "").partition("\n")[0]
        message = " ".join(text.split()) + (f": {cause}" if cause and cause not in text else "")
        if re.search("hydra/launcher/(joblib|submitit)", message):
            message = f"That launcher is an extra. {install_hint('sweeps')}"
        raise StopnetError(message) from None
    except yaml.YAMLError as error:
        raise StopnetError(f"A configuration file is not valid YAML: {' '.join(str(error).split())}") from None
    except RecursionError:
        raise StopnetError(TOO_DEEP) from None


def _depth(value: Any) -> int:
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if children is None else 1 + max(map(_depth, children), default=0)


@functools.cache
def _schema(hint: Any) -> DictConfig | None:
    """Of one `value` of this type, if OmegaConf knows the type."""
    try:
        return OmegaConf.structured(dataclasses.make_dataclass("Setting", [("value", hint)]))
    except OmegaConfBaseException:
        return None


def _as_type(value: Any, hint: Any, key: str) -> Any:
    """A plain `value` as a field's type, where OmegaConf knows that type."""
    if type(value) is hint or (schema := _schema(hint)) is None:
        return value
    try:
        merged = OmegaConf.merge(schema, {"value": value})
    except (OmegaConfBaseException, TypeError) as error:
        raise StopnetError(f"{key}: {str(error).splitlines()[0]}") from None
    return typing.cast(dict[str, Any], OmegaConf.to_container(merged))["value"]


def _has_target(value: Any) -> bool:
    return isinstance(value, dict) and ("_target_" in value or any(map(_has_target, value.values())))


def _checked(node: Any, key: str) -> Any:
    """The node, once the arguments of each dataclass that it builds have been checked against that class's fields.

    Each module in it will keep its arguments, so that it can be saved.
    """
    if isinstance(node, list):
        return [_checked(item, f"{key}.{index}") for index, item in enumerate(node)]
    if not isinstance(node, dict):
        return node
    node = {name: _checked(value, f"{key}.{name}") for name, value in node.items()}
    if "_target_" not in node:
        return node
    try:
        kind = hydra.utils.get_object(node["_target_"])
    except ImportError as error:
        raise StopnetError(f"{key}._target_: {' '.join(str(error).split())} Is its folder on PYTHONPATH?") from None
    if isinstance(kind, type) and issubclass(kind, nn.Module):
        return node | {"_target_": make, "_args_": [kind]}
    if dataclasses.is_dataclass(kind):
        hints = typing.get_type_hints(kind)
        names = [field.name for field in dataclasses.fields(kind)]
        for name, value in node.items():
            if name.startswith("_") or _has_target(value) or (isinstance(value, list) and any(map(_has_target, value))):
                continue
            require(name in names, f"{key}.{name}: there is no such setting. There are {', '.join(names)}.")
            require(not dataclasses.is_dataclass(hints[name]), f"{key}.{name} must be a group, with a _target_.")
            node[name] = _as_type(value, hints[name], f"{key}.{name}")
    return node


def _instantiate(node: Any, key: str) -> Any:
    require(isinstance(node, dict), f"{key} must be a group of settings.")
    return hydra.utils.instantiate(_checked(node, key), _convert_="all")


@dataclasses.dataclass(frozen=True)
class _FrontEndFactory:
    """Builds its `_target_` only when it is called, since that may fetch an encoder."""

    node: dict[str, Any]
    key: str

    def __call__(self, **arguments: Any) -> Any:
        with plain_errors():
            return _instantiate(self.node | arguments, self.key)


@dataclasses.dataclass(frozen=True)
class _Factory:
    """Builds its `_target_` only when it is called, since that imports Lightning."""

    node: dict[str, Any]

    def __call__(self, **arguments: Any) -> Any:
        return hydra.utils.instantiate(self.node, _partial_=True, _convert_="all")(**arguments)


def _factories(group: Any, key: str) -> dict[str, Callable[..., Any]]:
    nodes = {name: node for name, node in (group or {}).items() if node is not None}
    for name, node in nodes.items():
        require(isinstance(node, dict) and "_target_" in node, f"{key}.{name} needs a _target_, or null.")
    return {name: _Factory(node) for name, node in nodes.items()}


def _runtime(values: dict[str, Any], directory: Path | None) -> Runtime:
    trainer = {name: value for name, value in values["trainer"].items() if value is not None}
    return Runtime(
        accelerator=trainer.pop("accelerator", "auto"),
        devices=trainer.pop("devices", 1),
        seed=values["seed"],
        directory=directory,
        trainer=trainer,
        callbacks=_factories(values.get("callbacks"), "callbacks"),
        loggers=_factories(values.get("logger"), "logger"),
        data_modules=_factories(values.get("datamodule"), "datamodule"),
    )


def read_settings(config: DictConfig, directory: Path | None = None) -> Settings:
    """`directory` is the run's folder, for checkpoints and logs."""
    values: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    require(_depth(values) <= YAML_DEPTH, TOO_DEEP)
    unknown = set(values) - {*Settings.__dataclass_fields__, *_RUNTIME}
    require(not unknown, f"Unknown setting: {', '.join(map(str, unknown))}.")
    for switch in ("baselines", "shuffle_labels", "save_model", "validate"):
        require(isinstance(values[switch], bool), f"{switch} must be true or false.")
    require(re.fullmatch(r"[A-Za-z_]\w*", str(values["system"])), "system must be a plain name.")
    if values["protocol"]["name"] == "auto":
        values["protocol"]["name"] = "standard" if values["corpus"]["name"] == "timit" else "speakers"
    runtime = _runtime(values, directory)
    for name in ("features", "rival_features"):
        if values.get(name) is not None:
            node = values[name]
            is_built = isinstance(node, dict) and "_target_" in node
            require(is_built, f"{name} must be a group with a _target_, such as stopnet.features.SurfaceFeatures.")
            values[name] = _FrontEndFactory(node, name)
    values |= {name: _instantiate(values[name], name) for name in _BUILT if values.get(name) is not None}
    for name in ("head", "rival"):
        is_recipe = values.get(name) is None or isinstance(values[name], Recipe)
        require(is_recipe, f"{name}._target_ must be a class with a method fit. For a module, see head=module.")
    return Settings(**{name: value for name, value in values.items() if name not in _RUNTIME}, runtime=runtime)


def compose(overrides: list[str]) -> Settings:
    """The settings that `train.py` would run with these arguments."""
    with plain_errors(), hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        return read_settings(hydra.compose("config", [as_hydra_override(override) for override in overrides]))
