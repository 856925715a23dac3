"""Guessing the alphabet of phone labels, and telling the user how their labels were read."""

import functools
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from stopnet.phonetics.notation import UNKNOWN
from stopnet.phonetics.phones import ALPHABETS, PhoneSet, load_phones
from stopnet.phonetics.utterance import Utterance
from stopnet.runtime.grouping import grouped

LabelCounts = Mapping[str, int]
_DISSENT = 0.1  # the share of a folder's files that must prefer another alphabet before any is read in it
_POOR = 0.05  # the share of unknown labels from which a guess is poor
_ODD = 0.01  # the share of labels that may be foreign to MFA's English
_MANY = 20  # labels from which a lead of one counts as a tie
_SHOWN = 40  # labels that a message names
# MFA's English dictionaries use these letters. The signs tell English from a language whose palatal stops contrast.
_MFA_LETTERS = set("abcdefghijklmnopstuvwzæðŋɐɑɒɔɖəɚɛɜɝɟɡɪɫɱɲɹɾʃʈʉʊʋʎʒʔθʰʲʷː\u0303\u0327\u0329\u032a")
_MFA_SIGNS = {"aj", "aw", "ej", "ow", "ɔj", "əw", "ɚ", "ɝ", "ʉː", "ɹ"}
# A short list may have no such sign. It is English too if it has one of each of these, and none of the foreign phones.
_MFA_TRAITS = ({"c", "cʰ", "cʷ", "ɟ", "ɟʷ"}, {"pʰ", "tʰ", "cʰ", "kʰ"}, {"æ", "ɪ", "ʊ", "ɐ", "ɒ", "ɒː", "ʉ"})
_MFA_FOREIGN = {"t̪", "d̪", "ʈ", "ɖ", "u", "o"}
# Romanisations use these letters otherwise: pinyin's q and c are affricates, and Arabic's T and D are stops.
_ROMANISED = {"q": "stop", "c": "stop", "T": "fricative", "D": "fricative", "K": "fricative", "G": "fricative"}


@functools.cache
def _alphabets() -> dict[str, PhoneSet]:
    return {name: load_phones(name) for name in ALPHABETS}


def count_labels(utterances: Iterable[Utterance]) -> Counter[str]:
    return Counter(phone.label for utterance in utterances for phone in utterance.phones if phone.label)


def total_counts(counts: Iterable[LabelCounts]) -> Counter[str]:
    total = Counter[str]()
    for part in counts:
        total.update(part)
    return total


def count_known(phones: PhoneSet, counts: LabelCounts) -> int:
    return sum(count for label, count in counts.items() if phones[label].kind != "unknown")


def unknown_labels(phones: PhoneSet, counts: LabelCounts) -> Counter[str]:
    return Counter({label: count for label, count in counts.items() if phones[label].kind == "unknown"})


def _ranked(counts: LabelCounts, alphabets: Iterable[PhoneSet]) -> list[PhoneSet]:
    """Sort the alphabets by how many labels each knows. Ties keep their order, so TIMIT beats ARPAbet only by closures.

    Among many labels, a lead of one is a tie.
    """
    known = [(count_known(phones, counts), phones) for phones in alphabets]
    enough = max(count for count, _ in known) - (sum(counts.values()) >= _MANY)
    return [phones for _, phones in sorted(known, key=lambda pair: -min(pair[0], enough))]


def _best(counts: LabelCounts, alphabets: list[PhoneSet]) -> PhoneSet:
    """Return the first of `_ranked`. Most often the first alphabet knows every label, and no other need be tried."""
    return _ranked(counts, alphabets)[0] if unknown_labels(alphabets[0], counts) else alphabets[0]


def _is_mfa_english(counts: LabelCounts) -> bool:
    phones = load_phones("mfa_english")
    speech = {label: count for label, count in counts.items() if phones[label].kind not in ("silence", "other")}
    odd = [label for label in speech if phones[label] == UNKNOWN or not set(phones.normal(label)) <= _MFA_LETTERS]
    are_few = sum(speech[label] for label in odd) <= max(_ODD * sum(speech.values()), 1)
    is_foreign = bool(odd) or not _MFA_FOREIGN.isdisjoint(map(phones.bare, speech))
    has_traits = not is_foreign and not any(trait.isdisjoint(speech) for trait in _MFA_TRAITS)
    return has_traits or (are_few and not _MFA_SIGNS.isdisjoint(speech))


def guess_alphabet(counts: LabelCounts) -> PhoneSet:
    """Return the alphabet that knows the most labels."""
    best = _ranked(counts, _alphabets().values())[0]
    return load_phones("mfa_english") if best.name == "ipa" and _is_mfa_english(counts) else best


def guess_alphabets(files: Mapping[Path, LabelCounts]) -> dict[Path, PhoneSet]:
    """Return an alphabet for each file, which is the same for all the files where their labels agree.

    One word's labels may fit several alphabets, so a file follows its folder, and a folder follows all the files,
    unless its own labels say otherwise.
    """
    overall = _ranked(total_counts(files.values()), _alphabets().values())
    folders = grouped(files, lambda path: path.parent)
    guesses: dict[Path, PhoneSet] = {}
    for paths in folders.values():
        ranking = _ranked(total_counts(files[path] for path in paths), overall)
        votes = Counter(_best(files[path], ranking).name for path in paths)
        in_use = [ranking[0], *(phones for phones in ranking[1:] if votes[phones.name] >= _DISSENT * len(paths))]
        guesses |= {path: _best(files[path], in_use) for path in paths}
    in_ipa = [path for path, phones in guesses.items() if phones.name == "ipa"]
    if _is_mfa_english(total_counts(files[path] for path in in_ipa)):
        guesses |= dict.fromkeys(in_ipa, load_phones("mfa_english"))
    return guesses


def _listed(counts: Counter[str]) -> str:
    labels = [label for label, _ in counts.most_common()]
    more = f" and {len(labels) - _SHOWN} more" if len(labels) > _SHOWN else ""
    return (" ".join(labels[:_SHOWN]) or "none") + more


def describe_reading(phones: PhoneSet, counts: LabelCounts, guessed: bool, option: str) -> str:
    """Report the labels that were stops or unknown, and any doubt about a guess. `option` sets the phone set."""
    stops = Counter({label: count for label, count in counts.items() if phones[label].kind == "stop"})
    unknown = unknown_labels(phones, counts)
    sentences = [f"Labels were read as {phones.name}{' (guessed)' * guessed}. Counted as stops: {_listed(stops)}."]
    if unknown:
        sentences.append(f"{unknown.total():,} label(s) are not in the phone set, so are no stops: {_listed(unknown)}.")
    doubts = []
    if guessed and unknown.total() > _POOR * sum(counts.values()):
        doubts.append("many labels are unknown")
    if guessed and all(label.isascii() for label in counts):
        letters = [letter for letter, kind in _ROMANISED.items() if letter in counts and phones[letter].kind == kind]
        doubts += [f"{letter} was read as a {phones[letter].kind}" for letter in letters]
    if doubts:
        sentences.append(f"The guess may be poor, as it is for pinyin or another romanisation: {', '.join(doubts)}.")
    if doubts or unknown:
        sentences.append(f"To say what your labels mean, give a phone set with {option}.")
    return " ".join(sentences)
