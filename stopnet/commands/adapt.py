"""`stopnet adapt`."""

from argparse import Namespace

from stopnet.commands.compare import read_marks, refuse_if_skipped
from stopnet.experiments.adapt import adapt
from stopnet.marks.compare import agreement_table
from stopnet.measuring.models import load_models
from stopnet.model.storage import FILE_NAME, load_model, save_model
from stopnet.report.page import print_table
from stopnet.runtime.devices import choose_device
from stopnet.runtime.errors import require
from stopnet.runtime.files import write_json
from stopnet.runtime.progress import say
from stopnet.training.recipes.adaptation import AdaptationRecipe
from stopnet.training.runtime import Runtime

_NAMES = {"nothing": "before", "timing": "shifted", "network": "trained"}
_OUTCOMES = {
    "nothing": "Adapting did not clearly help throughout, so the saved detector measures as it did before.",
    "timing": "The saved detector is the shifted one: its times are moved to where you put your marks.",
    "network": "The saved detector is the trained one.",
}


def run(arguments: Namespace) -> None:
    output = arguments.output
    require(output.is_dir() or not output.exists(), f"{output}: is a file, and the output is a folder.")
    runtime = Runtime(str(choose_device(arguments.device)), seed=arguments.seed)
    models = load_models(arguments.model, runtime.device)
    if (output / FILE_NAME).exists():
        earlier = load_model(output)
        was_adapted = "adapted" in earlier.settings or "convention" in earlier.settings
        replaceable = was_adapted and earlier.version != models.landmarks.version
        require(replaceable, f"{output}: holds a model that would be lost. Choose another folder.")
    marked = read_marks(arguments, models, with_accepted=True)
    detector, summary = adapt(marked, models, AdaptationRecipe(), runtime)
    save_model(detector, output / FILE_NAME)
    write_json(output / "metrics.json", summary)
    for warning in summary["warnings"]:
        say(warning)
    folds = marked.naming.plural if summary["folds_by"] == "speakers" else "parts of the marks"
    title = f"Percent within each tolerance, cross-validated by {folds}. {marked.naming.caveat}".strip()
    print_table(agreement_table(title, {_NAMES[method]: figures for method, figures in summary["tried"].items()}))
    print(_OUTCOMES[summary["changed"]])
    print(f"To use it: stopnet annotate PATH -o DIR --model {output}")
    refuse_if_skipped(marked)
