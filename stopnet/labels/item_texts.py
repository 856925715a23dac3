"""Telling what is spoken in the lines of a word list from their numbering, glosses and other notes."""

import itertools
import re

from stopnet.runtime.user_tables import UserTable, quoted

CALL_IT_WORD = "Call the column of the words `word`, in the table's first line."
_LETTER = r"[^\W\d_]"
# Punctuation shows that these are numbering: `1.`, `(1)`, `1a)`, `[1.2]`, `#1`, `b)` and `iv.`.
_NUMBERING = re.compile(
    r"[(\[（#]?(?:\d+\.)*(?P<number>\d{1,9})[a-z]?(?:[)\]）、．\t]|[.:](?!\d))|#\d+\s|\(?(?:[a-z]|[ivx]+)[.)]\s"
)
_BARE_NUMBER = re.compile(r"(?:\d+\.)*(?P<number>\d{1,9})[a-z]?(?:\s|[-–—_,;]+(?!\d))(?=.*\w)")
_SENTENCE_END = re.compile(r"[.!?。！？।؟…][\"'’”»]?$")
_COLUMNS = re.compile(rf"\w\W*\t\W*\w|\w[^\w\s]*[,;]+[\"']?{_LETTER}|{_LETTER}[^\w\s]*[,;]+\w")
_LOOSE_COLUMNS = re.compile(r"\w(?:[,;:]| )\s+\S")
_NOTE = re.compile(r"^[^(\[/]*\w[^\w(\[/]*(?:[(\[{（<=|→#]|\s/)\W*\w")
_GLOSS = re.compile(r"^[^'\"‘“„«`]*\w\W*\s(?:['\"‘“„«`].*['\"’”“»]$|[-–—]+\s+\S)")
_LOST_TEXT = re.compile(r"\?\?\?|^\?+$|\w\?+\w|^#[A-Z/0]+[?!]$|^#N/A$")


def _counts_up(numbers: list[int]) -> bool:
    """Say whether each of several numbers is one more than the last, or starts again at 1."""
    steps = list(itertools.pairwise(numbers))
    return len(set(numbers)) > 1 and all(later in (earlier + 1, 1) for earlier, later in steps)


def without_numbering(table: UserTable, texts: dict[int, str]) -> dict[int, str]:
    """Return the `texts`, which are by their lines' numbers, without the numbering at their starts.

    A bare number, as in `2 cats`, is numbering if most lines have a number and they count up. It is spoken if neither
    holds, and is refused if only one does.
    """
    marked = {line: match for line, text in texts.items() if (match := _NUMBERING.match(text))}
    bare = {line: match for line, text in texts.items() if line not in marked and (match := _BARE_NUMBER.match(text))}
    numbered = dict(sorted((marked | bare).items()))
    is_usual = 2 * len(numbered) > sum(map(bool, texts.values()))
    counts_up = _counts_up([int(match["number"]) for match in numbered.values() if match["number"]])
    if bare and is_usual != counts_up:
        line = min(bare)
        advice = "Delete the numbering, or put a full stop after it. Write a number that is spoken in letters."
        raise table.fault(line, f"starts with a number that may or may not be spoken: {quoted(texts[line])}. {advice}")
    numbering = numbered if counts_up else marked
    return {line: text[numbering[line].end() :].strip() if line in numbering else text for line, text in texts.items()}


def check_spoken(table: UserTable, texts: dict[int, str]) -> None:
    """Refuse the first of the `texts` that may hold more than what was said. A sentence may have any punctuation."""
    phrases = {line for line, text in texts.items() if not _SENTENCE_END.search(text)}
    loosely_parted = {line for line in phrases if _LOOSE_COLUMNS.search(texts[line])}
    has_loose_columns = not table.header and 2 * len(loosely_parted) > len(texts)
    for line, text in texts.items():
        if _COLUMNS.search(text) or (has_loose_columns and line in loosely_parted):
            raise table.fault(line, f"has several columns: {quoted(text)}. {CALL_IT_WORD}")
        if _LOST_TEXT.search(text):
            advice = "Type it again, and give the workbook itself in place of a CSV file."
            raise table.fault(line, f"has lost its text in a spreadsheet: {quoted(text)}. {advice}")
        if line in phrases and (_NOTE.search(text) or _GLOSS.search(text)):
            advice = "Put that in a column of its own, beside a column `word`. If it is spoken, delete its punctuation."
            raise table.fault(line, f"seems to have a gloss or a note: {quoted(text)}. {advice}")
