"""A corpus of one or two speakers, in which words are held out."""

import shutil
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from conftest import QUICK_GMM, refusal, train
from studies import UTTERANCE, table

import stopnet
from stopnet.corpus.source import Corpus, Source
from stopnet.corpus.timit import SAMPLE
from stopnet.evaluation.metrics import accuracy
from stopnet.evaluation.splits import SplitPolicy, number
from stopnet.experiments.landmarks.locate import Locator
from stopnet.experiments.stops.reading import describe_tokens, read_tokens, token_examples
from stopnet.phonetics.phones import load_phones
from stopnet.phonetics.utterance import Interval
from stopnet.tokens.selection import Selection
from stopnet.training.runtime import Runtime

WORDS = ["protocol=words", "protocol.folds=4", "tokens.voiced=true"]
pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.fixture
def one_speaker(in_scratch_folder):
    """The sentences of four of the sample's speakers, in one folder."""
    folder = Path("corpus/TRAIN/DR1/FANN0")
    folder.mkdir(parents=True)
    for path in SAMPLE.glob("dr[12]-*/s[ix]*"):
        shutil.copy(path, folder)
    return ["corpus=timit", "corpus.root=corpus"]


def test_it_is_never_the_default_and_the_refusal_names_it(one_speaker):
    message = refusal("train", *one_speaker, "protocol=speakers")
    assert "3 speakers, but found 1" in message and "protocol=words" in message
    assert "only for classifying stops" in refusal("train", "experiment=af_mlp", "protocol=words")
    assert "landmarks=labels" in refusal("train", *one_speaker, *WORDS, "landmarks=paper")


@pytest.mark.parametrize("head", [[*QUICK_GMM, "head.schedule.epochs=1"], ["head=search", "validate=true"]])
def test_its_figures_say_that_they_are_within_speakers(one_speaker, capsys, head):
    metrics = train(Path("run"), *one_speaker, *WORDS, *head)
    assert metrics["within_speakers"] and metrics["interval_over"] == "words" and "within speakers" in metrics["corpus"]
    for text in (capsys.readouterr().out, Path("run/report.html").read_text("utf-8")):
        assert "within speakers, with only words held out" in text and "The intervals are over words" in text
        assert "speakers held out" not in text and "McNemar" not in text and "The paper's" not in text
    assert "how much the words differ" in text and "over speakers" not in text
    tokens = table(Path("run"), "predictions.csv")
    folds = defaultdict(set)
    for token in tokens:
        folds[token["word"]].add(token["fold"])
    assert {len(each) for each in folds.values()} == {1} and len(folds) < len(tokens)
    system = metrics["default"]
    correct = torch.tensor([token[system] == token["label"] for token in tokens])
    score = accuracy(correct, number([token["word"] for token in tokens]))
    assert score.items() <= metrics["scores"]["place"][system].items()
    assert len(stopnet.load("run").speakers) == 1
    assert "trained on every speaker" in refusal("evaluate", "run", "corpus", "-o", "scores")


def test_the_readings_of_a_word_stay_together_in_validation_too():
    corpus = Source().read()
    spellings = ["pat", "Pat,", "pat_2", "pat (3)", "bat1", "BAT2", "cat", ""]
    utterances = [
        replace(each, words=[word._replace(label=spellings[index % 8]) for word in each.words])
        for index, each in enumerate(corpus.utterances)
    ]
    policy = SplitPolicy("words")
    tokens = read_tokens(replace(corpus, utterances=utterances), Selection(), Locator(), policy, Runtime("cpu"))
    assert all(stop.word for stop in tokens.stops) and tokens.left_out["without a word's label"] > 0
    examples = token_examples(tokens, {}, policy)
    assert len(examples.words.unique()) == 3
    for inner, held_out in [examples.split(0), *examples.inner_folds(3, 0, by_words=True)]:
        assert len(inner) + len(held_out) == len(examples)
        assert not set(examples.words[inner.rows].tolist()) & set(examples.words[held_out.rows].tolist())


def test_without_word_labels_the_phones_between_pauses_count_as_a_word():
    labels = ["", "p", "a", "t", "sil", "k", "a", "", "p", "a", "t"]
    phones = [Interval(1000 * index, 1000 * index + 1000, label) for index, label in enumerate(labels)]
    corpus = Corpus("list", [replace(UTTERANCE, phones=phones, words=[])], load_phones("ipa"))
    tokens = read_tokens(corpus, Selection("phone"), Locator(), SplitPolicy("words"), Runtime("cpu"))
    assert [stop.word for stop in tokens.stops] == ["pat", "ka", "pat"]
    assert "the phones between two pauses count as a word" in describe_tokens(tokens)
