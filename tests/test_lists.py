"""Word lists and metadata as people type and save them, and the items that clips' names hold."""

import datetime
import zipfile
from pathlib import Path

import openpyxl
import pytest
from word_lists import write

from stopnet.labels import word_lists
from stopnet.labels.word_lists import read_word_list
from stopnet.runtime import workbooks
from stopnet.runtime.errors import StopnetError
from stopnet.study.tables.metadata import read_metadata

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
WORDS = ["pat", "ice cream", "kit"]


def listed(text, name="a.csv"):
    return read_word_list(Path(write(name, text)))


def texts(word_list):
    return [item.text for item in word_list.items]


def workbook(hidden=(), **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save("a.xlsx")
    return Path("a.xlsx")


def rewritten(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content.replace(old, new))
    return path


@pytest.mark.parametrize("form", ["{} ", "({}) ", "{}.", "{}.\t", "{}\t", "0{} - ", "[{}] ", "2.{} ", "{}a) ", "{}、"])
@pytest.mark.parametrize("header", ["", "word\n"])
def test_numbering_is_no_part_of_an_item(form, header):
    lines = [form.format(number) + word for number, word in enumerate(WORDS, 1)]
    assert texts(listed(header + "\n".join(lines))) == WORDS


def test_a_word_is_of_one_kind_under_any_number():
    assert [item.kind for item in listed("word\na) pat\nb) bat\nc) pat").items] == [1, 2, 1]


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("pat\n2 cats\n3arab\n1.5 litres\nma1", ["pat", "2 cats", "3arab", "1.5 litres", "ma1"]),
        ("word\n1\n2\n3", ["1", "2", "3"]),
        ("1. 2 cats\n2. 5 dogs", ["2 cats", "5 dogs"]),
        ("pat\nword\nbat", ["pat", "word", "bat"]),
        ("/pat/\n[pa] [ta]\n'kit'\nt'a k'a", ["pat", "pa ta", "kit", "t'a k'a"]),
        ("Say 'pat' again\nWell, he said 'no'.\nI - no!", ["Say pat again", "Well he said no", "I no"]),
        ("pat,\nbat,\n", ["pat", "bat"]),
        ("word,phones\nbank (river),bæŋk", ["bank river"]),
        ("item,phones\n1,pat\n2,bat", ["pat", "bat"]),
        ("item,phones\nma1,ma\nma2,ma", ["ma1", "ma2"]),
        ("item,set\npat,1\nbat,2", ["pat", "bat"]),
        ("Words\nno,word,gloss\n1,pat,word\n2,bat,club", ["pat", "bat"]),
        ('word,note\npat,"two\nlines"\nbat,5\'10"', ["pat", "bat"]),
    ],
)
def test_what_is_spoken_is_kept(text, items):
    assert texts(listed(text)) == items


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        *[(f"kit\n\npat {gloss}", 3, "gloss") for gloss in ("'to stroke'", "‘x’", '"x"', "(v.)", "[pæt]", "/pæt/")],
        *[(f"word\npat {gloss}", 2, "gloss") for gloss in ("- stroke", "= stroke", "# filler", "(v.) stroke")],
        *[(f"pat{gap}stroke\nbat{gap}club", 1, "several columns") for gap in ("\t", ",", ", ", ": ", "   ")],
        ("pat,\nbat,filler\nkit,", 2, "several columns"),
        ("Orthography,Gloss\npat,stroke\ntick,word\nkit,gear", 1, "several columns"),
        ("Spelling\tKind\tNotes\npat\ttarget\ndat\tword\tfiller\ngat\tnonword", 1, "several columns"),
        ("item,target\n1,pat\n2,bat", 1, "holds numbers"),
        ("stimulus,target\nT01,pat\nT02,bat", 1, "holds numbers"),
        ("My list\n\nword\npat", 3, "header below a title"),
        ("2 cats\n5 dogs\npat", 1, "may or may not be spoken"),
        ('word,gloss\npat,x\nback,"spine\ntick,insect', 3, "quotation mark"),
        ('word,gloss\nback,"spine\ntick,insect\nkit,"gear', 2, "quotation mark"),
        ('word,set\npat,a\nback,"\ntick,"\nkit,b', 3, "quotation mark"),
        ('word\n"pat\nbat"\nkit', 2, "quotation mark"),
        *[(f"word,set\npat,1\n{lost},2", 3, "lost its text") for lost in ("??", "p?t", "#NAME?")],
    ],
)
def test_a_line_that_could_be_misread_is_refused_by_its_number(text, line, cause):
    with pytest.raises(StopnetError, match=f"a.csv: line {line} .*{cause}"):
        listed(text)


