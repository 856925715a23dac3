"""From recordings and what was said to labelled stops."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import QUICK_GMM, refusal, train
from studies import GRID, SPEECH, UTTERANCE, UTTERANCES, corrected, lengthen_mark, marks_in, save, table
from word_lists import dictionary, session, spoken_words, word_list, write

import stopnet
from stopnet.commands import main
from stopnet.labels.textgrid import TextGrid, interval_tier
from stopnet.runtime.errors import SkippedFiles

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
OUT = Path("out")
TEXT = " ".join(word.label for word in UTTERANCE.words)
ALIGNED = "words (aligned by stopnet)"


def readings(rows):
    return [(int(row["item"]) - 1, int(row["repetition"])) for row in rows]


def labelled(rows):
    return [(row["word"].lower(), row["phone"]) for row in rows if row["status"] == "ok"]


def test_a_transcript_gives_the_stops_of_a_phone_tier(annotator):
    by_phones = annotator(save(Path("phones/a.wav")))
    save(Path("audio/a.wav"), grid=None)
    write("texts/a.lab", f"“{TEXT.upper()}!”")
    rows = annotator("audio", "texts", dictionary=dictionary(), output=OUT)
    expected = {row["burst"]: row for row in by_phones if row["status"] == "ok"}
    found = {row["burst"]: row for row in rows}
    assert len(expected) >= 3
    for burst, row in expected.items():
        assert (found[burst]["phone"], found[burst]["place"]) == (row["phone"], row["place"])
        assert found[burst]["vot_ms"] == pytest.approx(row["vot_ms"], abs=3)
        assert found[burst]["word"] == row["word"].upper() and found[burst]["word_position"] == row["word_position"]
    assert [text.lower() for _, _, text in marks_in(OUT / "a.TextGrid", ALIGNED)] == TEXT.split()
    assert table(OUT, "recordings.csv")[0]["phones_from"] == "a transcript"
    assert annotator("audio") == annotator("audio", "texts") != annotator("audio", output=OUT), "remembered"


def test_without_pronunciations_nothing_is_guessed(annotator, capsys):
    write("in/a.txt", TEXT)
    write("in/README.txt", "Notes")
    rows = annotator(save(Path("in/a.wav"), grid=None).parent, output=OUT)
    assert rows and not any(row["phone"] or "word_fit" in row for row in rows)
    assert "give --language CODE" in capsys.readouterr().err


def test_an_unknown_word_and_one_that_was_not_said_cost_only_themselves(annotator):
    audio = save(Path("in/a.wav"), grid=None)
    write("in/a.txt", TEXT)
    options = {"dictionary": dictionary(UTTERANCE, *UTTERANCES[:40])}
    whole = labelled(annotator(audio, **options))
    unknown = whole[0][0]
    absent = spoken_words()[0][0]
    write("in/a.txt", TEXT.replace(unknown, "zzz", 1).replace(" ", f" {absent} ", 1))
    assert labelled(annotator(audio, output=OUT, **options)) == [pair for pair in whole if pair[0] != unknown]
    assert {"word": "zzz", "phones": "", "source": "unknown"} in table(OUT, "pronunciations.csv")


def test_another_recordings_transcript_is_refused_and_the_rest_are_finished(annotator):
    for name, words in (("a", UTTERANCE.words), ("b", UTTERANCES[20].words)):
        save(Path(f"in/{name}.wav"), grid=None)
        write(f"in/{name}.txt", " ".join(word.label for word in words))
    with pytest.raises(SkippedFiles, match=r"b\.txt: its text does not fit") as skipped:
        annotator("in", dictionary=dictionary(UTTERANCE, UTTERANCES[20]))
    assert {Path(row["file"]).name for row in skipped.value.rows} == {"a.wav"}


def test_each_speakers_utterances_are_aligned_on_their_own_channel(annotator):
    other = soundfile.read(UTTERANCES[20].path)[0]
    first, second = np.pad(SPEECH, (0, len(other))), np.pad(other, (len(SPEECH), 0))
    end = len(first) / 16000
    texts = {"Ann": (0, GRID.end, TEXT), "Bo": (GRID.end, end, " ".join(word.label for word in UTTERANCES[20].words))}
    tiers = [interval_tier(f"{name} - utterances", 0, end, [text]) for name, text in texts.items()]
    audio = save(Path("a.wav"), np.stack([first, second], 1), grid=TextGrid(0, end, tuple(tiers)))
    rows = annotator(audio, dictionary=dictionary(UTTERANCE, UTTERANCES[20]), output=OUT)
    assert {(row["speaker"], row["start"] < GRID.end) for row in rows} == {("Ann", True), ("Bo", False)}
    assert len(marks_in(OUT / "a.TextGrid", f"Bo - {ALIGNED}")) == len(UTTERANCES[20].words)


def test_a_session_with_instructions_repetitions_and_a_skipped_item():
    cough = 0.2 * np.random.default_rng(1).normal(size=4000) * np.exp(-np.arange(4000) / 900)
    false_start = spoken_words()[2][2][:2500]
    session("ann/a.wav", SPEECH, 0, 0, 1, 1, cough, false_start, 2, 2, 4, 4, 5, 5, 6, 6, 7, 7, 0, 1)
    main(["annotate", "ann", "-o", "out", "--no-frames", "--words", word_list(), "--target", "initial"])
    rows = table(OUT)
    assert readings(rows) == [*((item, count) for item in (0, 1, 2, 4, 5, 6, 7) for count in (1, 2)), (0, 3), (1, 3)]
    assert [(row["word"], row["condition"], row["list_place"]) for row in rows[:1]] == [
        (spoken_words()[0][0], "'=0", "x")
    ]
    assert all(row["after_pause"] == "True" for row in rows) and len(marks_in(OUT / "a.TextGrid")) <= len(rows)
    lacking = [line for line in table(OUT, "missing_items.csv") if line["reason"] == "not found"]
    assert [list(line.values()) for line in lacking] == [["ann", "4", spoken_words()[3][0], "not found", "ann/a.wav"]]

    edit = lengthen_mark(OUT / "a.TextGrid")
    main(["annotate", "ann", "-o", "out", "--words", word_list(order=range(7, -1, -1)), "--reset", "target"])
    assert corrected(OUT) == [edit] and table(OUT)[0]["item"] == "8" and len(table(OUT)) > len(rows)
    main(["annotate", "ann", "-o", "out", "--target", "medial,final"])
    assert corrected(OUT) == [] and not (OUT / "waiting_corrections.csv").exists()
    main(["annotate", "ann", "-o", "out", "--words", word_list(order=range(1, 8)), "--reset", "target"])
    assert corrected(OUT) == [edit]


@pytest.mark.parametrize("is_named", [False, True])
def test_a_shuffled_list_in_a_carrier_phrase(annotator, is_named):
    order = [5, 2, 7, 0, 3, 6, 1, 4]
    before, after = UTTERANCE.words[1:3]
    sides = [0.05 * SPEECH[word.start : word.end] / SPEECH.std() for word in (before, after)]
    audio = session("a.wav", *(np.concatenate([sides[0], spoken_words()[item][2], sides[1]]) for item in order))
    options = {"carrier": f"{before.label} _ {after.label}", "dictionary": dictionary()} if is_named else {}
    rows = annotator(audio, words=word_list(), target="initial", **options)
    assert readings(rows) == [(item, 1) for item in order]
    assert not is_named or all(row["previous_phone"] for row in rows)


def test_a_clip_takes_its_item_from_its_name_or_else_from_its_audio(annotator):
    for name, item in ((f"1_{spoken_words()[3][0].upper()}", 3), ("2", 3), ("3", 5), (f"4 {spoken_words()[1][0]}", 6)):
        session(f"ann/{name}.wav", *[item] if name != "2" else [0.9 * spoken_words()[item][2]])
    rows = annotator("ann", words=word_list(), target="initial", output=OUT)
    assert readings(rows)[:3] == readings(table(OUT))[:3] == [(3, 1), (3, 2), (5, 1)]
    assert [row["status"] for row in rows[3:]] != ["ok"], "the last one's name is wrong"
    sources = [line["phones_from"] for line in table(OUT, "recordings.csv")]
    assert sources[:3] == ["the word list and the file's name", "the word list", "the word list"]


def test_a_list_gives_its_columns_to_a_word_tier_too(annotator):
    word = annotator(save(Path("a.wav")))[0]["word"]
    metadata = write("files.csv", "file,item,age\na.wav,mine,9\n")
    rows = annotator(
        "a.wav", words=write("list.csv", f"word,kind\nzzz,1\n{word},2\n"), target="listed", metadata=metadata
    )
    assert {(row["word"], row["item"], row["kind"], row["metadata_item"]) for row in rows} == {(word, 2, "2", "mine")}


def test_corrected_pronunciations_are_given_back_and_left_alone(annotator):
    audio = session("a.wav", *range(8))
    first = annotator(audio, words=word_list(), target="initial", output=OUT)[0]
    path = OUT / "pronunciations.csv"
    voiced = {"P": "B", "T": "D", "K": "G"}[first["phone"]]
    edited = path.read_text("utf-8").replace(f"{first['word']},{first['phone']}", f"{first['word']},{voiced}")
    path.write_text(edited, "utf-8")
    again = annotator(audio, dictionary=path, output=OUT)[0]
    assert (again["phone"], again["vot_ms"], again["place"]) == (voiced, first["vot_ms"], first["place"])
    assert path.read_text("utf-8") == edited and table(OUT, "pronunciations.used.csv")[0]["source"] == "dictionary"


def test_bad_materials_are_refused_before_any_work():
    save(Path("a.wav"))
    for option, value, cause in (
        ("--words", "absent.txt", "no such word list"),
        ("--dictionary", "absent.dict", "no such dictionary"),
        ("--target", "inital", "neither a stop"),
    ):
        assert cause in refusal("annotate", "a.wav", "-o", OUT, option, value)
    assert not OUT.exists()


def test_an_experiment_trains_from_transcripts():
    for utterance in UTTERANCES[:32]:
        path = Path("corpus", utterance.speaker, utterance.path.name)
        write(path.with_suffix(".txt"), " ".join(word.label for word in utterance.words))
        path.write_bytes(utterance.path.read_bytes())
    options = ["corpus=textgrid", "corpus.root=corpus", "landmarks=paper", "protocol.folds=2", "head.schedule.epochs=1"]
    train(Path("run"), *options, *QUICK_GMM, f"corpus.dictionary={dictionary(*UTTERANCES[:32])}")
    assert "model-labelled" in Path("run/report.html").read_text("utf-8")
    assert len(stopnet.load("run").speakers) == 4
