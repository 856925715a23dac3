"""Score `segments.csv` against Praat and the sample's labels, and time `--tracks` and `--segments` on an hour."""

import argparse
import itertools
import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas
import parselmouth
import soundfile
import torch
from parselmouth.praat import call
from scipy.signal import resample_poly

import stopnet
from stopnet.audio.units import SAMPLE_RATE
from stopnet.corpus.timit import SAMPLE, read_sample
from stopnet.labels.textgrid import TextGrid, interval_tier, write_textgrid
from stopnet.measuring.requested.fricatives import BAND
from stopnet.phonetics.phones import load_phones
from stopnet.phonetics.segments import find_segments
from stopnet.report.page import Section, print_table

NEAR = 0.02
HOUR = 3600 * SAMPLE_RATE
HIGH_RATE = 44100
Phones = list[tuple[float, float, str]]


def praats_centre(sound: parselmouth.Sound, start: float, end: float, top: float) -> float:
    """Return Praat's centre of gravity in stopnet's window and band, for a frication from `start` to `end` seconds."""
    middle = (start + end) / 2
    reach = min((end - start) / 4, 0.05)
    spectrum = sound.extract_part(middle - reach, middle + reach, parselmouth.WindowShape.HAMMING).to_spectrum()
    call(spectrum, "Filter (pass Hann band)", BAND[0], top, 1)
    return spectrum.get_centre_of_gravity(2)


def centres_against_praat(folders: dict[str, Path]) -> Section:
    lines = []
    for name, folder in folders.items():
        phones = pandas.DataFrame(stopnet.annotate(folder, table="segments"))
        fricatives = phones[phones.kind == "fricative"].dropna(subset="cog_hz")
        errors = []
        for file, own in fricatives.groupby("file"):
            sound = parselmouth.Sound(file)
            errors += [
                row.cog_hz / praats_centre(sound, row.start, row.end, row.band_high_hz) - 1 for row in own.itertuples()
            ]
        sizes = np.abs(errors)
        lines.append([name, len(sizes), f"{100 * np.median(sizes):.2f}", 100 * np.mean(sizes <= NEAR)])
    header = ["", "fricatives", "median difference, %", "% within 2%"]
    return Section("The centre of gravity against Praat's", "", header, lines)


def save(path: Path, samples: np.ndarray, phones: Phones, rate: int = SAMPLE_RATE) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, resample_poly(samples, rate, SAMPLE_RATE), rate)
    end = len(samples) / SAMPLE_RATE
    write_textgrid(path.with_suffix(".TextGrid"), TextGrid(0.0, end, (interval_tier("phones", 0.0, end, phones),)))


def sentences() -> list[tuple[np.ndarray, Phones]]:
    """Return the sample as an aligner would label it, with each closure and its release as one interval."""
    relabelled = []
    for utterance in read_sample():
        segments = find_segments(utterance, load_phones("timit"))
        phones = [
            (each.start / SAMPLE_RATE, each.end / SAMPLE_RATE, each.label.removesuffix("cl")) for each in segments
        ]
        relabelled.append((soundfile.read(utterance.path, dtype="float32")[0], phones))
    return relabelled


def save_sentences(folder: Path, rate: int) -> Path:
    for number, (samples, phones) in enumerate(sentences()):
        save(folder / f"{number:03}.wav", samples, phones, rate)
    return folder


def closures_against_labels(labelled: pandas.DataFrame, relabelled: Path) -> Section:
    heard = pandas.DataFrame(stopnet.annotate(relabelled, table="segments"))
    assert (heard.start == labelled.start).all()
    lines = []
    for phone in ("ch", "jh"):
        errors = (heard.closure_ms - labelled.closure_ms)[(labelled.phone == phone) & has_closure()]
        sizes = errors.abs()
        shares = [100 * each.mean() for each in (errors.notna(), sizes <= 5, sizes <= 10)]
        lines.append([phone, len(errors), errors.median(), *shares])
    header = ["", "affricates", "median error, ms", "% with a value", "% within 5 ms", "% within 10 ms"]
    return Section("Affricates' closures, against the sample's labels of them", "", header, lines)


