"""`stopnet adapt`."""

from argparse import Namespace

from stopnet.commands.compare import read_marks, refuse_if_skipped
from stopnet.devices import choose_device
from stopnet.errors import require
from stopnet.experiments.adapt import adapt
from stopnet.files import write_json
from stopnet.marks.compare import agreement_table
from stopnet.measuring.models import load_models
from stopnet.model.storage import FILE_NAME, load_model, save_model
from stopnet.progress import say
from stopnet.report.page import print_table
from stopnet.training.recipes.adaptation import AdaptationRecipe
from stopnet.training.runtime import Runtime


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
    marked = read_marks(arguments)
    detector, summary = adapt(marked, models, AdaptationRecipe(), runtime)
    save_model(detector, output / FILE_NAME)
    write_json(output / "metrics.json", summary)
    for warning in summary["warnings"]:
        say(warning)
    title = f"Percent within each tolerance, cross-validated by {summary['folds_by']}"
    print_table(agreement_table(title, {name: summary[name] for name in ("before", "after")}))
    if not summary["adapted"]:
        print("Adapting did not help on these marks, so the saved detector has the weights that it began with.")
    print(f"To use it: stopnet annotate PATH -o DIR --model {output}")
    refuse_if_skipped(marked)
