"""Phone sets: what a label means, in TIMIT, ARPAbet, IPA, X-SAMPA or the user's notation."""

import functools
import re
import unicodedata
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from stopnet.phonetics.notation import TWO_PLACES, UNKNOWN, Phone, combine, from_trigraphs, target_and_heard
from stopnet.runtime.errors import require
from stopnet.runtime.files import check_pattern, read_yaml

FOLDER = Path(__file__).parent / "phonesets"
ALPHABETS = ("arpabet", "timit", "ipa", "xsampa")
_LONGEST_LABEL = 24  # characters in one phone
_SWITCHES = ("any_case", "sequences", "trigraphs")
_LISTS = {
    "vowels": Phone("vowel"),
    "semivowels": Phone("semivowel"),
    "nasals": Phone("nasal"),
    "fricatives": Phone("fricative"),
    "affricates": Phone("affricate"),
    "flaps": Phone("flap"),
    "releases": Phone("release"),
    "silences": Phone("silence"),
    "others": Phone("other"),
}
_BY_PLACE = {
    "classes": Phone("stop"),
    "voiced": Phone("stop", voiced=True),
    "training_only": Phone("stop", training_only=True),
    "closures": Phone("closure"),
    "voiced_closures": Phone("closure", voiced=True),
}


@dataclass(frozen=True)
class PhoneSet:
    """A mapping from each label to its meaning, which is read as `phone_set[label]`.

    A label is looked up as written, then without the marks that `ignore` matches, and then, with `sequences`, as
    several symbols together. A set that replaces its base's stops keeps them in `base_stops`, where they only help to
    read affricates. The new stops then count only exactly as written. `alphabet` names the set that it is based on.
    `phonemes` has the phoneme of each label that is only a variant of one.

    Example:
        >>> from stopnet.phonetics.phones import load_phones
        >>> load_phones("ipa")["ⁿd̪ʱ"]
        Phone(kind='stop', place='dental', voiced=True, training_only=False)
    """

    name: str
    phones: dict[str, Phone] = field(default_factory=dict)
    ignore: str = "(?!)"
    any_case: bool = False
    sequences: bool = False
    trigraphs: bool = False
    base_stops: dict[str, Phone] = field(default_factory=dict)
    alphabet: str = ""
    phonemes: dict[str, str] = field(default_factory=dict)
    _meanings: dict[str, Phone] = field(default_factory=dict, init=False, repr=False, compare=False)

    def normal(self, label: str) -> str:
        label = from_trigraphs(label) if self.trigraphs else label
        label = unicodedata.normalize("NFD", label.strip())
        return label.lower() if self.any_case else label

    def bare(self, label: str) -> str:
        return re.sub(self.ignore, "", self.normal(label)) or self.normal(label)

    def as_phoneme(self, label: str) -> str:
        """Return a label with its phoneme's letter, and its own marks of detail. MFA's English `cʰ` gives `kʰ`."""
        bare = self.bare(label)
        return self.normal(label).replace(bare, self.phonemes.get(bare, bare))

    def __getitem__(self, label: str) -> Phone:
        if label not in self._meanings:
            self._meanings[label] = self._look_up(label)
        return self._meanings[label]

    def _look_up(self, label: str) -> Phone:
        if phone := self.phones.get(self.normal(label)):
            return phone
        if len(label) > _LONGEST_LABEL:
            return UNKNOWN
        if pair := target_and_heard(self.normal(label)):
            target = self[pair[0]]
            heard = self[pair[1]]
            use_target = heard == UNKNOWN or (target.kind == "stop" and heard.kind != "stop")
            return target if use_target else heard
        bare = self.bare(label)
        phone = self.phones.get(bare) or self._read_sequence(bare)
        return UNKNOWN if phone.kind == "stop" and self.base_stops else phone

    def _read_sequence(self, bare: str) -> Phone:
        """Read a label as several symbols. Without `sequences`, only vowels combine, into a diphthong."""
        table = self.base_stops | self.phones
        known = [symbol for symbol, phone in table.items() if phone.kind not in ("silence", "release", "other")]
        longest_first = sorted(known, key=len, reverse=True)
        pieces = re.findall("|".join([*map(re.escape, longest_first), "."]), bare)
        symbols = [piece for piece in pieces if piece in table or not unicodedata.combining(piece[0])]
        if not symbols or not set(symbols) <= set(known):
            return UNKNOWN
        phones = [table[symbol] for symbol in symbols]
        if self.sequences or all(phone.kind == "vowel" for phone in phones):
            return combine(symbols, phones)
        return UNKNOWN

    def is_voiced(self, label: str) -> bool:
        """Say whether a stop is voiced. A set may list `b` among its `classes`, and its base then knows the answer."""
        return self[label].voiced or (bool(self.base_stops) and load_phones(self.alphabet)[label].voiced)

    @property
    def places(self) -> list[str]:
        places = [phone.place for phone in self.phones.values() if phone.kind == "stop"]
        return [place for place in dict.fromkeys(places) if place != TWO_PLACES]

    @functools.cached_property
    def has_closures(self) -> bool:
        """Say whether a closure and its release have separate labels, so that the labels give the landmarks."""
        return any(phone.kind == "closure" for phone in self.phones.values())


