"""Phones of any language as broad classes and articulatory features."""

from pathlib import Path

import pytest
import torch

from stopnet.phonetics.articulation import default_feature_table, read_feature_table
from stopnet.phonetics.ipa import CLASSES, broad_classes
from stopnet.phonetics.phones import load_phones
from stopnet.phonetics.utterance import Interval, Utterance

IPA = load_phones("ipa")
TABLE = default_feature_table()


def features(label, phones=IPA):
    utterance = Utterance("ann", Path("a.wav"), (Interval(0, 10, label),))
    return list(TABLE.rows.values())[TABLE.phones_at(utterance, torch.tensor([5]), phones)]


@pytest.mark.parametrize("alphabet", ["ipa", "timit"])
def test_every_speech_sound_of_an_alphabet_has_a_class(alphabet):
    phones = load_phones(alphabet)
    speech = [label for label, phone in phones.phones.items() if phone.kind not in ("other", "release")]
    assert len(speech) > 60 and all(set(broad_classes(label, phones) or ["?"]) <= set(CLASSES) for label in speech)


@pytest.mark.parametrize(
    ("label", "classes"),
    [
        ("ˈaːɪ", "a i"),
        ("t͡ʃʰ", "tʃ h"),
        ("ɖɖ", "ɖ"),
        ("õ", "o"),
        ("k͡p", "k p"),
        ("t\\^h", "t h"),
        ("", "sil"),
        ("spn", ""),
    ],
)
def test_a_label_is_a_sequence_of_classes(label, classes):
    assert broad_classes(label, IPA) == classes.split()


def test_ipa_has_the_papers_values_and_is_not_mistaken_for_arpabet():
    assert TABLE.labels == read_feature_table().labels
    same = {"ʃ": "SH", "tʃʰ": "CH", "aɪ": "AY1", "ŋ": "NG", "j": "Y", "kʷʼ": "K", "ɹ": "R", "æ": "AE", "sp": "sp"}
    assert all(features(ipa) == features(arpabet, load_phones("arpabet")) for ipa, arpabet in same.items())
    assert features("y")[0] == "vowel" and features("d̪ʱ")[:3] == ("stop", "dental", "+voice")
    assert features("n̥")[2] == "-voice"
