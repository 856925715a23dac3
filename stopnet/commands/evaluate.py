"""`stopnet evaluate`."""

from argparse import Namespace
from pathlib import Path

from stopnet.alignment.corpora import read_corpus
from stopnet.corpus.discovery import walk
from stopnet.corpus.source import Source
from stopnet.experiments.evaluate import evaluate
from stopnet.experiments.landmarks.locate import Locator
from stopnet.labels.options import LabelOptions, declared
from stopnet.model.model import Model
from stopnet.model.storage import FILE_NAME, load_model
from stopnet.phonetics.phones import ALPHABETS, bundled_phone_sets
from stopnet.runtime.errors import require
from stopnet.training.runtime import Runtime

RATIOS = (30, 20, 10, 0)


def _language(model: Model) -> str | None:
    """A language's classes carry over from training, but an alphabet is guessed afresh."""
    name = model.settings.get("phones")
    return name if name in bundled_phone_sets() and name not in (*ALPHABETS, "mfa_english") else None


def _source(arguments: Namespace, model: Model) -> Source:
    root = Path(arguments.corpus)
    if arguments.corpus == "sample" and not root.is_dir():
        return Source()
    name = "timit" if any(path.suffix.lower() == ".phn" for path in walk(root)) else "textgrid"
    options = {name: getattr(arguments, name) for name in declared(LabelOptions)}
    options["phones"] = arguments.phones or _language(model)
    return Source(name, str(root), arguments.labels, **options)


def run(arguments: Namespace) -> None:
    model = load_model(arguments.run)
    output = arguments.output
    holds_a_run = (output / FILE_NAME).exists()
    require(not holds_a_run, f"{output}: holds a run, whose results would be lost. Choose another folder.")
    runtime = Runtime()
    corpus = read_corpus(_source(arguments, model), runtime.device)
    evaluate(model, corpus, arguments.snr or RATIOS, output, Locator(), runtime)
    print(f"Results are in {output}")
