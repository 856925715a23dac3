"""The command line."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from stopnet import __version__
from stopnet.errors import StopnetError


def _label_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tier", metavar="NAME", help="the phone tier, if it is not found by itself")
    parser.add_argument("--marks", metavar="TIER", help="measure from your own VOT marks in this tier")
    parser.add_argument(
        "--phones", metavar="SET|FILE", help="timit, arpabet, ipa, xsampa or a YAML file (default: guessed)"
    )
    parser.add_argument("--speaker-pattern", metavar="REGEX", help="finds the speaker in the audio's path")
    parser.add_argument("--channel", metavar="N", type=int, help="one channel, counted from 1 (default: all, mixed)")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="stopnet", description="Where and how each sound was made, from speech.")
    parser.add_argument("--version", action="version", version=f"stopnet {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, text: str, output: str) -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=text, description=text)
        own.add_argument("-o", "--output", metavar=output, type=Path, required=True)
        return own

    commands.add_parser("train", help="Run an experiment, such as: stopnet train experiment=timit_cv")

    annotate = command("annotate", "Measure the stops and articulatory features in recordings.", "DIR")
    annotate.add_argument("paths", metavar="PATH", type=Path, nargs="+", help="audio files or folders")
    annotate.add_argument(
        "--model", metavar="RUN", action="append", default=[], help="replaces the bundled model of its kind"
    )
    _label_options(annotate)
    annotate.add_argument("--features", action="store_true", help="add the surface coefficients to stops.csv")
    annotate.add_argument("--plot", action="store_true", help="draw each recording")

    export = command("export", "Write a run's model as a file that needs no stopnet.", "FILE")
    export.add_argument("run", metavar="RUN", help="a run's folder, or its model.safetensors")
    export.add_argument("--part", choices=["features", "classifier"], default="features")
    export.add_argument("--system", metavar="NAME", help="which head (default: the model's own)")
    export.add_argument("--format", choices=["torchscript", "pt2", "onnx"], default="torchscript")

    evaluate = command("evaluate", "Score a saved model on speakers that it has not heard, clean and in noise.", "DIR")
    evaluate.add_argument("run", metavar="RUN", help="a run's folder, or its model.safetensors")
    evaluate.add_argument("corpus", metavar="CORPUS", help="a folder in TIMIT's layout or with TextGrids, or 'sample'")
    evaluate.add_argument("--snr", metavar="DB", type=float, action="extend", nargs="+", help="default: 30 20 10 0")
    _label_options(evaluate)

    reproduce = command(
        "reproduce", "Run both papers' experiments, and set each figure beside the published one.", "DIR"
    )
    reproduce.add_argument("--timit", metavar="DIR", help="your copy of TIMIT (default: the bundled sample)")
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    """Each command's module is imported when it runs, so that none waits for another's libraries."""
    argv = list(sys.argv[1:] if argv is None else argv)
    try:
        if argv[:1] == ["train"]:
            import_module("stopnet.commands.train").run(argv[1:])
        else:
            arguments = _parser().parse_args(argv)
            import_module(f"stopnet.commands.{arguments.command}").run(arguments)
    except StopnetError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(
            f"Error: {error.filename2 or error.filename}: {error.strerror}." if error.filename else f"Error: {error}"
        )
    except KeyboardInterrupt:
        sys.exit(130)
