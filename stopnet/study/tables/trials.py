"""`trials.csv`: the timing of each train of syllables, from its vowels and its stops as the user has corrected them."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stopnet.audio.units import MS, SAMPLE_RATE, in_samples
from stopnet.measuring.columns import UNSURE, Row
from stopnet.measuring.trials import Trial
from stopnet.report.charts import TrialPanel, trial_panel

TRIAL_COLUMNS = (
    *("file", "speaker", "trial", "label", "start", "end", "syllables", "stops", "ok_stops", "rate_hz"),
    *("interval_mean_ms", "interval_sd_ms", "interval_cv", "interval_npvi"),
    *("vot_mean_ms", "vot_sd_ms", "vowel_mean_ms", "vowel_sd_ms"),
    *("rate_change_hz", "vot_change_ms", "vowel_change_ms", "places"),
)


class Syllables(NamedTuple):
    """A trial's syllables. Each field is `(syllables,)`. Times are ms, and NaN where unknown or not trusted."""

    bursts: np.ndarray
    vowel_starts: np.ndarray
    vowel_ends: np.ndarray
    vots: np.ndarray
    places: list[str]

    @classmethod
    def of(cls, trial: Trial, rows: Sequence[Row]) -> "Syllables":
        """Give each syllable of `trial` the last ok row before its vowel, or else the last row there."""
        released = sorted((row for row in rows if row["burst"] is not None), key=lambda row: row["burst"])
        times = [in_samples(row["burst"]) for row in released]
        stops: list[Row] = []
        for start, end in trial.burst_spans():
            candidates = released[bisect_left(times, start) : bisect_left(times, end)]
            stops.append(max(reversed(candidates), key=lambda row: row["status"] == "ok", default={}))
        vowel_starts, vowel_ends = np.array(trial.vowels, float).reshape(-1, 2).T / MS
        return cls(
            bursts=1000 * np.array([row.get("burst") for row in stops], float),
            vowel_starts=vowel_starts,
            vowel_ends=vowel_ends,
            vots=np.array([row["vot_ms"] if row.get("status") == "ok" else None for row in stops], float),
            places=[(row.get("place") or "-") + "?" * (row.get("place_status") == UNSURE) for row in stops],
        )

    @property
    def onsets(self) -> np.ndarray:
        """Return each syllable's burst, or for one without a burst, the median lead before its vowel."""
        leads = _known(self.vowel_starts - self.bursts)
        return np.where(np.isnan(self.bursts), self.vowel_starts - (np.median(leads) if len(leads) else 0), self.bursts)


def _known(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]


def _mean(values: np.ndarray) -> float:
    return float(_known(values).mean()) if len(_known(values)) else np.nan


def _deviation(values: np.ndarray) -> float:
    return float(_known(values).std(ddof=1)) if len(_known(values)) > 1 else np.nan


def _thirds(values: np.ndarray) -> tuple[float, float]:
    """Return the means of the first third and of the last third of the values."""
    count = len(values) // 3
    return _mean(values[:count]), _mean(values[len(values) - count :])


def _change(values: np.ndarray) -> float:
    first, last = _thirds(values)
    return last - first


def _rounded(value: float, digits: int) -> float | None:
    return round(value, digits) if np.isfinite(value) else None


def trial_measures(syllables: Syllables) -> Row:
    """Return a trial's measures. Those named `interval_` use only intervals whose two bursts were both found."""
    paces = np.diff(syllables.onsets)
    intervals = np.diff(syllables.bursts)
    vowels = syllables.vowel_ends - syllables.vowel_starts
    first_pace, last_pace = _thirds(paces)
    return {
        "syllables": len(vowels),
        "stops": len(_known(syllables.bursts)),
        "ok_stops": len(_known(syllables.vots)),
        "rate_hz": _rounded(1000 / _mean(paces), 2),
        "interval_mean_ms": _rounded(_mean(intervals), 1),
        "interval_sd_ms": _rounded(_deviation(intervals), 1),
        "interval_cv": _rounded(_deviation(intervals) / _mean(intervals), 3),
        "interval_npvi": _rounded(200 * _mean(np.abs(np.diff(intervals)) / (intervals[1:] + intervals[:-1])), 1),
        "vot_mean_ms": _rounded(_mean(syllables.vots), 1),
        "vot_sd_ms": _rounded(_deviation(syllables.vots), 1),
        "vowel_mean_ms": _rounded(_mean(vowels), 1),
        "vowel_sd_ms": _rounded(_deviation(vowels), 1),
        "rate_change_hz": _rounded(1000 / last_pace - 1000 / first_pace, 2),
        "vot_change_ms": _rounded(_change(syllables.vots), 1),
        "vowel_change_ms": _rounded(_change(vowels), 1),
        "places": " ".join(syllables.places),
    }


class MeasuredTrial(NamedTuple):
    """A trial's `row` of `trials.csv`, and its `syllables`."""

    row: Row
    syllables: Syllables

    @classmethod
    def of(cls, file: str, speaker: str, number: int, trial: Trial, rows: Sequence[Row]) -> "MeasuredTrial":
        syllables = Syllables.of(trial, rows)
        has_span = trial.label or not trial.vowels
        start = trial.start / SAMPLE_RATE if has_span else float(syllables.onsets[0]) / 1000
        about = {"file": file, "speaker": speaker, "trial": number, "label": trial.label}
        times = {"start": round(start, 3), "end": round(trial.end / SAMPLE_RATE, 3)}
        return cls(about | times | trial_measures(syllables), syllables)

    def panel(self) -> TrialPanel:
        row = self.row
        rate = f", {row['rate_hz']:.1f} a second" if row["rate_hz"] else ""
        caption = f"{row['speaker']}, {row['file']}, trial {row['trial']} {row['label']}".strip()
        syllables = self.syllables
        return trial_panel(
            f"{caption}: {row['syllables']} syllables{rate}",
            starts=(syllables.onsets - 1000 * row["start"]).tolist(),
            vowels=(np.stack([syllables.vowel_starts, syllables.vowel_ends], axis=1) - 1000 * row["start"]).tolist(),
            places=syllables.places,
        )
