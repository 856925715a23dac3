"""`stopnet evaluate`."""

from argparse import Namespace
from pathlib import Path

from stopnet.corpus.discovery import walk
from stopnet.corpus.phones import ALPHABETS, FOLDER
from stopnet.corpus.source import Source
from stopnet.errors import require
from stopnet.experiments.evaluate import evaluate
from stopnet.model.storage import FILE_NAME, load_model
from stopnet.training.recipe import Runtime


def run(arguments: Namespace) -> None:
    model, root, output = load_model(arguments.run), Path(arguments.corpus), arguments.output
    require(
        not (output / FILE_NAME).exists(), f"{output}: holds a run, whose results would be lost. Choose another folder."
    )
    if arguments.corpus == "sample" and not root.is_dir():
        source = Source()
    else:
        name = "timit" if any(path.suffix.lower() == ".phn" for path in walk(root)) else "textgrid"
        own = model.settings.get("phones")  # a language's classes carry over, but an alphabet is guessed afresh
        phones = arguments.phones or (
            own if own not in (*ALPHABETS, "mfa_english") and (FOLDER / f"{own}.yaml").exists() else None
        )
        layout = {key: getattr(arguments, key) for key in ("tier", "word_tier", "marks", "speaker_pattern", "channel")}
        source = Source(name, str(root), arguments.labels, phones=phones, **layout)
    evaluate(model, source.read(), arguments.snr or (30, 20, 10, 0), output, Runtime())
    print(f"Results are in {output}")
