"""The kinds of label files by their suffixes, and what to do about a transcript that is not read."""

from pathlib import Path

from stopnet.labels.transcripts import CHAT_REMEDY

TIERS = (".textgrid", ".phn", ".wrd")
SUBTITLES = (".vtt", ".srt")
TIMED_TRANSCRIPTS = (".eaf", *SUBTITLES)  # the first that a recording has is read
TRANSCRIPTS = (".lab", ".txt")  # likewise
KINDS = (TIERS, TIMED_TRANSCRIPTS, TRANSCRIPTS)
READABLE_LABELS = (*TIERS, *TIMED_TRANSCRIPTS, *TRANSCRIPTS)
DOCUMENTS = (".docx", ".doc", ".odt", ".rtf", ".pages", ".pdf")  # which are transcripts only by a recording's name
_UNREAD = {
    (".cha", ".trs", ".flextext"): CHAT_REMEDY,
    (".exb", ".par", ".trico", ".trjs"): "Convert it to a TextGrid, or to ELAN's .eaf.",
    (".ass", ".ssa", ".sbv", ".sub", ".smi", ".ttml", ".dfxp", ".lrc"): "Save it as .srt with a subtitle editor.",
    (".stm", ".ctm"): "Convert it to a TextGrid, or put its words alone in a .txt of the same name.",
    DOCUMENTS: "Save the words that were said as plain text, in a .txt of the same name.",
}
_REMEDIES = {suffix: remedy for suffixes, remedy in _UNREAD.items() for suffix in suffixes}
LABEL_SUFFIXES = (*READABLE_LABELS, *_REMEDIES)


def remedy(path: Path) -> str:
    """Return what would make a label file that was left unused count."""
    if advice := _REMEDIES.get(path.suffix.lower()):
        return f"This format is not read. {advice}"
    return "To use it, give it just the name of its recording, and put it in that recording's folder."


def with_remedy(path: Path) -> str:
    return f"{path}: {remedy(path)}"
