"""`f0_hz` against Praat's pitch, over the first 40 ms of voicing after each `ok` stop in a folder of recordings."""

import argparse
import itertools
from pathlib import Path

import numpy as np
import parselmouth

import stopnet
from stopnet.audio.audio import read_audio
from stopnet.audio.units import SAMPLE_RATE
from stopnet.report.page import Section, print_table

STRETCH = 0.04  # seconds


def praat_pitches(path: Path, onsets: list[float]) -> list[float]:
    """With Praat's standard settings, the median of the voiced frames after each onset, or NaN if there is none."""
    pitch = parselmouth.Sound(read_audio(path).double().numpy(), SAMPLE_RATE).to_pitch()
    hertz = pitch.selected_array["frequency"]
    times = pitch.xs()
    stretches = [hertz[(times >= onset) & (times <= onset + STRETCH) & (hertz > 0)] for onset in onsets]
    return [float(np.median(stretch)) if len(stretch) else np.nan for stretch in stretches]


def compare(folder: Path) -> list[str]:
    rows = [row for row in stopnet.annotate(folder) if row["status"] == "ok" and row["release_ms"] is not None]
    theirs = []
    for file, own in itertools.groupby(rows, lambda row: row["file"]):
        theirs += praat_pitches(Path(file), [row["burst"] + row["release_ms"] / 1000 for row in own])
    ours = np.array([row["f0_hz"] for row in rows], dtype=float)
    octaves = np.abs(np.log2(ours / theirs))[~np.isnan(theirs)]
    in_both = octaves[~np.isnan(octaves)]
    percentages = [100 * len(in_both) / len(octaves), 100 * np.mean(in_both > 0.5)]
    return [folder.name, f"{len(octaves):,}", *(f"{value:.1f}" for value in percentages)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    header = ["", "stops with a pitch in Praat", "% with f0_hz", "% of those over half an octave apart"]
    print_table(Section("f0_hz against Praat", "", header, [compare(each) for each in parser.parse_args().folders]))
