"""What a user can choose about how a recording is annotated, and how a folder remembers it."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stopnet.acoustics.bands import MOMENT_BAND
from stopnet.audio.units import SAMPLE_RATE
from stopnet.labels.aligned import as_names
from stopnet.labels.options import LabelOptions, declared, option
from stopnet.measuring.targets import check_target
from stopnet.phonetics.phones import bundled_name
from stopnet.runtime.errors import StopnetError, require

Choices = dict[str, Any]  # some of the options, by name
_NARROWEST_BAND = 500  # Hz
_CEILINGS = (3500, 8000)  # Hz: the lowest and the highest


@dataclass(frozen=True, kw_only=True)
class Options(LabelOptions):
    """The options of `stopnet annotate` that shape a recording's result.

    `model` has a bundled name or a file in the results folder, for each kind whose model is not the usual one, and for
    each task that adds a column.
    """

    target: list[str] = option(
        "list",
        "LIST",
        "keep only some sounds: initial, medial, final, prevocalic, listed, or phones such as p,t or s,z",
    )
    vot: str | None = option(
        "text", None, "positive runs from the burst even if voicing leads it", choices=["signed", "positive"]
    )
    places: list[str] = option(
        "list",
        "LIST",
        "those that the language has, such as labial,dental,retroflex,velar (default: by the labels, or three)",
    )
    burst_band: str | None = option("text", "LOW,HIGH", "the band of the burst's moments in Hz (default: 250,7200)")
    formant_ceiling: int | None = option("number", "HZ", "for every speaker (default: by each speaker's pitch)")
    trials: bool = option("switch", None, "find trains of syllables, as in pa-ta-ka, and write trials.csv", False)
    tracks: bool = option("switch", None, "write tracks.csv: pitch, formants and voice through each vowel", False)
    segments: bool = option("switch", None, "write segments.csv, with a row for every phone", False)
    features: bool = option("switch", None, "add the surface coefficients to stops.csv", False)
    frames: bool = option("switch", None, "write the frame tables and the feature tiers (the default)", True)
    plot: bool = option("switch", None, "draw each recording", False)
    model: dict[str, str] = field(default_factory=dict)

    @property
    def moment_band(self) -> tuple[int, int]:
        """The band of the burst's moments, in Hz."""
        if self.burst_band is None:
            return MOMENT_BAND
        edges = re.fullmatch(r"\W*([0-9]{1,5})[ ,:–-]+([0-9]{1,5})\W*", self.burst_band)
        low, high = map(int, edges.groups()) if edges else (0, 0)
        advice = f"It must be like 1000,7200, at least {_NARROWEST_BAND} Hz wide, and end by {SAMPLE_RATE // 2}."
        require(
            low + _NARROWEST_BAND <= high <= SAMPLE_RATE // 2, f"--burst-band cannot be {self.burst_band}. {advice}"
        )
        return low, high

    @property
    def choices(self) -> Choices:
        """The options that are not at their defaults."""
        defaults = vars(Options())
        return {name: value for name, value in vars(self).items() if value != defaults[name]}

    def updated(self, choices: Choices, reset: Iterable[str] = ()) -> "Options":
        """Return a copy in which the options in `reset` have their defaults, and then the checked `choices` apply."""
        kept = Options(**{name: value for name, value in vars(self).items() if name not in reset})
        models = {kind: name for kind, name in (kept.model | choices.get("model", {})).items() if name != kind}
        options = replace(replace(kept, **choices), model=models)
        if options.marks != self.marks and "mark_label" not in choices:
            options = replace(options, mark_label=[])
        _ = options.layout  # which checks the channel, the marks and the pattern
        _ = options.moment_band
        lowest, highest = _CEILINGS
        is_possible = options.formant_ceiling is None or lowest <= options.formant_ceiling <= highest
        require(is_possible, f"--formant-ceiling must be from {lowest} to {highest} Hz.")
        return options


FILE_OPTIONS = list(declared(Options, "file"))


def _checked_value(name: str, value: Any) -> Any:
    """Return a user's value for an option, in the type of its field. A file gets a path that holds from any folder."""
    known = declared(Options)
    require(name in known, f"There is no option {name!r}. The options are {', '.join(known)}.")
    kind = known[name].metadata["kind"]
    allowed = known[name].metadata["choices"]
    if kind == "names":
        return list(as_names(value))
    if kind == "list":
        return ",".join(as_names(value)).replace(",", " ").split()
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or kind == "switch":
        return value
    if kind == "number":
        require(isinstance(value, int), f"The {name} must be a number: {value!r}.")
        return value
    text = str(value)
    require(not allowed or text in allowed, f"{name} must be {' or '.join(allowed or ())}.")
    is_a_name = name == "phones" and (bundled_name(text) or not Path(text).is_file())
    return str(Path(text).absolute()) if kind == "file" and text and not is_a_name else text


def checked(choices: Choices) -> Choices:
    """Return a user's choices with the types of `Options`, or refuse them."""
    plain = {name: _checked_value(name, value) for name, value in choices.items()}
    check_target(plain.get("target", []))
    return plain


def to_reset(given: object) -> list[str]:
    """Return the options that a user names, as on the command line or in Python. `all` is every one."""
    names = [*declared(Options), "model", "metadata", "by"]
    asked = [name.removeprefix("--").removeprefix("no-").replace("-", "_") for name in as_names(given)]
    asked = ["model" if name == "models" else name for name in asked]
    for name in asked:
        require(name in (*names, "all"), f"There is no option {name!r} to reset. There are all, {', '.join(names)}.")
    return names if "all" in asked else asked


def as_flags(name: str, value: Any) -> str:
    """Return one option as it would be typed."""
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    values = value.values() if isinstance(value, dict) else as_names(value)
    return " ".join(f"--{flag} {shlex.quote(each)}" for each in values)


class Shard(NamedTuple):
    """Share `number` of `total`, counted from 1."""

    number: int = 1
    total: int = 1

    @classmethod
    def parse(cls, text: str | tuple[int, int] | None) -> "Shard":
        """Read a shard from `K/N` or `(K, N)`. None stands for everything."""
        if text is None:
            return cls()
        text = "/".join(map(str, text)) if isinstance(text, tuple | list) else str(text)
        match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text.strip())
        if match is None or not 1 <= int(match[1]) <= int(match[2]):
            raise StopnetError(f"The shard {text!r} must be K/N, with K from 1 to N.")
        return cls(int(match[1]), int(match[2]))

    def takes(self, index: int) -> bool:
        return index % self.total == self.number - 1
