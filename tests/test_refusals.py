"""Input past a stated limit is refused quickly, in one line."""

import json
from pathlib import Path

import pytest
import torch
from conftest import refusal
from safetensors.torch import save_file

import stopnet
from stopnet.model import storage
from stopnet.model.registry import describe

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.mark.parametrize(
    ("part", "spec"),
    [
        ("heads", {"learned": {"type": "mlp", "inputs": 10**6, "hidden": 10**6, "classes": 3}}),
        ("heads", {"learned": {"type": "gmm", "columns": [0], "dimensions": 10**5, "classes": 3, "components": 9}}),
        ("heads", {"learned": {"type": "svm", "inputs": 1, "vectors": 1, "sizes": [10**6], "gammas": [1]}}),
        ("front_end", {"type": "clip_network", "width": 10**6}),
        ("front_end", {"type": "clip_network", "depth": 10**10}),
        ("front_end", {"type": "surfaces", "mels": 10**9}),
    ],
)
def test_a_model_that_describes_more_than_it_holds_is_refused(part, spec):
    model = stopnet.load("stops")
    tensors = {"x": torch.zeros(1)}
    description = {"format": 1, "front_end": describe(model.front_end), "heads": {}, part: spec}
    description["checksum"] = storage._checksum(description, tensors)
    save_file(tensors, "big.safetensors", {"stopnet": json.dumps(description)})
    with pytest.raises(stopnet.StopnetError, match=r"more than its tensors hold|at most|from 0 to"):
        stopnet.load("big.safetensors")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["annotate", ".", "-o", "out", "--phones", "deep.yaml"], "20 levels"),
        (["annotate", ".", "-o", "out", "--speaker-pattern", "a{99999999999999999999}"], "speaker pattern"),
        (["annotate", ".", "-o", "out", "--speaker-pattern", "(" * 2000 + ")" * 2000], "speaker pattern"),
        (["train", "--experiment=timit_cv"], "as experiment=timit_cv"),
        (["train", "--config-dir", "conf", "experiment=deep"], "20 levels"),
        (["train", "+x=" + "[" * 900 + "]" * 900], "20 levels"),
    ],
)
def test_input_past_a_limit_gets_one_line(arguments, cause):
    Path("conf/experiment").mkdir(parents=True)
    for path in ("deep.yaml", "conf/experiment/deep.yaml"):
        Path(path).write_text("vowels: " + "[" * 3000 + "]" * 3000, encoding="utf-8")
    message = refusal(*arguments)
    assert cause in message and "\n" not in message and len(message) < 300
