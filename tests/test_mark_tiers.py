"""Tiers of marks, in the many ways in which laboratories lay them out."""

from pathlib import Path

import pytest

from stopnet import StopnetError
from stopnet.labels.aligned import Layout, read_marks
from stopnet.labels.mark_labels import note_of, sign_of
from stopnet.labels.textgrid import TextGrid, Tier, interval_tier
from stopnet.phonetics.utterance import Interval, Utterance


def read(*tiers, phones=(), **layout):
    """Each mark's burst and voicing onset in ms, and its phone. Then the notices."""
    labels = tuple(Interval(16 * start, 16 * end, label) for start, end, label in phones)
    layout = Layout(marks=tuple(tier.name for tier in tiers), **layout)
    marks, notices = read_marks(Path("a"), TextGrid(0, 9, tiers), layout, "", Utterance("", Path(), labels), None)
    return [(mark.burst // 16, mark.voicing_onset and mark.voicing_onset // 16, mark.phone) for mark in marks], notices


def touching(labels):
    """Intervals of 100 ms from 100 ms on. A full stop is a gap."""
    entries = [(step / 10, (step + 1) / 10, label) for step, label in enumerate(labels.split(), 1) if label != "."]
    return interval_tier("mine", 0, 9, entries)


def points(name, *entries):
    return Tier(name, 0, 9, tuple((time / 1000, time / 1000, label) for time, label in entries), points=True)


@pytest.mark.parametrize(
    ("labels", "marks"),
    [
        ("clo rel v . v . CL Release vowel", [(200, 300, ""), (800, 900, "")]),
        ("closure burst asp a", [(200, 400, "")]),
        ("k_clo k_rel AA1", [(200, 300, "k")]),
        ("closure kʰ . clo", [(200, 300, "kʰ")]),
        ("closure burst vot x", [(300, 400, "")]),
        ("neg burst v", [(200, 100, "")]),
        ("- vot - . pre-VOT VOT post-VOT . CD", [(200, 300, ""), (600, 700, "")]),
        ("clo v rel", [(300, 400, "")]),
        ("v . creaky . pos,t_h", [(100, 200, ""), (300, 400, ""), (500, 600, "t_h")]),
    ],
)
def test_the_release_is_taken_where_labels_show_it(labels, marks):
    assert read(touching(labels))[0] == marks


@pytest.mark.parametrize("labels", ["a b c", "1 2", "clo x y", "closure v", "burst x", "c r v"])
def test_touching_intervals_that_cannot_be_told_apart_are_refused(labels):
    second = labels.split()[1]
    with pytest.raises(StopnetError, match=f"'{second}'.*--mark-label"):
        read(touching(labels))
    assert [mark[:2] for mark in read(touching(labels), mark_labels=(second.upper(),))[0]] == [(200, 300)]


@pytest.mark.parametrize(
    ("labels", "named", "marks"),
    [
        ("s1 s2 s3 s4 s1 s2 s3", "s2 s3", [(200, 400), (600, 800)]),
        ("s2 . s3", "s2 s3", [(100, 200), (300, 400)]),
        ("neg pos", "neg pos", [(200, 100), (200, 300)]),
    ],
)
def test_a_release_that_is_named_in_touching_parts_is_one_vot(labels, named, marks):
    assert [mark[:2] for mark in read(touching(labels), mark_labels=tuple(named.split()))[0]] == marks


@pytest.mark.parametrize(
    ("label", "sign", "note"),
    [
        *[("neg", -1, ""), ("Negative, creaky", -1, "creaky"), ("-85", -1, "85"), ("-ve", -1, ""), ("negVOT", -1, "")],
        *[("pos b", 1, "b"), ("+", 1, ""), ("vot pos", 1, ""), ("prevoiced", -1, "prevoiced")],
        *[(text, None, text) for text in ("negligible", "possible burst", "not negative", "-ish", "post-pause")],
    ],
)
def test_a_sign_is_a_whole_first_word(label, sign, note):
    assert (sign_of(label), note_of(label)) == (sign, note)


@pytest.mark.parametrize("names", [("release", "voice"), ("one", "two"), ("b", "x")])
def test_a_tier_of_bursts_and_a_tier_of_voicing(names):
    bursts = points(names[0], (100, "b"), (300, ""), (900, ""))
    voicing = points(names[1], (40, ""), (370, "k"))
    marks, notices = read(bursts, voicing)
    assert marks == [(100, 40, "b"), (300, 370, "k"), (900, None, "")] and "0.900 s" in notices[0]
    assert names[0] == "one" or read(voicing, bursts)[0] == marks
    with pytest.raises(StopnetError, match="both be point tiers"):
        read(bursts, touching("pos"))


@pytest.mark.parametrize(
    "labels", ["closure onset,release,voicing onset", "stop onset,burst,vowel onset", "cl1,b1,v1,e"]
)
def test_a_stops_other_points_are_not_its_vot(labels):
    times = (100, 150, 220, 250)
    assert read(points("mine", *zip(times, labels.split(","), strict=False))) == ([(150, 220, "")], [])
    with pytest.raises(StopnetError, match="three points"):
        read(points("mine", *((time, "") for time in times[:3])))


def test_a_vowel_is_never_taken_for_a_release_that_has_no_label():
    with pytest.raises(StopnetError, match="'clo', 'a'"):
        read(touching("clo . a"))
    marks, (notice,) = read(touching("clo . a"), mark_labels=("rel",))
    assert marks == [] and "'clo', 'a'" in notice


def test_a_lone_voicing_point_goes_to_its_labelled_stop():
    phones = [(100, 150, "K"), (260, 320, "B"), (500, 560, "B")]
    marks, notices = read(points("Voicing", (230, "k"), (335, "b"), (510, "b"), (2000, "")), phones=phones)
    assert [mark[:2] for mark in marks] == [(150, 230), (320, 335), (560, 510)] and "2.000 s" in notices[0]
