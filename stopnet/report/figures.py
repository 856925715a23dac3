"""Figures, as base64 PNGs."""

import base64
import io
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from torch import Tensor

matplotlib.rcParams["text.parse_math"] = False  # a label with dollar signs is still a label
_LONGEST_TICK = 24  # characters


def panels(
    titles: Sequence[str], columns: int = 4, width: float = 3.2, height: float = 2.8
) -> tuple[Figure, list[Any]]:
    columns = min(columns, len(titles))
    rows = math.ceil(len(titles) / columns)
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, at + 1) for at in range(len(titles))]
    for panel, title in zip(axes, titles, strict=True):
        panel.set_title(title, fontsize=10)
    return figure, axes


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(buffer, format="png", dpi=90)
    return buffer.getvalue()


def encode(figure: Figure) -> str:
    return base64.b64encode(png(figure)).decode()


def confusion_matrices(matrices: Mapping[str, tuple[Sequence[str], Sequence[Sequence[int]]]]) -> str:
    """Each title's labels and counts, shaded by the share of each true class."""
    size = max(2.9, 1.4 + 0.45 * max(len(labels) for labels, _ in matrices.values()))
    figure, axes = panels(list(matrices), 4 if size < 4 else 3, size, size)
    for panel, (labels, table) in zip(axes, matrices.values(), strict=True):
        counts = np.array(table)
        shares = counts / counts.sum(1, keepdims=True).clip(min=1)
        panel.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        panel.set_xticks(range(len(labels)), labels, rotation=40, ha="right")
        panel.set_yticks(range(len(labels)), labels)
        panel.set(xlabel="predicted", ylabel="true")
        for (row, column), count in np.ndenumerate(counts):
            panel.text(
                column, row, count, ha="center", va="center", size=8, color="w" if shares[row, column] > 0.6 else "k"
            )
    return encode(figure)


def images(pictures: Mapping[str, Tensor], hop: float) -> str:
    """Each title's `(mel filters, frames)`, with frames `hop` ms apart. All have the first's scale."""
    figure, axes = panels(list(pictures), 4, 3.0, 2.4)
    first = next(iter(pictures.values()))
    limits = {"vmin": float(first.min()), "vmax": float(first.max())}
    for panel, picture in zip(axes, pictures.values(), strict=True):
        extent = (-hop / 2, hop * (picture.shape[1] - 0.5), 0.5, len(picture) + 0.5)
        panel.imshow(picture.cpu().numpy(), origin="lower", aspect="auto", cmap="magma", extent=extent, **limits)
        panel.set(xlabel="ms", ylabel="mel filter")
    return encode(figure)


def mosaics(pictures: Mapping[str, Tensor]) -> str:
    """Each title's picture, with its first row at the bottom and no axes. NaN is left white."""
    figure, axes = panels(list(pictures), 2, 5.0, 5.0)
    for panel, picture in zip(axes, pictures.values(), strict=True):
        panel.imshow(picture.numpy(), origin="lower", aspect="auto", cmap="magma", interpolation="nearest")
        panel.set_axis_off()
    return encode(figure)


def lines(curves: Mapping[str, Mapping[str, Mapping[Any, float]]], x: str, y: str, log: bool = False) -> str:
    """A panel for each title, holding named curves from x to y."""
    figure, axes = panels(list(curves), width=3.2 if len(curves) > 2 else 5.5, height=3.0)
    for panel, named in zip(axes, curves.values(), strict=True):
        for name, points in named.items():
            panel.plot(list(points), list(points.values()), marker="o", markersize=3, label=name)
        if log:
            ticks = sorted({tick for points in named.values() for tick in points})
            panel.set_xscale("log")
            panel.set_xticks(ticks, [f"{tick:,}" for tick in ticks], rotation=30)
            panel.minorticks_off()
        panel.set(xlabel=x, ylabel=y)
        panel.grid(alpha=0.3)
        panel.legend(fontsize=8)
    return encode(figure)


