"""Score the aligner on the corpora in `$STOPNET_DATA`. Every figure is a percentage with its count.

VoxAngeles is scored in folds, by `python train.py experiment=aligner`.
"""

import argparse
import itertools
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
from transcripts import exact_transcripts, partial_transcripts

import stopnet
from stopnet.audio.audio import read_audio
from stopnet.audio.units import MS, SAMPLE_RATE
from stopnet.corpus.source import Source
from stopnet.experiments.bundle.aligner_scoring import Hits, spoken, transcription
from stopnet.labels.textgrid import read_textgrid
from stopnet.report.page import print_table
from stopnet.report.scores import accuracy_table
from stopnet.runtime.files import write_csv
from stopnet.runtime.grouping import grouped

PARTS = (
    *("exact_transcripts", "partial_transcripts", "aberystwyth", "english_sessions", "czech_sessions"),
    *("english_fillers", "czech_fillers", "spoken_carriers", "prompts"),
)
SAME_BURST = 0.05  # seconds
SESSION_ITEMS = 40
PROMPTED_ITEMS = 16
PROMPT_DROPS = (0, 5, 10)  # dB
HALVES = {"tuning": slice(0, None, 2), "held-out": slice(1, None, 2)}  # of the voices of spliced sessions
BEFORE_THE_ITEM = ("now", "move", "the")


class Voice(NamedTuple):
    """One speaker's `clips` of each word, the `phones` of any that a list should give, and their `language`."""

    clips: dict[str, list[np.ndarray]]
    phones: dict[str, str]
    language: str | None


class Session(NamedTuple):
    """A recording, and what was `said` in it. The user gives the rest: `items` has each word's phones, or none."""

    name: str
    samples: np.ndarray
    said: list[Said]
    items: dict[str, str]
    language: str | None
    carrier: str | None = None


def aberystwyth(folders: list[Path], annotator: stopnet.Annotator) -> Hits:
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


def spliced_sessions(voices: Iterable[Voice], talk: list[np.ndarray], half: str) -> Iterator[Session]:
    """A voice's first two words stand for a carrier phrase, and the rest are the list."""
    for seed, voice in list(enumerate(voices))[HALVES[half]]:
        before, after, *words = voice.clips
        carrier = [voice.clips[before][0], voice.clips[after][0]]
        items = {word: voice.phones.get(word, "") for word in words}
        for name, habits in HABITS.items():
            samples, said = splice({word: voice.clips[word] for word in words}, carrier, talk, habits, seed)
            if habits.is_carrier_named:
                yield Session(name, samples, said, items, voice.language or "ipa", f"{before} _ {after}")
            else:
                yield Session(name, samples, said, items, voice.language)


def with_fillers(sessions: Iterable[Session]) -> Iterator[Session]:
    """Yield each session with a list that has only every other word, so that the rest are fillers."""
    for session in sessions:
        items = dict(list(session.items.items())[::2])
        yield session._replace(items=items, said=[each for each in session.said if each.word in items])


