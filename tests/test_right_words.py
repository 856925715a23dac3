"""A row is never ok on the wrong word: not with part of a transcript, fillers, a carrier, a prompt or a note."""

from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import scipy.signal
import soundfile
from studies import SPEECH, UTTERANCE, UTTERANCES, save
from word_lists import dictionary, session, spoken_words, word_list, write

from stopnet.alignment import voices
from stopnet.alignment.lexicon import Word
from stopnet.alignment.trust import against_impostors
from stopnet.alignment.vocabulary import load_vocabulary
from stopnet.alignment.words import AlignedWord
from stopnet.audio.audio import Audio
from stopnet.labels.word_lists import VocabularyNames
from stopnet.phonetics.utterance import Interval

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
WORDS = [label for label, _, _ in spoken_words()]


def test_an_exact_transcript_keeps_its_short_words_and_vowels_have_any_length(annotator, capsys):
    utterances = UTTERANCES[:12]
    for number, utterance in enumerate(utterances):
        save(Path(f"in/{number}.wav"), soundfile.read(utterance.path)[0], grid=None)
        write(f"in/{number}.txt", " ".join(word.label for word in utterance.words))
    lengths = [row["vowel_ms"] for row in annotator("in", dictionary=dictionary(*utterances)) if row["vowel_ms"]]
    assert "were not found" not in capsys.readouterr().err
    assert max(map(lengths.count, lengths)) < len(lengths) / 4


def test_a_part_of_a_transcript_stays_where_it_was_said(annotator):
    others = [soundfile.read(each.path)[0] for each in UTTERANCES[:8] if each is not UTTERANCE]
    audio = save(Path("a.wav"), np.concatenate([SPEECH, *others]), grid=None)
    said = UTTERANCE.words[: len(UTTERANCE.words) // 2]
    write("a.txt", " ".join(word.label for word in said))
    rows = annotator(audio, dictionary=dictionary())
    assert rows and all(row["start"] < said[-1].end / 16000 for row in rows)


def test_a_short_text_that_does_not_fit_gives_no_ok_row(annotator):
    audio = session("a.wav", 0)
    write("a.txt", f"{WORDS[0][:2]} other")
    phones = " ".join(spoken_words()[0][1].split()[:2])
    rows = annotator(audio, dictionary=write("words.dict", f"{WORDS[0][:2]} {phones}\nother M UW N SH UW M UW Z UW\n"))
    assert rows and "ok" not in [row["status"] for row in rows]


def trust(*fits_by_item, lone_words=0):
    """Each argument is an item's index and how well one reading of it fits."""
    vocabulary = load_vocabulary(VocabularyNames(word_list()))
    readings = []
    for number, (item, fit) in enumerate(fits_by_item):
        start = 16000 * number
        phones = (Interval(start, start + 800, "T"), Interval(start + 800, start + 2400, "AA"))
        readings.append([AlignedWord(Word("ta"), phones, fit, vocabulary.items[item])])
    return against_impostors(readings, np.zeros(100 * len(readings), bool), lone_words, vocabulary)


def test_a_reading_too_many_is_an_impostor_only_among_fillers():
    in_order = [(item, 0.6) for item in range(8)]
    assert trust(*in_order).min() > 0.99 and trust(*in_order, lone_words=8).min() > 0.95
    thrice = [(item, fit) for item in range(8) for fit in (0.7, 0.5, 0.6)]
    assert trust(*thrice).min() > 0.95
    repeated = [*in_order[:4], (3, 0.55), *in_order[4:]]
    assert trust(*repeated).min() > 0.95 > trust(*repeated, lone_words=8)[4]
    out_of_order = trust(*in_order[:2], (6, 0.4), *in_order[2:], lone_words=3)
    assert out_of_order[2] < 0.5 and np.delete(out_of_order, 2).min() > 0.95


def test_a_clips_carrier_is_learned_from_its_folder(annotator):
    """The carrier differs from the first item only in its last phone."""
    carrier = spoken_words()[0][2]
    for item, word in enumerate(WORDS):
        session(f"in/{word}.wav", np.concatenate([carrier, np.zeros(800), spoken_words()[item][2]]))
    phones = spoken_words()[0][1]
    write("list.csv", Path(word_list()).read_text("utf-8").replace(phones, phones.rpartition(" ")[0] + " M"))
    rows = annotator(f"in/{WORDS[0]}.wav", words="list.csv", target="initial")
    assert [row["burst"] > (4000 + len(carrier)) / 16000 for row in rows] == [True]


def test_repetitions_in_clips_are_no_carrier(annotator):
    for item, word in enumerate(WORDS):
        session(f"in/{word}.wav", np.concatenate([spoken_words()[item][2], np.zeros(2400), spoken_words()[item][2]]))
    rows = annotator("in", words=word_list(), target="initial")
    assert sorted(row["word"] for row in rows) == sorted(2 * WORDS)


@pytest.mark.parametrize("prompt_gain", [0.3, 3])
def test_an_experimenters_prompts_are_doubtful(annotator, capsys, prompt_gain):
    def prompt(samples):
        return prompt_gain * scipy.signal.lfilter([0.25], [1, -0.85], scipy.signal.resample_poly(samples, 9, 10))

    events = [event for item in range(8) for event in (prompt(spoken_words()[item][2]), item)]
    rows = annotator(session("a.wav", *events), words=word_list(), target="initial")
    assert "two voices" in capsys.readouterr().err
    trusted = [(row["word"], row["repetition"]) for row in rows if "another voice" not in row["doubt"]]
    assert trusted == [(word, 1) for word in WORDS if prompt_gain < 1], "a louder first voice could be either's"


def test_a_long_sessions_vowels_are_measured_in_batches_with_the_same_result(monkeypatch):
    audio = Audio.open(UTTERANCE.path)
    whole = voices._features(UTTERANCE.phones, audio)
    monkeypatch.setattr(voices, "_VOWELS_AT_ONCE", 4)
    with mock.patch.object(voices.pitch, "f0", wraps=voices.pitch.f0) as f0:
        np.testing.assert_allclose(voices._features(UTTERANCE.phones, audio), whole, atol=1e-3, equal_nan=False)
    assert max(len(call.args[1]) for call in f0.call_args_list) == 2 * 4


@pytest.mark.parametrize("note", [WORDS[3], f"{WORDS[7]} {WORDS[0]}"])
def test_a_note_beside_the_audio_yields_to_the_list(annotator, capsys, note):
    audio = session("a.wav", *range(8))
    write("a.txt", note)
    assert [row["word"] for row in annotator(audio, words=word_list(), target="initial")] == WORDS
    assert "a.txt: " in capsys.readouterr().err
