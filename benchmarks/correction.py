"""How long one correction takes to reach the table of a long recording, beside the same at another git revision."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import speech
from annotation import ROOT, check_out, write_long

from stopnet.corpus.textgrid import interval_tier, read_textgrid, write_textgrid
from stopnet.errors import require
from stopnet.report.page import Section, print_table

ROUNDS = 3


def seconds_to_annotate(code: Path, recordings: Path, output: Path) -> float:
    """The whole command, with the package in the folder `code`."""
    command = [sys.executable, "-m", "stopnet", "annotate", recordings, "-o", output, "--device", "cpu"]
    started = time.perf_counter()
    subprocess.run(command, cwd=code, env=os.environ | {"PYTHONPATH": ""}, check=True, capture_output=True)
    return time.perf_counter() - started


def lengthen_a_mark(path: Path, number: int) -> None:
    grid = read_textgrid(path)
    tier = next(tier for tier in grid.tiers if tier.name == "VOT")
    marks = [entry for entry in tier.entries if entry[2]]
    index = [index for index, mark in enumerate(marks) if mark[2] == "pos"][number]
    start, end, label = marks[index]
    marks[index] = (start, end + 0.004, label)
    edited = interval_tier(tier.name, tier.start, tier.end, marks)
    write_textgrid(path, replace(grid, tiers=tuple(edited if each is tier else each for each in grid.tiers)))


def seconds_to_correct(code: Path, recordings: Path, output: Path) -> float:
    """The median, over reruns that each follow one more edit of the TextGrid."""
    seconds_to_annotate(code, recordings, output)
    times = []
    for number in range(ROUNDS):
        lengthen_a_mark(output / "long.TextGrid", number)
        times.append(seconds_to_annotate(code, recordings, output))
    corrected = (output / "stops.csv").read_text("utf-8").count(",marks,")
    require(corrected == ROUNDS, f"{corrected} of {ROUNDS} corrections reached the table in {code}.")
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
            whole = seconds_to_correct(code, scratch / "long", scratch / f"{name}-long")
            rows.append([name, f"{whole:.1f}", f"{start_up:.1f}", f"{whole - start_up:.1f}"])
    title = f"Seconds for one correction in {arguments.minutes} minutes of {corpus.title}"
    print_table(Section(title, "", ["", "whole command", "start-up", "beyond start-up"], rows))


if __name__ == "__main__":
    main()
