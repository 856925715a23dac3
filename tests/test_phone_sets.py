"""What a phone label means, and guessing its alphabet."""

import unicodedata
from collections import Counter
from pathlib import Path

import pytest
import soundfile
from conftest import QUICK_GMM, as_textgrid, train
from studies import GRID, UTTERANCES, save, table, with_phones

from stopnet.labels.textgrid import write_textgrid
from stopnet.phonetics.alphabets import guess_alphabet, guess_alphabets
from stopnet.phonetics.articulation import TABLE, read_feature_table
from stopnet.phonetics.phones import load_phones
from stopnet.phonetics.stops import find_stops
from stopnet.phonetics.utterance import Interval, Utterance

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def utterance_of(labels):
    return Utterance(
        "", Path(), tuple(Interval(100 * k, 100 * k + 100, label) for k, label in enumerate(labels.split()))
    )


@pytest.mark.parametrize(
    ("labels", "stops"),
    [
        ("p H U t t H u:", [(0, 200, "U"), (300, 400, "t"), (400, 600, "u:")]),
        ("t ʰ a", [(0, 200, "a")]),
        ("T H AA1", [(0, 200, "AA1")]),
        ("p H i a~", [(0, 100, "H")]),
        ("t h a", [(0, 100, "h")]),
    ],
)
def test_a_closure_and_its_release_are_one_stop(labels, stops):
    found = find_stops(utterance_of(labels), guess_alphabet(Counter(labels.split())))
    assert [(stop.start, stop.end, stop.following.label) for stop in found] == stops


MEANINGS = {
    "ipa": {
        ("stop", "labial", True): "ɓ ᵐb mb m͡b bˀ ʔb bʱ bh b̤ \\b^",
        ("stop", "labial", False): "pʼ p’ pʰː pp ʰp p̚ pᶠ p\\^h",
        ("stop", "alveolar", False): "tˢ tʷʼ tˤ tˁ t̠ ˈt tⁿ nt",
        ("stop", "dental", False): "t̪ʰ t̪t̪ tt̪ t\\Nv",
        ("stop", "retroflex", True): "ɖ ᶑ ɳɖ \\d.",
        ("stop", "velar", True): "ɠ ŋɡ ᵑɡʷ ɡ͡m",
        ("stop", "two places", False): "k͡p kp",
        ("affricate", "", False): "t͡ʃʼ t͡ɬ kx ndz t̪s̪ pf č ʈʂʰ t\\sh",
        ("vowel", "", False): "aj ọː ə˞ a˧˥ ǎ \\ctj",
        ("fricative", "", False): "sʼ x͡w ç θː",
        ("unknown", "", False): "the st two",
    },
    "xsampa": {
        ("stop", "alveolar", True): "d_< nd dd",
        ("stop", "velar", False): "k_> k_w_h k_h:",
        ("stop", "two places", True): "g_b",
        ("affricate", "", False): "d_z p_f t_S_h t_s\\ tS k_x t_T t_ds_d",
        ("nasal", "", False): "n_d m=",
    },
    "arpabet": {
        ("stop", "alveolar", False): "TD T,sil,d TH,T,s T*",
        ("stop", "labial", True): "P,B,s",
        ("silence", "", False): "{NS} {LG} lg br cg ls",
    },
    "mfa_english": {
        ("stop", "velar", False): "c cʰ cʷ kʰ",
        ("stop", "alveolar", True): "ɖ dʲ",
        ("fricative", "", False): "t̪ d̪",
        ("affricate", "", False): "tʃ dʒ",
    },
}


@pytest.mark.parametrize("name", MEANINGS)
def test_labels_are_read_as_a_base_with_modifiers(name):
    for meaning, labels in MEANINGS[name].items():
        for label in labels.split():
            for form in ("NFC", "NFD"):
                assert load_phones(name)[unicodedata.normalize(form, label)][:3] == meaning, label


@pytest.mark.parametrize(
    ("labels", "name"),
    [
        *[("cʰ ɪ t aj m spn", "mfa_english"), ("c i x o ɟ e r aj", "ipa"), ("p tcl t ae", "timit")],
        *[("cʰ ɛ ɾ̃ ɹ", "mfa_english"), ("cʰ aj l ɒ x", "mfa_english"), ("p t ae " * 9 + "tcl", "arpabet")],
        ("p t ae", "arpabet"),
    ],
)
def test_the_alphabet_is_guessed(labels, name):
    assert guess_alphabet(Counter(labels.split())).name == name


def test_a_file_follows_its_folder_unless_its_labels_disagree():
    words = {f"ipa/{number}": "t ʃ a" for number in range(20)} | {"ipa/both": "b y", "ipa/typo": "T a"}
    words |= {"english/0": "DH AH0 " * 99, "english/both": "b y"}
    guesses = guess_alphabets({Path(name): Counter(labels.split()) for name, labels in words.items()})
    assert all(phones.name == ("ipa" if path.parent.name == "ipa" else "arpabet") for path, phones in guesses.items())


@pytest.mark.parametrize(
    ("letters", "facts"),
    [
        ({"K": "q", "S": "ang1"}, ["read as ipa", "q was read as a stop"]),
        ({"T": "T", "S": "U"}, ["xsampa", "T was read as a fricative"]),
    ],
)
def test_a_poor_guess_is_called_poor_and_unknown_labels_are_listed(annotator, capsys, letters, facts):
    grid = with_phones(lambda label: letters.get(label, "=?!" if label == "SIL" else "a"))
    annotator(save(Path("a.wav"), grid=grid), output="results")
    message = capsys.readouterr().err
    assert all(fact in message for fact in [*facts, "may be poor", "--phones", "unknown_labels.csv"])
    count = sum(label == "SIL" for _, _, label in GRID.tiers[1].entries)
    assert ("'=?!", str(count)) in [
        (row["label"], row["count"]) for row in table(Path("results"), "unknown_labels.csv")
    ]


def test_training_on_mfas_english_has_three_places():
    letters = {"P": "pʰ", "T": "t", "K": "cʰ", "G": "ɟ", "DH": "d̪", "TH": "t̪", "SIL": ""}
    for utterance in UTTERANCES[:48]:
        grid = as_textgrid(utterance, soundfile.info(utterance.path).duration)
        path = Path("aligned", utterance.speaker, utterance.path.stem + ".TextGrid")
        write_textgrid(path, with_phones(lambda label: letters.get(label, "aj"), grid))
        Path("corpus", utterance.speaker).mkdir(parents=True, exist_ok=True)
        Path("corpus", utterance.speaker, utterance.path.name).symlink_to(utterance.path)
    options = ["corpus=textgrid", "corpus.root=corpus", "corpus.labels=aligned", "landmarks=paper", "protocol.folds=2"]
    metrics = train(Path("run"), *options, *QUICK_GMM, "head.schedule.epochs=0", "save_model=false")
    assert metrics["scores"]["place"]["product"]["labels"] == ["labial", "alveolar", "velar"]


def test_a_feature_table_reads_the_same_in_any_order_of_columns():
    lines = [line.split(",")[::-1] for line in TABLE.read_text().splitlines()]
    Path("table.csv").write_text("My features\n\n" + "\n".join(map(";".join, lines)), encoding="utf-8")
    assert read_feature_table(Path("table.csv")).saved == read_feature_table().saved
