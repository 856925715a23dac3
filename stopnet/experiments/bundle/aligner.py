"""The frame network that aligns: `pretrained`, trained further for the broad classes, and scored in folds.

Only the corpora whose labels people have corrected are scored, so they come in with tuning.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import torch

from stopnet.alignment.scores import ClassScores
from stopnet.corpus.reading import keeping_decoded
from stopnet.corpus.source import Corpus
from stopnet.evaluation.metrics import accuracy
from stopnet.experiments.bundle.aligner_scoring import Hits, score_aligner
from stopnet.experiments.bundle.parts import Part
from stopnet.experiments.outcome import Outcome
from stopnet.experiments.settings import Settings
from stopnet.model.model import Model
from stopnet.model.storage import load_bundled, save_model
from stopnet.report.scores import Scores, accuracy_table
from stopnet.runtime.errors import require
from stopnet.runtime.progress import track

ALIGNER_TITLE = "The aligner, on clips of speakers that it never heard"


def build_aligner(settings: Settings, parts: Sequence[Part], start: Model, output: Path) -> Scores:
    """Save it in the folder `output`."""
    recipe = settings.bundle_recipe()
    runtime = settings.runtime.within("aligner")
    ambience = recipe.read_noise()
    pretrained = recipe.pretrain_aligner(start, parts, ambience, runtime)
    scored = [part for part in parts if part.about.corrected]
    hits: Hits = defaultdict(list)
    for fold in track(sorted({fold for part in scored for fold in part.folds if fold is not None}), "Folds"):
        model = recipe.tune_aligner(pretrained, parts, fold, ambience, runtime.within(f"fold {fold}"))
        for part in scored:
            score_aligner(part.scored(fold), ClassScores(model), hits)
    final = recipe.tune_aligner(pretrained, parts, None, ambience, runtime.within("final"))
    save_model(final, output / "aligner.safetensors", half=True)
    return {task: {"aligner": accuracy(torch.tensor(own))} for task, own in hits.items()}


def run(settings: Settings, close: Corpus) -> Outcome:
    """Build the aligner alone, from the bundled `pretrained`."""
    recipe = settings.bundle_recipe()
    require(recipe.output and recipe.data, "experiment=aligner needs bundle.data=DIR and bundle.output=DIR.")
    with keeping_decoded():
        parts = recipe.read_parts(close, settings.landmarks.folds, settings.runtime.seed)
        scores = build_aligner(settings, parts, load_bundled("pretrained"), Path(recipe.output or "").expanduser())
    corpora = ", ".join(part.corpus.title for part in parts if part.about.corrected)
    return Outcome(corpora, f"{ALIGNER_TITLE}.", scores, [accuracy_table(ALIGNER_TITLE, scores, "count")])
