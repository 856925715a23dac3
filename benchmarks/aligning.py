"""Score the aligner on the corpora in `$STOPNET_DATA`. Every figure is a percentage with its count.

VoxAngeles is scored in folds, by `python train.py experiment=aligner`.
"""

import argparse
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from bundled import as_scores
from sessions import HABITS, Said, splice

import stopnet
from stopnet.corpus.audio import read_audio
from stopnet.corpus.source import Source
from stopnet.corpus.textgrid import read_textgrid
from stopnet.corpus.utterance import MS, SAMPLE_RATE
from stopnet.experiments.bundle.aligner_scoring import spoken, transcription
from stopnet.files import write_csv
from stopnet.grouping import grouped
from stopnet.report.page import print_table
from stopnet.report.scores import accuracy_table

PARTS = ("aberystwyth", "english_sessions", "czech_sessions")
SAME_BURST = 0.05  # seconds
SESSION_ITEMS = 40


class Voice(NamedTuple):
    """One speaker's `clips` of each word, the `phones` of any that a list should give, and their `language`."""

    clips: dict[str, list[np.ndarray]]
    phones: dict[str, str]
    language: str | None


def aberystwyth(folders: list[Path], annotator: stopnet.Annotator) -> dict[str, list[bool]]:
    """A mark is right if the stop at its burst has its phone, and a release within 10 ms of its length."""
    summary = annotator.run(folders, language="en")
    by_file = grouped(summary.rows, lambda row: row["file"])
    hits = defaultdict(list)
    for path in sorted(path for folder in folders for path in folder.glob("*.flac")):
        rows = [row for row in by_file[str(path)] if row["release_ms"] is not None]
        for start, end, label in read_textgrid(path.with_suffix(".TextGrid")).tiers[0].entries:
            if label:
                near = [row for row in rows if abs(row["burst"] - start) <= SAME_BURST]
                same = [row for row in near if row["phone"].replace("ɡ", "g") == label.split()[-1]]
                hits["right_phone"].append(bool(same))
                hits["and_10ms"].append(any(abs(row["release_ms"] - 1000 * (end - start)) <= 10 for row in same))
    return hits


def at_one_level(samples: np.ndarray) -> np.ndarray:
    return 0.3 * samples / np.abs(samples).max()


def english_voice(folder: Path) -> Voice:
    clips = grouped(sorted(folder.glob("*.flac")), lambda path: path.with_suffix(".txt").read_text("utf-8").strip())
    words = [word for word in sorted(clips) if "pause" not in word]  # a few texts have a note joined to their word
    words = np.random.default_rng(0).permutation(words).tolist()
    return Voice({word: [at_one_level(read_audio(path).numpy()) for path in clips[word]] for word in words}, {}, "en")


def czech_voices(folder: Path) -> Iterator[Voice]:
    """Its one voice, with a few words at a time. Each is cut close, since the clips have long silences."""
    utterances = Source("textgrid", str(folder)).read().utterances
    for first in range(0, len(utterances) - SESSION_ITEMS, SESSION_ITEMS):
        voice = Voice({}, {}, None)
        for each in utterances[first : first + SESSION_ITEMS]:
            word = transcription(each).replace(" ", "")
            samples = read_audio(each.path)[max(spoken(each)[0].start - 30 * MS, 0) : spoken(each)[-1].end]
            voice.clips[word] = [at_one_level(samples.numpy())]
            voice.phones[word] = transcription(each)
        yield voice


def spliced_sessions(voice: Voice, talk: list[np.ndarray], seed: int) -> Iterator[tuple[str, np.ndarray, list[Said]]]:
    """The voice's first two words stand for a carrier phrase, and the rest are the list."""
    before, after, *words = voice.clips
    for name, habits in HABITS.items():
        carrier = [voice.clips[before][0], voice.clips[after][0]]
        yield name, *splice({word: voice.clips[word] for word in words}, carrier, talk, habits, seed)


def read_talk(data: Path) -> list[np.ndarray]:
    paths = sorted((data / "librispeech" / "19").glob("*.opus"))[:8]
    return [at_one_level(read_audio(path)[: 5 * SAMPLE_RATE].numpy()) for path in paths]


def write_list(path: Path, voice: Voice) -> None:
    write_csv(path, ["word", "phones"], [(word, voice.phones.get(word, "")) for word in list(voice.clips)[2:]])


def word_at(said: list[Said], time: float) -> str | None:
    return next((each.word for each in said if each.start - SAME_BURST <= time <= each.end + SAME_BURST), None)


def sessions(voices: Iterable[Voice], talk: list[np.ndarray], annotator: stopnet.Annotator, scratch: Path) -> dict:
    """An item is found if the aligned tier has its word where it was said."""
    hits = defaultdict(list)
    for seed, voice in enumerate(voices):
        write_list(scratch / "list.csv", voice)
        for name, samples, said in spliced_sessions(voice, talk, seed):
            output = scratch / f"{seed} {name}"
            soundfile.write(scratch / "session.wav", samples, SAMPLE_RATE)
            options = {"words": scratch / "list.csv", "language": voice.language, "target": "listed", "frames": False}
            if HABITS[name].is_carrier_named:
                options |= {"carrier": " _ ".join(list(voice.clips)[:2]), "language": voice.language or "ipa"}
            rows = annotator.annotate(scratch / "session.wav", output=output, **options)
            words = read_textgrid(output / "session.TextGrid").tiers[0].entries
            for each in said:
                is_found = any(word == each.word and each.start < (a + b) / 2 < each.end for a, b, word in words)
                hits["items_found"].append(is_found)
                hits[f"items_found, {name}"].append(is_found)
            hits["rows_ok"] += [row["status"] == "ok" for row in rows if row["vot_ms"] is not None]
            trusted = [row for row in rows if row["status"] == "ok"]
            are_wrong = [row["word"] != word_at(said, row["burst"]) for row in trusted]
            hits["ok_rows_on_the_wrong_word"] += are_wrong
            hits[f"ok_rows_on_the_wrong_word, {name}"] += are_wrong
    return dict(sorted(hits.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    arguments = parser.parse_args()
    data = Path(os.environ["STOPNET_DATA"])
    annotator = stopnet.Annotator(device="cpu")
    speakers = sorted((data / "aberystwyth").iterdir())
    talk = read_talk(data)

    with tempfile.TemporaryDirectory() as scratch:
        work = {
            "aberystwyth": lambda: aberystwyth(speakers, annotator),
            "english_sessions": lambda: sessions(map(english_voice, speakers), talk, annotator, Path(scratch, "en")),
            "czech_sessions": lambda: sessions(czech_voices(data / "czech"), talk, annotator, Path(scratch, "cs")),
        }
        for part in arguments.only:
            print_table(accuracy_table(part, as_scores(work[part]()), "count"))


if __name__ == "__main__":
    main()
