"""Time stopnet and its peers in turn, on the same speech and cores, and check that their results agree.

Every peer but torchaudio and the earlier stopnet runs on the CPU, so with a GPU the same checks hold it to the CPU.
"""

import argparse
from pathlib import Path
from typing import Any

import annotation
import gmms
import speech
import stages
import surfaces
import svms
import torch
import tracks
import training_speed
from timing import Row, machine_name, matrix_rate

from stopnet.corpus.source import Corpus
from stopnet.report.page import Section, print_table
from stopnet.runtime.devices import choose_device
from stopnet.runtime.errors import StopnetError
from stopnet.runtime.files import write_json
from stopnet.runtime.progress import say

GROUPS = (
    *("annotate_long", "annotate_short", "cores", "stages", "training"),
    *("features", "tracks", "gmm", "svm_intelex", "svm_intelex_tight", "svm_libsvm"),
)
SIZES = {  # of each group, in a whole run and in a quick one
    "annotate_long": (60, 10),
    "annotate_short": (2000, 300),
    "cores": (2000, 300),
    "stages": (3000, 300),
    "tracks": (60, 5),
    "svm_intelex": (100_000, 20_000),
}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="less work in each row, and only one SVM peer")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--revision", default="9939edb", help="the git revision that commands are timed against")
    parser.add_argument("--json", metavar="FILE", type=Path)
    parser.add_argument("--only", choices=GROUPS, nargs="+")
    return parser.parse_args()


def _time_group(group: str, corpus: Corpus, size: int, revision: str, device: torch.device) -> dict[str, Row]:
    if group.startswith("annotate"):
        return annotation.annotation_row(group, corpus, size, revision, device)
    if group == "cores":
        return annotation.cores_row(corpus, size)
    if group == "stages":
        return stages.stage_rows(corpus, size, revision, device)
    if group == "tracks":
        return tracks.tracks_row(corpus, size, device)
    if group.startswith("svm"):
        return svms.svm_rows(group, *speech.frames(corpus, device), size)
    rows_of = surfaces.feature_rows if group == "features" else gmms.gmm_row
    return rows_of(surfaces.cut(corpus), device)


def _figures(row: Row, rate: float) -> dict[str, Any]:
    return {
        "ratio": row.peer.seconds / row.ours.seconds,
        "seconds": row.ours.seconds,
        "peer_seconds": row.peer.seconds,
        "megabytes": row.ours.megabytes,
        "peer_megabytes": row.peer.megabytes,
        "runs": row.ours.runs,
        "peer_runs": row.peer.runs,
        "share_of_matrix_rate": row.operations and row.operations / row.ours.seconds / rate,
        "agreement": row.agreement,
    }


def main() -> None:
    arguments = _arguments()
    device = choose_device(arguments.device)
    corpus = speech.corpus()
    rate = matrix_rate(device)
    machine = machine_name(device)
    sizes = {group: quick if arguments.quick else whole for group, (whole, quick) in SIZES.items()}
    rows = {}
    for group in arguments.only or GROUPS[: -2 if arguments.quick else None]:
        say(f"Timing {group}.")
        if group == "training":  # which has a table of its own, of counts as well as ratios
            training_speed.print_figures(device)
            continue
        timings = _time_group(group, corpus, sizes.get(group, 20_000), arguments.revision, device)
        rows |= {name: _figures(row, rate) for name, row in timings.items()}
        if arguments.json:
            ratios = {name: row["ratio"] for name, row in rows.items()}
            about = {"corpus": corpus.title, "device": machine, "matrix_gflops": rate / 1e9}
            write_json(arguments.json, {"ratios": ratios, "rows": rows, "revision": arguments.revision, **about})
    table = [
        [name, *(f"{value:.3g}" if isinstance(value, float) else value for value in row.values())]
        for name, row in rows.items()
    ]
    header = ["", "ratio", "seconds", "peer", "MB", "peer", "runs", "peer", "share of rate", "agreement"]
    title = f"On {corpus.title}, with {machine} at {rate / 1e9:.0f} GFLOPS in float32"
    if table:
        print_table(Section(title, "", header, table))


if __name__ == "__main__":
    try:
        main()
    except StopnetError as error:
        raise SystemExit(f"Error: {error}") from None
