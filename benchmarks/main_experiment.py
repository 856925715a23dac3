"""`train` as a whole command, beside the same command at another git revision."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch
from annotation import ROOT, check_out, hidden_gpus, in_turns, run_command
from timing import Row, Timing, check


def train(code: Path, scratch: str, device: torch.device, overrides: Sequence[str]) -> Timing:
    """Run an experiment with an empty cache. The result is the predictions."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    arguments = ["train", *overrides, f"hydra.run.dir={folder / 'run'}"]
    environment = hidden_gpus(device) | {"STOPNET_CACHE": str(folder / "cache")}
    return run_command(code, arguments, folder / "run" / "predictions.csv", environment)


def experiment_row(revision: str, device: torch.device, overrides: Sequence[str]) -> Row:
    with tempfile.TemporaryDirectory() as scratch:
        earlier = Path(scratch, "earlier")
        check_out(revision, earlier)
        ours, peer = in_turns(
            lambda: train(ROOT, scratch, device, overrides), lambda: train(earlier, scratch, device, overrides)
        )
    agreement = check(100 * abs(len(ours.result) / len(peer.result) - 1), 1, "counts of predictions, in percent,")
    return Row(ours, peer, None, agreement)
