"""Steps that the tests of a results folder share. They work in the current folder."""

import shutil
from pathlib import Path

from studies import (
    save_sentence,
    table,
)

RESULTS = Path("results")


SENTENCES = [3, 4, 7, 9, 11, 13, 15, 19, 20, 21]  # each has two positive VOTs or more


def run(annotator, *paths, **options):
    """How many recordings were measured anew."""
    account = annotator.run(paths, output="results", **options).account
    assert not account.skipped
    return account.recordings - account.reused


def files():
    return list(dict.fromkeys(row["file"] for row in table(RESULTS)))


def two_speakers():
    return [save_sentence(Path(f"corpus/{name}/take.wav"), number) for name, number in (("ann", 7), ("bob", 21))]


def ten_recordings():
    return [save_sentence(Path(f"corpus/s{k % 3}/{k}.wav"), number, k % 4 > 0) for k, number in enumerate(SENTENCES)]


def clean_table(annotator, paths):
    shutil.rmtree("clean", ignore_errors=True)
    annotator(*paths, output="clean")
    return table(Path("clean"))


def failing_after(monkeypatch, module, name, calls, error):
    original = getattr(module, name)
    remaining = iter(range(calls))

    def sometimes(*arguments):
        if next(remaining, None) is None:
            raise error
        return original(*arguments)

    monkeypatch.setattr(module, name, sometimes)
