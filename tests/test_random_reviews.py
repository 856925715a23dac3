"""After any sequence of decisions, the page shows what the table says, and so does a review that is started again."""

import random
import time

import pytest
from reviews import Tab, annotated
from studies import marks_in, save_marks, table
from study_steps import RESULTS, run, waiting
from word_lists import session, spoken_words, word_list

from stopnet.alignment import words as aligned_words
from stopnet.study.corrections.tier_labels import TierLabel

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
GRID = RESULTS / "a.TextGrid"
NOTES = ["", "creaky", 'like "t"?', "VOT long", "no"]


class User:
    """Someone who decides at random, on the page and in a window of Praat that they seldom open again."""

    def __init__(self, annotator, seed):
        self.annotator = annotator
        self.chance = random.Random(seed)
        self.tab = Tab()
        self.open_in_praat()

    def open_in_praat(self):
        self.window = GRID.read_bytes()

    def move(self, stop):
        burst = stop["marks"]["burst"] or round(sum(stop["focus"]) / 2, 3)
        lag = self.chance.choice([None, -0.03, 0.012, 0.035])
        lines = {"burst": burst + self.chance.choice([0, 0, 0.002]), "voicing": lag and burst + lag}
        self.tab.post(stop, self.chance.choice(["accepted", "noted"]), **lines)

    def remark(self, stop, **changes):
        self.tab.post(stop, stop["decision"] if stop["decision"] in ("excluded", "doubted") else "noted", **changes)

    def name_word(self, stop):
        heard = self.tab.get(f"stops/{stop['position']}/word?text={self.chance.choice(spoken_words())[0]}")
        self.remark(stop, word=heard["word"], item=heard["item"], word_stop=None, word_when="")

    def add(self, stop):
        burst = round(self.chance.uniform(*stop["focus"]) + self.chance.choice([0, 0.1]), 3)
        about_word = {} if stop["is_gap"] else {"word": "", "note": "", "place": ""}
        self.tab.add(stop, burst, self.chance.choice([None, burst + 0.02]), **about_word)

    def edited(self, start, end, text):
        label = TierLabel.parse(text)
        choices = [
            (start, end - 0.001, text),
            (start, end, label._replace(note=self.chance.choice(NOTES))),
            (start, end, label._replace(doubts=int(not label.doubts))),
            (start, end, label._replace(is_excluded=not label.is_excluded, doubts=0)),
            (start, end, label._replace(sign=-(label.sign or 1))),
            (start, end, ""),
        ]
        start, end, label = self.chance.choice(choices)
        return start, end, str(label)

    def edit_in_praat(self, _):
        time.sleep(0.01)  # A file's time is coarser than the clock.
        GRID.write_bytes(self.window)
        marks = marks_in(GRID)
        index = self.chance.randrange(len(marks))
        marks[index] = self.edited(*marks[index])
        save_marks(GRID, marks)
        self.open_in_praat()
        run(self.annotator)
        if self.chance.random() < 0.5:
            self.open_in_praat()

    def act(self):
        tab = self.tab
        actions = [
            *(tab.post, self.move, self.move, self.name_word, self.add, self.edit_in_praat, self.edit_in_praat),
            lambda stop: tab.post(
                stop, "not said" if stop["is_gap"] else "accepted", burst=None, voicing=None, closure=None
            ),
            lambda stop: tab.post(stop, "excluded", reason=self.chance.choice(["", "noise"])),
            lambda stop: tab.post(stop, "doubted"),
            lambda stop: self.remark(stop, note=self.chance.choice(NOTES)),
            lambda stop: self.remark(stop, place=self.chance.choice(["", "velar"])),
            lambda stop: tab.step(stop, "undoes"),
            lambda stop: tab.step(stop, "undoes"),
            lambda stop: tab.step(stop, "redoes"),
        ]
        self.chance.choice(actions)(self.chance.choice(tab.stops()))


def _seconds(time):
    return "" if time in (None, "") else f"{float(time):.4f}"


def on_the_page(tab):
    stops = [stop for stop in tab.stops() if not stop["is_gap"] and (stop["decision"] or not stop["is_added"])]
    return {
        (
            *(_seconds(stop["marks"][line]) for line in ("burst", "voicing")),
            *(stop["labels"]["word"], stop["labels"]["phone"], stop["note"]),
            *(stop["decision"] == "excluded", bool(stop["doubts"]) or stop["decision"] == "excluded"),
        )
        for stop in stops
    }


def in_the_table():
    return {
        (
            *(_seconds(row[column]) for column in ("burst", "voicing_onset")),
            *(row["word"], row["phone"], row["note"]),
            *(row["status"] == "excluded", bool(row["doubt"]) or row["status"] == "excluded"),
        )
        for row in table(RESULTS)
    }


@pytest.mark.parametrize("seed", [0, 17, 67])
def test_the_page_and_the_table_agree_after_any_decisions(annotator, monkeypatch, seed):
    if seed % 2:
        monkeypatch.setattr(aligned_words, "SURE_ITEM", 2)
        run(annotator, session("ann/a.wav", 0, 1, 3, 6), words=word_list())
    else:
        annotated(annotator)
    user = User(annotator, seed)
    for _ in range(3):
        for _ in range(12):
            user.act()
        run(annotator)
        restarted = Tab()
        assert on_the_page(user.tab) == in_the_table() == on_the_page(restarted)
        assert waiting() == []
        user.tab = restarted
