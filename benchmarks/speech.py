"""The real speech that every benchmark runs on."""

import os
from dataclasses import replace
from pathlib import Path

import torch

from stopnet.corpus.source import Corpus, Source
from stopnet.experiments.frames.labelled import read_frames
from stopnet.model.registry import build
from stopnet.phonetics.articulation import read_feature_table
from stopnet.training.examples import Examples


def corpus() -> Corpus:
    """`$STOPNET_DATA/librispeech` if it is there, or else the bundled sample."""
    root = Path(os.environ.get("STOPNET_DATA", "")) / "librispeech"
    return (Source(name="textgrid", root=str(root)) if "STOPNET_DATA" in os.environ else Source(include_sa=True)).read()


def frames(speech: Corpus, device: torch.device) -> tuple[Examples, Examples]:
    """MFCC frames with context: for training, and from every seventh speaker for testing."""
    examples = read_frames(speech, read_feature_table(), build({"type": "mfcc"}), device).examples
    examples = replace(examples, reach=3).to(device)
    held = examples.speakers[examples.rows] % 7 == 0
    return examples[~held], examples[held]


def accuracies(scores: torch.Tensor, test: Examples) -> list[float]:
    predicted = torch.stack([part.argmax(1) for part in scores.split(test.classes, dim=1)], dim=1)
    return (100 * (predicted == test.truth).float().mean(0)).tolist()
