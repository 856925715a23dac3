"""`stopnet compare`."""

from argparse import Namespace
from pathlib import Path

from stopnet.experiments.comparing.comparison import compare_runs
from stopnet.experiments.comparing.finding import find_runs, is_run, is_sweep, names_runs
from stopnet.labels.options import LabelOptions, declared
from stopnet.marks.compare import Figures, agreement_table, compare
from stopnet.marks.raters import compare_raters, pairs_table
from stopnet.marks.reading import Marked, read_marked
from stopnet.measuring.models import Models, load_models
from stopnet.measuring.options import Options, checked
from stopnet.model.storage import FILE_NAME
from stopnet.report.page import Section, print_table
from stopnet.runtime.devices import choose_device
from stopnet.runtime.errors import require
from stopnet.runtime.progress import say
from stopnet.study.annotator import Annotator
from stopnet.study.corrections.ledger import RATINGS, other_ledgers
from stopnet.study.store.folder import Study
from stopnet.study.store.migration import is_results_folder


def read_marks(arguments: Namespace, models: Models, with_accepted: bool) -> Marked:
    choices = checked({name: getattr(arguments, name) for name in declared(LabelOptions)})
    return read_marked(arguments.paths, Options().updated(choices), models, with_accepted)


def refuse_if_skipped(marked: Marked) -> None:
    require(not marked.skipped, f"{len(marked.skipped)} recording(s) were skipped, as listed above.")


def _report(summary: Figures, table: Section, output: Path) -> None:
    for warning in summary["warnings"]:
        say(warning)
    print_table(table)
    print(f"Results are in {output}")


def _require_free(output: Path) -> None:
    taken = is_results_folder(output) or (output / FILE_NAME).exists() or is_run(output) or is_sweep(output)
    require(not taken, f"{output}: holds a study or a run, whose report would be lost. Choose another folder.")


def _compare_runs(arguments: Namespace) -> None:
    for name in ("model", *declared(LabelOptions)):
        flag = "--" + name.replace("_", "-")
        require(not getattr(arguments, name), f"{flag} is for recordings. Runs are compared by what they saved.")
    if arguments.output:
        _require_free(arguments.output)
    compare_runs(find_runs(arguments.paths), arguments.output)


def run(arguments: Namespace) -> None:
    if not arguments.marks and any(names_runs(path) and not is_results_folder(path) for path in arguments.paths):
        _compare_runs(arguments)
        return
    folder, *others = arguments.paths
    is_one_study = not others and is_results_folder(folder)
    require(arguments.output or is_one_study, "Give a folder for the results, with -o DIR.")
    output = arguments.output or folder / "agreement"
    _require_free(output)
    if is_one_study and ((folder / RATINGS).exists() or other_ledgers(folder, RATINGS)) and not arguments.marks:
        require(not arguments.model, "Raters are compared with the study's own results. Give --model to annotate.")
        Annotator(device=arguments.device).run([], output=folder, keep_rows=False)
        summary = compare_raters(Study(folder), output)
        _report(summary, pairs_table(summary), output)
        return
    models = load_models(arguments.model, choose_device(arguments.device))
    marked = read_marks(arguments, models, with_accepted=False)
    summary = compare(marked, models, output)
    _report(
        summary, agreement_table("Percent within each tolerance", {"all": summary, "ok rows": summary["ok"]}), output
    )
    refuse_if_skipped(marked)
