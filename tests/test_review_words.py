"""Reviewing words: confirming and correcting them, and finding the items that are missing."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import refusal
from reviews import Tab, annotated
from studies import marks_in, save, save_marks, table
from study_steps import RESULTS, run, waiting
from word_lists import session, spoken_words, word_list

from stopnet.alignment import words as aligned_words
from stopnet.review.updates import Updater
from stopnet.study.store.folder import Study

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
WORDS = [label for label, _, _ in spoken_words()]


def rows_of(word):
    return [row for row in table(RESULTS) if row["word"] == word]


def missing():
    lines = table(RESULTS, "missing_items.csv") if (RESULTS / "missing_items.csv").exists() else []
    return [(line["word"], line["reason"]) for line in lines]


def stops_of(tab, word):
    return sorted((stop for stop in tab.stops() if stop["labels"]["word"] == word), key=lambda stop: stop["focus"])


def first_stop(tab, word):
    return stops_of(tab, word)[0]


def test_doubt_about_a_word_stays_until_the_word_is_confirmed(annotator, monkeypatch):
    monkeypatch.setattr(aligned_words, "SURE_ITEM", 2)
    run(annotator, session("ann/a.wav", *range(8)), words=word_list())
    word = next(word for word in WORDS if len(rows_of(word)) > 1)
    tab = Tab()
    stop = tab.decide(first_stop(tab, word))
    stop = tab.decide(stop, voicing=stop["marks"]["burst"] + 0.021)
    run(annotator)
    assert (rows_of(word)[0]["status"], rows_of(word)[0]["doubt"]) == ("doubtful", "may be another item")
    assert stop["doubts_word"] and not stop["is_done"] and (word, "doubtful") in missing()

    grid = RESULTS / "a.TextGrid"
    marks = marks_in(grid)
    save_marks(grid, [(start, end + 0.002 * (start == stop["marks"]["burst"]), text) for start, end, text in marks])
    run(annotator)
    assert (rows_of(word)[0]["vot_ms"], rows_of(word)[0]["doubt"]) == ("23.0", "may be another item")

    stop = tab.set_word(tab.again(stop), word)
    run(annotator)
    assert stop["is_done"] and rows_of(word)[0]["status"] == "ok" and word not in dict(missing())
    assert not any("item" in row["doubt"] for row in rows_of(word)) and rows_of(word)[0]["word_fit"]
    tab.undo(stop)
    run(annotator)
    assert all("may be another item" in row["doubt"] for row in rows_of(word))


def test_a_corrected_word_brings_its_item_and_its_phones(annotator):
    run(annotator, session("ann/a.wav", *range(8)), words=word_list(), target="initial")
    before = table(RESULTS)
    other = next(row for row in before if row["phone"] != before[0]["phone"])
    tab = Tab()
    stop = tab.set_word(first_stop(tab, WORDS[0]), other["word"].upper())
    assert stop["labels"]["word"] == other["word"] and stop["labels"]["phone"] == other["phone"]
    run(annotator)
    labels = ("word", "phone", "item", "condition", "labelled_place", "following_phone")
    assert [table(RESULTS)[0][name] for name in labels] == [other[name] for name in labels]
    assert [row["repetition"] for row in rows_of(other["word"])] == ["1", "2"]
    assert table(RESULTS)[0]["vot_ms"] == before[0]["vot_ms"] and missing() == [(WORDS[0], "not found")]

    tab.set_word(stop, "unlisted")
    run(annotator)
    assert [table(RESULTS)[0][name] for name in ("word", "phone", "item", "review")] == [
        "unlisted",
        "",
        "",
        "corrected",
    ]
    assert "Type one word" in tab.get("stops/0/word?text=two words")["error"]


def test_a_missing_item_opens_where_it_should_have_been(annotator):
    whisper = spoken_words()[3][2][::-1] / 3
    run(annotator, session("ann/a.wav", 0, 1, 2, whisper, 4, 6, 7), words=word_list(), target="initial")
    assert missing() == [(WORDS[3], "not found"), (WORDS[5], "not found")]
    starts = [float(rows_of(word)[0]["start"]) for word in WORDS if rows_of(word)]
    tab = Tab("status=missing")
    found, unsaid = tab.stops()
    assert starts[2] < found["focus"][0] < found["focus"][1] <= starts[3] < unsaid["focus"][0] < starts[4]
    assert found["word"] == WORDS[3] and tab.post(found).status_code == 400

    added = tab.add(found, found["focus"][0] + 0.05, None).json
    tab.decide(unsaid, "not said")
    assert tab.get("review")["first"] is None
    run(annotator)
    (row,) = rows_of(WORDS[3])
    phone = spoken_words()[3][1][0]
    assert [row[name] for name in ("phone", "item", "repetition", "status")] == [phone, "4", "1", "no voicing onset"]
    assert missing() == [(WORDS[5], "not said")] and waiting() == []
    assert [stop["decision"] for stop in Tab("status=missing").stops()] == ["not said"]
    tab.undo(added)
    run(annotator)
    assert tab.get("review")["first"] == 0 and dict(missing())[WORDS[3]] == "not found"


def test_each_recording_that_reads_the_list_has_its_own_missing_items(annotator):
    sessions = [session(f"all/{skipped}.wav", *(k for k in range(8) if k != skipped)) for skipped in (1, 5)]
    halves = [session(f"bo/{first}.wav", *range(first, first + 4)) for first in (0, 4)]
    run(annotator, *sessions, *halves, words=word_list())
    lines = [(line["file"], line["word"]) for line in table(RESULTS, "missing_items.csv")]
    assert lines == [("all/1.wav", WORDS[1]), ("all/5.wav", WORDS[5])]


def test_adding_a_stop_never_counts_a_burst_twice(annotator):
    annotated(annotator)
    count = len(table(RESULTS))
    tab = Tab()
    silent = next(stop for stop in tab.stops() if stop["marks"]["burst"] is None)
    burst = sum(silent["focus"]) / 2
    tab.decide(tab.set_word(silent, "other", note="faint"), "excluded", reason="noise")
    filled = tab.add(silent, burst, burst + 0.02).json
    assert [filled[name] for name in ("position", "word", "note")] == [silent["position"], "other", "faint"]
    assert tab.add(silent, 0.05, 0.07).json["position"] == count
    timed = tab.with_lag()[0]["marks"]["burst"]
    for lines in ((burst, burst + 0.02), (0.055, 0.07), (timed, timed - 0.05)):
        assert "There is a stop there already" in tab.add(silent, *lines).json["error"]
    run(annotator)
    assert len(table(RESULTS)) == count + 1


def test_a_recording_without_stops_is_in_the_queue(annotator):
    annotated(annotator)
    run(annotator, save(Path("corpus/hush.wav"), np.random.default_rng(0).normal(0, 1e-3, 16000), grid=None))
    tab = Tab()
    empty = tab.stops()[-1]
    assert empty["is_gap"] and tab.get("stops/0/search?text=HUSH")["position"] == empty["position"]
    tab.add(empty, 0.5, 0.52)
    run(annotator)
    assert tab.again(empty)["is_done"] and table(RESULTS)[-1]["file"] == "corpus/hush.wav"


def test_where_matches_phones_as_target_does(annotator):
    annotated(annotator)
    assert len(Tab("phone=t").stops()) == sum(row["phone"] == "T" for row in table(RESULTS))
    assert "no stop has speaker 'an'. There are ann." in refusal("review", RESULTS, "--where", "speaker!=an")
    assert Tab("status!=excluded").get("review")["conditions"] == ["status!=excluded"]


def test_a_moved_study_finds_its_list_and_a_lost_list_is_not_passed_over(annotator, monkeypatch, capsys):
    Path("study").mkdir()
    monkeypatch.chdir("study")
    run(annotator, session("ann/a.wav", 0, 1, 2), words=word_list())
    monkeypatch.chdir("..")
    monkeypatch.chdir(shutil.move("study", "moved"))
    run(annotator)
    tab = Tab()
    stop = tab.decide(tab.stops()[0], "excluded")
    run(annotator)
    assert sum(row["status"] == "excluded" for row in table(RESULTS)) == 1
    assert Updater(Study(RESULTS)).state["waiting"] == 0

    Path("list.csv").unlink()
    tab.undo(stop)
    run(annotator)
    assert Updater(Study(RESULTS)).state["waiting"] == 1 == len(waiting())
    assert "wait until their recording can be brought up to date" in capsys.readouterr().err


def test_the_word_that_was_named_last_holds_whatever_is_decided_of_the_lines(annotator):
    run(annotator, session("ann/a.wav", 0, 1, 2), words=word_list())
    tab = Tab()
    first, second, *_ = stops_of(tab, WORDS[0])
    first = tab.set_word(first, WORDS[5])
    second = tab.set_word(second, WORDS[6])
    first = tab.decide(tab.again(first))
    run(annotator)
    assert first["labels"]["word"] == WORDS[6] == table(RESULTS)[0]["word"]
    assert tab.undo(first)["labels"]["word"] == WORDS[6]
    assert tab.set_word(tab.again(first), WORDS[5])["labels"]["word"] == WORDS[5]


def test_a_word_of_the_users_own_tier_is_corrected_for_all_of_its_stops(annotator):
    annotated(annotator)
    before = [(row["word"].replace("taken", "shaken"), row["phone"]) for row in table(RESULTS)]
    tab = Tab()
    tab.set_word(first_stop(tab, "taken"), "shaken")
    assert len(stops_of(tab, "shaken")) == 2
    run(annotator)
    assert [(row["word"], row["phone"]) for row in table(RESULTS)] == before


def test_a_decision_about_one_item_of_a_gap_never_passes_to_another(annotator):
    run(annotator, session("ann/a.wav", 0, 4, 5, 6, 7), words=word_list(), target="initial")
    tab = Tab()
    tab.decide(first_stop(tab, WORDS[2]), "not said")
    tab.set_word(first_stop(tab, WORDS[0]), WORDS[1])
    tab.set_word(first_stop(tab, WORDS[7]), WORDS[0])
    run(annotator)
    gaps = {stop["word"]: stop["decision"] for stop in Tab("status=missing").stops()}
    assert gaps == {WORDS[2]: "not said", WORDS[3]: "", WORDS[7]: ""}


def test_an_added_stop_and_another_cannot_be_moved_onto_each_other(annotator):
    annotated(annotator)
    tab = Tab()
    other = min(tab.with_lag(), key=lambda stop: stop["focus"])
    burst = other["marks"]["burst"]
    added = tab.add(other, burst - 0.3, None).json
    assert "a stop there already" in tab.post(added, burst=burst + 0.01).json["error"]
    assert "a stop there already" in tab.post(other, burst=burst - 0.29, closure=None).json["error"]
    assert tab.decide(added, burst=burst - 0.29)["marks"]["burst"] == pytest.approx(burst - 0.29)


def test_decisions_about_items_follow_their_words_in_an_edited_list(annotator):
    audio = session("ann/a.wav", 0, 1, 2, 3, 4)
    run(annotator, audio, words=word_list(order=range(7)), target="initial")
    tab = Tab()
    tab.decide(first_stop(tab, WORDS[5]), "not said")
    run(annotator, audio, words=word_list(order=[7, *range(7)]))
    assert missing() == [(WORDS[7], "not found"), (WORDS[5], "not said"), (WORDS[6], "not found")]
    assert [stop["word"] for stop in Tab("status=missing").stops() if stop["is_done"]] == [WORDS[5]]
