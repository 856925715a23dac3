"""Drawing a recording's waveform, spectrogram, labels, landmarks and posteriorgram."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from stopnet.audio.audio import Audio
from stopnet.audio.units import SAMPLE_RATE
from stopnet.labels.mark_labels import DOUBT_SIGN
from stopnet.measuring.columns import Row, has_doubtful_place
from stopnet.measuring.frames import FrameColumns
from stopnet.phonetics.utterance import Utterance
from stopnet.report.figures import png
from stopnet.runtime.files import atomic

PAGE = 10 * SAMPLE_RATE
COLOURS = {"burst": "#d62728", "voicing_onset": "#1f77b4"}
_RANGE = 55  # dB that the spectrogram shows


def _draw_waveform(axes: Axes, waveform: Tensor, start: float) -> None:
    times = start + np.arange(len(waveform)) / SAMPLE_RATE
    axes.plot(times, waveform.numpy(), color="0.25", linewidth=0.4)
    peak = float(waveform.abs().max()) + 1e-9
    axes.set(yticks=[], ylim=(-1.05 * peak, 2 * peak))  # with room above for the stops' labels


def _draw_spectrogram(axes: Axes, waveform: Tensor, start: float, end: float) -> None:
    spectrum = torch.stft(waveform, 256, 16, 80, torch.hann_window(80), pad_mode="constant", return_complex=True)
    emphasis = torch.linspace(0.1, 2, len(spectrum))[:, None]
    decibels = 20 * (spectrum.abs() * emphasis + 1e-9).log10()
    lowest = float(decibels.max()) - _RANGE
    axes.imshow(decibels.numpy(), "Greys", origin="lower", aspect="auto", extent=(start, end, 0, 8), vmin=lowest)
    axes.set_ylabel("kHz")
    handles = [axes.plot([], [], color=colour)[0] for colour in COLOURS.values()]
    axes.legend(handles, [name.replace("_", " ") for name in COLOURS], loc="upper right", fontsize=8)


def _draw_stops(top: Axes, middle: Axes, rows: list[Row]) -> None:
    """Draw each stop's landmarks and label. Labels take turns among three heights, so neighbours stay apart."""
    for row, height in zip(rows, itertools.cycle([0.98, 0.87, 0.76])):
        for name in filter(row.get, COLOURS):
            top.axvline(row[name], color=COLOURS[name], linewidth=0.9, ymax=height - 0.11)
            middle.axvline(row[name], color=COLOURS[name], linewidth=0.9)
        vot = None if row["vot_ms"] is None else f"{row['vot_ms']:.0f} ms"
        label = ", ".join(filter(None, [row["place"], vot])) + DOUBT_SIGN * has_doubtful_place(row)
        top.text(row["burst"], height, label, transform=top.get_xaxis_transform(), ha="center", va="top", size=8)


def _draw_labels(axes: Axes, utterances: Sequence[Utterance], start: float, end: float) -> None:
    """Draw a line for each tier of words or phones. Labels alternate in height, so short ones stay apart."""
    tiers = [(name, tier) for each in utterances for name, tier in (("words", each.words), ("phones", each.phones))]
    tiers = [(name, tier) for name, tier in tiers if tier]
    for line, (_, tier) in enumerate(tiers):
        spans = [(left / SAMPLE_RATE, right / SAMPLE_RATE, label) for left, right, label in tier]
        spans = [(left, right, label) for left, right, label in spans if right > start and left < end]
        axes.vlines([time for span in spans for time in span[:2]], line, line + 1, color="0.6", linewidth=0.5)
        for (left, right, label), depth in zip(spans, itertools.cycle([0.28, 0.74])):
            middle = (max(left, start) + min(right, end)) / 2
            axes.text(middle, line + depth, label, ha="center", va="center", size=8, clip_on=True)
    axes.set_yticks([line + 0.5 for line in range(len(tiers))], [name for name, _ in tiers], size=8)
    axes.set(ylim=(max(len(tiers), 1), 0), visible=bool(tiers))


def _draw_posteriors(axes: Axes, columns: FrameColumns, table: np.ndarray, times: np.ndarray) -> None:
    names = [f"{feature}: {value}" for feature, values in columns.features.items() for value in values]
    half_frame = columns.hop / 2 / SAMPLE_RATE
    extent = float(times[0]) - half_frame, float(times[-1]) + half_frame, len(names) - 0.5, -0.5
    image = table[:, : len(names)].T
    axes.imshow(image, "Blues", aspect="auto", extent=extent, interpolation="none", vmin=0, vmax=1)
    axes.set_yticks(range(len(names)), names, size=7)
    sizes = [len(values) for values in columns.features.values()]
    for edge in itertools.accumulate(sizes[:-1]):
        axes.axhline(edge - 0.5, color="0.4", linewidth=0.5)


def draw(
    path: Path,
    title: str,
    audio: Audio,
    first: int,
    utterances: Sequence[Utterance],
    rows: list[Row],
    columns: FrameColumns,
    table: np.ndarray,
) -> None:
    """Draw the page that starts at the sample `first`. `table` has the `columns` of the whole recording's frames."""
    waveform = audio.centred(first, min(first + PAGE, audio.length))
    start = first / SAMPLE_RATE
    end = (first + len(waveform)) / SAMPLE_RATE
    figure = Figure(figsize=(max(3 * (end - start), 10), 8), layout="constrained")
    top, middle, labels, bottom = figure.subplots(4, sharex=True, height_ratios=[1.5, 2, 0.9 * len(utterances), 4])
    top.set_title(title, loc="left", fontsize=10)
    _draw_waveform(top, waveform, start)
    _draw_spectrogram(middle, waveform, start, end)
    _draw_stops(top, middle, [row for row in rows if row["burst"] is not None and start <= row["burst"] < end])
    _draw_labels(labels, utterances, start, end)
    times = columns.times(len(table))
    on_page = (times >= start) & (times < end)
    if on_page.any():
        _draw_posteriors(bottom, columns, table[on_page], times[on_page])
    bottom.set(xlabel="seconds", xlim=(start, end))
    with atomic(path) as scratch:
        scratch.write_bytes(png(figure))
