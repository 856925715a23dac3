"""`stopnet annotate` as a whole command, beside the same command at another git revision."""

import csv
import io
import itertools
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import soundfile
import torch
from timing import Row, Timing, check, median_of

from stopnet.audio.audio import read_audio
from stopnet.audio.units import SAMPLE_RATE
from stopnet.corpus.reading import by_recording
from stopnet.corpus.source import Corpus
from stopnet.labels.textgrid import TextGrid, interval_tier, write_textgrid
from stopnet.phonetics.utterance import Interval
from stopnet.runtime.errors import require

ROOT = Path(__file__).parents[1]
PADDING = SAMPLE_RATE // 10  # of silence on each side of a word
BUDGET = 60.0  # seconds, after which neither side runs again
_CPU = torch.device("cpu")
Rows = list[dict[str, str]]


def write_long(corpus: Corpus, folder: Path, minutes: int) -> None:
    """One recording without labels."""
    folder.mkdir(parents=True)
    with soundfile.SoundFile(folder / "long.wav", "w", SAMPLE_RATE, 1) as file:
        for utterance in itertools.cycle(corpus.utterances):
            if not (remaining := 60 * minutes * SAMPLE_RATE - file.frames):
                return
            file.write(read_audio(utterance.path)[:remaining].clamp(-1, 1).numpy())


def _words(corpus: Corpus) -> Iterator[tuple[str, torch.Tensor, TextGrid]]:
    """The speaker, the audio and the labels of each word that has a stop."""
    for audio, run in by_recording(corpus.utterances, "Cutting words"):
        utterance = corpus.utterances[run][0]
        for word in utterance.words:
            phones = [phone for phone in utterance.phones if word.start <= phone.start and phone.end <= word.end]
            if not any(corpus.phones[phone.label].kind == "stop" for phone in phones):
                continue
            samples = torch.nn.functional.pad(audio.read(word.start, word.end), (PADDING, PADDING))
            duration = len(samples) / SAMPLE_RATE
            tiers = [
                interval_tier(name, 0, duration, in_seconds(intervals, word.start - PADDING))
                for name, intervals in (("words", [word]), ("phones", phones))
            ]
            yield utterance.speaker, samples.clamp(-1, 1), TextGrid(0, duration, tuple(tiers))


def in_seconds(intervals: Sequence[Interval], origin: int) -> list[tuple[float, float, str]]:
    return [((start - origin) / SAMPLE_RATE, (end - origin) / SAMPLE_RATE, label) for start, end, label in intervals]


def write_short(corpus: Corpus, folder: Path, count: int) -> None:
    """So many files of one word each, with TextGrids. Each has its own level, since copies would be measured once."""
    for number, (speaker, samples, grid) in enumerate(itertools.islice(itertools.cycle(_words(corpus)), count)):
        path = folder / speaker / f"{number}.wav"
        write_textgrid(path.with_suffix(".TextGrid"), grid)
        soundfile.write(path, samples.numpy() * (1 - number / count / 2), SAMPLE_RATE)


def check_out(revision: str, folder: Path) -> None:
    archive = subprocess.run(["git", "archive", revision, "stopnet", "conf"], cwd=ROOT, capture_output=True)
    require(not archive.returncode, f"--revision {revision}: {archive.stderr.decode().strip()}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")


def run_command(code: Path, arguments: Sequence[str | Path], table: Path, environment: dict[str, str]) -> Timing:
    """Run the package in the folder `code` in a new process. The result is the rows of the `table` that it writes."""
    command = [sys.executable, "-m", "stopnet", *arguments]
    started = time.perf_counter()
    with subprocess.Popen(command, cwd=code, env=os.environ | environment, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    require(status == 0, f"stopnet {arguments[0]} failed in {code}.")
    with table.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    return Timing(rows, seconds, usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10), 1)


def hidden_gpus(device: torch.device) -> dict[str, str]:
    return {"CUDA_VISIBLE_DEVICES": ""} if device.type == "cpu" else {}


def in_turns(ours: Callable[[], Timing], peer: Callable[[], Timing]) -> tuple[Timing, Timing]:
    """The median of each side."""
    our_runs = []
    peers_runs: list[Timing] = []
    while sum(run.seconds for run in peers_runs) < BUDGET:
        our_runs.append(ours())
        peers_runs.append(peer())
    return median_of(our_runs), median_of(peers_runs)


def annotate(code: Path, recordings: Path, device: torch.device, *options: str | Path) -> Timing:
    """Into a new folder."""
    output = Path(tempfile.mkdtemp(dir=recordings.parent))  # just after many files are deleted, new ones come slowly
    arguments = ["annotate", recordings, "-o", output, *options]
    return run_command(code, arguments, output / "stops.csv", hidden_gpus(device))


def _milliseconds(row: dict[str, str]) -> tuple[int, int]:
    return round(1000 * float(row["burst"] or 0)), round(float(row["vot_ms"] or 0))


def _unlike_share(first: Rows, second: Rows) -> float:
    """The percentage of stops that the other table lacks, with the same place and a burst and VOT within 2 ms."""
    known = {(row["file"], row["place"], *_milliseconds(row)) for row in second}
    found = 0
    for row in first:
        near = itertools.product(*(range(time - 2, time + 3) for time in _milliseconds(row)))
        found += any((row["file"], row["place"], *times) in known for times in near)
    return 100 * (1 - found / max(len(first), len(second)))


def annotation_row(name: str, corpus: Corpus, size: int, revision: str, device: torch.device) -> dict[str, Row]:
    """`annotate_long` for a `size` in minutes, or `annotate_short` for one in files. The two sides take turns."""
    with tempfile.TemporaryDirectory() as scratch:
        recordings = Path(scratch, "recordings")
        (write_long if name == "annotate_long" else write_short)(corpus, recordings, size)
        earlier = Path(scratch, "earlier")
        check_out(revision, earlier)
        ours, peer = in_turns(lambda: annotate(ROOT, recordings, device), lambda: annotate(earlier, recordings, device))
        counts = len(ours.result), len(peer.result)
        agreement = check(100 * abs(counts[0] / counts[1] - 1), 25, "counts of stops, in percent,")
        if device.type == "cuda":
            on_cpu = annotate(ROOT, recordings, _CPU).result
            agreement += "; " + check(_unlike_share(ours.result, on_cpu), 1, "rows on the CPU, in percent,")
    return {name: Row(ours, peer, None, f"{counts[0]:,} and {counts[1]:,} stops; {agreement}")}


def _on_one_core(recordings: Path) -> Timing:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        return annotate(ROOT, recordings, _CPU)
    finally:
        os.sched_setaffinity(0, cores)


def cores_row(corpus: Corpus, count: int) -> dict[str, Row]:
    """So many short files on all cores, and on one. Only Linux can hold a process to one."""
    require(sys.platform == "linux", "The row `cores` needs Linux.")
    with tempfile.TemporaryDirectory() as scratch:
        recordings = Path(scratch, "recordings")
        write_short(corpus, recordings, count)
        ours, peer = in_turns(lambda: annotate(ROOT, recordings, _CPU), lambda: _on_one_core(recordings))
    require(ours.result == peer.result, "The table depends on the number of cores.")
    return {"cores": Row(ours, peer, None, f"the same {len(ours.result):,} rows")}
