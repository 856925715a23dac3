"""The review's server: its queue, its decisions, its sound and its guards."""

import base64
import json
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
from conftest import refusal
from reviews import Tab, annotated, row_of
from studies import SPEECH, corrected, lengthen_mark, marks_in, save, save_sentence, table
from study_steps import RESULTS, ledger, run

from stopnet.commands import main
from stopnet.review.queue import Sample
from stopnet.study import annotator as stages

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
GRID = RESULTS / "a.TextGrid"
NO_MARKS = {"closure": None, "burst": None, "voicing": None}


def test_every_decision_reaches_the_table_and_can_be_undone(annotator):
    annotated(annotator)
    automatic = table(RESULTS)
    tab = Tab()
    moved, silent, excluded = tab.with_lag()[:3]
    burst = moved["marks"]["burst"]
    moved = tab.decide(moved, voicing=burst + 0.021, closure=burst - 0.033, place="uvular", note=' =1,"é"\n<b> ')
    decided = [moved, tab.decide(silent, **NO_MARKS), tab.decide(excluded, "excluded", note="cough")]
    marks = {"closure": None, "burst": 0.05, "voicing": 0.02}
    decided.append(tab.client.post("/secret/stops", json=moved | {"decision": "accepted", "marks": marks}).json)
    assert [entry["decision"] for entry in ledger()] == ["marked", "no burst", "excluded", "marked"]

    run(annotator)
    assert tab.get("review")["done"] == 4 == Tab().get("review")["done"], "a new review resumes"
    assert row_of(moved)["review"] == "corrected"
    names = ("vot_ms", "closure_ms", "place", "confidence", "status", "note")
    assert [row_of(moved)[name] for name in names] == ["21.0", "33.0", "uvular", "", "ok", '\'=1,"é" <b>']
    assert [row_of(silent)[name] for name in ("status", "burst", "source")] == ["no burst", "", "marks"]
    assert [row_of(excluded)[name] for name in ("status", "note")] == ["excluded", "cough"]
    assert table(RESULTS)[0]["vot_ms"] == "-30.0" and marks_in(GRID)[0][:2] == (0.02, 0.05)
    assert "3 were corrected and 1 was excluded" in (RESULTS / "report.html").read_text("utf-8")

    again = tab.decide(moved, voicing=burst + 0.03)
    assert tab.undo(again)["marks"] == moved["marks"]
    for stop in decided:
        tab.undo(stop)
    run(annotator)
    assert table(RESULTS) == automatic


def test_accepting_keeps_the_values_and_clears_the_doubt(annotator):
    run(annotator, *(save_sentence(Path(f"corpus/{number}.wav"), number, number % 2, 3) for number in range(6)))
    before = table(RESULTS)
    tab = Tab()
    doubtful = [stop["measures"]["status"] == "doubtful" for stop in tab.stops()]
    assert any(doubtful) and doubtful == sorted(doubtful, reverse=True)
    assert {row["status"] for row in before} >= {"ok", "no burst"}
    for stop in tab.stops():
        tab.decide(stop)
    run(annotator)
    after = table(RESULTS)
    for name in set(before[0]) - {"status", "doubt", "source", "review"}:
        assert [row[name] for row in after] == [row[name] for row in before], name
    assert {row["review"] for row in after} == {"accepted"} and not any(row["review"] for row in before)
    assert not any(row["doubt"] for row in after) and tab.get("review")["first"] is None
    assert len(Tab("status=doubtful").stops()) == sum(doubtful), "they stay in their queue, as reviewed"


def test_where_filters_by_any_column(annotator):
    Path("speakers.csv").write_text("speaker,first language\nann,Tamil\nbo,Czech\n", "utf-8")
    paths = [save(Path("corpus/ann/a.wav")), save_sentence(Path("corpus/bo/a.wav"), 7)]
    run(annotator, *paths, metadata="speakers.csv")
    rows = table(RESULTS)
    long = [row for row in rows if row["speaker"] == "ann" and float(row["vot_ms"] or 0) >= 40 and row["phone"] != "P"]
    assert 0 < len(Tab("first language~tam", "vot_ms >= 40", "phone!=P,B").stops()) == len(long) < len(rows)
    for condition, cause in (
        ("age=3", "no column 'age'"),
        ("vot_ms<x", "needs a number"),
        ("phone=Z", "'Z'. There are B, D, G, K, P, T."),
    ):
        assert cause in refusal("review", RESULTS, "--where", condition)
    assert "no results folder" in refusal("review", "corpus")
    assert "together" in refusal("review", RESULTS, "--blind", 3)


