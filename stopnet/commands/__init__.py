"""The command line."""

import argparse
import glob
import io
import signal
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from stopnet import __version__
from stopnet.labels.options import LabelOptions, declared
from stopnet.measuring.options import Options
from stopnet.runtime.allocator import collect_seldom, import_for_good, keep_freed_memory
from stopnet.runtime.errors import StopnetError, Terminated, describe_out_of_memory, is_out_of_memory

_HOW_TO_PARSE: dict[str, dict[str, Any]] = {
    "number": {"type": int},
    "switch": {"action": argparse.BooleanOptionalAction},
    "names": {"action": "append"},
    "list": {"action": "append"},
}


def _model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        metavar="RUN",
        action="append",
        default=[],
        help="replaces the bundled model of its kind, or adds its own task's column",
    )
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N (default: a GPU if there is one)")


def _declared_options(parser: argparse.ArgumentParser, options: type) -> None:
    """Add a flag for each option that the dataclass `options` declares."""
    for name, field in declared(options).items():
        about = dict(field.metadata)
        how = _HOW_TO_PARSE.get(about.pop("kind"), {})
        given = {key: value for key, value in about.items() if value is not None}
        parser.add_argument("--" + name.replace("_", "-"), **given, **how)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="stopnet", description="Where and how each sound was made, from speech.")
    parser.add_argument("--version", action="version", version=f"stopnet {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, text: str, output: str, default: str = "") -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=text, description=text)
        about = f"default: {default}" if default else None
        subparser.add_argument("-o", "--output", metavar=output, type=Path, required=not default, help=about)
        return subparser

    commands.add_parser("train", help="Run an experiment, such as: stopnet train experiment=timit_cv")

    annotate = command("annotate", "Measure the stops and articulatory features in recordings.", "DIR")
    annotate.add_argument(
        "paths",
        metavar="PATH",
        type=Path,
        nargs="*",
        help="audio files, and folders of audio or labels (default: all)",
    )
    _model_options(annotate)
    _declared_options(annotate, Options)
    annotate.add_argument("--metadata", metavar="FILE", help="join a CSV or Excel table on speaker or file")
    annotate.add_argument(
        "--by", metavar="COLUMN", action="append", help="compare groups by this column; may be repeated"
    )
    annotate.add_argument(
        "--reset",
        metavar="OPTION",
        action="append",
        help="go back to a default in place of what the folder remembers, as in --reset model or --reset all",
    )
    annotate.add_argument("--prune", action="store_true", help="drop recordings that no longer exist from the table")
    annotate.add_argument("--shard", metavar="K/N", help="take share K of N of the recordings, counted from 1")
    annotate.add_argument("--jobs", metavar="N", type=int, help="the cores to use (default: all that it may)")

    text = "Check and correct a study's stops in your browser, the least trustworthy first."
    review = commands.add_parser("review", help=text, description=text)
    review.add_argument("results", metavar="RESULTS", type=Path, help="a folder that stopnet annotate wrote")
    review.add_argument(
        "--where",
        metavar="CONDITION",
        action="append",
        default=[],
        help="only some stops, such as status=doubtful, phone=p,t or 'vot_ms<0'; may be repeated",
    )
    review.add_argument("--blind", metavar="N", type=int, help="mark a random sample of N, without stopnet's marks")
    review.add_argument("--rater", metavar="NAME", help="who marks the blind sample")
    review.add_argument("--seed", type=int, default=0, help="of the blind sample")
    review.add_argument("--port", type=int, default=0, help="default: any that is free")
    review.add_argument("--no-browser", dest="browser", action="store_false", help="only print the address")

    text = "Compare finished runs, or measure how well automatic VOT agrees with your marks or a study's blind raters."
    compare = command("compare", text, "DIR", default="RESULTS/agreement for a results folder, and none for runs")
    adapt = command("adapt", "Fine-tune the landmark detector on your own marks.", "RUN")
    adapt.add_argument("--seed", type=int, default=0)
    marks = "audio files, folders of audio or labels, or a results folder"
    runs = "runs to compare, each as RUN or RUN:SYSTEM, or a folder of runs"
    for subparser, paths in ((compare, f"{marks}; or else {runs}"), (adapt, marks)):
        subparser.add_argument("paths", metavar="PATH", type=Path, nargs="+", help=paths)
        _model_options(subparser)
        _declared_options(subparser, LabelOptions)

    export = command("export", "Write a run's model as a file that needs no stopnet.", "FILE")
    export.add_argument("run", metavar="RUN", help="a run's folder, its model.safetensors, or a bundled model's name")
    export.add_argument("--part", choices=["features", "classifier"], default="features")
    export.add_argument(
        "--input",
        choices=["segments", "recording"],
        default="segments",
        help="whether a stop model takes segments that are cut and levelled, or a whole recording and its bursts",
    )
    export.add_argument("--system", metavar="NAME", help="which head (default: the model's own)")
    export.add_argument("--format", choices=["torchscript", "pt2", "onnx"], default="torchscript")

    evaluate = command("evaluate", "Score a saved model on speakers that it has not heard, clean and in noise.", "DIR")
    evaluate.add_argument("run", metavar="RUN", help="a run's folder, its model.safetensors, or a bundled model's name")
    evaluate.add_argument("corpus", metavar="CORPUS", help="a folder in TIMIT's layout or with TextGrids, or 'sample'")
    evaluate.add_argument("--snr", metavar="DB", type=float, action="extend", nargs="+", help="default: 30 20 10 0")
    evaluate.add_argument("--labels", metavar="DIR", help="a folder of TextGrids, if they are not beside the audio")
    _declared_options(evaluate, LabelOptions)

    reproduce = command(
        "reproduce", "Run both papers' experiments, and set each figure beside the published one.", "DIR"
    )
    reproduce.add_argument("--timit", metavar="DIR", help="your copy of TIMIT (default: the bundled sample)")
    reproduce.add_argument("--marathi", metavar="DIR", help="a Marathi corpus of yours, with TextGrids in IPA")
    reproduce.add_argument("--marks", metavar="TIER", help="its tier of VOT marks, for the rows with manual landmarks")
    for subparser in (annotate, review, compare, adapt, export, evaluate):
        subparser.add_argument(
            "--allow", metavar="MODULE", action="append", help="let a model import this Python module of yours"
        )
    return parser


def _expanded(paths: list[Path]) -> list[Path]:
    """Windows' shells leave a pattern such as `*.wav` to the program."""
    matches = [[] if path.exists() else sorted(map(Path, glob.glob(str(path)))) for path in paths]  # noqa: PTH207
    return [each for path, found in zip(paths, matches, strict=True) for each in found or [path]]


def _load(command: str) -> ModuleType:
    """Import a command's module, and hold torch to the cores that this process may use."""
    module = import_for_good(f"stopnet.commands.{command}")
    import_for_good("stopnet.runtime.limits").keep_to_usable_cores()
    return module


def _terminate(*_: object) -> None:
    raise Terminated


def main(argv: Sequence[str] | None = None) -> None:
    """Each command's module is imported when it runs, so that none waits for another's libraries."""
    argv = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # on Windows, a pipe has no IPA
    keep_freed_memory()
    collect_seldom()
    in_main_thread = threading.current_thread() is threading.main_thread()
    handler = signal.signal(signal.SIGTERM, _terminate) if in_main_thread else None
    try:
        if argv[:1] == ["train"]:
            _load("train").run(argv[1:])
        else:
            arguments = _parser().parse_args(argv)
            if modules := vars(arguments).pop("allow", None):
                import_for_good("stopnet.model.own_modules").allow(*modules)
            if hasattr(arguments, "paths"):
                arguments.paths = _expanded(arguments.paths)
            _load(arguments.command).run(arguments)
    except StopnetError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(
            f"Error: {error.filename2 or error.filename}: {error.strerror}." if error.filename else f"Error: {error}"
        )
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        sys.exit(f"Error: {describe_out_of_memory(error)}")
    except KeyboardInterrupt as interrupt:
        print("Stopped. What was finished is kept.", file=sys.stderr)
        sys.exit(128 + (signal.SIGTERM if isinstance(interrupt, Terminated) else signal.SIGINT))
    finally:
        if handler is not None:
            signal.signal(signal.SIGTERM, handler)
