"""The label of a mark in an output's VOT tier, such as `pos`, `neg creaky?` or `exclude cough`."""

from typing import NamedTuple

from stopnet.labels.mark_labels import DOUBT_SIGN, EXCLUDE, after_sign, note_of, sign_of

_QUOTE = '"'


class TierLabel(NamedTuple):
    """What a label says. A note is put in quotation marks where it would not otherwise be read back as it is.

    Args:
        sign: -1 or 1, or None if the label names no sign.
        doubts: The number of its question marks.

    Example:
        >>> from stopnet.study.corrections.tier_labels import TierLabel
        >>> print(TierLabel(1, "VOT too long?", doubts=1))
        pos "VOT too long?"?
        >>> TierLabel.parse('pos "VOT too long?"?')
        TierLabel(sign=1, note='VOT too long?', doubts=1, is_excluded=False)
    """

    sign: int | None = None
    note: str = ""
    doubts: int = 0
    is_excluded: bool = False

    @classmethod
    def parse(cls, label: str) -> "TierLabel":
        head, _, rest = label.partition(_QUOTE)
        quoted, closing, tail = rest.rpartition(_QUOTE)
        outside = cls._unquoted(head + tail)
        return outside._replace(note=quoted) if closing and not outside.note else cls._unquoted(label)

    @classmethod
    def _unquoted(cls, label: str) -> "TierLabel":
        text = " ".join(label.replace(DOUBT_SIGN, " ").split())
        doubts = label.count(DOUBT_SIGN)
        if word := EXCLUDE.match(text):
            return cls(None, text[word.end() :], doubts, is_excluded=True)
        follows_sign = note_of(text) and after_sign(text) != text
        return cls(sign_of(text), after_sign(text) if follows_sign else note_of(text), doubts)

    def __str__(self) -> str:
        first_word = "exclude" if self.is_excluded else "neg" if self.sign == -1 else "pos"
        plain = f"{first_word} {self.note}".strip()
        is_read_back = self.parse(plain) == self._replace(doubts=0)
        text = plain if is_read_back else f"{first_word} {_QUOTE}{self.note}{_QUOTE}"
        return text + DOUBT_SIGN * self.doubts