def test_a_second_tab_cannot_overwrite_what_it_has_not_seen(annotator):
    annotated(annotator)
    first = Tab()
    stop = first.with_lag()[0]
    for second in (Tab(review=first.review), Tab()):
        stop = first.get(f"stops/{stop['position']}")
        noted = first.decide(stop, "noted", note=f"seen {stop['version']}")
        assert second.post(stop).status_code == 409
        assert second.get(f"stops/{stop['position']}") == noted
    assert [entry["number"] for entry in ledger()] == ["1", "2"]


def test_edits_in_praat_and_decisions_keep_each_other(annotator):
    annotated(annotator)
    open_in_praat = GRID.read_bytes()
    tab = Tab()
    first, second = sorted(tab.with_lag(), key=lambda stop: stop["focus"])[:2]
    tab.decide(first, "noted", place="dental")
    tab.decide(second, voicing=second["marks"]["burst"] + 0.021)
    run(annotator)
    GRID.write_bytes(open_in_praat)
    lags = [mark[0] for mark in marks_in(GRID) if mark[2].startswith("pos")]
    _, vot = lengthen_mark(GRID, lags.index(first["marks"]["burst"]))
    run(annotator)
    assert (row_of(first)["vot_ms"], row_of(first)["place"], row_of(second)["vot_ms"]) == (vot, "dental", "21.0")
    shown = tab.get(f"stops/{first['position']}")
    assert (shown["decision"], shown["place"]) == ("marked", "dental")


def test_a_decision_during_a_run_is_in_its_table(annotator, monkeypatch):
    audio = annotated(annotator)
    tab = Tab()
    stop = tab.with_lag()[0]
    carry_out = stages.carry_out

    def deciding_meanwhile(*arguments):
        monkeypatch.setattr(stages, "carry_out", carry_out)
        tab.decide(stop, voicing=stop["marks"]["burst"] + 0.021)
        carry_out(*arguments)

    monkeypatch.setattr(stages, "carry_out", deciding_meanwhile)
    run(annotator, audio, features=True)
    assert [vot for _, vot in corrected(RESULTS)] == ["21.0"] and not (RESULTS / "waiting_corrections.csv").exists()


def test_a_ledger_without_the_new_columns_gets_them(annotator):
    annotated(annotator)
    lengthen_mark(GRID)
    run(annotator)
    (entry,) = ledger()
    old = {name: value for name, value in entry.items() if name not in ("place", "closure_start")} | {"mine": "x"}
    (RESULTS / "corrections.csv").write_text(f"{';'.join(old)}\r\n{';'.join(old.values())}\r\n", "utf-16")
    tab = Tab()
    stop = tab.decide(tab.with_lag()[0], place="velar")
    (RESULTS / ".stopnet" / "cache" / "corrections.csv").unlink()
    assert Tab().get(f"stops/{stop['position']}")["place"] == "velar"
    assert ";x\n" in (RESULTS / "corrections.csv").read_text("utf-16")


@pytest.mark.parametrize(("name", "rate"), [("a.wav", 44100), ("a.flac", 96000), ("a.mp3", 48000), ("a.ogg", 22050)])
def test_an_excerpt_has_the_recordings_own_rate_and_stopnets_times(annotator, name, rate):
    samples = scipy.signal.resample_poly(SPEECH, rate, 16000)
    run(annotator, save(Path(name), np.stack([samples, samples], 1), rate, grid=None))
    tab = Tab()
    for start in (0, 2):
        excerpt = tab.get(f"stops/0/excerpts/{start}-{start + 1}")
        heard = np.frombuffer(base64.b64decode(excerpt["samples"]), "<f4")
        assert excerpt["rate"] == rate == len(heard)
        assert np.corrcoef(heard, samples[start * rate : (start + 1) * rate])[0, 1] > 0.98
    Path(name).write_bytes(b"other")
    assert "has changed" in tab.get("stops/0/excerpts/0-1")["error"]


