"""`stopnet compare`."""

from argparse import Namespace

from stopnet.corpus.word_lists import MaterialNames
from stopnet.devices import choose_device
from stopnet.errors import require
from stopnet.marks.compare import agreement_table, compare
from stopnet.marks.reading import Marked, read_marked
from stopnet.measuring.models import Models, load_models
from stopnet.model.storage import FILE_NAME
from stopnet.progress import say
from stopnet.report.page import print_table
from stopnet.study.folder import is_results_folder
from stopnet.study.options import Options, checked

_LABEL_OPTIONS = ("tier", "word_tier", "marks", "mark_label", "phones", "speaker_pattern", "channel")


def read_marks(arguments: Namespace, models: Models) -> Marked:
    choices = checked({name: getattr(arguments, name) for name in (*_LABEL_OPTIONS, *MaterialNames._fields)})
    return read_marked(arguments.paths, Options().updated(choices), models)


def refuse_if_skipped(marked: Marked) -> None:
    require(not marked.skipped, f"{len(marked.skipped)} recording(s) were skipped, as listed above.")


def run(arguments: Namespace) -> None:
    output = arguments.output
    taken = is_results_folder(output) or (output / FILE_NAME).exists()
    require(not taken, f"{output}: holds a study or a run, whose report would be lost. Choose another folder.")
    models = load_models(arguments.model, choose_device(arguments.device))
    marked = read_marks(arguments, models)
    summary = compare(marked, models, output)
    for warning in summary["warnings"]:
        say(warning)
    print_table(agreement_table("Percent within each tolerance", {"all": summary, "ok rows": summary["ok"]}))
    print(f"Results are in {output}")
    refuse_if_skipped(marked)
