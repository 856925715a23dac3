"""Labels as people have them: where they lie, which tier they are in, and what they mean."""

import json
import unicodedata
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
import soundfile
import torch
from conftest import QUICK_GMM, as_textgrid, refusal, train
from safetensors.torch import save_file
from studies import GRID, SPEECH, UTTERANCE, UTTERANCES, save, table, with_phones, with_tier

import stopnet
from stopnet.corpus.alphabets import guess_alphabet, guess_alphabets
from stopnet.corpus.articulation import TABLE, read_feature_table
from stopnet.corpus.pairing import find_recordings
from stopnet.corpus.phones import load_phones
from stopnet.corpus.source import Source
from stopnet.corpus.stops import find_stops
from stopnet.corpus.textgrid import TextGrid, Tier, interval_tier, write_textgrid
from stopnet.corpus.utterance import Interval, Utterance
from stopnet.model import storage
from stopnet.model.registry import describe


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def annotator():
    return stopnet.Annotator(frames=False)


@pytest.fixture(scope="module")
def clean(annotator, tmp_path_factory):
    return annotator(save(tmp_path_factory.mktemp("clean") / "a.wav"))


def measures(rows):
    return [(row["burst"], row["vot_ms"], row["place"]) for row in rows]


@pytest.mark.parametrize(
    ("files", "pairs"),
    [
        (
            "in/Ta.wav in/ta.wav in/Ta.TextGrid in/ta.TextGrid",
            {"in/Ta.wav": "in/Ta.TextGrid", "in/ta.wav": "in/ta.TextGrid"},
        ),
        ("in/Ta.wav in/ta.wav in/ta.TextGrid", {"in/ta.wav": "in/ta.TextGrid"}),
        ("in/A.WAV in/a.textgrid", {"in/A.WAV": "in/a.textgrid"}),
        ("in/Ta.wav in/ta.wav in/TA.TextGrid", {}),
        (
            "in/x/a.wav in/y/a.wav al/x/a.TextGrid al/y/a.TextGrid",
            {"in/x/a.wav": "al/x/a.TextGrid", "in/y/a.wav": "al/y/a.TextGrid"},
        ),
        ("in/x/a.wav in/x/a.lab al/a.TextGrid", {"in/x/a.wav": "al/a.TextGrid"}),
        ("in/x/a.wav in/y/a.wav al/a.TextGrid", {}),
        ("in/x/a.wav in/y/a.wav in/y/a.TextGrid al/z/a.TextGrid", {"in/y/a.wav": "in/y/a.TextGrid"}),
        ("in/a.wav in/a.TextGrid al/a.TextGrid in/a.eaf", {"in/a.wav": "in/a.TextGrid"}),
        (
            "in/a.wav al/in/a.TextGrid al/x/a.TextGrid",
            {"in/a.wav": "al/in/a.TextGrid"},
        ),
        ("in/a.wav x/a.wav al/x/a.TextGrid", {}),
        ("in/é.wav al/e\u0301.TextGrid", {"in/é.wav": "al/e\u0301.TextGrid"}),
    ],
)
def test_pairing(files, pairs):
    for path in map(Path, files.split()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    found = find_recordings(path for path in (Path("in"), Path("al")) if path.exists())
    assert {str(each.audio): str(each.labels[".textgrid"]) for each in found.recordings if each.labels} == pairs
    labels = {name for name in files.split() if not name.lower().endswith((".wav", ".lab"))}
    assert set(map(str, found.unused)) == labels - set(pairs.values())
    assert any(each.transcript for each in found.recordings) == (".lab" in files)


def test_an_aligners_two_folders_and_the_account_of_a_run(annotator, clean, capsys):
    save(Path("corpus/ann/a.wav"), grid=None)
    save(Path("corpus/ann/b.wav"), grid=None)
    save(Path("corpus/ann/quiet.wav"), 0 * SPEECH, grid=None)
    Path("corpus/ann/b.eaf").touch()
    write_textgrid(Path("aligned/ann/a.TextGrid"), GRID)
    write_textgrid(Path("aligned/ann/lost.TextGrid"), GRID)
    rows = annotator("corpus", "aligned", output="results")
    assert measures(row for row in rows if row["phone"]) == measures(clean) and Path("results/ann/a.TextGrid").exists()
    account = capsys.readouterr().err
    assert "1 measured with labels, 2 from audio alone, 0 skipped" in account and "read as arpabet" in account
    assert all(name in account for name in ("quiet.wav", "b.eaf", "lost.TextGrid"))
    assert annotator("corpus", output="results") == annotator("corpus", "aligned", "results", output="results") == rows
    assert len(Source("textgrid", "corpus", labels="aligned").read().utterances) == 1


def shifted(grid, seconds):
    tiers = [
        Tier(
            tier.name,
            seconds,
            grid.end + seconds,
            tuple((a + seconds, b + seconds, text) for a, b, text in tier.entries),
        )
        for tier in grid.tiers
    ]
    return TextGrid(seconds, grid.end + seconds, tuple(tiers))


@pytest.mark.parametrize(
    ("grid", "options", "cause"),
    [
        (shifted(GRID, 0.1), {}, "starts late"),
        (TextGrid(0, 1.0, (interval_tier("phones", 0, 1.0, list(GRID.tiers[1].entries)),)), {}, "far shorter"),
        (GRID, {"tier": "words"}, "words, not phones"),
        (replace(GRID, tiers=(replace(GRID.tiers[0], name="text"),)), {"tier": 1}, "words, not phones"),
        (GRID, {"tier": "7"}, "no interval tier"),
        (GRID, {"word_tier": "text"}, "no interval tier"),
    ],
)
def test_labels_that_cannot_belong_are_refused(annotator, grid, options, cause):
    save(Path("in/a.wav"), grid=grid)
    with pytest.raises(stopnet.SkippedFiles, match=f"a.TextGrid.*{cause}"):
        annotator("in", **options)
    with pytest.raises(stopnet.StopnetError, match=cause):
        Source("textgrid", "in", **{key: str(value) for key, value in options.items()}).read()


def test_an_empty_phone_tier_is_named(annotator, capsys):
    assert annotator(save(Path("a.wav"), grid=with_phones(lambda _: "")))
    assert "a.TextGrid: its phone tier is empty" in capsys.readouterr().err


@pytest.mark.parametrize(("gain", "bleed"), [(1.0, 0.0), (0.05, 0.1)])
def test_each_speaker_is_measured_on_their_own_channel(annotator, clean, gain, bleed, capsys):
    other = UTTERANCES[21]
    voice = np.zeros_like(SPEECH)
    samples = soundfile.read(other.path, frames=len(SPEECH))[0]
    voice[: len(samples)] = samples * SPEECH.std() / samples.std()
    tiers = [
        replace(GRID.tiers[1], name="A - phones"),
        replace(as_textgrid(other, GRID.end).tiers[1], name="B - phones"),
    ]
    stereo = np.stack([gain * (voice + bleed * SPEECH), SPEECH + bleed * voice], 1)
    audio = save(Path("in/a.wav"), stereo, subtype="FLOAT", grid=replace(GRID, tiers=tuple(tiers)))
    rows = annotator(audio)
    assert bleed or measures(row for row in rows if row["speaker"] == "A") == measures(clean)
    assert annotator(audio, channel=1) == [row for row in rows if row["speaker"] == "B"]
    assert "A speaks on channel 2" in capsys.readouterr().err
    assert [each.channel for each in Source("textgrid", "in").read().utterances] == [2, 1]
    save(audio, np.stack([SPEECH + voice] * 2, 1), subtype="FLOAT", grid=None)
    assert [each.channel for each in Source("textgrid", "in").read().utterances] == [None, None]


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


@pytest.fixture(scope="module")
def prevoiced():
    """The sentence with a voice bar of 90 ms before its first voiced stop's burst, and that burst's time."""
    stop = next(stop for stop in find_stops(UTTERANCE, load_phones("timit")) if stop.voiced and stop.landmarks.burst)
    burst, onset = stop.landmarks[:2]
    pulses = (np.arange(1440) % 80 == 0).astype(float)
    bar = scipy.signal.sosfilt(scipy.signal.butter(4, [120, 350], "band", fs=16000, output="sos"), pulses)
    samples = SPEECH.copy()
    samples[burst - 2400 : burst] *= 0.001
    samples[burst - 1440 : burst] += bar * 0.3 * SPEECH[onset : onset + 800].std() / bar.std()
    return samples, burst / 16000


@pytest.mark.parametrize("labels", ["vot", "mVOT", "neg", ("voicing", "release"), ("voice onset", "Burst"), ("", "")])
def test_marks_of_prevoicing_are_negative_however_they_are_labelled(annotator, prevoiced, labels):
    samples, burst = prevoiced
    grid = with_tier("mine", [(burst - 0.09, burst, labels)])
    if isinstance(labels, tuple):
        points = tuple((time, time, label) for time, label in zip((burst - 0.09, burst), labels, strict=True))
        grid = replace(GRID, tiers=(*GRID.tiers, Tier("mine", 0, GRID.end, points, points=True)))
    (row,) = [row for row in annotator(save(Path("in/a.wav"), samples, grid=grid), marks="mine") if row["burst"]]
    assert (row["burst"], row["vot_ms"], row["note"]) == (pytest.approx(burst), -90, "") and row["phone"]
    (mark,) = Source("textgrid", "in", marks="3").read().utterances[0].marks
    assert mark.voicing_onset - mark.burst == -1440


def test_unsigned_marks_of_releases_stay_positive(annotator):
    releases = [(a / 16000, b / 16000, "vot") for a, b, label in UTTERANCE.phones if label in list("ptkbdg")]
    rows = annotator(save(Path("in/a.wav"), grid=with_tier("vot", releases)), marks="vot")
    assert [row["burst"] for row in rows if row["burst"]] == pytest.approx(
        [start for start, _, _ in releases], abs=1e-6
    )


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


@pytest.mark.parametrize(
    ("part", "spec"),
    [
        ("heads", {"learned": {"type": "mlp", "inputs": 10**6, "hidden": 10**6, "classes": 3}}),
        ("heads", {"learned": {"type": "gmm", "columns": [0], "dimensions": 10**5, "classes": 3, "components": 9}}),
        ("heads", {"learned": {"type": "svm", "inputs": 1, "vectors": 1, "sizes": [10**6], "gammas": [1]}}),
        ("front_end", {"type": "clip_network", "width": 10**6}),
        ("front_end", {"type": "clip_network", "depth": 10**10}),
        ("front_end", {"type": "surfaces", "mels": 10**9}),
    ],
)
def test_a_model_that_describes_more_than_it_holds_is_refused(part, spec):
    model = stopnet.load("stops")
    tensors = {"x": torch.zeros(1)}
    description = {"format": 1, "front_end": describe(model.front_end), "heads": {}, part: spec}
    description["checksum"] = storage._checksum(description, tensors)
    save_file(tensors, "big.safetensors", {"stopnet": json.dumps(description)})
    with pytest.raises(stopnet.StopnetError, match=r"more than its tensors hold|at most|from 0 to"):
        stopnet.load("big.safetensors")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["annotate", ".", "-o", "out", "--phones", "deep.yaml"], "20 levels"),
        (["annotate", ".", "-o", "out", "--speaker-pattern", "a{99999999999999999999}"], "speaker pattern"),
        (["annotate", ".", "-o", "out", "--speaker-pattern", "(" * 2000 + ")" * 2000], "speaker pattern"),
        (["train", "--experiment=timit_cv"], "as experiment=timit_cv"),
        (["train", "--config-dir", "conf", "experiment=deep"], "20 levels"),
        (["train", "+x=" + "[" * 900 + "]" * 900], "20 levels"),
    ],
)
def test_input_past_a_limit_gets_one_line(arguments, cause):
    Path("conf/experiment").mkdir(parents=True)
    for path in ("deep.yaml", "conf/experiment/deep.yaml"):
        Path(path).write_text("vowels: " + "[" * 3000 + "]" * 3000, encoding="utf-8")
    message = refusal(*arguments)
    assert cause in message and "\n" not in message and len(message) < 300
