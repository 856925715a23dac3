"""How long one correction takes to reach the table of a long recording, beside the same at another git revision."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import speech
from annotation import ROOT, check_out, write_long

from stopnet.labels.textgrid import Entry, interval_tier, read_textgrid, write_textgrid
from stopnet.report.page import Section, print_table
from stopnet.runtime.errors import require

ROUNDS = 3
Edit = Callable[[Entry], Entry | None]


def seconds_to_annotate(code: Path, recordings: Path, output: Path) -> float:
    """The whole command, with the package in the folder `code`."""
    command = [sys.executable, "-m", "stopnet", "annotate", recordings, "-o", output, "--device", "cpu"]
    started = time.perf_counter()
    subprocess.run(command, cwd=code, env=os.environ | {"PYTHONPATH": ""}, check=True, capture_output=True)
    return time.perf_counter() - started


def lengthened(mark: Entry) -> Entry | None:
    return (mark[0], mark[1] + 0.004, mark[2]) if mark[2] == "pos" else None


def made_positive(mark: Entry) -> Entry | None:
    """The TextGrid then shows the wrong interval, so stopnet has to write it anew."""
    return (mark[0], mark[1], "pos") if mark[2] == "neg" else None


def edit_a_mark(path: Path, edit: Edit, number: int) -> None:
    """Change the mark with this `number` among those that `edit` applies to."""
    grid = read_textgrid(path)
    tier = next(tier for tier in grid.tiers if tier.name == "VOT")
    marks = [entry for entry in tier.entries if entry[2]]
    index, mark = [(index, edited) for index, mark in enumerate(marks) if (edited := edit(mark))][number]
    marks[index] = mark
    edited_tier = interval_tier(tier.name, tier.start, tier.end, marks)
    write_textgrid(path, replace(grid, tiers=tuple(edited_tier if each is tier else each for each in grid.tiers)))


def corrected_rows(output: Path) -> int:
    return (output / "stops.csv").read_text("utf-8").count(",marks,")


def seconds_to_correct(code: Path, recordings: Path, output: Path, edit: Edit) -> float:
    """The median, over reruns that each follow one more edit of the TextGrid."""
    times = []
    for number in range(ROUNDS):
        before = corrected_rows(output)
        edit_a_mark(output / "long.TextGrid", edit, number)
        times.append(seconds_to_annotate(code, recordings, output))
        require(corrected_rows(output) == before + 1, f"A correction did not reach the table in {code}.")
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=180)
    parser.add_argument("--revision", default="fa325a7")
    arguments = parser.parse_args()
    corpus = speech.corpus()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        write_long(corpus, scratch / "long", arguments.minutes)
        write_long(corpus, scratch / "short", 1)
        check_out(arguments.revision, scratch / "earlier")
        for name, code in (("ours", ROOT), (arguments.revision, scratch / "earlier")):
            reruns = [
                seconds_to_annotate(code, scratch / "short", scratch / f"{name}-short") for _ in range(1 + ROUNDS)
            ]
            start_up = statistics.median(reruns[1:])  # of a rerun that has nothing to do
            output = scratch / f"{name}-long"
            seconds_to_annotate(code, scratch / "long", output)
            times = [seconds_to_correct(code, scratch / "long", output, edit) for edit in (lengthened, made_positive)]
            rows.append([name, f"{start_up:.1f}", *(f"{seconds - start_up:.1f}" for seconds in times)])
    title = f"Seconds for one correction in {arguments.minutes} minutes of {corpus.title}"
    print_table(Section(title, "", ["", "start-up", "moving an edge, beyond that", "changing a sign"], rows))


if __name__ == "__main__":
    main()
