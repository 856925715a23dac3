"""`experiment=timit_cv` on the sample as a whole command, beside the same command at another git revision."""

import tempfile
from pathlib import Path

import torch
from annotation import ROOT, check_out, hidden_gpus, in_turns, run_command
from timing import Row, Timing, check


def _train(code: Path, scratch: str, device: torch.device) -> Timing:
    """With an empty cache. The result is the predictions."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    arguments = ["train", "experiment=timit_cv", f"hydra.run.dir={folder / 'run'}"]
    environment = hidden_gpus(device) | {"STOPNET_CACHE": str(folder / "cache")}
    return run_command(code, arguments, folder / "run" / "predictions.csv", environment)


def experiment_row(revision: str, device: torch.device) -> dict[str, Row]:
    with tempfile.TemporaryDirectory() as scratch:
        earlier = Path(scratch, "earlier")
        check_out(revision, earlier)
        ours, peer = in_turns(lambda: _train(ROOT, scratch, device), lambda: _train(earlier, scratch, device))
    agreement = check(100 * abs(len(ours.result) / len(peer.result) - 1), 1, "counts of predictions, in percent,")
    return {"timit_cv": Row(ours, peer, None, agreement)}
