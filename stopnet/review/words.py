"""The words among which a user chooses, to confirm or correct a stop's."""

import re

from stopnet.alignment.lexicon import Word
from stopnet.alignment.vocabulary import Vocabulary
from stopnet.labels.transcripts import split_words, word_key
from stopnet.labels.word_lists import Item
from stopnet.review.verdicts import Json, one_line
from stopnet.runtime.errors import require
from stopnet.study.corrections.rewording import Heard

_WITH_NUMBER = re.compile(r"(.*?)(?:\s*#([0-9]{1,6}))?")


def _needs_number(word: str, vocabulary: Vocabulary) -> bool:
    return len({item.kind for item, _ in vocabulary.items_with(word)}) > 1


def _choice(item: Item, word: Word, vocabulary: Vocabulary) -> Json:
    text = f"{word.label} #{item.number}" if _needs_number(word.label, vocabulary) else word.label
    details = [item.text if item.text != word.label else "", item.phones, *item.cells.values()]
    return {"text": text, "details": ", ".join(filter(None, details))}


def listed_choices(vocabulary: Vocabulary) -> list[Json]:
    """Return the `text` that names each word of the list, and the `details` of its item."""
    items = [item for item in vocabulary.items if item.number == item.kind]
    return [_choice(item, word, vocabulary) for item in items for word in vocabulary.words_of(item)]


def typed_word(text: str, vocabulary: Vocabulary, present_word: str, present_item: int | None) -> Json:
    """Return the `word` and the `item` that a user means by some text, and the phones of that word's `stops`.

    A word that several items have needs its item's number, as in `pat #12`, unless it is the stop's present one.
    """
    match = _WITH_NUMBER.fullmatch(one_line(text))
    assert match
    label = match[1]
    is_present = word_key(label) == word_key(present_word)
    require(label and (is_present or vocabulary.items_with(label) or split_words(label) == [label]), "Type one word.")
    number = int(match[2]) if match[2] else present_item if is_present else None
    numbers = [item.number for item, _ in vocabulary.items_with(label)]
    require(not match[2] or number in numbers, f"The list's item {number} does not have the word {label!r}.")
    is_clear = is_present or number or not _needs_number(label, vocabulary)
    require(is_clear, f"Several items have that word. Add the number of one, as in {label} #{next(iter(numbers), 1)}.")
    heard = Heard.of(label, number, vocabulary)
    stops = [stop["phone"] for stop in heard.stops or []]
    return {"word": heard.label, "item": heard.item and heard.item.number, "stops": stops}