def dots_by_setting(
    settings: Mapping[str, Mapping[str, Sequence[float]]], levels: Sequence[float], level_name: str, y: str
) -> str:
    """Draw a panel for each setting, with the dots of each of its values and a line through their means.

    Every panel has the same scale, and a dashed line at each of the `levels`.
    """
    figure, axes = panels([""] * len(settings), 3, 4.2, 3.2)
    for panel, (setting, values) in zip(axes, settings.items(), strict=True):
        positions = [position for position, dots in enumerate(values.values()) for _ in dots]
        panel.plot(positions, [dot for dots in values.values() for dot in dots], "o", alpha=0.6, label="one job")
        panel.plot([np.mean(dots) for dots in values.values()], "C0-", linewidth=1, label="mean")
        for index, level in enumerate(levels):
            panel.axhline(level, color="C1", linestyle="--", linewidth=1, label=None if index else level_name)
        names = [name if len(name) <= _LONGEST_TICK else "…" + name[1 - _LONGEST_TICK :] for name in values]
        slant = {"rotation": 30, "ha": "right"} if sum(map(len, names)) > 30 else {}
        panel.set_xticks(range(len(names)), names, **slant)
        panel.set(xlabel=setting, ylabel=y, xlim=(-0.5, len(names) - 0.5))
        panel.grid(alpha=0.3)
    axes[0].legend(fontsize=8)
    return encode(figure)


def loss_curves(groups: Mapping[str, Mapping[str, Sequence[Mapping[int, float]]]]) -> str:
    """A panel for each title, holding named families of curves from epoch to loss. A family has one colour."""
    figure, axes = panels(list(groups), 3, 4.5, 3.0)
    for panel, families in zip(axes, groups.values(), strict=True):
        for number, (name, curves) in enumerate(families.items()):
            for index, curve in enumerate(curves):
                label = None if index else name
                panel.plot(list(curve), list(curve.values()), f"C{number}.-", linewidth=0.8, alpha=0.7, label=label)
        panel.set(xlabel="epoch", ylabel="loss")
        panel.xaxis.get_major_locator().set_params(integer=True)
        panel.legend(fontsize=8)
    return encode(figure)


def distributions(groups: Mapping[str, Mapping[str, Tensor]]) -> str:
    """A panel for each title, holding the densities of named sets of scores."""
    figure, axes = panels(list(groups), 3, 3.8)
    for panel, named in zip(axes, groups.values(), strict=True):
        for name, scores in named.items():
            if len(scores):
                panel.hist(scores.numpy(), 40, density=True, histtype="step", linewidth=1.5, label=name)
        panel.set(xlabel="SVM score", ylabel="density")
        panel.legend(fontsize=8)
    return encode(figure)


def scatters(groups: Mapping[str, Mapping[str, Tensor]], x: str, y: str) -> str:
    """A panel for each title, holding named sets of points `(points, 2)`."""
    figure, axes = panels(list(groups), 2, 4.5, 4.2)
    for panel, named in zip(axes, groups.values(), strict=True):
        for name, points in named.items():
            panel.scatter(*points[:: len(points) // 3000 + 1].T.numpy(), s=4, alpha=0.4, label=name)
        panel.axline((0, 0), slope=1, color="k", linewidth=0.6)
        panel.set(xlabel=x, ylabel=y)
        panel.legend(fontsize=8)
    return encode(figure)


def bland_altman(
    means: np.ndarray, differences: np.ndarray, trusted: np.ndarray, sides: Sequence[str] = ("automatic", "marked")
) -> str:
    """Each token's difference between the measurements of two `sides` against their mean, in ms."""
    figure, (panel,) = panels([""], 1, 7, 4)
    for name, chosen, colour in (("ok", trusted, "#2f6f9f"), ("doubtful", ~trusted, "#d9822b")):
        panel.plot(means[chosen], differences[chosen], ".", color=colour, alpha=0.6, label=name)
    limit = 1.96 * differences.std(ddof=1)
    for shift, style in ((0, "-"), (-limit, "--"), (limit, "--")):
        panel.axhline(differences.mean() + shift, color="0.3", linestyle=style, linewidth=0.8)
    panel.set(xlabel=f"mean of {' and '.join(sides)} (ms)", ylabel=f"{' less '.join(sides)} (ms)")
    if not trusted.all():
        panel.legend()
    return encode(figure)