def test_a_far_too_long_list_is_refused_without_being_parsed(monkeypatch):
    assert len(listed("word,x\n" + "pat,1\n" * 5000 + ",\n" * 30_000).items) == 5000
    monkeypatch.setattr(word_lists, "split_words", None)
    with pytest.raises(StopnetError, match="50 words"):
        listed("pat," * 100_000)
    monkeypatch.setattr(word_lists, "read_user_table", None)
    with pytest.raises(StopnetError, match="5,000 items"):
        listed("pat\n" * 100_000)


def test_a_workbook_gives_its_cells_as_they_were_typed():
    cells = [1, 0.1 + 0.2, 12345678901, "007", True, datetime.date(2024, 3, 1), datetime.time(9, 30), "#N/A", "=1+1"]
    header = [None, "Word", "phones", *"abcdefghi"]
    rows = [[], ["My list"], [], header, [None, "刀", "tʰó", *cells], [], [None, 7]]
    path = workbook(["old"], notes=[["Read slowly"]], old=[["word"], ["bat"]], stimuli=rows)
    with pytest.raises(StopnetError, match=r"a.xlsx: the formula in the cell L5 has no value"):
        read_word_list(path)
    rewritten(path, b"<v />", b"<v></v>")
    rewritten(path, b"<v/>", b"<v></v>")
    first, second = read_word_list(rewritten(path, b"<v></v>", b"<v>2</v>")).items
    assert (first.text, first.phones, second.text) == ("刀", "tʰó", "7")
    assert " ".join(first.cells.values()) == "1 0.3 12345678901 007 TRUE 2024-03-01 09:30:00 #N/A 2"


def test_a_workbook_may_be_a_plain_list_or_metadata():
    assert texts(read_word_list(workbook(list=[[1, "pat"], [2, "bat"]]))) == ["pat", "bat"]
    path = workbook(list=[["word"], ["pat"]], people=[["age", "Speaker"], [31, 7]])
    assert (read_metadata(path).cells, texts(read_word_list(path))) == ({"7": ["31"]}, ["pat"])


@pytest.mark.parametrize(
    ("sheets", "cause"),
    [
        ({}, "holds no words"),
        ({"a": [["word"], ["pat"]], "b": [["word"], ["bat"]]}, "sheets 'a', 'b'"),
        ({"a": [[], ["Wort", "Art"], ["Pass", "word"]]}, "sheet 'a': line 2 has several columns"),
        ({"a": [["word"], *[[]] * 400, {"XFD": "x"}]}, "too large"),
    ],
)
def test_an_unclear_workbook_is_refused(sheets, cause):
    with pytest.raises(StopnetError, match=f"a.xlsx.*{cause}"):
        read_word_list(workbook(**sheets))


def test_damaged_locked_and_huge_workbooks_are_refused(monkeypatch):
    content = workbook(a=[["pat"]]).read_bytes()
    Path("cut.xlsx").write_bytes(content[:-500])
    Path("~$a.xlsx").write_bytes(b"\x03Ann")
    for name, cause in {"cut.xlsx": "damaged", "~$a.xlsx": "lock file"}.items():
        with pytest.raises(StopnetError, match=cause):
            read_metadata(Path(name))
    monkeypatch.setattr(workbooks, "_MOST_BYTES", len(content))
    with pytest.raises(StopnetError, match="too large"):
        read_word_list(Path("a.xlsx"))


def test_metadata_does_not_lose_rows_to_a_quotation_mark():
    with pytest.raises(StopnetError, match="line 2 has a quotation mark"):
        read_metadata(Path(write("a.csv", 'speaker,town\nann,"Oslo\nbo,Rome\n')))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("pat\nspat\n2", {"ann_pat_2": [1], "pat2": [1], "01pat": [1], "s01pat": [1], "s_pat": [1], "2": []}),
        ("to1\nto2\nni3 hao3", {"s1_TO2_1": [2], "to4": [], "to12": [], "to": [1, 2], "ni3hao3": [3], "ni2hao3": []}),
        ("to\nto1", {"to1": [2], "to_1": [1], "to2": [1]}),
        ('word,phones\n刀,tó\n到,t ò\n倒,"ˈtō, tū"', {"s1_to\u0301": [1], "tò2": [2], "tō": [3], "tū": [3]}),
        ("word,phones\npad,pat\npat,pat", {"pat": [2], "pad": [1]}),
        ("word,phones\nma,ma55\nma,ma35", {"ann_ma35": [2], "ann_ma": [1, 2]}),
        ("word,File name,set\npat,1,2\nbat,2,1\nkit,pat_x,3", {"002": [2], "pat_2": [1], "ann_pat_x": [3]}),
        ("word,stimulus\npat,in\\T01.wav\nbat,in/T02.WAV", {"T02": [2], "ann_t01_2": [1], "T03": []}),
    ],
)
def test_a_clips_name_is_matched_with_its_digits_and_by_phones_and_files(text, names):
    word_list = listed(text)
    assert {name: [item.number for item in word_list.named_by(name)] for name in names} == names
