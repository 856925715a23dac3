"""The rules against a corpus's own VOT marks: the paper's Table 3, for labels that do not mark closures."""

import itertools

from stopnet.audio.units import MS
from stopnet.corpus.source import Corpus
from stopnet.evaluation.metrics import accuracy
from stopnet.experiments.landmarks.locate import marked_landmarks
from stopnet.experiments.landmarks.reference import TOLERANCES
from stopnet.experiments.outcome import Outcome
from stopnet.experiments.settings import Settings
from stopnet.report.scores import accuracy_table
from stopnet.runtime.errors import require


def run(settings: Settings, corpus: Corpus) -> Outcome:
    require(corpus.has_marks, "Scoring the rules needs corpus.marks=TIER, and marks in that tier.")
    marks = marked_landmarks(corpus.stops)
    stops = corpus.stops
    wanted = marks.burst.new_tensor([not settings.tokens.objection(stop, corpus.phones) for stop in stops]).bool()
    wanted &= ~marks.burst.isnan()
    require(wanted.any(), f"No token in {corpus.title} has a mark.")
    found = settings.landmarks.by_rules(list(itertools.compress(stops, wanted.tolist())), settings.runtime.device)
    error = found - marks[wanted]
    scores = {
        f"{name}_{tolerance}ms": {"rules": accuracy(getattr(error, name).abs() <= tolerance * MS)}
        for name in ("burst", "voicing_onset")
        for tolerance in TOLERANCES
    }
    lead = f"The paper's rules inside the aligner's intervals of {corpus.title}, against its marks."
    return Outcome(corpus.title, lead, scores, [accuracy_table("Landmarks found", scores, "tokens")])
