"""Steps that the tests of a results folder share. They work in the current folder."""

import csv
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
    tally = annotator.run(paths, output="results", **options).tally
    assert not tally.skipped
    return tally.recordings - tally.reused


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


def ledger():
    with (RESULTS / "corrections.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def waiting():
    return table(RESULTS, "waiting_corrections.csv") if (RESULTS / "waiting_corrections.csv").exists() else []


def grid_of(audio):
    outputs = next(row["outputs"] for row in table(RESULTS, "recordings.csv") if Path(row["file"]) == audio)
    return RESULTS / f"{outputs}.TextGrid"


def as_if_open(monkeypatch, *names):
    """As on Windows, where a file that a spreadsheet has open can be read, and no more."""

    def refusing(method, is_refused):
        def refuse(path, *arguments, **options):
            if is_refused(path, *arguments):
                raise PermissionError(13, "Permission denied", str(path))
            return method(path, *arguments, **options)

        return refuse

    def is_open(path):
        return Path(path).name in names and ".stopnet" not in Path(path).parts

    for name in ("replace", "rename", "unlink"):
        monkeypatch.setattr(Path, name, refusing(getattr(Path, name), lambda *paths: any(map(is_open, paths))))
    monkeypatch.setattr(Path, "open", refusing(Path.open, lambda path, mode="r", *_: is_open(path) and "+" in mode))


def swap(first, second):
    aside = first.rename(first.with_name("aside"))
    second.rename(first)
    aside.rename(second)
