"""A user's own mapping from phones to classes, as `tokens.mapping` gives it."""

from collections.abc import Mapping
from typing import Any

from stopnet.phonetics.phones import PhoneSet
from stopnet.phonetics.stress import without_stress
from stopnet.runtime.errors import require

ClassPhones = Mapping[str, list[str]]  # the labels of each class


def checked_mapping(given: Any) -> ClassPhones:
    """Return each class with a list of its labels. As in a phone set, they may be given as one text with spaces."""
    example = "{voiced: [b, d, g], voiceless: [p, t, k]}"
    is_mapping = isinstance(given, Mapping) and len(given) > 1
    require(is_mapping, f"tokens.mapping must give the phones of two classes or more, as in {example}.")
    mapping = {}
    for name, value in given.items():
        is_named = isinstance(name, str) and name.strip()
        require(is_named, f"tokens.mapping: a class's name was read as {name!r}. Write it as text in quotation marks.")
        labels = value.split() if isinstance(value, str) else value
        are_labels = isinstance(labels, list) and labels and all(isinstance(label, str) for label in labels)
        require(are_labels, f"tokens.mapping: the class {name} must have a list of phones, as in {example}.")
        mapping[name] = labels
    return mapping


def _spelling(label: str, phones: PhoneSet) -> str:
    return phones.normal(without_stress(label, phones)).replace("ɡ", "g")


def class_of(label: str, mapping: ClassPhones, phones: PhoneSet) -> str:
    """Return the class that lists a label, or else its phoneme. The result is empty if there is none.

    Every mark but stress must match, since aspiration or length may be what tells the classes apart.
    """
    for spelling in (_spelling(label, phones), _spelling(phones.as_phoneme(label), phones)):
        names = [
            name for name, labels in mapping.items() if any(_spelling(each, phones) == spelling for each in labels)
        ]
        require(len(names) < 2, f"tokens.mapping: {label} is in both {' and '.join(names)}.")
        if names:
            return names[0]
    return ""


def check_stops(mapping: ClassPhones, phones: PhoneSet) -> None:
    """Refuse a mapping that lists a label which can never be a token."""
    others = [label for labels in mapping.values() for label in labels if phones[label].kind not in ("stop", "closure")]
    problem = f"tokens.mapping: the phone set {phones.name} has no stop {', '.join(others)}"
    require(not others, f"{problem}. Write the corpus's own labels, or list them as stops in corpus.phones.")