def spoken_carriers(folder: Path) -> Iterator[Session]:
    """Each speaker's sentences, whole and shuffled. All say "Now move the _ above the" and then some other noun."""
    random = np.random.default_rng(0)
    utterances = Source("textgrid", str(folder)).read().utterances
    for own in grouped(utterances, lambda each: each.speaker).values():
        parts = []
        said = []
        for index in random.permutation(len(own)):
            words = [word for word in own[index].words if word.label.isupper()]  # pauses are in lower case
            start, end, label = words[len(BEFORE_THE_ITEM)]
            offset = sum(map(len, parts))
            said.append(Said((offset + start) / SAMPLE_RATE, (offset + end) / SAMPLE_RATE, label.lower()))
            parts += [read_audio(own[index].path).numpy(), 3e-4 * random.normal(size=SAMPLE_RATE // 2)]
        items = dict.fromkeys(sorted(each.word for each in said), "")
        yield Session("shuffled", np.concatenate(parts), said, items, "en-us")


def prompted_sessions(voices: list[Voice]) -> Iterator[Session]:
    """Yield sessions in which one voice says each word, and the next repeats it. Only the repeats count as said."""
    random = np.random.default_rng(0)
    for (prompter, speaker), drop in itertools.product(itertools.pairwise(voices), PROMPT_DROPS):
        words = [word for word in speaker.clips if word in prompter.clips][:PROMPTED_ITEMS]
        parts = []
        said = []
        for word in words:
            parts += [
                np.zeros(SAMPLE_RATE // 2),
                prompter.clips[word][0] / 10 ** (drop / 20),
                np.zeros(SAMPLE_RATE // 2),
            ]
            start = sum(map(len, parts)) / SAMPLE_RATE
            parts.append(speaker.clips[word][0])
            said.append(Said(start, start + len(parts[-1]) / SAMPLE_RATE, word))
        samples = np.concatenate([*parts, np.zeros(SAMPLE_RATE)])
        samples += 3e-4 * random.normal(size=len(samples))
        yield Session(f"prompts {drop} dB quieter", samples, said, dict.fromkeys(words, ""), "en")


def read_talk(data: Path) -> list[np.ndarray]:
    paths = sorted((data / "librispeech" / "19").glob("*.opus"))[:8]
    return [at_one_level(read_audio(path)[: 5 * SAMPLE_RATE].numpy()) for path in paths]


def word_at(said: list[Said], time: float) -> str | None:
    return next((each.word for each in said if each.start - SAME_BURST <= time <= each.end + SAME_BURST), None)


def score_session(session: Session, annotator: stopnet.Annotator, hits: Hits) -> None:
    """An item is found if the aligned tier has its word where it was said."""
    with tempfile.TemporaryDirectory() as scratch:
        audio, word_list, output = (Path(scratch, name) for name in ("session.wav", "list.csv", "results"))
        soundfile.write(audio, session.samples, SAMPLE_RATE)
        write_csv(word_list, ["word", "phones"], session.items.items())
        options = {"language": session.language, "carrier": session.carrier, "target": "listed", "frames": False}
        rows = annotator.annotate(audio, output=output, words=word_list, **options)
        words = read_textgrid(output / "session.TextGrid").tiers[0].entries
    are_found = [
        any(word == each.word and each.start < (start + end) / 2 < each.end for start, end, word in words)
        for each in session.said
    ]
    are_wrong = [row["word"] != word_at(session.said, row["burst"]) for row in rows if row["status"] == "ok"]
    for measure, own in (("items_found", are_found), ("ok_rows_on_the_wrong_word", are_wrong)):
        hits[measure] += own
        hits[f"{measure}, {session.name}"] += own
    hits["rows_ok"] += [row["status"] == "ok" for row in rows if row["vot_ms"] is not None]


def score_sessions(sessions: Iterable[Session], annotator: stopnet.Annotator) -> Hits:
    hits: Hits = defaultdict(list)
    for session in sessions:
        score_session(session, annotator, hits)
    return dict(sorted(hits.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--half", choices=HALVES, default="held-out", help="the voices of spliced sessions")
    arguments = parser.parse_args()
    data = Path(os.environ["STOPNET_DATA"])
    annotator = stopnet.Annotator(device="cpu")
    speakers = sorted((data / "aberystwyth").iterdir())
    talk = read_talk(data)

    def english() -> Iterator[Session]:
        return spliced_sessions(list(map(english_voice, speakers)), talk, arguments.half)

    def czech() -> Iterator[Session]:
        return spliced_sessions(list(czech_voices(data / "czech")), talk, arguments.half)

    work = {
        "exact_transcripts": exact_transcripts,
        "partial_transcripts": lambda: partial_transcripts(data / "librispeech", annotator),
        "prompts": lambda: score_sessions(prompted_sessions(list(map(english_voice, speakers))), annotator),
        "english_fillers": lambda: score_sessions(with_fillers(english()), annotator),
        "czech_fillers": lambda: score_sessions(with_fillers(czech()), annotator),
        "aberystwyth": lambda: aberystwyth(speakers, annotator),
        "english_sessions": lambda: score_sessions(english(), annotator),
        "czech_sessions": lambda: score_sessions(czech(), annotator),
        "spoken_carriers": lambda: score_sessions(spoken_carriers(data / "autovot"), annotator),
    }
    for part in arguments.only:
        print_table(accuracy_table(part, as_scores(work[part]()), "count"))


if __name__ == "__main__":
    main()
