"""Transcriptions as linguists type them, what only looks like IPA, and how a text's words find their entries."""

from pathlib import Path

import pytest
from word_lists import write

from stopnet.alignment.espeak import Espeak
from stopnet.alignment.lexicon import Lexicon, Word
from stopnet.alignment.wording import read_wording
from stopnet.labels.transcripts import read_transcript, split_words, word_key
from stopnet.labels.word_lists import Item, WordList
from stopnet.measuring.words import stop_cells
from stopnet.phonetics.phones import load_phones
from stopnet.runtime.errors import StopnetError

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def shown(words):
    return [" | ".join(map(" ".join, word.pronunciations)) for word in words]


def listed(*rows):
    """Return the pronunciations of the words of a list, whose rows are each a text and its phones."""
    items = [Item(at, at, tuple(split_words(text)), phones, {}) for at, (text, phones) in enumerate(rows, 1)]
    lexicon = Lexicon(WordList(Path("list.csv"), items, []), None, None)
    return shown(word for item in items for word in lexicon.words_of(item))


def read(*labels, dictionary="", language=None):
    """Return the words of some labels, their pronunciations, and the notices."""
    lexicon = Lexicon(None, Path(write("a.dict", dictionary)) if dictionary else None, language)
    texts, notices = read_wording(Path("a.txt"), labels, lexicon)
    words = [word for text in texts for word in text]
    return [word.label for word in words], shown(words), " ".join(notices)


@pytest.mark.parametrize(
    ("cell", "phones"),
    [
        ("/pʰæt/", "pʰ æ t"),
        ("[ˈɡa.ga]\u200b", "ɡ ˈa g a"),
        ("bə'ta:", "b ə t ˈa:"),
        ("ɪg,zæmɪ'neɪ", "ɪ g z ˌæ m ɪ n ˈeɪ"),
        ("k'at'", "k' a t'"),
        ("ma˥˩ pak̚˧", "m a˥˩ p a k̚"),
        ("ba55.pak3", "b a55 p a k"),
        ("/ba1/", "b a1"),
        ("dāda", "d ā d a"),
        ("ˈ p aj . t a", "ˈp aj t a"),
        (r"t\^h\aek", "tʰ æ k"),
        ("pʰæt, pʰæʔ", "pʰ æ t | pʰ æ ʔ"),
        ("pʰæt~pʰæʔ", "pʰ æ t | pʰ æ ʔ"),
        ("'pæt,'pæʔ", "p ˈæ t | p ˈæ ʔ"),
        ("/pat/ [pʰat]", "p a t | pʰ a t"),
        ("p a t or b a t", "p a t | b a t"),
        ("bʌt(ə)n", "b ʌ t ə n | b ʌ t n"),
        ("/P AE1 T/; P AE1 . T AH0", "P AE1 T | P AE1 T AH0"),
    ],
)
def test_a_cell_is_read_as_it_was_meant(cell, phones):
    assert listed(("word", cell)) == [phones]


def test_a_phrase_has_variants_or_punctuation_or_is_refused():
    assert listed(("ice cream", "aɪs kɹim, aɪs kɹɪm")) == ["aɪ s", "k ɹ i m | k ɹ ɪ m"]
    assert listed(("Well, go on", "wɛl, ɡo ɒn")) == ["w ɛ l", "ɡ o", "ɒ n"]
    with pytest.raises(StopnetError, match=r"item 1: .* ' ~ ' between"):
        listed(("ice cream", "aɪskɹim, aɪskɹɪm"))


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("t??k", "'.' is not IPA.* CSV UTF-8"),
        ("t_hIk", "'_' is not IPA"),
        ("tIk", "'I' is not IPA"),
        ("b3:d", "'3' is not IPA"),
        ("bo~te", "'~' is not IPA"),
        ("bæt/d", "'/' is not IPA"),
        ("tɪk (noun)", "'.' is not IPA.* notes"),
        ("tәk", "cyrillic small letter schwa"),
        ("shi4", "pinyin"),
        ("b a1", "pinyin"),
        ("dā", "pinyin"),
    ],
)
def test_one_cell_that_is_not_ipa_is_refused_by_its_item(cell, cause):
    with pytest.raises(StopnetError, match=f"list.csv, item 31: the phones of 'tick' .*{cause}"):
        listed(*[("pa", "pa")] * 30, ("tick", cell))


def test_a_mistyped_label_of_arpabet_is_named():
    with pytest.raises(StopnetError, match=r"item 2: .*'EA1' is not ARPAbet"):
        listed(("pat", "P AE1 T"), ("bat", "B EA1 T"))


def test_a_dictionary_is_refused_by_its_line_unless_that_is_a_stray_one():
    with pytest.raises(StopnetError, match=r"a.dict, line 3: the phones of 'guo3' .* pinyin"):
        read("li3", dictionary="li3\tl i3\n\nguo3\tg uo3\n")
    _, phones, notices = read("pa tick", dictionary="pa\tpʰ a\n" * 30 + "tick\tt? ? k\n!SIL\tsil\n")
    assert phones == ["pʰ a", ""] and "a.dict, line 31" in notices


def test_an_exact_spelling_comes_before_a_folded_one():
    dictionary = "talib\tt a\nTalib\ttˤ a\nit\tɪ t\nIT\taj t i\nkır\tk ɯ r\nkir\tk i r\nİp\ti p\n"
    expected = ["tˤ a", "t a", "t a", "ɪ t", "k ɯ r", "k i r", "i p"]
    assert read("Talib talib TALIB It KIR KİR ip", dictionary=dictionary)[1] == expected
    assert word_key("İp") == word_key("ip") != word_key("ıp")


