"""What a study shows at a glance: the columns for choosing stops, metadata, the summary and the report."""

import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas
import pytest
import scipy.signal
from conftest import refusal
from studies import GRID, SPEECH, marked_corpus, save, save_sentence, table

from stopnet.commands import main
from stopnet.corpus.discovery import walk
from stopnet.labels.textgrid import interval_tier
from stopnet.report.page import write_page
from stopnet.runtime.files import write_csv

RESULTS = Path("results")
# Runs in the browser, and leaves its verdict in the page's title.
PROBE = """<script>addEventListener("load", async () => {
  const pictures = [...document.querySelectorAll("image")].map(async (element) => {
    const picture = new Image();
    picture.src = element.getAttribute("href");
    await new Promise((resolve, reject) => { picture.onload = resolve; picture.onerror = reject; });
  });
  await Promise.all(pictures);
  const broken = [...document.querySelectorAll("audio")].filter((sound) => sound.error || !sound.duration);
  document.title = `${pictures.length} pictures, ${broken.length} broken sounds`;
});</script>"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_columns_by_which_stops_are_chosen(annotator):
    phones = ["sil", "T", "AA", "B", "IY", "K", "D", "UW", "sil"]
    tiers = {
        "words": [(0.2, 1.2, "tabique"), (1.2, 1.6, "do")],
        "phones": [(index / 5, (index + 1) / 5, label) for index, label in enumerate(phones)],
    }
    grid = replace(GRID, tiers=tuple(interval_tier(name, 0, GRID.end, entries) for name, entries in tiers.items()))
    rows = annotator(save(Path("a.wav"), grid=grid))
    assert [(row["word_position"], row["labelled_voicing"], row["after_pause"]) for row in rows] == [
        ("initial", "voiceless", True),
        ("medial", "voiced", False),
        ("final", "voiceless", False),
        ("initial", "voiced", False),
    ]
    assert rows[1]["speech_rate"] == pytest.approx(3 / 1.4, abs=0.01)


def test_words_alone_give_the_positions_that_phones_do(annotator):
    corpus = marked_corpus(Path("corpus"), speakers=1)
    labelled = [row for row in annotator(corpus) if row["status"] == "ok"]
    for path in corpus.rglob("*.TextGrid"):
        path.write_text(path.read_text().replace('"phones"', '"remarks"').replace('"vot"', '"more"'))
    found = annotator(corpus)
    assert not any(row["phone"] for row in found)
    pairs = [(a, b) for a in labelled for b in found if a["file"] == b["file"] and abs(a["burst"] - b["burst"]) < 0.01]
    assert len(pairs) > 10
    for column in ("word_position", "after_pause"):
        assert np.mean([a[column] == b[column] for a, b in pairs]) > 0.8


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("speaker,âge,place\n007,=31,Oslo\n", "utf-8"),
        ("My speakers;;\r\n;;\r\nâge;Speaker;place;\r\n=31; 7 ;Oslo;\r\n;;\r\n", "utf-8-sig"),
        ("File\tâge\tplace\n007\\a.wav\t=31\tOslo\n", "utf-16"),
        ("file,âge,place\na,=31,Oslo\n", "utf-8"),
    ],
)
def test_metadata_is_joined_and_remembered(annotator, capsys, text, encoding):
    Path("people.csv").write_bytes(text.encode(encoding))
    rows = annotator(save_sentence(Path("corpus/007/a.wav"), 7), output=RESULTS, metadata="people.csv")
    assert {row["âge"] for row in rows} == {"=31"}
    Path("people.csv").unlink()
    annotator(save_sentence(Path("corpus/bob/b.wav"), 21), output=RESULTS)
    joined = {(row["speaker"], row["âge"], row["metadata_place"]) for row in table(RESULTS)}
    assert joined == {("007", "'=31", "Oslo"), ("bob", "", "")}
    assert re.search(r"has no row for these \w+ \(1\):\s+\S*bob", capsys.readouterr().err)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,age\nann,3", "called speaker or file"),
        ("speaker,age\nann,3\nann,4", "two different rows"),
        ("speaker,age,Age\nann,3,4", "more than one column"),
        ("speaker,age\nann,3,5", "more cells"),
    ],
)
def test_metadata_that_is_ambiguous_is_refused_before_any_work(text, cause):
    Path("people.csv").write_text(text, encoding="utf-8")
    message = refusal("annotate", save(Path("a.wav")), "-o", RESULTS, "--metadata", "people.csv")
    assert "people.csv" in message and cause in message and not RESULTS.exists()


def test_the_summary_equals_pandas(annotator):
    annotator(marked_corpus(Path("corpus"), speakers=2), output=RESULTS)
    stops = pandas.read_csv(RESULTS / "stops.csv")
    summary = pandas.read_csv(RESULTS / "summary.csv").set_index(["speaker", "phone"])
    assert summary["count"].equals(stops.groupby(["speaker", "phone"]).size())
    vots = stops[stops.status == "ok"].groupby(["speaker", "phone"]).vot_ms
    assert summary.ok[summary.ok > 0].equals(vots.size())
    np.testing.assert_allclose(summary.vot_ms_median.dropna(), vots.median())
    np.testing.assert_allclose(
        summary.vot_ms_iqr.dropna(), (vots.quantile(0.75) - vots.quantile(0.25))[vots.size() > 1]
    )


@pytest.fixture
def page():
    words = interval_tier("words", 0, GRID.end, [(0, GRID.end, "<script>alert(1)</script>")])
    narrow = scipy.signal.resample_poly(SPEECH, 1, 2)
    save(Path("corpus/<i>/a.wav"), narrow, 8000, grid=replace(GRID, tiers=(words, GRID.tiers[1])))
    save(Path("corpus/ann/a.wav"))
    Path("corpus/ann/broken.wav").write_text("no audio", encoding="utf-8")
    with pytest.raises(SystemExit):
        main(["annotate", "corpus", "-o", "results", "--no-frames"])
    return (RESULTS / "report.html").read_text("utf-8")


def test_the_report_needs_no_network_and_keeps_text_as_text(page):
    assert all(part in page for part in ("VOT by phone", "VOT by folder", "narrow band", "broken.wav", "<audio"))
    assert "&lt;script&gt;" in page and "<script" not in page and "<i>" not in page
    assert set(re.findall(r'(?:src|href)="(\w+):', page)) == {"data"}


def test_voices_lie_beside_the_report_and_are_never_taken_for_recordings(page):
    clips = RESULTS / "report-clips"
    played = {RESULTS / name for name in re.findall(r'<audio[^>]* src="([^"]+)"', page)}
    assert "data:audio" not in page and played == set(clips.iterdir()) != set()
    assert not [path for path in walk(RESULTS) if path in played]
    shutil.copy(next(iter(played)), clips / "mine.wav")
    write_page(RESULTS / "report.html", "A page without sounds", "", [])
    assert list(clips.iterdir()) == [clips / "mine.wav"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_report_loads_in_a_browser(page):
    Path("results/probed.html").write_text(page + PROBE, "utf-8")
    flags = [
        *("headless", "disable-gpu", "no-first-run", "disable-background-networking", "disable-component-update"),
        *("disable-sync", "disable-quic", f"user-data-dir={Path('profile').absolute()}", "enable-logging=stderr"),
        *(
            "virtual-time-budget=5000",
            "dump-dom",
            *(["no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        ),
    ]
    command = ["chromium", *(f"--{flag}" for flag in flags), Path("results/probed.html").absolute().as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=90, check=True)
    assert f"<title>{page.count('<audio')} pictures, 0 broken sounds</title>" in done.stdout
    assert "CONSOLE" not in done.stderr


def test_numbers_stay_numbers_and_other_text_stays_inert():
    numbers = ["-3.5", "+2", "-1e-3", "-3,5", "-.5"]
    formulas = ["-3+4", "=1", "-A1", "@x", "-3.5;=1"]
    write_csv(Path("a.csv"), ["value"], [[text] for text in [*numbers, *formulas]])
    assert [row["value"] for row in table(Path(), "a.csv")] == [*numbers, *(f"'{text}" for text in formulas)]


def test_a_files_name_is_printed_as_it_is(annotator, capsys):
    annotator(save(Path("vowel [red] :a: long.wav"), 0 * SPEECH, grid=None))
    assert "vowel [red] :a: long.wav" in capsys.readouterr().err
