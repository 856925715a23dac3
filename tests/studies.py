"""Recordings with known labels, and what a user does to a results folder."""

import csv
import shutil
from dataclasses import replace

import soundfile
from conftest import as_textgrid

import stopnet
from stopnet.corpus.identity import Speaker
from stopnet.corpus.timit import read_sample
from stopnet.labels.textgrid import TextGrid, interval_tier, read_textgrid, write_textgrid
from stopnet.phonetics.phones import load_phones
from stopnet.phonetics.stops import before_sonorant, find_stops

UTTERANCES = read_sample()
UTTERANCE = next(each for each in UTTERANCES if each.path.name == "si836.flac")
SPEECH = soundfile.read(UTTERANCE.path)[0]
GRID = as_textgrid(UTTERANCE, len(SPEECH) / 16000)


def save(path, samples=SPEECH, rate=16000, subtype=None, grid=GRID):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, subtype)
    if grid:
        write_textgrid(path.with_suffix(".TextGrid"), grid)
    return path


def save_sentence(path, number, labelled=True, seconds=2.0):
    """The start of one of the sample's sentences. Each `number` gives another."""
    utterance = UTTERANCES[number]
    samples = soundfile.read(utterance.path, frames=int(seconds * 16000))[0]
    end = len(samples) / 16000
    tiers = [interval_tier(tier.name, 0.0, end, list(tier.entries)) for tier in as_textgrid(utterance, 9.0).tiers]
    return save(path, samples, grid=labelled and TextGrid(0.0, end, tuple(tiers)))


def with_phones(rename, grid=GRID):
    """The grid with each phone's label renamed by a function, or by a dict."""
    change = rename if callable(rename) else lambda label: rename.get(label, label)
    entries = tuple((start, end, change(label)) for start, end, label in grid.tiers[1].entries)
    return replace(grid, tiers=(grid.tiers[0], replace(grid.tiers[1], entries=entries)))


def with_tier(name, entries, grid=GRID):
    return replace(grid, tiers=(*grid.tiers, interval_tier(name, grid.start, grid.end, entries)))


def marked_corpus(root, speakers, later=0.0, negative_first=False):
    """Speakers whom the detector `landmarks-0` lacks, with a tier `vot` that ends each release `later` seconds late."""
    detector = stopnet.load("landmarks-0")
    names = [
        name for name in sorted({each.speaker for each in UTTERANCES}) if not detector.was_trained_on(Speaker(name))
    ]
    phones = load_phones("timit")
    for utterance in (each for each in UTTERANCES if each.speaker in names[:speakers]):
        stops = [
            stop for stop in find_stops(utterance, phones) if stop.landmarks.burst and before_sonorant(stop, phones)
        ]
        marks = [(stop.landmarks.burst / 16000, stop.end / 16000 + later, "vot") for stop in stops]
        if negative_first and marks:
            marks[0] = (marks[0][0] - 0.04, marks[0][0], "neg")
        path = root / utterance.speaker / utterance.path.name
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(utterance.path, path)
        grid = as_textgrid(utterance, soundfile.info(path).duration)
        write_textgrid(path.with_suffix(".TextGrid"), with_tier("vot", marks, grid))
    return root


def table(directory, name="stops.csv"):
    with (directory / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def marks_in(path, name="VOT"):
    tier = next(tier for tier in read_textgrid(path).tiers if tier.name == name)
    return [entry for entry in tier.entries if entry[2]]


def save_marks(path, marks, name="VOT"):
    """Save the grid with these marks in a tier, and with other bytes than stopnet's, as Praat would."""
    grid = read_textgrid(path)
    tiers = [interval_tier(name, grid.start, grid.end, marks) if tier.name == name else tier for tier in grid.tiers]
    write_textgrid(path, replace(grid, tiers=tuple(tiers)))
    path.write_text(path.read_text("utf-8").replace("\n", " \n"), "utf-16")


def lengthen_mark(path, index=0, seconds=0.004, name="VOT"):
    """Move the end of a positive mark, and return its burst and its new VOT as the table should give them."""
    marks = marks_in(path, name)
    start, end, label = chosen = [mark for mark in marks if mark[2].startswith("pos")][index]
    save_marks(path, [(start, end + seconds, label) if mark == chosen else mark for mark in marks], name)
    return str(round(start, 6)), str(round(1000 * (end + seconds - start), 1))


def corrected(directory):
    return [(row["burst"], row["vot_ms"]) for row in table(directory) if row["source"] == "marks"]


def snapshot(directory):
    """Each visible file's contents and time of writing."""
    paths = [path for path in directory.rglob("*") if path.is_file() and ".stopnet" not in path.parts]
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}
