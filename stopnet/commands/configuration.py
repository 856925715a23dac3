"""From Hydra's configuration to typed settings."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import hydra
import yaml
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from stopnet.corpus.source import Source
from stopnet.errors import StopnetError, require
from stopnet.evaluation.splits import Protocol
from stopnet.experiments.settings import RECIPES, BundleOptions, FrameOptions, Settings
from stopnet.files import YAML_DEPTH
from stopnet.landmarks.locate import Locator
from stopnet.tokens.selection import Selection
from stopnet.training.recipe import Runtime

T = TypeVar("T")
TOO_DEEP = f"Settings may be nested {YAML_DEPTH} levels deep at most."
_PACKAGE = Path(__file__).resolve().parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"  # a wheel, or a checkout
_TEXT_KEY = re.compile(
    r"\+*(corpus\.(root|labels|phones|tier|word_tier|marks|speaker_pattern)|frames\.table|landmarks\.detector|bundle\.(extra|output)|features\.name|hydra\.(run|sweep)\.dir)"
)


def quote(override: str, sweeping: bool = False) -> str:
    """Quote a path or a name, which Hydra's grammar would refuse for its accents, brackets or commas."""
    key, _, value = override.partition("=")
    if not _TEXT_KEY.fullmatch(key) or value in ("", "null") or value[0] in "'\"" or (sweeping and "," in value):
        return override
    return key + "='" + re.sub(r"(\\*)('|\Z)", lambda m: 2 * m[1] + ("\\'" if m[2] else ""), value) + "'"


@contextmanager
def plain_errors() -> Iterator[None]:
    """Hydra's and OmegaConf's complaints, without their traces and search paths."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        text = re.split(r"Config search path|See https|\n\s+(?:full_key|object_type)", str(error))[0].strip()
        cause = str(error.__cause__ or "").partition("\n")[0]
        raise StopnetError(
            re.sub(r"\s*\n\s*", " ", text) + (f": {cause}" if cause and cause not in text else "")
        ) from None
    except yaml.YAMLError as error:
        raise StopnetError(f"A configuration file is not valid YAML: {' '.join(str(error).split())}") from None
    except RecursionError:
        raise StopnetError(TOO_DEEP) from None


def _depth(value: Any) -> int:
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if children is None else 1 + max(map(_depth, children), default=0)


def _typed(kind: type[T], name: str, values: Any) -> T:
    """Check `values` against a dataclass's fields and types."""
    schema = OmegaConf.structured(kind)
    nodes = [schema]
    for node in nodes:  # a frozen dataclass makes a read-only schema
        OmegaConf.set_readonly(node, False)
        nodes += [child for child in node.values() if isinstance(child, DictConfig)]
    try:
        result = OmegaConf.to_object(OmegaConf.merge(schema, values))
    except (OmegaConfBaseException, TypeError) as error:
        key = ".".join(filter(None, [name, getattr(error, "full_key", "")]))
        raise StopnetError(f"{key}: {str(error).splitlines()[0]}") from None
    assert isinstance(result, kind)
    return result


def _recipe(name: str, values: Any) -> Any:
    require(
        isinstance(values, dict) and values.get("type") in RECIPES, f"{name}.type must be one of {', '.join(RECIPES)}."
    )
    return _typed(RECIPES[values["type"]], name, {key: value for key, value in values.items() if key != "type"})


def read_settings(config: DictConfig, directory: Path | None = None) -> Settings:
    values: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    require(_depth(values) <= YAML_DEPTH, TOO_DEEP)
    unknown = set(values) - {*Settings.__dataclass_fields__, "seed", "trainer"}
    require(not unknown, f"Unknown setting: {', '.join(map(str, unknown))}.")
    for switch in ("baselines", "shuffle_labels", "save_model"):
        require(isinstance(values[switch], bool), f"{switch} must be true or false.")
    require(re.fullmatch(r"[A-Za-z_]\w*", str(values["system"])), "system must be a plain name.")
    if values["protocol"]["name"] == "auto":
        values["protocol"]["name"] = "standard" if values["corpus"]["name"] == "timit" else "speakers"
    runtime = values.pop("trainer") | {
        "seed": values.pop("seed"),
        "checkpoints": directory and directory / "checkpoints",
    }
    kinds = {
        "corpus": Source,
        "protocol": Protocol,
        "tokens": Selection,
        "landmarks": Locator,
        "frames": FrameOptions,
        "bundle": BundleOptions,
    }
    values |= {name: _typed(kind, name, values[name]) for name, kind in kinds.items()}
    values |= {name: _recipe(name, values[name]) for name in ("head", "rival") if name in values}
    return Settings(**values, runtime=_typed(Runtime, "", runtime))


def compose(overrides: list[str]) -> Settings:
    """The settings that `train.py` would run with these arguments."""
    with plain_errors(), hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        return read_settings(hydra.compose("config", [quote(override) for override in overrides]))
