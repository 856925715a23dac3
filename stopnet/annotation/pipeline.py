"""Annotating many recordings, one at a time."""

from collections import Counter
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import torch

from stopnet.annotation.measure import Row, columns, measure
from stopnet.annotation.models import Models, load_models
from stopnet.annotation.outputs import Outputs, annotated_grid
from stopnet.annotation.recordings import Recording, find_recordings, read_labels
from stopnet.corpus.aligned import Layout
from stopnet.corpus.audio import Audio, band_notice
from stopnet.corpus.phones import UNKNOWN, PhoneSet, guess_phones, load_phones
from stopnet.corpus.utterance import SAMPLE_RATE
from stopnet.errors import SkippedFiles, StopnetError, require
from stopnet.features.segments import scan
from stopnet.files import write_csv
from stopnet.landmarks.detector import Track
from stopnet.progress import say, track

Location = str | PathLike[str]


def _annotate_one(
    recording: Recording,
    layout: Layout,
    phones: PhoneSet | None,
    models: Models,
    outputs: Outputs | None,
    features: bool,
    plot: bool,
    unknown: Counter[str],
) -> list[Row]:
    audio = Audio(recording.audio, layout.channel)
    labels = read_labels(
        recording, layout, audio.length, outputs.marked(recording, layout.marks) if outputs and layout.marks else None
    )
    if notice := band_notice(recording.audio, audio.rate):
        say(notice)
    phones, detected = phones or guess_phones(labels.utterances.values()), Track(models.landmarks, audio)
    unknown.update(
        label for own in labels.utterances.values() for _, _, label in own.phones if phones[label] == UNKNOWN
    )
    by_owner = {
        owner: measure(audio, detected, own, phones, models, bool(layout.marks), features)
        for owner, own in labels.utterances.items()
    }
    rows = sorted((row for own in by_owner.values() for row in own), key=lambda row: row["start"])
    if outputs:
        model = models.frames
        chunks = [
            chunk.cpu() for chunk in scan(model, audio.centred, audio.length, model.device, "Articulatory features")
        ]
        logits = torch.cat(chunks) if chunks else torch.zeros(0, sum(model.classes))
        outputs.write_grid(recording, annotated_grid(labels, by_owner, model, logits, audio.length / SAMPLE_RATE))
        outputs.write_frames(recording, model, logits)
        if plot:
            from stopnet.annotation.plot import PAGE, draw  # matplotlib is slow to import

            for page, first in enumerate(track(range(0, audio.length, PAGE), "Drawing"), 1):
                path = outputs.path(recording, f".plot{f'-{page:03}' * (audio.length > PAGE)}.png")
                draw(path, str(recording.name), audio, first, rows, model, logits)
    return rows


def annotate(
    paths: Iterable[Location],
    output: Location | None = None,
    models: Iterable[Location] = (),
    tier: str | None = None,
    marks: str | None = None,
    phones: str | None = None,
    speaker_pattern: str | None = None,
    channel: int | None = None,
    features: bool = False,
    plot: bool = False,
) -> list[Row]:
    """Finish every recording that can be read, and then raise `SkippedFiles` if some could not."""
    require(output or not plot, "Plots need an output folder.")
    layout, phone_set = Layout(tier, marks, speaker_pattern, channel), load_phones(str(phones)) if phones else None
    recordings, loaded = (
        find_recordings(map(Path, paths)),
        load_models([models] if isinstance(models, str | PathLike) else models),
    )
    outputs = Outputs(Path(output), recordings) if output else None
    rows: list[Row] = []
    problems, unknown = [], Counter[str]()
    for recording in track(recordings, "Annotating"):
        try:
            rows += _annotate_one(recording, layout, phone_set, loaded, outputs, features, plot, unknown)
        except (StopnetError, OSError) as error:
            problems.append(
                f"{error.filename or recording.audio}: {error.strerror}." if isinstance(error, OSError) else str(error)
            )
            say(f"Skipped {problems[-1]}")
    if unknown:
        names = " ".join(label for label, _ in unknown.most_common(10))
        say(f"{unknown.total():,} labels are not in the phone set, so none counts as a stop: {names}. See --phones.")
    if outputs and (len(problems) < len(recordings) or not (outputs.directory / "stops.csv").exists()):
        write_csv(outputs.directory / "stops.csv", columns(loaded, features), (row.values() for row in rows))
    if problems:
        raise SkippedFiles(
            f"{len(problems)} of {len(recordings)} recording(s) were skipped. The first was {problems[0]}", rows
        )
    return rows