def has_closure() -> np.ndarray:
    """Say of each phone of the sample whether it has a labelled closure after speech."""
    phones = load_phones("timit")
    segments = [each for utterance in read_sample() for each in find_segments(utterance, phones)]
    return np.array(
        [bool(each.release and each.previous and phones[each.previous.label].kind != "silence") for each in segments]
    )


def praats_voiced_shares(phones: pandas.DataFrame) -> pandas.Series:
    shares = {}
    for file, own in phones.groupby("file"):
        pitch = parselmouth.Sound(file).to_pitch(0.005, 60, 500)
        times = pitch.xs()
        is_voiced = pandas.Series(pitch.selected_array["frequency"] > 0)
        shares |= {row.Index: is_voiced[(times >= row.start) & (times < row.end)].mean() for row in own.itertuples()}
    return pandas.Series(shares)


def voicing(labelled: pandas.DataFrame) -> Section:
    ours = labelled.voiced_share
    theirs = praats_voiced_shares(labelled)
    groups = {"vowels": labelled.kind == "vowel", "nasals": labelled.kind == "nasal"}
    groups |= {names: labelled.phone.isin(names.split()) for names in ("v dh z zh", "f th s sh", "b d g", "p t k")}
    lines = [
        [name, int(own.sum()), f"{ours[own].mean():.2f}", f"{theirs[own].mean():.2f}"] for name, own in groups.items()
    ]
    return Section("The mean voiced share in the sample", "", ["", "phones", "stopnet", "Praat"], lines)


def save_an_hour(path: Path) -> Path:
    """Save the sample's sentences end to end, again and again, as one recording at 44.1 kHz."""
    parts = []
    phones: Phones = []
    length = 0
    for samples, own in itertools.cycle(sentences()):
        if length >= HOUR:
            break
        parts.append(samples)
        phones += [(start + length / SAMPLE_RATE, end + length / SAMPLE_RATE, label) for start, end, label in own]
        length += len(samples)
    save(path, np.concatenate(parts), phones, HIGH_RATE)
    return path


def speed(scratch: Path) -> Section:
    audio = save_an_hour(scratch / "hour" / "hour.wav")
    annotator = stopnet.Annotator(device="cpu", frames=False)
    torch.set_num_threads(1)
    annotator(read_sample()[0].path)  # so that the first timing does not include any warming up
    lines = []
    for option in ("neither", "tracks", "segments"):
        options = {} if option == "neither" else {option: True}
        seconds = []
        for _ in ("first", "again"):
            started = time.process_time()
            summary = annotator.run([audio], scratch / "results", keep_rows=False, **options)
            seconds.append(time.process_time() - started)
        lines.append([option, sum(summary.requested.values()) or summary.table_rows, *seconds])
        shutil.rmtree(scratch / "results")
    header = ["", "rows", "seconds of one core", "to rerun"]
    return Section("An hour of labelled speech at 44.1 kHz", "", header, lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speed", action="store_true", help="time an hour, in place of the scores")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if arguments.speed:
            print_table(speed(scratch))
            return
        labelled = pandas.DataFrame(stopnet.annotate(*(each.path for each in read_sample()), table="segments"))
        print_table(voicing(labelled))
        print_table(closures_against_labels(labelled, save_sentences(scratch / "joined", SAMPLE_RATE)))
        folders = {"sample": SAMPLE, "sample at 44.1 kHz": save_sentences(scratch / "high", HIGH_RATE)}
        if "STOPNET_DATA" in os.environ:
            folders["languages"] = Path(os.environ["STOPNET_DATA"]) / "languages"
        print_table(centres_against_praat(folders))


if __name__ == "__main__":
    main()
