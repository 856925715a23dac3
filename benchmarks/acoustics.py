"""Score the tracks on the corpora in `$STOPNET_DATA`, against Praat and against the labels."""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas
import parselmouth
from sklearn.metrics import roc_auc_score

import stopnet
from stopnet.audio.audio import read_audio
from stopnet.audio.units import SAMPLE_RATE
from stopnet.report.page import Section, print_table

PRAATS_CEILINGS = (5000, 5500)  # Hz
AGREEING = 0.05
NEAR = 0.1
LANGUAGES = ("hi", "mr")
VOICE_MEASURES = ("vot_ms", "h1h2_db", "h1h2_corrected_db", "cpp_db")


def breathy_against_plain(folder: Path) -> Section:
    """Each measure is centred on its speaker's mean, and a stop without a value counts as lying at that mean."""
    speakers = [path for path in sorted(folder.iterdir()) if path.name.split("_")[0] in LANGUAGES]
    stops = pandas.DataFrame(stopnet.annotate(*speakers))
    stops = stops[(stops.status == "ok") & stops.labelled_laryngeal.isin(["voiced", "breathy"])]
    lines = []
    for measure in VOICE_MEASURES:
        centred = stops[measure] - stops.groupby("speaker")[measure].transform("mean")
        is_breathy = stops.labelled_laryngeal == "breathy"
        given = centred.notna()
        areas = [roc_auc_score(is_breathy[given], centred[given]), roc_auc_score(is_breathy, centred.fillna(0))]
        lines.append([measure, len(stops), int(given.sum()), *(f"{max(area, 1 - area):.3f}" for area in areas)])
    header = ["", "ok stops", "with a value", "area under the ROC curve, of those", "of all"]
    return Section("Breathy against plain voiced stops, in Hindi and Marathi", "", header, lines)


def praats_formants(path: str, times: np.ndarray) -> np.ndarray:
    """Return F1 and F2 at the `times` in seconds, `(ceilings, times, 2)`."""
    sound = parselmouth.Sound(read_audio(Path(path)).double().numpy(), SAMPLE_RATE)
    analyses = [sound.to_formant_burg(0.005, 5, ceiling) for ceiling in PRAATS_CEILINGS]
    return np.array(
        [[[each.get_value_at_time(number, time) for number in (1, 2)] for time in times] for each in analyses]
    )


def formants_against_praat(folder: Path) -> Section:
    stops = pandas.DataFrame(stopnet.annotate(folder)).dropna(subset=["vowel_ms", "release_ms"])
    stops = stops[stops.status == "ok"]
    points = {"onset": stops.burst + stops.release_ms / 1000 + 0.015, "mid": stops.end + stops.vowel_ms / 2000}
    lines = []
    for point, times in points.items():
        by_file = times.groupby(stops.file, sort=False)
        theirs = np.concatenate([praats_formants(file, own.to_numpy()) for file, own in by_file], axis=1)
        agree = (np.abs(theirs[0] / theirs[1] - 1) <= AGREEING).all(1)
        ours = stops[[f"f1_{point}_hz", f"f2_{point}_hz"]].to_numpy(float)[agree]
        is_near = (np.abs(ours / theirs.mean(0)[agree] - 1) <= NEAR).all(1)
        given = ~np.isnan(ours).any(1)
        lines.append([point, int(agree.sum()), 100 * given.mean(), 100 * is_near[given].mean(), 100 * is_near.mean()])
    header = ["", "stops", "% with values", "% of those within 10%", "% of all"]
    return Section("F1 and F2 against Praat's, where two of its ceilings agree within 5%", "", header, lines)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    data = Path(os.environ["STOPNET_DATA"])
    print_table(breathy_against_plain(data / "indic"))
    print_table(formants_against_praat(data / "languages"))


if __name__ == "__main__":
    main()
