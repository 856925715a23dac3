"""Labels and marks that say only roughly where a stop is."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from studies import GRID, SPEECH, save, with_tier

from stopnet.labels.textgrid import Tier, interval_tier

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.fixture(scope="module")
def clean(annotator, tmp_path_factory):
    return annotator(save(tmp_path_factory.mktemp("clean") / "a.wav"))


def only_tier(entries, points=False):
    tier = (
        Tier("phones", 0, GRID.end, tuple(entries), True) if points else interval_tier("phones", 0, GRID.end, entries)
    )
    return replace(GRID, tiers=(tier,))


@pytest.mark.parametrize("kind", ["point in the closure", "point in the release", "closure", "word"])
def test_a_loose_label_gets_its_own_stop(annotator, clean, kind):
    stops = [row for row in clean if row["status"] == "ok" and row["vot_ms"] > 20 and row["burst_probability"] > 0.5]
    words = {row["start"]: next(word for word in GRID.tiers[0].entries if word[1] > row["burst"]) for row in stops}
    spans = {
        "point in the closure": lambda row: 2 * (row["burst"] - 0.03,),
        "point in the release": lambda row: 2 * (row["burst"] + 0.015,),
        "closure": lambda row: (row["burst"] - 0.05, row["burst"]),
        "word": lambda row: words[row["start"]][:2],
    }
    statuses = []
    for row in stops:
        (found,) = annotator(save(Path("a.wav"), grid=only_tier([(*spans[kind](row), row["phone"])], "point" in kind)))
        assert found["phone"] == row["phone"] and found["vot_ms"] == pytest.approx(row["vot_ms"], abs=2)
        statuses.append(found["status"])
    assert len(stops) >= 2 and "ok" in statuses


def test_a_label_of_the_wrong_kind_or_of_many_syllables_is_never_ok(annotator, clean):
    stop = next(row for row in clean if row["status"] == "ok" and row["phone"] in ("P", "T", "K"))
    syllable = SPEECH[round(16000 * stop["start"]) :][:4000]
    train = np.pad(np.tile(syllable, 6), (3200, len(SPEECH) - 27200))
    assert stop["word"] == "taken"
    for label in [(0.2, 1.7, stop["phone"]), (0.2, 0.95, stop["phone"]), (0.2, 0.45, "P")]:
        (row,) = annotator(save(Path("a.wav"), train, grid=only_tier([label])))
        assert row["status"] == "doubtful" and "label covers other sounds" in row["doubt"]


@pytest.mark.parametrize("ends_at", ["burst", "end"])
def test_a_lone_voicing_point_is_measured_from_its_stops_burst(annotator, clean, ends_at):
    stops = [row for row in clean if row["status"] == "ok" and row["vot_ms"] > 20]
    grid = only_tier([(row["start"], row[ends_at], row["phone"]) for row in stops])
    points = tuple((row["voicing_onset"] + 0.003, row["voicing_onset"] + 0.003, "") for row in stops)
    grid = replace(grid, tiers=(*grid.tiers, Tier("Voicing", 0, GRID.end, points, points=True)))
    rows = annotator(save(Path("a.wav"), grid=grid), marks="Voicing")
    assert [row["vot_ms"] for row in rows] == pytest.approx([row["vot_ms"] + 3 for row in stops], abs=1)


def test_a_mark_can_name_its_phone_doubt_its_stop_or_exclude_it(annotator):
    marks = [(0.5, 0.55, "kʰ 50"), (1.0, 1.05, "pos p?"), (1.5, 1.55, "exclude noise")]
    rows = annotator(save(Path("a.wav"), grid=with_tier("vot", marks, replace(GRID, tiers=()))), marks="vot")
    assert [(row["phone"], row["labelled_place"], row["status"]) for row in rows] == [
        ("kʰ", "velar", "ok"),
        ("p", "labial", "doubtful"),
        ("", "", "excluded"),
    ]
    assert rows[2]["note"] == "noise"
