"""From files or arrays to each frame's posteriors, as tensors."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from stopnet.audio.audio import Audio, band_notice
from stopnet.audio.units import SAMPLE_RATE
from stopnet.corpus.pairing import find_recordings
from stopnet.features.chunks import scan
from stopnet.landmarks.timeline import Timeline, group_samples
from stopnet.model.model import Model
from stopnet.networks.folding import with_folded_norms
from stopnet.runtime.devices import full_precision, in_groups
from stopnet.runtime.errors import require
from stopnet.runtime.progress import say_some, track

Input = str | PathLike[str] | np.ndarray | Tensor


@dataclass(frozen=True)
class Posteriors:
    """One recording's posteriors. `posteriors[task]` is `(frames, classes)`, and NaN where the audio is damaged.

    Args:
        name: The recording's path, or `array N`.
        times: `(frames,)`: each frame's centre, in seconds.
        labels: Each task's classes, in the order of its columns.
    """

    name: str
    times: Tensor
    labels: dict[str, list[str]]
    probabilities: dict[str, Tensor]

    def __getitem__(self, task: str) -> Tensor:
        return self.probabilities[task]


class FramePosteriors(nn.Module):
    """A frame model that gives the probabilities of some `tasks` side by side, or of all, extra ones included."""

    def __init__(self, model: Model, tasks: Sequence[str] = ()) -> None:
        super().__init__()
        require(model.kind == "frames", f"Posteriors come from a frame model, and this is a model of {model.kind}.")
        self.model = with_folded_norms(model)
        known = model.labels | model.extra_labels
        self.labels = {task: known[task] for task in tasks or known}
        self.sets = {task: len(classes) for task, classes in self.labels.items()}
        self.window = model.window
        self.hop = model.hop
        self.margin = model.margin

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        """Map `waveforms` `(batch, samples)` and `lengths` `(batch,)` to `(batch, frames, classes)`."""
        model = self.model
        features = model.front_end(waveforms, lengths)
        logits = model.by_task(model.heads[model.default](features))
        logits |= {task: head(features) for task, head in model.extra_heads.items()}
        temperatures = dict(zip(model.labels, model.temperatures[model.default], strict=True))
        temperatures |= {task: model.temperatures[task][0] for task in model.extra_labels}
        # A softmax over so few values is fastest with the frames last.
        parts = [(logits[task].mT / temperatures[task]).softmax(1) for task in self.labels]
        return torch.cat(parts, dim=1).mT


def _recordings(inputs: Sequence[Input], sample_rate: int | None, channel: int | None) -> Iterator[Audio]:
    """Open the inputs in their order. A folder gives every recording in it."""
    has_arrays = any(isinstance(each, np.ndarray | Tensor) for each in inputs)
    require(has_arrays == (sample_rate is not None), "Give sample_rate with arrays of samples, and only then.")
    sources: list[Path | np.ndarray | Tensor] = []
    for each in inputs:
        if isinstance(each, np.ndarray | Tensor):
            sources.append(each)
        else:
            require(isinstance(each, str | PathLike), "Each input must be a path, a NumPy array or a tensor.")
            require(Path(each).exists(), f"{each}: no such file or folder.")
            paths = [recording.audio for recording in find_recordings([Path(each)]).recordings]
            require(paths, f"No audio was found in {each}.")
            sources += paths
    for number, source in enumerate(track(sources, "Posteriors"), 1):
        if isinstance(source, Path):
            yield Audio.open(source, channel)
        else:
            yield Audio.from_array(f"array {number}", source, sample_rate or 0).channel(channel)


def _of_group(group: list[Audio], network: FramePosteriors, device: torch.device) -> Iterator[Posteriors]:
    counts = [max((audio.length - network.window) // network.hop + 1, 0) for audio in group]
    sizes = list(network.sets.values())
    tables = [torch.empty(count, sum(sizes), device=device) for count in counts]
    for index, first, frames in scan(network, group, device, repeatable=True):
        tables[index][first : first + len(frames)] = frames
    for audio, table in zip(group, tables, strict=True):
        starts = network.hop * torch.arange(len(table), dtype=torch.float64)
        if audio.untrusted:
            is_damaged = Timeline([audio]).touches_untrusted(starts, starts + network.window)
            table.masked_fill_(is_damaged.to(device)[:, None], torch.nan)
        times = ((starts + network.window / 2) / SAMPLE_RATE).to(device)
        by_task = dict(zip(network.labels, table.split(sizes, dim=1), strict=True))
        yield Posteriors(audio.name, times, network.labels, by_task)


@torch.no_grad()
def find_posteriors(
    inputs: Sequence[Input], model: Model, device: torch.device, sample_rate: int | None, channel: int | None
) -> list[Posteriors]:
    """Return each recording's posteriors on `device`. Recordings are read in groups, so memory holds little audio."""
    network = FramePosteriors(copy.deepcopy(model).to(device))
    recordings = _recordings(inputs, sample_rate, channel)
    found: list[Posteriors] = []
    notices: list[str | None] = []
    with full_precision(device):
        for group in in_groups(recordings, lambda audio: audio.length, group_samples(device)):
            found += _of_group(group, network, device)
            notices += [each for audio in group for each in (*audio.notices, band_notice(audio.name, audio.rate))]
    say_some("Notices", list(filter(None, notices)))
    return found
