"""From one speaker's texts to their words, where it takes the lexicon to tell what a word is."""

import re
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from stopnet.alignment.lexicon import Lexicon, Word
from stopnet.labels.transcripts import HAN, written_words

_NUMBERED = re.compile(r"(?P<word>[^\s\d]*[^\s\d_.#(-])[ _.#(-]*[0-9]{1,3}\)?")
_CHARACTER = re.compile(f"[{HAN}]")
_UNSPACED = re.compile(
    f"[{HAN}\u3040-\u30ff\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]"
)  # kana, Thai, Lao, Burmese, Khmer
_USUAL_LETTERS = 6  # that words have at most on average, where a Chinese character counts as two
_LONGEST_ENTRY = 24  # characters of a word that is sought in a run without spaces
_SHOWN = 30  # characters of a run that a notice quotes


class Wording(NamedTuple):
    """The `words` of each text, and `notices` of how they were read."""

    words: list[tuple[Word, ...]]
    notices: list[str]


def _without_numbers(path: Path, labels: Sequence[str], lexicon: Lexicon) -> tuple[Sequence[str], list[str]]:
    """Take the numbers of repetitions off a tier that mostly has labels such as `back1`, and say so."""
    matches = [match for label in labels if (match := _NUMBERED.fullmatch(label)) and not lexicon.has(label)]
    if 2 * len(matches) <= len(labels):
        return labels, []
    start = f"{path}: its words end in digits, as {matches[0][0]!r} does."
    if lexicon.reads_tones and not any(lexicon.has(match["word"]) for match in matches):
        return labels, [f"{start} They were read as tones. If they count repetitions, remove them."]
    plain = {match[0]: match["word"] for match in matches}
    return [plain.get(label, label) for label in labels], [f"{start} They were taken for numbering, and left out."]


def _split_run(run: str, lexicon: Lexicon) -> Iterator[str]:
    """Yield the longest words that the lexicon has, from left to right. Any other Chinese character is a word."""
    unknown = ""
    start = 0
    while start < len(run):
        candidates = (run[start:end] for end in range(min(start + _LONGEST_ENTRY, len(run)), start, -1))
        word = next(filter(lexicon.has, candidates), run[start] if _CHARACTER.match(run[start]) else "")
        if word and _UNSPACED.search(word):
            yield from filter(None, (unknown, word))
            unknown = ""
            start += len(word)
        else:
            unknown += run[start]
            start += 1
    if unknown:
        yield unknown


def _letters(run: str) -> int:
    return sum(map(str.isalpha, run)) + len(_CHARACTER.findall(run))


def _with_runs_split(path: Path, texts: list[list[str]], lexicon: Lexicon) -> tuple[list[list[str]], list[str]]:
    """Split what is written without spaces, as Chinese is, if it is too long for words or cannot be pronounced."""
    runs = [word for words in texts for word in words if _UNSPACED.search(word)]
    lacks_spaces = bool(runs) and statistics.fmean(map(_letters, runs)) > _USUAL_LETTERS
    unknown = (run for run in dict.fromkeys(runs) if not lexicon.has(run))
    parts = {run: list(_split_run(run, lexicon)) for run in unknown if lacks_spaces or not lexicon[run].pronunciations}
    doubtful = [run for run in parts if lacks_spaces or len(parts[run]) > 1]
    notices = [
        f"{path}: {run[:_SHOWN]!r} has no spaces, so its words and their stops' word_position are guessed. "
        "Put spaces between the words."
        for run in doubtful[:1]
    ]
    return [[part for word in words for part in parts.get(word, [word])] for words in texts], notices


def _spelled(text: str, lexicon: Lexicon) -> list[str]:
    return [marked if lexicon.keeps_marks(marked) else word for word, marked in written_words(text)]


def read_wording(path: Path, labels: Sequence[str], lexicon: Lexicon) -> Wording:
    """Return the words of each of one speaker's `labels`, which were read from `path`. A transcript is one label."""
    labels, of_numbers = _without_numbers(path, labels, lexicon)
    texts, of_spaces = _with_runs_split(path, [_spelled(label, lexicon) for label in labels], lexicon)
    words = [tuple(lexicon[word] for word in text) for text in texts]
    of_the_dictionary = lexicon.faults(word for text in words for word in text)
    return Wording(words, [*of_numbers, *of_spaces, *of_the_dictionary])
