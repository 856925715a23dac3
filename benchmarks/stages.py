"""Each stage of `stopnet annotate` on hours of labelled speech, beside the same stage at another git revision.

The row `outside_workers` is the processor time of the main process, beyond its imports. No number of cores, and no GPU,
shortens that. The other rows are elapsed times.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import soundfile
import torch
from annotation import ROOT, check_out, hidden_gpus, in_seconds
from timing import Row, Timing

from stopnet.audio.audio import read_audio
from stopnet.audio.units import SAMPLE_RATE
from stopnet.corpus.source import Corpus
from stopnet.labels.textgrid import TextGrid, interval_tier, write_textgrid
from stopnet.runtime.errors import require

FILE_SECONDS = 12
STAGES = {
    "find": "finding",
    "open_study": "registering",
    "plan_study": "reading_labels",
    "carry_out": "measuring",
    "merge": "merging",
}
_TIMED_COMMAND = """
import json, sys, time
from pathlib import Path
import stopnet.commands.annotate
from stopnet.commands import main
from stopnet.study import annotator

def timed(name, stage):
    def run(*arguments, **keywords):
        started = time.perf_counter()
        value = stage(*arguments, **keywords)
        seconds[name] = time.perf_counter() - started
        return value
    return run

seconds = {}
for name in sys.argv[2].split():
    setattr(annotator, name, timed(name, getattr(annotator, name)))
started = time.process_time()
main(sys.argv[3:])
Path(sys.argv[1]).write_text(json.dumps(seconds | {"outside_workers": time.process_time() - started}))
"""


def write_labelled(corpus: Corpus, folder: Path, count: int) -> None:
    """Write so many files of sentences end to end, with TextGrids. Each has its own level, or it would be a copy."""
    sentences = itertools.cycle([(utterance, read_audio(utterance.path)) for utterance in corpus.utterances])
    for number in range(count):
        samples = torch.zeros(FILE_SECONDS * SAMPLE_RATE)
        tiers = {"words": [], "phones": []}
        start = 0
        while start < len(samples):
            utterance, audio = next(sentences)
            length = min(len(audio), len(samples) - start)
            samples[start : start + length] = audio[:length]
            for name, entries in tiers.items():
                entries += in_seconds([each for each in getattr(utterance, name) if each.end <= length], -start)
            start += length
        path = folder / f"speaker{number % 100}" / f"{number}.flac"
        grid = tuple(interval_tier(name, 0, FILE_SECONDS, entries) for name, entries in tiers.items())
        write_textgrid(path.with_suffix(".TextGrid"), TextGrid(0, FILE_SECONDS, grid))
        soundfile.write(path, samples.clamp(-1, 1).numpy() * (1 - number / count / 2), SAMPLE_RATE)


def time_stages(code: Path, recordings: Path, device: torch.device) -> tuple[dict[str, float], int]:
    """Return the seconds of each stage for the package in the folder `code`, and the number of stops."""
    output = Path(tempfile.mkdtemp(dir=recordings.parent))
    arguments = [output / "seconds.json", " ".join(STAGES), "annotate", recordings, "-o", output / "results"]
    command = [sys.executable, "-c", _TIMED_COMMAND, *arguments, "--no-frames"]
    subprocess.run(command, cwd=code, env=os.environ | hidden_gpus(device), stdout=subprocess.DEVNULL, check=True)
    stops = (output / "results" / "stops.csv").read_bytes().count(b"\n") - 1
    return json.loads((output / "seconds.json").read_text("utf-8")), stops


def stage_rows(corpus: Corpus, count: int, revision: str, device: torch.device) -> dict[str, Row]:
    with tempfile.TemporaryDirectory() as scratch:
        recordings = Path(scratch, "recordings")
        write_labelled(corpus, recordings, count)
        check_out(revision, Path(scratch, "earlier"))
        ours, stops = time_stages(ROOT, recordings, device)
        peer, peers_stops = time_stages(Path(scratch, "earlier"), recordings, device)
    require(stops == peers_stops, f"The two revisions found {stops:,} and {peers_stops:,} stops.")
    return {
        STAGES.get(name, name): Row(
            Timing(None, ours[name], 0, 1), Timing(None, peer[name], 0, 1), None, f"{stops:,} stops"
        )
        for name in ours
    }
