"""A study under random use always equals a plain model of it."""

import os
import random
import shutil
from pathlib import Path

import pytest
import soundfile
from studies import UTTERANCES, marks_in, save_marks, save_sentence, table
from study_steps import RESULTS, SENTENCES, failing_after, files, swap, waiting

from stopnet.study import work
from stopnet.study.store import save as saving
from stopnet.study.store.folder import Study

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


class User:
    """Does things to a study at random, and keeps a plain model of it: which sentence lies where, and its edits."""

    def __init__(self, annotator, seed, monkeypatch):
        self.annotator = annotator
        self.chance = random.Random(seed)
        self.monkeypatch = monkeypatch
        self.sentences = {}  # by path
        self.unused = list(SENTENCES)
        self.deleted = []
        self.edits = {}  # by sentence and automatic burst
        self.clean = {}
        self.count = 0

    def new_path(self):
        self.count += 1
        return Path(f"corpus/s{self.count}/take.wav")

    def any_path(self):
        return self.chance.choice(sorted(self.sentences))

    def put(self, path, sentence):
        self.sentences[path] = sentence
        path.with_suffix(".TextGrid").unlink(missing_ok=True)
        save_sentence(path, sentence, labelled=False)

    def add(self):
        if self.unused:
            self.put(self.new_path(), self.unused.pop())

    def restore(self):
        if self.deleted:
            self.put(self.new_path(), self.deleted.pop())

    def overwrite(self):
        if self.unused:
            path = self.any_path()
            self.deleted.append(self.sentences[path])
            self.put(path, self.unused.pop())

    def delete(self):
        if len(self.sentences) > 1:
            path = self.any_path()
            self.deleted.append(self.sentences.pop(path))
            path.unlink()

    def rename(self):
        old, new = self.any_path(), self.new_path()
        old.parent.rename(new.parent)
        self.sentences[new] = self.sentences.pop(old)

    def swap(self):
        first, second = self.any_path(), self.any_path()
        if first != second:
            swap(first.parent, second.parent)
            self.sentences[first], self.sentences[second] = self.sentences[second], self.sentences[first]

    def copy_and_delete(self):
        old, new = self.any_path(), self.new_path()
        shutil.copytree(old.parent, new.parent)
        self.annotator(new, output=RESULTS)
        old.unlink()
        self.sentences[new] = self.sentences.pop(old)

    def move_study(self):
        self.count += 1
        target = Path.cwd().with_name(f"study{self.count}")
        shutil.copytree(Path.cwd(), target, ignore=shutil.ignore_patterns(*self.chance.choice([[], [".*"]])))
        self.monkeypatch.chdir(target)

    def kill(self):
        """Nothing more is written after some file, not even the tables."""
        module, name = self.chance.choice([(work, "save"), (saving, "write_bytes"), (Study, "write_cached")])
        with self.monkeypatch.context() as patch, pytest.raises(SystemExit):
            failing_after(patch, module, name, self.chance.randrange(2), SystemExit())
            failing_after(patch, Study, "read_corrected", self.chance.randrange(9), SystemExit())
            patch.setattr("stopnet.study.annotator.merge", lambda *_, **__: exit())
            self.annotator("corpus", output=RESULTS)

    def edit(self):
        path = self.any_path()
        outputs = {Path(row["file"]).resolve(): row["outputs"] for row in table(RESULTS, "recordings.csv")}
        grid = RESULTS / f"{outputs[path.resolve()]}.TextGrid"
        rows = [row for row in self.clean_rows(self.sentences[path]) if row["status"] == "ok" and row["vot_ms"] > 10]
        if rows:
            row = self.chance.choice(rows)
            start, end = row["burst"], row["voicing_onset"]
            mark = self.chance.choice([None, (start, end - 0.002, "pos"), (start, end, "exclude"), (start, end, "pos")])
            save_marks(grid, [each for each in marks_in(grid) if each[0] != start] + [mark] * bool(mark))
            self.edits[self.sentences[path], start] = mark

    def clean_rows(self, sentence):
        if sentence not in self.clean:
            samples = soundfile.read(UTTERANCES[sentence].path, frames=32000)[0]
            self.clean[sentence] = self.annotator(samples, sample_rate=16000)
        return self.clean[sentence]

    def expected(self, sentence, row):
        mark = self.edits.get((sentence, row["burst"]), (row["burst"], row["voicing_onset"], "pos"))
        if mark is None:
            return "", "no mark"
        vot = row["vot_ms"] if mark[1] == row["voicing_onset"] else round(1000 * (mark[1] - mark[0]), 1)
        return "" if vot is None else str(vot), "excluded" if mark[2] == "exclude" else row["status"]

    def check(self):
        self.annotator("corpus", output=RESULTS, prune=True)
        found = [(row["speaker"], row["vot_ms"], row["status"]) for row in table(RESULTS)]
        assert found == [
            (path.parent.name, *self.expected(sentence, row))
            for path, sentence in sorted(self.sentences.items())
            for row in self.clean_rows(sentence)
        ]
        changes = [(sentence, mark) for (sentence, _), mark in self.edits.items() if sentence in self.deleted]
        assert len(waiting()) == sum(self.is_a_change(sentence, mark) for sentence, mark in changes)

    def is_a_change(self, sentence, mark):
        return mark not in [(row["burst"], row["voicing_onset"], "pos") for row in self.clean_rows(sentence)]


@pytest.mark.parametrize("seed", range(int(os.environ.get("STOPNET_SEEDS", 3))))
def test_the_table_always_equals_a_plain_model_of_the_study(annotator, monkeypatch, seed):
    user = User(annotator, seed, monkeypatch)
    steps = [user.add, user.restore, user.overwrite, user.delete, user.rename, user.swap]
    steps += [user.copy_and_delete, user.move_study, user.kill]
    user.add()
    user.add()
    user.check()
    for _ in range(10):
        user.edit()
        for step in user.chance.choices(steps, k=2):
            step()
        user.check()
    assert user.edits and len(files()) == len(user.sentences)