def _labels(path: Path, key: str, value: Any) -> list[str]:
    labels = value.split() if isinstance(value, str) else value
    valid = isinstance(labels, list) and all(isinstance(label, str) for label in labels)
    require(valid, f"{path}: {key!r} must be a list of labels.")
    return labels


def _listed_phones(path: Path, content: dict[str, Any]) -> list[tuple[str, Phone]]:
    listed = []
    for key, phone in _LISTS.items():
        listed += [(label, phone) for label in _labels(path, key, content.get(key, []))]
    for key, phone in _BY_PLACE.items():
        places = content.get(key, {})
        require(isinstance(places, dict), f"{path}: {key!r} must map each class to its labels.")
        for place, labels in places.items():
            listed += [(label, phone._replace(place=place)) for label in _labels(path, place, labels)]
    return listed


def _phonemes(path: Path, content: dict[str, Any], phone_set: PhoneSet) -> dict[str, str]:
    allophones = content.get("allophones", {})
    require(isinstance(allophones, dict), f"{path}: 'allophones' must map each phoneme to its other labels.")
    pairs = ((label, phoneme) for phoneme, labels in allophones.items() for label in _labels(path, phoneme, labels))
    return phone_set.phonemes | {phone_set.bare(label): phone_set.normal(phoneme) for label, phoneme in pairs}


def _read(path: Path) -> PhoneSet:
    content = read_yaml(path)
    keys = ["base", "ignore", "allophones", *_SWITCHES, *_BY_PLACE, *_LISTS]
    require(isinstance(content, dict), f"{path}: expected keys such as 'classes' and 'vowels'.")
    require(set(content) <= set(keys), f"{path}: unknown key in {sorted(content)}. The keys are {', '.join(keys)}.")
    require(
        bundled_name(str(content.get("base", "ipa"))) in ALPHABETS,
        f"{path}: 'base' must be one of {', '.join(ALPHABETS)}.",
    )
    base = load_phones(content["base"]) if "base" in content else PhoneSet("", alphabet=path.stem)
    ignore = content.get("ignore", base.ignore)
    check_pattern(ignore, f"{path}: 'ignore'")
    switches: dict[str, Any] = {}
    for key in _SWITCHES:
        value = str(content.get(key, getattr(base, key))).lower()
        require(value in ("true", "yes", "false", "no"), f"{path}: {key!r} must be true or false.")
        switches[key] = value in ("true", "yes")
    phone_set = replace(base, name=path.stem, ignore=ignore, **switches)

    listed: dict[str, Phone] = {}
    for label, phone in _listed_phones(path, content):
        require(listed.setdefault(phone_set.normal(label), phone) == phone, f"{path}: {label!r} is in two classes.")
    replaced = {kind for key, kind in (("classes", "stop"), ("vowels", "vowel")) if key in content}
    inherited = {label: phone for label, phone in base.phones.items() if phone.kind not in replaced}
    base_stops = {label: phone for label, phone in base.phones.items() if phone.kind == "stop" and "stop" in replaced}
    phonemes = _phonemes(path, content, phone_set)
    return replace(phone_set, phones=inherited | listed, base_stops=base_stops, phonemes=phonemes)


@functools.cache
def _bundled(name: str) -> PhoneSet:
    return _read(FOLDER / f"{name}.yaml")


@functools.cache
def bundled_phone_sets() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in FOLDER.glob("*.yaml")))


def bundled_name(name: str) -> str | None:
    """Return the name of the bundled set that `name` spells, such as `xsampa` for `X-SAMPA`, or None."""
    letters = re.sub("[-_]", "", name.lower())
    return next((bundled for bundled in bundled_phone_sets() if bundled.replace("_", "") == letters), None)


def load_phones(name: str) -> PhoneSet:
    """Load a bundled phone set by its name, or another from the path of a YAML file."""
    if bundled := bundled_name(name):
        return _bundled(bundled)
    choices = ", ".join(bundled_phone_sets())
    require(Path(name).is_file(), f"The phone set {name!r} is neither a file nor one of {choices}.")
    return _read(Path(name))
