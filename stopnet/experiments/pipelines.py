"""Each kind of experiment by name."""

from stopnet.errors import require
from stopnet.experiments import bundle, frame_studies, frames, landmarks, stop_studies, stops
from stopnet.experiments.outcome import Outcome
from stopnet.experiments.settings import Settings

PIPELINES = {
    "stops": stops.run,
    "frames": frames.run,
    "landmarks": landmarks.run,
    "stop_studies": stop_studies.run,
    "stop_counts": stop_studies.count,
    "frame_studies": frame_studies.run,
    "bundle": bundle.run,
}


def run(settings: Settings) -> Outcome:
    require(settings.kind in PIPELINES, f"kind must be one of {', '.join(PIPELINES)}.")
    corpus = settings.corpus.read()
    outcome = PIPELINES[settings.kind](settings, corpus)
    outcome.unknown_labels = corpus.unknown_labels
    return outcome
