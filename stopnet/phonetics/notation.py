"""What a phone is, and how one is read from a label that has several symbols."""

import re
from typing import NamedTuple


class Phone(NamedTuple):
    """The meaning of a label. Only stops and closures use the fields after `kind`.

    `kind` is `stop`, `closure`, `release`, `vowel`, another broad class, or `unknown`.
    """

    kind: str
    place: str = ""
    voiced: bool = False
    training_only: bool = False


UNKNOWN = Phone("unknown")
TWO_PLACES = "two places"  # the place of k͡p and its like, which are measured but belong to no class
SONORANTS = ("vowel", "semivowel", "nasal")
MAIN_PLACES = ("labial", "alveolar", "velar")
_NEAREST_MAIN_PLACE = {"dental": "alveolar", "retroflex": "alveolar", "uvular": "velar"}
_GLOTTALS = ("h", "ɦ", "ʔ", "h\\", "?")

# Each entry is one of Praat's backslash trigraphs for IPA: its two letters, and then its character.
_TRIGRAPH_TABLE = """
    abɒ aeæ asɑ atɐ ctɔ efɛ erɜ e-ɘ hsʊ icɪ i-ɨ kbɞ mtɯ oeœ Oeɶ o-ɵ o/ø rhɤ srɚ swə u-ʉ vtʌ ycʏ idɿ irʅ
    t.ʈ d.ɖ j-ɟ gsɡ gcɢ b^ɓ d^ɗ j^ʄ g^ɠ G^ʛ ?gʔ ?-ʡ tsʦ tSʧ mjɱ n.ɳ njɲ ngŋ ncɴ O.ʘ |1ǀ |2ǁ |-ǂ
    ffɸ bfβ tfθ teθ dhð shʃ zhʒ s.ʂ z.ʐ ccɕ zcʑ c,ç jcʝ gfɣ cfχ riʁ h-ħ 9eʕ hcʜ 9-ʢ h^ɦ hjɧ l-ɬ lzɮ
    bcʙ rcʀ fhɾ f.ɽ rlɺ rtɹ r.ɻ l.ɭ ytʎ lcʟ l~ɫ vsʋ mlɰ htɥ wtʍ
    ^hʰ ^Hʱ ^jʲ ^wʷ ^gˠ ^9ˁ ^?ˀ ^lˡ ^mᵐ ^nⁿ ^Nᵑ ^sˢ ^xˣ ^fᶠ ^yʸ ^Yᶣ ^Gᶭ ^Mᵚ apʼ hr˞ :fː .fˑ '1ˈ '2ˌ _u‿
    Nv\u032a Uv\u033a Dv\u033b 0v\u0325 0^\u030a cn\u031a li\u0361 nv\u032f |v\u0329 ~^\u0303 ~v\u0330 ~<\u0334
    :v\u0324 :^\u0308 +v\u031f -v\u0320 T^\u031d Tv\u031e T(\u0318 T)\u0319 3v\u0339 cv\u031c
    '^\u0301 `^\u0300 -^\u0304 v^\u030c ^^\u0302 N^\u0306 a~ã o~õ n~ñ c<č
"""
_TRIGRAPHS = {"\\" + entry[:2]: entry[2] for entry in _TRIGRAPH_TABLE.split()}


def main_place(place: str) -> str:
    """Return the one of `MAIN_PLACES` that a place counts as. It is empty for a palatal, which lies between two."""
    return place if place in MAIN_PLACES else _NEAREST_MAIN_PLACE.get(place, "")


def from_trigraphs(label: str) -> str:
    r"""Return the label as Praat displays it: `t\^h` becomes `tʰ`."""
    return re.sub(r"\\..", lambda match: _TRIGRAPHS.get(match[0], match[0]), label)


def target_and_heard(label: str) -> tuple[str, str] | None:
    """Return the target and the heard phone of a learner's error, or None. L2-ARCTIC's `P,B,s` is /p/ said as [b]."""
    match = re.fullmatch(r"([^,]+),([^,]+)(?:,\s*[sdaSDA])?", label)
    return (match[1], match[2]) if match else None


def combine(symbols: list[str], phones: list[Phone]) -> Phone:
    """Return the one phone that `symbols` make together. `phones` has the meaning of each symbol alone."""
    kinds = [phone.kind for phone in phones]
    if "vowel" in kinds:
        return Phone("vowel") if set(kinds) <= {"vowel", "semivowel"} else UNKNOWN
    if "stop" not in kinds:
        secondary = {kind for symbol, kind in zip(symbols[1:], kinds[1:], strict=True) if symbol not in _GLOTTALS}
        return phones[0] if secondary <= {kinds[0], "semivowel"} else UNKNOWN
    first_stop = kinds.index("stop")
    oral = [index for index, symbol in enumerate(symbols) if symbol not in _GLOTTALS]
    before = {kinds[index] for index in oral if index < first_stop}
    after = {kinds[index] for index in oral if index > first_stop}
    if before - {"nasal"}:
        return UNKNOWN
    if after & {"fricative", "affricate"}:
        return Phone("affricate")
    if after - {"stop", "semivowel", "nasal"}:
        return UNKNOWN
    stops = [phone for phone in phones if phone.kind == "stop"]
    places = {stop.place for stop in stops}
    if places == {"alveolar", "dental"}:  # a long dental with its mark on one letter
        return stops[-1]._replace(place="dental")
    return stops[-1] if len(places) == 1 else stops[-1]._replace(place=TWO_PLACES)
