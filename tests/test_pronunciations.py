"""Word lists, transcripts and dictionaries, as users save them, and the pronunciations that follow."""

import sys
import unicodedata
from pathlib import Path

import pytest

from stopnet.alignment import espeak
from stopnet.alignment.segmenting import split_ipa
from stopnet.alignment.vocabulary import load_vocabulary
from stopnet.labels.transcripts import read_transcript, split_words
from stopnet.labels.word_lists import VocabularyNames, read_word_list
from stopnet.runtime.errors import StopnetError

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def saved(name, text, encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return name


def pronounced(text, **names):
    lexicon = load_vocabulary(VocabularyNames(**names)).lexicon
    return [" | ".join(map(" ".join, lexicon[word].pronunciations)) for word in split_words(text)]


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.txt", "pat\nword\n\nSay, bé!", "utf-8"),
        ("a.txt", "1. pat\r\n2. word \r\n3) Say be\u0301\r\n", "utf-16"),
        ("a.csv", 'word\npat\nword\n"Say, bé"\n', "utf-8-sig"),
        ("a.csv", "My list;;\r\n;;\r\nID;Word;\r\n1;pat;\r\n2;word;\r\n3;Say, bé;\r\n;;\r\n", "utf-8-sig"),
        ("a.txt", "item\tword\n7\tpat\n8\tword\n9\tSay bé\n", "utf-16"),
    ],
)
def test_a_list_is_the_same_however_it_is_saved(name, text, encoding):
    items = read_word_list(Path(saved(name, text, encoding))).items
    assert [(item.number, item.text) for item in items] == [(1, "pat"), (2, "word"), (3, "Say bé")]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "Wort;Bedingung\nPass;1\n", "Call the column of the words `word`"),
        ("a.csv", "word,x,X\npat,1,2\n", "more than one column"),
        ("a.csv", "word,x\npat,1,2\n", "more cells"),
        ("a.txt", "\n...\n", "holds no words"),
        ("a.txt", "", "holds no words"),
        ("a.txt", "pat\n" * 5001, "5,000 items"),
        ("a.txt", "pat " * 51, "50 words"),
        ("a.xlsx", "PK", "cannot be read as a workbook"),
    ],
    ids=range(8),
)
def test_a_bad_list_is_refused_by_name(name, text, cause):
    with pytest.raises(StopnetError, match=f"{name}: .*{cause}"):
        read_word_list(Path(saved(name, text)))


def test_an_item_without_a_spelling_is_called_by_its_phones():
    for text in ("phones,set\nb a,1\n", "word,phones\n,b a\n"):
        assert [item.text for item in read_word_list(Path(saved("a.csv", text))).items] == ["ba"]


def test_items_are_found_in_names_and_among_words():
    word_list = read_word_list(Path(saved("a.txt", "pat\npatter\nice cream\nice\npat\n")))
    names = {"s01_PAT-2": [1, 5], "patter3": [2], "ann.ice_cream": [3], "pattern": [], "patter ice": [2, 4]}
    assert {name: [item.number for item in word_list.named_by(name)] for name in names} == names
    found = word_list.find(["Pat", "the", "ice", "cream", "pat", "pat"])
    numbers = {position: (item.number, repetition) for position, (item, repetition) in found.items()}
    assert numbers == {0: (1, 1), 2: (3, 1), 3: (3, 1), 4: (5, 1), 5: (1, 2)}


def test_a_transcript_loses_its_times_and_has_a_limit():
    assert read_transcript(Path(saved("a.txt", "0 46797 She had 2 suits.\n"))) == "She had 2 suits."
    assert read_transcript(Path(saved("a.txt", "1 2 3 go\nand stop"))) == "1 2 3 go\nand stop"
    with pytest.raises(StopnetError, match="200,000 words"):
        read_transcript(Path(saved("a.txt", "a " * 200_001)))


