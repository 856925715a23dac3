"""The last decision holds, whichever copy of the ledger or whichever program it was made in."""

import csv
import os
import shutil
import time
from pathlib import Path

import pytest
from reviews import Tab, annotated, row_of
from studies import lengthen_mark, marks_in, save_marks, table
from study_steps import RESULTS, ledger, run

from stopnet.review.queue import Sample
from stopnet.study.corrections import clashes
from stopnet.study.corrections.clashes import standing
from stopnet.study.corrections.entries import Correction
from stopnet.study.corrections.tier_labels import TierLabel

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
GRID = RESULTS / "a.TextGrid"
LEDGER = RESULTS / "corrections.csv"
CLASHES = "clashing_corrections.csv"


def with_vot(tab, stop, milliseconds, **changes):
    return tab.decide(tab.again(stop), voicing=stop["marks"]["burst"] + milliseconds / 1000, **changes)


def rewrite(path, entries):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, entries[0])
        writer.writeheader()
        writer.writerows(entries)


def as_released(entries, who, second):
    """The entries as stopnet 0.4 wrote them, with no identity and in whole seconds."""
    later_columns = ("id", "replaces", "undoes", "keeps", "word", "item", "word_stop", "word_when")
    about = {"who": who, "when": f"2026-12-01T10:00:{second:02}Z"}
    return [{name: cell for name, cell in each.items() if name not in later_columns} | about for each in entries]


@pytest.mark.parametrize("is_released", [False, True])
@pytest.mark.parametrize("way", ["copied over", "pasted below", "Corrections (Bo's conflicted copy).CSV"])
def test_two_reviewers_ledgers_merge_as_a_union(annotator, capsys, way, is_released):
    annotated(annotator)
    shutil.copytree(RESULTS, "clean")
    ledgers = []
    for own, milliseconds, who in ((0, 31, "ann"), (2, 42, "bo")):
        tab = Tab()
        stops = tab.with_lag()
        with_vot(tab, stops[own], milliseconds)
        if who == "ann":
            with_vot(tab, stops[1], 20)
        with_vot(tab, stops[1], milliseconds)
        ledgers.append(as_released(ledger(), who, milliseconds) if is_released else ledger())
        shutil.rmtree(RESULTS)
        shutil.copytree("clean", RESULTS)
    anns, bos = ledgers
    rewrite(LEDGER, anns)
    run(annotator)
    rewrite(RESULTS / way if "(" in way else LEDGER, anns + bos if way == "pasted below" else bos)
    for _ in range(2):
        run(annotator)
        assert [row_of(stop)["vot_ms"] for stop in stops[:3]] == ["31.0", "42.0", "42.0"] and len(ledger()) == 5
        (clash,) = table(RESULTS, CLASHES)
        assert (clash["holds"], clash["overruled"]) == ("marked, 42.0 ms", "marked, 31.0 ms")
        for path in RESULTS.glob("[cC]orrections*"):
            path.unlink()
    assert "two decisions clash" in capsys.readouterr().err
    with_vot(Tab(), stops[1], 42)
    run(annotator)
    assert not (RESULTS / CLASHES).exists()


def test_ratings_are_taken_in_from_a_copy_and_another_table_is_not(annotator, capsys):
    annotated(annotator)
    tab = Tab(sample=Sample(2, "Bo"))
    tab.decide(tab.stops()[0])
    (RESULTS / "ratings.csv").rename(RESULTS / "ratings (1).csv")
    (RESULTS / ".stopnet" / "cache" / "ratings.csv").unlink()
    Path(RESULTS / "ratings-by-age.csv").write_text("age,rating\n3,4\n", "utf-8")
    assert Tab(sample=Sample(2, "Bo")).get("review")["done"] == 1 == len(table(RESULTS, "ratings.csv"))
    assert "ratings-by-age.csv is named like a ledger" in capsys.readouterr().err


def test_a_decision_holds_over_one_from_a_clock_that_runs_ahead(annotator):
    annotated(annotator)
    stop = with_vot(Tab(), Tab().with_lag()[0], 31)
    rewrite(LEDGER, [each | {"when": "2099-01-01T00:00:00Z"} for each in ledger()])
    with_vot(Tab(), stop, 42)
    run(annotator)
    assert row_of(stop)["vot_ms"] == "42.0"


