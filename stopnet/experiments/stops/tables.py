"""What a report shows of single tokens."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from stopnet.audio.units import MS, SAMPLE_RATE
from stopnet.experiments.outcome import Table
from stopnet.features.compose import Joined
from stopnet.features.surfaces import SurfaceFeatures
from stopnet.report import figures
from stopnet.report.page import Section
from stopnet.tokens.tokens import Tokens


def token_predictions(
    tokens: Tokens, tested: Tensor, truth: Tensor, folds: list[str], scores: dict[str, Tensor], labels: list[str]
) -> Table:
    """Return a row for each tested token. Its class scores are log-probabilities, before calibration.

    `start` and `end` bound what the model heard. `phone_start` and `phone_end` bound the stop's label, so they are the
    same in every run on a corpus.
    """
    header = ["file", "speaker", "start", "end", "label", "fold", *scores, "phone", "word"]
    header += [f"{system}_{label}" for system in scores for label in labels]
    header += ["phone_start", "phone_end"]
    predicted = torch.stack([values.argmax(1) for values in scores.values()], dim=1).tolist()
    numbers = (
        torch.cat([values.log_softmax(1) for values in scores.values()], dim=1).double().round(decimals=4).tolist()
    )
    times = (tokens.test[tested] / SAMPLE_RATE).round(decimals=6).tolist()
    rows = []
    for row, index in enumerate(tested.tolist()):
        stop = tokens.stops[index]
        source = [str(stop.utterance.path), stop.utterance.speaker, *times[row]]
        classes = [labels[truth[row]], folds[row], *(labels[value] for value in predicted[row])]
        edges = [round(edge / SAMPLE_RATE, 6) for edge in stop.edges]
        rows.append([*source, *classes, stop.phone, stop.word, *numbers[row], *edges])
    return Table(header, rows)


def example_token(tokens: Tokens, front_end: nn.Module) -> list[Section]:
    """One token's spectrogram beside its two reconstructions, if the front end has surfaces."""
    parts = front_end.parts if isinstance(front_end, Joined) else [front_end]
    surfaces = next((part for part in parts if isinstance(part, SurfaceFeatures)), None)
    if surfaces is None:
        return []
    index = int(tokens.scored.byte().argmax())
    stop = tokens.stops[index]
    segments = replace(tokens, stops=[stop]).padded(tokens.train[index : index + 1], surfaces)
    logmel = surfaces.logmel(*segments).detach()
    frames = torch.tensor([logmel.shape[2]])
    pictures = {
        "log-mel spectrogram": logmel[0],
        "2D-DCT": surfaces.dct.reconstruct(logmel, frames)[0],
        "polynomial": surfaces.bvp.reconstruct(logmel, frames)[0],
    }
    text = f"The {stop.phone} of '{stop.word}', by {stop.utterance.speaker}. Overlapping blocks are averaged."
    return [Section("A token and its two surfaces", text, image=figures.images(pictures, surfaces.hop / MS))]
