"""A recording's waveform, spectrogram, landmarks and posteriorgram."""

from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor

from stopnet.annotation.frames import class_probabilities, frame_times
from stopnet.annotation.study.records import Row
from stopnet.corpus.audio import Audio
from stopnet.corpus.utterance import SAMPLE_RATE
from stopnet.files import atomic
from stopnet.model.model import Model
from stopnet.report.figures import png

PAGE = 10 * SAMPLE_RATE
MARKS = {"burst": "#d62728", "voicing_onset": "#1f77b4"}


def draw(path: Path, title: str, audio: Audio, first: int, rows: list[Row], model: Model, logits: Tensor) -> None:
    """Draw the page that starts at the sample `first`."""
    waveform = audio.centred(first, min(first + PAGE, audio.length))
    start, end = first / SAMPLE_RATE, (first + len(waveform)) / SAMPLE_RATE
    figure = Figure(figsize=(max(3 * (end - start), 10), 8), layout="constrained")
    top, middle, bottom = figure.subplots(3, sharex=True, height_ratios=[1.5, 2, 4])
    top.plot(start + np.arange(len(waveform)) / SAMPLE_RATE, waveform.numpy(), color="0.25", linewidth=0.4)
    top.set(yticks=[], xlim=(start, end))
    top.set_title(title, loc="left", fontsize=10)
    top.set_ylim(-1.05 * (peak := float(waveform.abs().max()) + 1e-9), 2 * peak)

    spectrum = torch.stft(waveform, 256, 16, 80, torch.hann_window(80), pad_mode="constant", return_complex=True)
    decibels = 20 * (spectrum.abs() * torch.linspace(0.1, 2, 129)[:, None] + 1e-9).log10()
    middle.imshow(
        decibels.numpy(),
        "Greys",
        origin="lower",
        aspect="auto",
        extent=(start, end, 0, 8),
        vmin=float(decibels.max()) - 55,
    )
    middle.set_ylabel("kHz")
    for number, row in enumerate(rows):
        if row["burst"] is not None and start <= row["burst"] < end:
            for name in filter(row.get, MARKS):
                for axes in (top, middle):
                    axes.axvline(
                        row[name],
                        color=MARKS[name],
                        linewidth=0.9,
                        ymax=0.87 - 0.11 * (number % 3) if axes is top else 1,
                    )
            text = ", ".join(filter(None, [row["place"], None if row["vot_ms"] is None else f"{row['vot_ms']:.0f} ms"]))
            top.text(
                row["burst"],
                0.98 - 0.11 * (number % 3),
                text,
                transform=top.get_xaxis_transform(),
                ha="center",
                va="top",
                size=8,
            )
    handles = [middle.plot([], [], color=colour)[0] for colour in MARKS.values()]
    middle.legend(handles, [name.replace("_", " ") for name in MARKS], loc="upper right", fontsize=8)

    times = frame_times(model, len(logits))
    shown = (times >= start) & (times < end)
    if shown.any():
        probabilities, half = class_probabilities(model, logits[shown]), model.hop / 2 / SAMPLE_RATE
        names = [f"{task}: {name}" for task in probabilities for name in model.labels[task]]
        extent = float(times[shown][0]) - half, float(times[shown][-1]) + half, len(names) - 0.5, -0.5
        bottom.imshow(
            torch.cat(list(probabilities.values()), 1).T.numpy(),
            "Blues",
            aspect="auto",
            extent=extent,
            interpolation="none",
            vmin=0,
            vmax=1,
        )
        bottom.set_yticks(range(len(names)), names, size=7)
        for edge in torch.tensor([own.shape[1] for own in probabilities.values()]).cumsum(0)[:-1]:
            bottom.axhline(float(edge) - 0.5, color="0.4", linewidth=0.5)
    bottom.set(xlabel="seconds", xlim=(start, end))
    with atomic(path) as scratch:
        scratch.write_bytes(png(figure))