def lengthen(stop):
    lags = [mark[0] for mark in marks_in(GRID) if mark[2].startswith("pos")]
    return lengthen_mark(GRID, lags.index(stop["marks"]["burst"]))[1]


def test_an_edit_in_praat_counts_from_when_it_was_saved(annotator):
    annotated(annotator)
    tab = Tab()
    stop = tab.with_lag()[0]
    lengthen(stop)
    with_vot(tab, stop, 21)
    run(annotator)
    assert row_of(stop)["vot_ms"] == "21.0" and len(table(RESULTS, CLASHES)) == 1
    vot = lengthen(stop)
    os.utime(GRID, (time.time() - 3600,) * 2)
    run(annotator)
    assert row_of(stop)["vot_ms"] == vot, "an edit is later than all that its TextGrid showed, whatever the clock"


@pytest.mark.parametrize("praat_shows_it", [True, False])
def test_an_edit_in_praat_keeps_the_note(annotator, praat_shows_it):
    annotated(annotator)
    tab = Tab()
    stop = tab.decide(tab.with_lag()[0], "noted", note="VOT too long? v")
    if praat_shows_it:
        run(annotator)
    time.sleep(0.02)  # A file's time is coarser than the clock.
    vot = lengthen(stop)
    run(annotator)
    assert [row_of(stop)[name] for name in ("vot_ms", "note", "status")] == [vot, "VOT too long? v", "ok"]


@pytest.mark.parametrize("note", ["", "creaky", "VOT", "vot long", "why?", '"t"', 'like "t"', "; a", "exclude", "neg"])
def test_any_note_is_read_back_from_its_label(note):
    for label in (TierLabel(1, note), TierLabel(-1, note, doubts=2), TierLabel(note=note, is_excluded=True)):
        assert TierLabel.parse(str(label)) == label


def relabel(stop, label):
    save_marks(GRID, [(*mark[:2], label) if mark[0] == stop["marks"]["burst"] else mark for mark in marks_in(GRID)])


@pytest.mark.parametrize("where", ["page", "Praat"])
def test_excluding_a_stop_keeps_its_lines_and_its_note(annotator, where):
    annotated(annotator)
    tab = Tab()
    stop = with_vot(tab, tab.with_lag()[0], 21, note="creaky")
    run(annotator)
    if where == "page":
        tab.decide(stop, "excluded", reason="noise")
    else:
        relabel(stop, "exclude noise")
    run(annotator)
    assert [row_of(stop)[name] for name in ("vot_ms", "note", "status")] == ["21.0", "noise; creaky", "excluded"]
    tab.decide(tab.again(stop))
    run(annotator)
    assert [row_of(stop)[name] for name in ("vot_ms", "note", "status")] == ["21.0", "creaky", "ok"]


def test_a_note_in_a_window_that_stayed_open_keeps_the_lines_from_the_page(annotator):
    annotated(annotator)
    tab = Tab()
    stop = with_vot(tab, tab.with_lag()[-1], 21)
    time.sleep(0.02)  # A file's time is coarser than the clock.
    relabel(stop, "pos creaky")
    run(annotator)
    assert [row_of(stop)[name] for name in ("vot_ms", "note", "review")] == ["21.0", "creaky", "corrected"]


def test_undo_and_redo_take_one_step_even_after_a_restart(annotator):
    annotated(annotator)
    tab = Tab()
    stop = tab.with_lag()[0]
    steps = [stop, *(with_vot(tab, stop, milliseconds) for milliseconds in (21, 22, 23))]
    assert tab.step(steps[2], "undoes").status_code == 409, "a later decision is not this one's to undo"
    for earlier in reversed(steps[:-1]):
        assert Tab().undo(Tab().again(stop))["marks"] == earlier["marks"]
    for later in steps[1:3]:
        assert Tab().redo(Tab().again(stop))["marks"] == later["marks"]
    run(annotator)
    assert row_of(stop)["vot_ms"] == "22.0" and not (RESULTS / CLASHES).exists()
    assert with_vot(tab, stop, 30)["redoable"] == ""


def save_in_a_window_that_stayed_open(window, stop, label):
    time.sleep(0.02)  # A file's time is coarser than the clock.
    GRID.write_bytes(window)
    relabel(stop, label)