def test_only_the_page_is_answered(annotator):
    annotated(annotator)
    tab = Tab()
    stop = tab.stops()[0]
    get = tab.client.get
    assert get("/secret/").status_code == 200 == get("/secret/", headers={"Host": "localhost:9"}).status_code
    assert "default-src 'none'" in get("/secret/").headers["Content-Security-Policy"]
    assert get("/secret/review", headers={"Host": "example.org"}).status_code == 400
    for path in ("/", "/review", "/other/review", "/secret/page/../server.py", "/secret/stops.csv"):
        assert get(path).status_code == 404
    for origin in ("http://example.org", "http://localhost:9", "null"):
        assert tab.client.post("/secret/decisions", json=[stop], headers={"Origin": origin}).status_code == 403
    assert tab.client.post("/secret/decisions", data=json.dumps([stop])).status_code == 415
    bad = [{"burst": 1e9, "voicing": 1e9}, {"burst": "x"}, {"place": "moon"}, {"position": 999}, {"closure": 99.0}]
    assert [tab.post(stop, **changes).status_code for changes in bad] == [400] * len(bad)
    assert get("/secret/stops/0/excerpts/0-999").status_code == 400 and not (RESULTS / "corrections.csv").exists()


def test_blind_raters_get_one_sample_and_are_compared(annotator):
    annotated(annotator)
    automatic = table(RESULTS)
    marks = {stop["labels"]["word"] + stop["labels"]["phone"]: stop["marks"] for stop in Tab("status=ok").stops()}
    for rater, lateness in (("Ann", 0.001), ("Bo", 0.007)):
        tab = Tab("status=ok", sample=Sample(4, rater))
        for stop in tab.stops():
            assert stop["marks"] == stop["automatic"] == NO_MARKS and not stop["measures"] and not stop["is_done"]
            own = marks[stop["labels"]["word"] + stop["labels"]["phone"]]
            tab.decide(stop, burst=own["burst"], voicing=own["voicing"] + lateness)
        excerpt = tab.get("stops/0/excerpts/0-4")
        assert not excerpt["bursts"] and not excerpt["phones"]
    other_seed = Tab("status=ok", sample=Sample(4, "Bo", seed=1)).stops()
    assert [stop["focus"] for stop in other_seed] != [stop["focus"] for stop in tab.stops()]
    main(["compare", str(RESULTS)])
    pairs = json.loads((RESULTS / "agreement" / "agreement.json").read_text("utf-8"))["pairs"]
    figures = [(pair["first"], pair["second"], pair["count"], round(pair["bias_ms"], 3)) for pair in pairs]
    assert figures == [("Ann", "stopnet", 4, -1), ("Bo", "stopnet", 4, -7), ("Ann", "Bo", 4, 6)]
    assert table(RESULTS) == automatic and not (RESULTS / "corrections.csv").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="sends signals")
def test_the_tables_follow_and_a_killed_server_loses_nothing(annotator):
    annotated(annotator)
    first, second = Tab().with_lag()[:2]
    command = [sys.executable, "-m", "stopnet", "review", RESULTS, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = [server.stdout.readline().strip() for _ in range(2)][1]
            assert address.startswith("http://127.0.0.1:")

            def exclude(stop):
                body = json.dumps([stop | {"decision": "excluded"}]).encode()
                request = urllib.request.Request(f"{address}decisions", body, {"Content-Type": "application/json"})
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()

            exclude(first)
            deadline = time.monotonic() + 120
            while row_of(first)["status"] != "excluded" and time.monotonic() < deadline:
                time.sleep(0.1)
            assert row_of(first)["status"] == "excluded" and "exclude" in [mark[2] for mark in marks_in(GRID)]
            exclude(second)
        finally:
            server.send_signal(signal.SIGKILL)
    run(annotator)
    assert row_of(second)["status"] == "excluded"
