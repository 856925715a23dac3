"""Every example in a docstring runs. The names that they take for granted are those of `names`."""

import doctest
import importlib
import re
from dataclasses import replace

import lightning
import numpy as np
import pytest
import torch
from conftest import ROOT

import stopnet
from stopnet import features
from stopnet.audio.audio import Audio
from stopnet.corpus.source import Source
from stopnet.corpus.timit import SAMPLE
from stopnet.heads.mlp import MLP
from stopnet.landmarks.detector import detect
from stopnet.landmarks.table import LandmarkTable, edges
from stopnet.landmarks.timeline import Timeline
from stopnet.training.data import RowData
from stopnet.training.examples import Examples
from stopnet.training.recipes.gradient import MLPRecipe
from stopnet.training.recipes.ridge import RidgeRecipe
from stopnet.training.recipes.svm import SVMRecipe
from stopnet.training.tasks import classification_tasks

RUNNABLE = re.compile(r">>> (?!.*SKIP)")  # only the examples that download an encoder are skipped
SOURCES = [path for path in sorted((ROOT / "stopnet").rglob("*.py")) if RUNNABLE.search(path.read_text("utf-8"))]
MODULES = [".".join(path.relative_to(ROOT).with_suffix("").parts) for path in SOURCES]


def rings():
    """Three classes by their distance from the origin, which no linear head can tell apart."""
    generator = torch.Generator().manual_seed(0)
    rows = torch.arange(360)
    places = rows % 3
    directions = torch.nn.functional.normalize(torch.randn(len(rows), 4, generator=generator), dim=1)
    points = directions * (1 + 2 * places[:, None])
    labels = {"place": ["labial", "alveolar", "velar"]}
    return Examples(points, places[:, None], labels, rows // 30, rows // 6, rows, sets={"dct": 2, "bvp": 2})


@pytest.fixture(scope="module")
def names():
    sample = Source().read()
    corpus = replace(sample, utterances=sample.utterances[::16])
    stops = [stop for stop in sample.stops if stop.utterance == sample.utterances[0] and None not in stop.landmarks[:2]]
    examples = rings()
    train, validation = examples.split(seed=0)
    tools = [Audio, Timeline, MLP, RowData, MLPRecipe, RidgeRecipe, SVMRecipe, classification_tasks, detect, edges]
    return {
        **vars(features),
        **{tool.__name__: tool for tool in tools},
        **{"stopnet": stopnet, "torch": torch, "nn": torch.nn, "np": np, "lightning": lightning, "SAMPLE": SAMPLE},
        **{
            "corpus": corpus,
            "stops": stops,
            "audio": Audio.open(stops[0].utterance.path),
            "clips": torch.randn(2, 3120),
        },
        **{"landmarks": LandmarkTable.from_rows(stop.landmarks for stop in stops)},
        **{"examples": examples, "train": train, "validation": validation},
    }


@pytest.mark.parametrize("module", MODULES)
def test_the_docstrings_examples(module, names, in_scratch_folder):
    result = doctest.testmod(importlib.import_module(module), extraglobs=names)
    assert result.attempted > 0 == result.failed
