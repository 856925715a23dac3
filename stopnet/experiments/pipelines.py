"""Each kind of experiment by name."""

from dataclasses import replace

import torch

from stopnet.alignment.corpora import read_corpus
from stopnet.experiments.bundle import aligner, build, places
from stopnet.experiments.frames import classify as classify_frames
from stopnet.experiments.frames import studies as frame_studies
from stopnet.experiments.landmarks import compare, marked
from stopnet.experiments.outcome import Outcome
from stopnet.experiments.settings import Settings
from stopnet.experiments.stops import classify as classify_stops
from stopnet.experiments.stops import counts
from stopnet.experiments.stops import studies as stop_studies
from stopnet.experiments.stops.within_speakers import marked_within_speakers
from stopnet.runtime.errors import require
from stopnet.training.history import read_history

PIPELINES = {
    "stops": classify_stops.run,
    "frames": classify_frames.run,
    "landmarks": compare.run,
    "marked_landmarks": marked.run,
    "stop_studies": stop_studies.run,
    "stop_durations": stop_studies.run_durations,
    "stop_images": stop_studies.run_images,
    "stop_counts": counts.run,
    "frame_studies": frame_studies.run,
    "bundle": build.run,
    "aligner": aligner.run,
    "places": places.run,
}


def run(settings: Settings) -> Outcome:
    require(settings.kind in PIPELINES, f"kind must be one of {', '.join(PIPELINES)}.")
    is_within_speakers = settings.protocol.is_within_speakers
    require(settings.kind == "stops" or not is_within_speakers, "protocol=words is only for classifying stops.")
    torch.manual_seed(settings.runtime.seed)
    corpus = read_corpus(settings.corpus, settings.runtime.device)
    outcome = PIPELINES[settings.kind](settings, corpus)
    outcome = marked_within_speakers(outcome) if is_within_speakers else outcome
    histories = {name: history for name, folder in settings.runtime.logs.items() if (history := read_history(folder))}
    return replace(outcome, unknown_labels=corpus.unknown_labels, histories=histories)
