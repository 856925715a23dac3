"""Phone sets: what a label means, in TIMIT, ARPAbet, IPA, X-SAMPA or the user's own terms."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from stopnet.corpus.utterance import Utterance
from stopnet.errors import StopnetError, require
from stopnet.files import read_text

FOLDER = Path(__file__).parent / "phonesets"
ALPHABETS = ("arpabet", "timit", "ipa", "xsampa")
_KINDS = {
    "vowels": "vowel",
    "semivowels": "semivowel",
    "nasals": "nasal",
    "fricatives": "fricative",
    "affricates": "affricate",
    "flaps": "flap",
    "silences": "silence",
}
_PLACED = {  # kind, voiced, and for training only
    "classes": ("stop", False, False),
    "voiced": ("stop", True, False),
    "training_only": ("stop", False, True),
    "closures": ("closure", False, False),
    "voiced_closures": ("closure", True, False),
}


class Phone(NamedTuple):
    """`kind` is `stop`, `closure`, `vowel`, another broad class, or `unknown`. Stops and closures have the rest."""

    kind: str
    place: str = ""
    voiced: bool = False
    training_only: bool = False


UNKNOWN = Phone("unknown")


@dataclass(frozen=True)
class PhoneSet:
    """A label is looked up as written, and then without the marks that `ignore` matches."""

    name: str
    phones: dict[str, Phone] = field(default_factory=dict)
    ignore: str = "(?!)"
    any_case: bool = False
    exact_stops: bool = False

    def normal(self, label: str) -> str:
        label = unicodedata.normalize("NFD", label.strip())
        return label.lower() if self.any_case else label

    def bare(self, label: str) -> str:
        return re.sub(self.ignore, "", self.normal(label)) or self.normal(label)

    def __getitem__(self, label: str) -> Phone:
        if phone := self.phones.get(self.normal(label)):
            return phone
        bare = self.bare(label)
        if phone := self.phones.get(bare):
            return UNKNOWN if phone.kind == "stop" and self.exact_stops else phone
        diphthong = all(self.phones.get(letter, UNKNOWN).kind == "vowel" for letter in bare)
        return Phone("vowel") if bare and diphthong else UNKNOWN

    @property
    def places(self) -> list[str]:
        return list(dict.fromkeys(phone.place for phone in self.phones.values() if phone.kind == "stop"))

    @property
    def has_closures(self) -> bool:
        """Whether a closure and its release have separate labels, so that the labels give the landmarks."""
        return any(phone.kind == "closure" for phone in self.phones.values())


def _labels(path: Path, key: str, value: Any) -> list[str]:
    labels = value.split() if isinstance(value, str) else value
    valid = isinstance(labels, list) and all(isinstance(label, str) for label in labels)
    require(valid, f"{path}: {key!r} must be a list of labels.")
    return labels


def _read(path: Path) -> PhoneSet:
    try:
        content = yaml.load(read_text(path), yaml.BaseLoader)  # every scalar stays text: `no` and `2` are phones
    except yaml.YAMLError as error:
        raise StopnetError(f"{path}: not valid YAML: {error}") from None
    keys = ["base", "ignore", "any_case", *_PLACED, *_KINDS]
    require(isinstance(content, dict), f"{path}: expected keys such as 'classes' and 'vowels'.")
    require(set(content) <= set(keys), f"{path}: unknown key in {sorted(content)}. The keys are {', '.join(keys)}.")
    require(content.get("base", "ipa") in ALPHABETS, f"{path}: 'base' must be one of {', '.join(ALPHABETS)}.")
    base = load_phones(content["base"]) if "base" in content else PhoneSet("")
    own_classes = "classes" in content and "base" in content
    result = replace(
        base,
        name=path.stem,
        ignore=content.get("ignore", base.ignore),
        any_case=content.get("any_case") == "true" or base.any_case,
        exact_stops=own_classes,
    )
    try:
        re.compile(result.ignore)
    except (re.error, TypeError):
        raise StopnetError(f"{path}: 'ignore' must be a regular expression.") from None
    entries = [(Phone(kind), _labels(path, key, content.get(key, []))) for key, kind in _KINDS.items()]
    for key, (kind, *flags) in _PLACED.items():
        places = content.get(key, {})
        require(isinstance(places, dict), f"{path}: {key!r} must map each class to its labels.")
        entries += [(Phone(kind, place, *flags), _labels(path, place, labels)) for place, labels in places.items()]
    own: dict[str, Phone] = {}
    for phone, labels in entries:
        for label in labels:
            require(own.setdefault(result.normal(label), phone) == phone, f"{path}: {label!r} is in two classes.")
    dropped = ["stop"] * own_classes + ["vowel"] * ("vowels" in content)
    return replace(result, phones={label: p for label, p in base.phones.items() if p.kind not in dropped} | own)


@functools.cache
def _bundled(name: str) -> PhoneSet:
    return _read(FOLDER / f"{name}.yaml")


def load_phones(name: str) -> PhoneSet:
    """A bundled set by name, or a YAML file."""
    bundled = sorted(path.stem for path in FOLDER.glob("*.yaml"))
    if (key := name.lower().replace("-", "")) in bundled:
        return _bundled(key)
    require(Path(name).is_file(), f"The phone set {name!r} is neither a file nor one of {', '.join(bundled)}.")
    return _read(Path(name))


def guess_phones(utterances: Iterable[Utterance]) -> PhoneSet:
    """The alphabet that knows the most labels."""
    counts = Counter(phone.label for utterance in utterances for phone in utterance.phones)
    alphabets = [load_phones(name) for name in ALPHABETS]
    if not any(alphabets[1][label].kind == "closure" for label in counts):
        del alphabets[1]  # without closure labels, TIMIT's `t` would wrongly mean the release alone
    return max(alphabets, key=lambda phones: sum(n for label, n in counts.items() if phones[label] != UNKNOWN))
