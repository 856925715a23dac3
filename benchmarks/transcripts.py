"""Scoring the alignment of transcripts against the times of their words."""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import Path

import stopnet
from stopnet.audio.units import MS, SAMPLE_RATE
from stopnet.corpus.source import Source
from stopnet.corpus.timit import read_sample
from stopnet.experiments.bundle.aligner_scoring import Hits
from stopnet.labels.textgrid import read_textgrid
from stopnet.phonetics.utterance import Interval, Utterance
from stopnet.runtime.grouping import grouped

_NEAR = 20 * MS
_SAME_WORD = 50 * MS  # by which a burst may lie outside its word
_HALVES = {"the first half": 0, "the second half": 1}
_TENS = {"the first ten words": slice(10), "the last ten words": slice(-10, None)}


def _words(utterance: Utterance) -> list[Interval]:
    return [word for word in utterance.words if word.label]


def _save(folder: Path, utterances: Sequence[Utterance], texts: Sequence[Sequence[Interval]]) -> list[Path]:
    paths = [folder / f"{number}{each.path.suffix}" for number, each in enumerate(utterances)]
    for path, utterance, words in zip(paths, utterances, texts, strict=True):
        shutil.copy(utterance.path, path)
        path.with_suffix(".txt").write_text(" ".join(word.label for word in words), "utf-8")
    return paths


def exact_transcripts() -> Hits:
    """Align the sample's sentences. The aligner was trained on them, so this tests the search, and is no accuracy."""
    utterances = read_sample()
    hits: Hits = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        paths = _save(Path(scratch), utterances, list(map(_words, utterances)))
        stopnet.annotate(*paths, output=Path(scratch, "results"), language="en-us", frames=False)
        for path, utterance in zip(paths, utterances, strict=True):
            tier = read_textgrid(Path(scratch, "results", f"{path.stem}.TextGrid")).tiers[0]
            aligned = [(end * SAMPLE_RATE, label) for _, end, label in tier.entries if label]
            words = _words(utterance)
            matcher = SequenceMatcher(None, [word.label for word in words], [label for _, label in aligned], False)
            ends = {at + k: aligned[to + k][0] for at, to, size in matcher.get_matching_blocks() for k in range(size)}
            hits["words_dropped"] += [at not in ends for at in range(len(words))]
            hits["word_ends_20ms"] += [
                at in ends and abs(ends[at] - word.end) <= _NEAR for at, word in enumerate(words)
            ]
    return hits


def _is_in_its_word(row: dict, words: Sequence[Interval]) -> bool:
    burst = row["burst"] * SAMPLE_RATE
    return any(label == row["word"] and start - _SAME_WORD <= burst <= end + _SAME_WORD for start, end, label in words)


def partial_transcripts(folder: Path, annotator: stopnet.Annotator) -> Hits:
    """Give every third utterance only a part of its words, and count the ok rows that lie in another word."""
    utterances = [each for each in Source("textgrid", str(folder)).read().utterances[1::3] if len(_words(each)) > 10]
    said = list(map(_words, utterances))
    parts = {name: [words[part] for words in said] for name, part in _TENS.items()}
    for name, half in _HALVES.items():
        parts[name] = [(words[: len(words) // 2], words[len(words) // 2 :])[half] for words in said]
    hits: Hits = defaultdict(list)
    for name, texts in parts.items():
        with tempfile.TemporaryDirectory() as scratch:
            paths = _save(Path(scratch), utterances, texts)
            rows = grouped(annotator.run(paths, language="en-us").rows, lambda row: row["file"])
        for path, words in zip(paths, texts, strict=True):
            trusted = [row for row in rows[str(path)] if row["status"] == "ok"]
            hits[f"ok_rows_in_another_word, {name}"] += [not _is_in_its_word(row, words) for row in trusted]
    return hits
