"""Finding installed fonts for a user's labels, so that a figure never shows a box in place of a letter."""

import unicodedata
from typing import NamedTuple

MAIN_FAMILY = "DejaVu Sans"  # It comes with matplotlib, and has the IPA.


class Fonts(NamedTuple):
    """The font `families` that draw a text, in the order of their use, and the characters that they are `lacking`."""

    families: tuple[str, ...] = (MAIN_FAMILY,)
    lacking: str = ""

    def can_draw(self, text: str) -> bool:
        return set(self.lacking).isdisjoint(text)


def _offered(path: str, characters: set[str]) -> tuple[str, set[str]]:
    """Return a font file's family, and those of the `characters` that it has outlines for."""
    from matplotlib.ft2font import FT2Font

    try:
        font = FT2Font(path)
    except (OSError, RuntimeError):
        return "", set()
    draws_only_boxes = "lastresort" in font.family_name.replace(" ", "").lower()
    if draws_only_boxes or not font.scalable:
        return "", set()
    glyphs = font.get_charmap()
    return font.family_name, {character for character in characters if ord(character) in glyphs}


def fonts_for(text: str) -> Fonts:
    """Choose fonts for `text`. Where the main one lacks characters, the installed one with the most is added."""
    if text.isascii() and text.isprintable():
        return Fonts()
    from matplotlib import font_manager, get_data_path  # matplotlib is slow to import

    lacking = {character for character in text if unicodedata.category(character) != "Cf"}
    lacking -= _offered(f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf", lacking)[1]
    installed = {path: _offered(path, lacking) for path in sorted(font_manager.findSystemFonts())} if lacking else {}
    families = [MAIN_FAMILY]
    while useful := [path for path, (_, characters) in installed.items() if characters & lacking]:
        best = max(useful, key=lambda path: len(installed[path][1] & lacking))
        family, characters = installed[best]
        for path in (path for path in useful if installed[path][0] == family):
            font_manager.fontManager.addfont(path)  # matplotlib's own list lacks any that was installed after it.
        families.append(family)
        lacking -= characters
    return Fonts(tuple(families), "".join(sorted(lacking)))
