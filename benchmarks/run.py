"""Time stopnet and its peers in turn, on the same speech and threads, after checking that their results agree."""

import argparse
from pathlib import Path

import speech
import surfaces
import svms
import torch
from timing import matrix_rate

from stopnet.errors import StopnetError
from stopnet.files import write_json
from stopnet.progress import say
from stopnet.report.page import Section, print_table
from stopnet.training.runtime import Runtime

GROUPS = ("features", "gmm", "svm_intelex", "svm_libsvm")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="20,000 frames for intelex, and no LIBSVM")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--json", metavar="FILE", type=Path)
    parser.add_argument("--only", choices=GROUPS, nargs="+")
    arguments = parser.parse_args()
    device = Runtime(arguments.device).device
    corpus = speech.corpus()
    rate = matrix_rate(device)
    clips = surfaces.cut(corpus)
    frames = speech.frames(corpus, device)
    work = {
        "features": lambda: surfaces.feature_rows(clips, device),
        "gmm": lambda: surfaces.gmm_row(clips, device),
        "svm_intelex": lambda: svms.svm_rows("svm_intelex", *frames, 20_000 if arguments.quick else 100_000),
        "svm_libsvm": lambda: svms.svm_rows("svm_libsvm", *frames, 20_000),
    }
    rows = {}
    for group in arguments.only or GROUPS[: -1 if arguments.quick else None]:
        say(f"Timing {group}.")
        for name, (ours, peer, operations, agreement) in work[group]().items():
            rows[name] = {"ratio": peer.seconds / ours.seconds, "seconds": ours.seconds, "peer_seconds": peer.seconds}
            rows[name] |= {
                "megabytes": ours.megabytes,
                "peer_megabytes": peer.megabytes,
                "runs": ours.runs,
                "peer_runs": peer.runs,
            }
            rows[name] |= {"share_of_matrix_rate": operations / ours.seconds / rate, "agreement": agreement}
    machine = torch.cuda.get_device_name() if device.type == "cuda" else f"{torch.get_num_threads()} CPU threads"
    if arguments.json:
        ratios = {name: row["ratio"] for name, row in rows.items()}
        write_json(
            arguments.json,
            {"ratios": ratios, "rows": rows, "corpus": corpus.title, "device": machine, "matrix_gflops": rate / 1e9},
        )
    table = [
        [name, *(f"{value:.3g}" if isinstance(value, float) else value for value in row.values())]
        for name, row in rows.items()
    ]
    header = ["", "ratio", "seconds", "peer", "MB", "peer", "runs", "peer", "share of rate", "agreement"]
    print_table(Section(f"On {corpus.title}, with {machine} at {rate / 1e9:.0f} GFLOPS in float32", "", header, table))


if __name__ == "__main__":
    try:
        main()
    except StopnetError as error:
        raise SystemExit(f"Error: {error}") from None