@pytest.mark.parametrize(
    "phones", ["ᵐb a ⁿd a", "t͡ʃ ˈa k͡p á˥", "kʼ aː t̪ʰ ãi̯", "a tʃ aɪ pp u", "ts e ɡʷ o ç", "t' a b: a"]
)
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_ipa_is_split_into_its_phones(phones, form):
    assert " ".join(split_ipa(unicodedata.normalize(form, phones.replace(" ", "")))) == phones


def test_dictionaries_in_each_format():
    cmu = saved("cmu.dict", ";;; a comment\nREAD  R IY1 D\nREAD(1)  R EH1 D\nit's IH1 T S # a note\nX  EH1 K S\n")
    expected = ["R IY1 D | R EH1 D", "IH1 T S", "", "EH1 K S R IY1 D | EH1 K S R EH1 D"]
    assert pronounced("Read, IT’S its x-read", dictionary=cmu) == expected
    mfa = saved("mfa.dict", "čas\t0.99\t0.1\t1.0\t1.0\ttʃ a s\n<unk>\tspn\nhm\tspn\nčas\ttʃ aː s\n")
    assert pronounced("C\u030cAS hm", dictionary=mfa) == ["tʃ a s | tʃ aː s", ""]
    table = saved("table.csv", "word;phones;source\r\npat;/pʰat/;x\r\nbat;;unknown\r\n", "utf-8-sig")
    assert pronounced("pat bat", dictionary=table) == ["pʰ a t", ""]
    with pytest.raises(StopnetError, match=r"bad.dict, line 1: .*IPA or ARPAbet"):
        pronounced("a", dictionary=saved("bad.dict", "cat\t{ @ @\n"))


def test_the_sources_have_their_order_and_share_one_alphabet():
    words = saved("list.csv", "word,phones\nlead,lid\nlead,lɛd\nice cream,aɪs kɹim\nbat,\n")
    dictionary = saved("a.dict", "LEAD  L AY1 D\nBAT  B AE1 T\n")
    names = {"words": words, "dictionary": dictionary, "language": "ipa"}
    assert pronounced("lead cream bat tʰa", **names) == ["l i d | l ɛ d", "k ɹ i m", "b ˈæ t", "tʰ a"]
    vocabulary = load_vocabulary(VocabularyNames(**names))
    assert [vocabulary.words_of(item)[0].pronunciations for item in vocabulary.items[:2]] == [
        (tuple("lid"),),
        (tuple("lɛd"),),
    ]
    assert pronounced("lead", words=words, dictionary=saved("a.csv", "word,phones\nlead,l e d\n")) == ["l e d"]
    assert pronounced("bat", words=words) == [""]


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en_US", "CATS", ["k ˈæ t s"]),
        ("hi", "ताल टाल चाल बड़ा पत्ता hello", ["t̪ ˈaː l", "ʈ ˈaː l", "tʃ ˈaː l", "b ˈʌ ɽ aː", "p ˈʌ t̪ː aː", ""]),
        ("ky", "тоо чай", ["t̪ ˈoː", "tʃ ˈɑ j"]),
        ("cmn", "他 吃 鱼", ["tʰ ˈɑ", "ʈʂʰ ˈi", "j ˈy"]),
        ("ja", "東京 きって", ["", "k ˈi tː e̞"]),
        ("cs", "ťuk", ["c ˈu k"]),
    ],
)
def test_espeak_with_its_faults_mended(language, text, expected):
    pytest.importorskip("espeakng_loader")
    assert pronounced(text, language=language) == expected


def test_espeak_says_what_it_cannot_do(monkeypatch):
    pytest.importorskip("espeakng_loader")
    for language, cause in (("th", "nonsense"), ("klingon", "no language 'klingon'.* mr, ")):
        with pytest.raises(StopnetError, match=cause):
            espeak.Espeak(language)
    monkeypatch.setitem(sys.modules, "espeakng_loader", None)
    with pytest.raises(StopnetError, match=r"pip install .espeakng-loader"):
        espeak._library.__wrapped__()
