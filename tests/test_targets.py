"""Which stops `--target` keeps, and which of its terms are refused."""

from collections import Counter
from pathlib import Path

import pytest
from conftest import refusal
from studies import save, save_sentence, table, with_phones
from study_steps import RESULTS, run
from word_lists import write

from stopnet.measuring.targets import Inventory, is_among
from stopnet.phonetics.alphabets import guess_alphabet
from stopnet.phonetics.phones import load_phones
from stopnet.study.store.folder import Study

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.mark.parametrize(
    ("phones", "term", "kept", "left_out"),
    [
        ("mfa_english", "k", "k kʰ kʷ c cʰ cʷ", "ɟ t"),
        ("mfa_english", "kʰ", "kʰ cʰ", "k c"),
        ("mfa_english", "c", "c cʰ", "k"),
        ("mfa_english", "g", "ɡ ɡʷ ɟ ɟʷ", "c"),
        ("mfa_english", "t", "t tʰ tʲ tʷ ʈ ʈʲ", "t̪ tʃ ɖ"),
        ("ipa", "k", "k kʰ kː", "c q"),
        ("ipa", "t̪", "t̪ t̪ʰ", "ʈ t"),
        ("ipa", "ɡ", "g ɡʱ", "ɟ"),
        ("timit", "T", "t tcl TD T,D,s", "d dx D,T,s"),
    ],
)
def test_a_term_is_a_phoneme(phones, term, kept, left_out):
    labels = [*kept.split(), *left_out.split()]
    assert [label for label in labels if is_among(label, [term], load_phones(phones))] == kept.split()


def test_a_users_phone_set_may_name_allophones():
    phones = load_phones(write("french.yaml", "base: ipa\nallophones: {k: c}"))
    assert is_among("c", ["k"], phones) and not is_among("k", ["c"], phones)


@pytest.mark.parametrize(
    ("labels", "name"),
    [
        ("pʰ æ t cʰ ɪ t", "mfa_english"),
        ("ɟ iː s kʰ ʊ k", "mfa_english"),
        ("c ɪ x o k ɪ t ɟ", "ipa"),
        ("k ɒ c ɛ ɟ", "ipa"),
        ("cʰ ɪ t̪ ʈ kʰ", "ipa"),
    ],
)
def test_a_short_list_in_mfas_english_is_told_from_languages_with_palatals(labels, name):
    assert guess_alphabet(Counter(labels.split())).name == name


def test_palatals_that_are_left_out_beside_velars_are_named():
    inventory = Inventory()
    inventory.add(Counter(["k", "c", "ɟ", "a"]), load_phones("ipa"), has_words=False, has_marks=False)
    assert "leaves out c, which" in inventory.palatal_notice(["k"]) and not inventory.palatal_notice(["k", "c"])


def test_the_k_of_key_is_kept(annotator):
    labels = {"K": "cʰ", "T": "tʰ"}
    save(Path("a.wav"), grid=with_phones(lambda label: labels.get(label, label and "ɪ")))
    assert {row["phone"] for row in annotator("a.wav", target="k")} == {"cʰ"}


@pytest.mark.parametrize("term", ["P", "ptk", "/p/", "all", "sil", "ph"])
def test_a_term_that_matches_nothing_is_refused_and_not_remembered(annotator, term):
    labels = {"K": "kʰ", "T": "p", "S": "s"}
    save(Path("a.wav"), grid=with_phones(lambda label: labels.get(label, label and "ə")))
    with pytest.raises(ValueError, match=f"'{term}' is neither a stop.* The stops are kʰ p[.]"):
        run(annotator, "a.wav", target=["k", term])
    assert not (RESULTS / "stops.csv").exists() and not Study(RESULTS).read_index().options


@pytest.mark.parametrize(
    ("term", "cause"),
    [("listed", "needs a word list"), ("final", "needs words"), ("prevocalic", "needs phones"), ("p", "No stop has")],
)
def test_a_term_that_needs_labels_or_a_list_is_refused_without_them(term, cause):
    save(Path("a.wav"), grid=None)
    assert cause in refusal("annotate", "a.wav", "-o", RESULTS, "--target", term)


def test_a_stop_of_any_recording_in_the_study_may_be_a_target(annotator):
    run(annotator, save(Path("ann/a.wav")), target="k")
    kept = table(RESULTS)
    run(annotator, save_sentence(Path("bo/a.wav"), 0))
    assert kept and table(RESULTS) == kept


def test_a_stop_that_a_recording_happens_to_lack_is_only_named(annotator, capsys):
    rows = annotator(save(Path("a.wav")), target="t,g")
    assert {row["phone"] for row in rows} == {"T"} and "'g' is a stop, but none" in capsys.readouterr().err
    assert "'g' is neither" in refusal("annotate", "a.wav", "-o", RESULTS, "--target", "g")
