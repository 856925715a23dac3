"""A report says only what is known: of the speakers, and in its methods paragraph."""

import html
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from conftest import ROOT
from reviews import Tab, annotated
from studies import GRID, UTTERANCE, save, save_sentence, table, with_tier
from study_steps import RESULTS, SENTENCES, run, two_speakers
from word_lists import session, spoken_words, write

pytestmark = pytest.mark.usefixtures("in_scratch_folder", "plots")


def report():
    return html.unescape((RESULTS / "report.html").read_text("utf-8"))


def methods():
    return re.search(r"<p>(We measured.*?)</p>", report())[1]


def test_sessions_in_one_folder_have_no_known_speakers(annotator, capsys, plots):
    sessions = [save_sentence(Path(f"sessions/p.{k}.wav"), number) for k, number in enumerate(SENTENCES[:3])]
    run(annotator, *sessions, by="labelled_voicing")
    pattern = re.search(r'--speaker-pattern "(.+?)"', capsys.readouterr().err)[1]
    assert pattern in report() and not re.search(r"\d (speaker|folder)", report() + repr(plots))
    assert "3 recordings with" in methods() and "pooled" in methods() and "95%" not in report()
    assert {(line["speakers"], line["vot_ms_low"]) for line in table(RESULTS, "groups.csv")} == {("", "")}
    assert {row["speaker"] for row in table(RESULTS)} == {"sessions"}

    run(annotator, *sessions, speaker_pattern=pattern)
    assert {row["speaker"] for row in table(RESULTS)} == {"p.0", "p.1", "p.2"}
    assert "3 recordings of 3 speakers" in methods() and "95% t intervals over speakers" in methods()
    assert "nothing names" not in report() + capsys.readouterr().err


def test_folders_are_called_folders_until_metadata_names_them(annotator, plots):
    run(annotator, *two_speakers(), by="labelled_voicing")
    assert "from 2 folders" in report() and "VOT by folder" in report() and "intervals over folders" in methods()
    assert "speaker" not in (report() + repr(plots)).replace("Each folder was taken for one speaker.", "")
    assert table(RESULTS, "groups.csv")[-1]["speakers"] == "2"
    run(annotator, metadata=write("people.csv", "speaker,age\nann,30\n"))
    assert "from 2 speakers or folders" in report() and "2 recordings with" in methods()
    run(annotator, metadata=write("people.csv", "speaker,age\nann,30\nbob,40\n"))
    assert "2 recordings of 2 speakers" in methods() and "folder" not in report()


def test_tiers_and_timits_layout_name_speakers(annotator):
    owned = replace(GRID, tiers=tuple(replace(tier, name=f"Ann - {tier.name}") for tier in GRID.tiers))
    run(annotator, save(Path("corpus/a.wav"), grid=owned), UTTERANCE.path)
    assert "2 recordings of 2 speakers" in methods()
    for path in UTTERANCE.path.parent.glob(f"{UTTERANCE.path.stem}.*"):
        shutil.copy(path, "corpus")
    shutil.rmtree(RESULTS)
    run(annotator, Path("corpus", UTTERANCE.path.name))
    assert "1 recording with" in methods() and "from 1 folder" in report()


def test_the_paragraph_claims_only_the_intervals_that_exist(annotator):
    ann, bob = two_speakers()
    run(annotator, ann, by="labelled_voicing")
    assert "averaged first" in methods() and "interval" not in methods()
    run(annotator, bob, by="speaker")
    assert "interval" not in methods()
    run(annotator, by="status")
    assert "95% t intervals" in methods() and "differences" not in methods()


def test_each_check_is_called_what_it_was(annotator):
    annotated(annotator)
    tab = Tab()
    unflagged, moved, *_ = tab.with_lag()
    tab.decide(tab.decide(unflagged, "doubted"), "noted")
    tab.decide(moved, "noted", voicing=moved["marks"]["voicing"] + 0.005)
    tab.add(moved, 0.05, 0.07)
    run(annotator)
    assert "stops, 1 was corrected and 1 was moved but not accepted on manual inspection." in methods()
    assert "Of those, 1 was added by hand." in methods()


def test_stops_that_were_doubted_or_given_a_note_were_checked(annotator):
    annotated(annotator)
    assert "was corrected or excluded by hand" in methods()
    tab = Tab()
    doubted, noted = tab.with_lag()[:2]
    tab.decide(doubted, "doubted")
    tab.decide(noted, "noted", note="creaky")
    run(annotator)
    assert "1 was marked as doubtful and 1 was only given a note" in methods() and "None of" not in methods()


def test_marks_are_named_only_where_a_recording_has_them(annotator):
    run(annotator, save(Path("corpus/a.wav")), marks="vot")
    assert "manual marks" not in methods()
    grid = with_tier("vot", [(0.5, 0.53, "pos")], replace(GRID, tiers=()))
    run(annotator, save_sentence(Path("corpus/b.wav"), 3, seconds=9, labelled=False), save(Path("c/c.wav"), grid=grid))
    assert "from the audio alone in 1 recording" in methods() and "None of" not in methods()
    assert methods().count("from manual marks in 1 recording") == 2


def test_the_paragraph_has_the_dictionary_the_carrier_and_the_missing_items(annotator):
    words = spoken_words()
    dictionary = write("mine.dict", "".join(f"{word} {phones}\n" for word, phones, _ in words))
    listed = write("list.txt", f"{words[1][0]}\n{words[2][0]}\nunheardof\n")
    run(annotator, session("ann/a.wav", 0, 1), words=listed, dictionary=dictionary, carrier=f"{words[0][0]} _")
    assert "came from a dictionary (mine.dict)." in methods() and f'phrase "{words[0][0]} _"' in methods()
    assert "An item of the list was not found in 1 case and had no pronunciation in 1 case." in methods()


def test_the_paragraph_has_the_language(annotator):
    pytest.importorskip("espeakng_loader")
    write("ann/a.txt", spoken_words()[0][0])
    run(annotator, session("ann/a.wav", 0), language="en")
    assert 'The language was "en"' in methods() and "Pronunciations came from eSpeak NG." in methods()


def test_rows_of_an_earlier_version_get_no_method_of_this_ones(annotator):
    shutil.copytree(ROOT / "tests" / "format1" / "results", RESULTS)
    run(annotator)
    assert "with an earlier version of stopnet." in methods() and "located" not in methods()