def test_an_apostrophe_at_a_words_edge_is_kept_unless_it_quotes():
    dictionary = "hek\th e k\nhek'\th e kʼ\n'a\tʔ a\na\ta\ndogs\td ɒ ɡ z\n"
    words, phones, _ = read("hek’, ‘hek’ 'a hek'. 'dogs a,' dogs'", dictionary=dictionary)
    assert words == ["hek’", "hek", "'a", "hek'", "dogs", "a", "dogs'"]
    assert phones == ["h e kʼ", "h e k", "ʔ a", "h e kʼ", "d ɒ ɡ z", "a", "d ɒ ɡ z"]
    assert read("hekʷ' ta: 'ta'", language="ipa")[1] == ["h e kʷ'", "t a:", "t a"]
    assert word_key("hek’") == word_key("hek'") != word_key("hek")


def test_clitics_are_split_off_where_they_are_entries():
    entries = "qu' k,il i l,c' s,c s e,est ɛ,est ɛ t,à a,dire d i ʁ,cat k æ t,'s z,s ɛ s,l ɛ l"
    phones = read("Qu’il c'est-à-dire cat's qu'c'il l'il", dictionary=entries.replace(",", "\n"))[1]
    assert phones == ["k i l", "s ɛ a d i ʁ | s ɛ t a d i ʁ", "k æ t z", "k s i l", ""]


def test_the_numbers_of_repetitions_are_no_part_of_words_but_tones_are():
    dictionary = "back\tb æ k\nma1\tm a˥\nma\tm a\n"
    words, _, notices = read("back1", "back_2", "back (3)", "ma1", dictionary=dictionary)
    assert words == ["back", "back", "back", "ma1"] and "'back1'" in notices
    assert read("back", "room 101", "ma", dictionary=dictionary)[0] == ["back", "room", "101", "ma"]
    words, phones, notices = read("bak1", "bak2", language="ipa")
    assert (words, phones) == (["bak1", "bak2"], ["b a k"] * 2) and "read as tones" in notices


def test_text_without_spaces_is_split_into_the_dictionarys_words():
    dictionary = "官\tk w a n\n贵\tk w ej\n贵州\tk w ej ʈʂ ow\n"
    words, _, notices = read("官至贵州。", dictionary=dictionary)
    assert words == ["官", "至", "贵州"] and "Put spaces" in notices
    assert read("官 贵州", dictionary=dictionary)[::2] == (["官", "贵州"], "")
    pytest.importorskip("espeakng_loader")
    assert read("官至贵州按察使", language="cmn")[0] == list("官至贵州按察使")
    assert read("官 至 贵州", language="cmn")[::2] == (["官", "至", "贵州"], "")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a," * 200_001, "200,000 words"),
        ("官" * 200_001, "200,000 words"),
        ("@UTF8\n@Begin\n*PAT:\tpie .\n@End\n", "CHAT's format"),
        ("1\n00:00:00,100 --> 00:00:02,900\npie\n", "ending .srt"),
    ],
    ids=range(4),
)
def test_a_transcript_that_is_too_long_or_in_another_format_is_refused(text, cause):
    with pytest.raises(StopnetError, match=f"a.txt: .*{cause}"):
        read_transcript(Path(write("a.txt", text)))


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("ko", "바 다 고 토 꼬 국", "p ˈɐ, t ˈɐ, k ˈo, tʰ ˈo, k͈ ˈo, k ˈu k"),
        ("ko", "옷 의자 국물", "ˈo t, ˈɯ j tɕ ɐ, k ˈu ŋ m u ɫ"),
        ("ml", "പറ്റ പട്ട പത്ത് എന്റെ ട്ട", "p ˈɐ tː ɐ, p ˈɐ ʈʈ ɐ, p ˈɐ t̪ː ɨ, ˈe n d e, ʈʈ ˈɐ"),
        ("yue", "叉 渣 星 他", "tsʰ ˈaa, ts ˈaa, s ˈi ŋ, tʰ ˈaa"),
        ("vi", "tha ta cha", "tʰ ˈaː, t̪ ˈaː, tʃ ˈaː"),
        ("ar", "طين تِين", "tˤ ˈiː n, t ˈiː n"),
        ("mr", "आंबा शांत तोंड पंप", "ˈã m b aː, ʃ ˈã n t̪, t̪ ˈõ ɳ ɖ, p ˈʌ m p"),
    ],
)
def test_espeaks_stops_are_mended(language, text, expected):
    pytest.importorskip("espeakng_loader")
    assert ", ".join(read(text, language=language)[1]) == expected


def test_stress_is_a_cell_of_its_own_and_no_part_of_a_phone():
    stops = stop_cells(Word("papa", (("p", "ˈa", "p", "a"),)), load_phones("ipa"))
    cells = [(stop["previous_phone"], stop["following_phone"], stop["stress"]) for stop in stops]
    assert cells == [("", "a", 1), ("a", "a", None)]


def test_espeak_reads_turkish_capitals_and_refuses_what_it_cannot_read():
    pytest.importorskip("espeakng_loader")
    assert read("KIR İp", language="tr")[1] == read("kır ip", language="tr")[1]
    for language in ("my", "fo", "kaa"):
        with pytest.raises(StopnetError, match=f"not used for '{language}'"):
            Espeak(language)
