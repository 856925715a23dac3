"""Time `annotate` on one long recording with a transcript, and on one with a list, each beside its unlabelled run.

The first is running speech from `$STOPNET_DATA/librispeech`. The second is spliced from 500 of its words.
"""

import argparse
import itertools
import tempfile
from pathlib import Path

import numpy as np
import soundfile
import speech
import torch
from annotation import ROOT, annotate

from stopnet.audio.audio import read_audio
from stopnet.audio.units import SAMPLE_RATE
from stopnet.corpus.source import Corpus
from stopnet.report.page import Section, print_table

ITEMS = 500
SHORTEST_ITEM = 5  # letters


def write_passage(corpus: Corpus, path: Path, minutes: int) -> None:
    words = []
    with soundfile.SoundFile(path, "w", SAMPLE_RATE, 1) as file:
        for utterance in itertools.cycle(corpus.utterances):
            if file.frames >= 60 * minutes * SAMPLE_RATE:
                break
            file.write(read_audio(utterance.path).clamp(-1, 1).numpy())
            words += [word.label for word in utterance.words]
    path.with_suffix(".txt").write_text(" ".join(words), "utf-8")


def write_session(corpus: Corpus, path: Path, word_list: Path, minutes: int) -> None:
    """The list is read again and again, with half a second after each word."""
    clips: dict[str, np.ndarray] = {}
    for utterance in corpus.utterances:
        samples = read_audio(utterance.path).clamp(-1, 1).numpy()
        clips |= {label: samples[start:end] for start, end, label in utterance.words if len(label) >= SHORTEST_ITEM}
    items = list(clips)[:ITEMS]
    word_list.write_text("\n".join(items), "utf-8")
    random = np.random.default_rng(0)
    with soundfile.SoundFile(path, "w", SAMPLE_RATE, 1) as file:
        for item in itertools.takewhile(lambda _: file.frames < 60 * minutes * SAMPLE_RATE, itertools.cycle(items)):
            file.write(np.concatenate([clips[item], 3e-4 * random.normal(size=SAMPLE_RATE // 2)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=60)
    minutes = parser.parse_args().minutes
    corpus = speech.corpus()
    cpu = torch.device("cpu")
    table = []
    with tempfile.TemporaryDirectory() as scratch:
        passage, session, word_list = (Path(scratch, name) for name in ("passage.wav", "session.wav", "list.txt"))
        write_passage(corpus, passage, minutes)
        write_session(corpus, session, word_list, minutes)
        for name, audio, options in (("transcript", passage, []), ("list", session, ["--words", word_list])):
            alone = annotate(ROOT, audio, cpu)
            aligned = annotate(ROOT, audio, cpu, "--language", "en-us", *options)
            times = [f"{value:.3g}" for value in (aligned.seconds, alone.seconds, aligned.seconds / alone.seconds)]
            table.append([name, *times, aligned.megabytes, alone.megabytes, len(aligned.result), len(alone.result)])
    header = ["", "seconds", "unlabelled", "ratio", "MB", "unlabelled", "stops", "unlabelled"]
    print_table(Section(f"{minutes} minutes of {corpus.title}", "", header, table))


if __name__ == "__main__":
    main()