@pytest.mark.parametrize("labels", [["pos creaky", "pos"], ["exclude", "pos"], ["pos?", "pos"]])
def test_taking_back_a_remark_in_praat_keeps_the_lines_from_the_page(annotator, labels):
    annotated(annotator)
    window = GRID.read_bytes()
    tab = Tab()
    stop = with_vot(tab, tab.with_lag()[-1], 21)
    for label in labels:
        save_in_a_window_that_stayed_open(window, stop, label)
        run(annotator)
    assert [row_of(stop)[name] for name in ("vot_ms", "note", "status", "review")] == ["21.0", "", "ok", "corrected"]


@pytest.mark.parametrize("decision", ["excluded", "accepted"])
def test_a_note_on_an_earlier_correction_leaves_a_later_decision(annotator, decision):
    annotated(annotator)
    tab = Tab()
    stop = with_vot(tab, tab.with_lag()[-1], 21)
    run(annotator)
    window = GRID.read_bytes()
    with_vot(tab, stop, 33, decision=decision)
    save_in_a_window_that_stayed_open(window, stop, "pos creaky")
    run(annotator)
    status = "excluded" if decision == "excluded" else "ok"
    assert [row_of(stop)[name] for name in ("vot_ms", "note", "status")] == ["33.0", "creaky", status]


def test_the_page_shows_and_keeps_the_voicing_that_a_change_of_sign_found(annotator):
    annotated(annotator)
    tab = Tab()
    stop = tab.with_lag()[-1]
    relabel(stop, "neg")
    run(annotator)
    found = row_of(stop)
    assert float(found["vot_ms"]) < 0 and found["status"] == "doubtful", "this stop has no voice bar"
    stop = tab.again(stop)
    assert stop["marks"]["voicing"] == pytest.approx(float(found["voicing_onset"])) and stop["doubts"]
    tab.decide(stop)
    run(annotator)
    assert (row_of(stop)["vot_ms"], row_of(stop)["status"]) == (found["vot_ms"], "ok")


@pytest.mark.parametrize(
    ("before", "edited", "after"),
    [("no", "noise; no", "no"), ("", "noise; ask Bo", "ask Bo"), ("low", "cough; low", "low"), ("low", "high", "high")],
)
def test_a_note_outlasts_an_exclusion(annotator, before, edited, after):
    annotated(annotator)
    tab = Tab()
    stop = tab.decide(tab.with_lag()[0], "noted", note=before)
    stop = tab.decide(stop, "excluded", reason="noise")
    assert stop["note"] == f"noise; {before}".strip("; ")
    assert tab.decide(tab.decide(stop, "excluded", note=edited))["note"] == after


def test_decisions_that_both_hold_are_no_clash(annotator):
    annotated(annotator)
    shutil.copytree(RESULTS, "clean")
    stop = with_vot(Tab(), Tab().with_lag()[-1], 21)
    anns = ledger()
    shutil.rmtree(RESULTS)
    shutil.copytree("clean", RESULTS)
    save_in_a_window_that_stayed_open(GRID.read_bytes(), stop, "pos creaky")
    run(annotator)
    rewrite(RESULTS / "corrections-ann.csv", anns)
    run(annotator)
    assert (row_of(stop)["vot_ms"], row_of(stop)["note"]) == ("21.0", "creaky") and not (RESULTS / CLASHES).exists()


def test_a_spreadsheet_that_rounds_the_moments_changes_no_order(annotator):
    annotated(annotator)
    tab = Tab()
    stop = tab.with_lag()[0]
    lengthen(stop)
    with_vot(tab, stop, 21)
    run(annotator)
    rewrite(LEDGER, [each | {"when": "1/2/2027 13:40"} for each in ledger()])
    run(annotator)
    assert row_of(stop)["vot_ms"] == "21.0"


def test_a_long_history_is_read_once_for_its_clashes(monkeypatch):
    entries = [Correction(number=number, decision="noted", note=str(number), who="ann") for number in range(1, 3000)]
    last = Correction(number=1, decision="excluded", who="bo", when="2026-12-01T10:00:00Z")
    calls = []
    monkeypatch.setattr(clashes, "standing", lambda of_stop: calls.append(1) or standing(of_stop))
    assert clashes.find_clashes([*entries, last]) == [(last, entries[-1])] and len(calls) == 1
