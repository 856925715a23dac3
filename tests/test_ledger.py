"""No correction is ever lost, lands on another speaker, or lands twice."""

import csv
import io
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conftest import refusal
from encoding import encode, saved
from studies import GRID, SPEECH, UTTERANCES, corrected, lengthen_mark, marks_in, save, save_marks, save_sentence, table
from study_steps import RESULTS, grid_of, ledger, run, swap, two_speakers, waiting

from stopnet.audio.audio import Audio
from stopnet.labels.textgrid import interval_tier
from stopnet.study.corrections import ledger as ledgers
from stopnet.study.corrections.entries import Correction
from stopnet.study.corrections.sounds import envelope, find_shifts, sound_at

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def corrected_by_file():
    return [(row["file"], row["burst"], row["vot_ms"]) for row in table(RESULTS) if row["source"] == "marks"]


@pytest.mark.parametrize("is_taken_in", [True, False])
def test_two_speakers_folders_swap_names(annotator, is_taken_in):
    ann, bob = two_speakers()
    run(annotator, "corpus")
    edit = lengthen_mark(grid_of(ann))
    if is_taken_in:
        run(annotator, "corpus")
    swap(ann.parent, bob.parent)
    run(annotator, ann)
    assert corrected_by_file() == [(str(bob), *edit)] and len(ledger()) == 1
    assert float(edit[0]) in [mark[0] for mark in marks_in(grid_of(bob))]


def test_a_copy_on_another_drive_is_reported_and_takes_over(annotator, capsys):
    ann, _ = two_speakers()
    run(annotator, "corpus")
    edit = lengthen_mark(grid_of(ann))
    rows = len(table(RESULTS))
    shutil.copytree("corpus", "drive/corpus")
    assert len(annotator("drive", output=RESULTS)) == len(table(RESULTS)) == rows
    assert "is a copy of corpus/ann/take.wav" in capsys.readouterr().err and corrected(RESULTS) == [edit]
    shutil.rmtree("corpus")
    run(annotator, prune=True)
    assert corrected_by_file() == [(str(Path("drive", ann).absolute()), *edit)] and len(table(RESULTS)) == rows
    assert all(row["phone"] for row in table(RESULTS))


@pytest.mark.parametrize("absence", ["overwritten", "overwritten by another speaker's", "pruned"])
def test_a_correction_waits_until_its_sound_is_back(annotator, capsys, absence):
    ann, bob = two_speakers()
    run(annotator, "corpus")
    edits = [(str(path), *lengthen_mark(grid_of(path))) for path in (ann, bob)]
    original = ann.read_bytes()
    if absence == "pruned":
        ann.unlink()
    else:
        ann.write_bytes((bob if "another" in absence else save_sentence(Path("other.wav"), 3)).read_bytes())
    run(annotator, "corpus", prune=True)
    assert corrected_by_file() == edits[1:] and [each["file"] for each in waiting()] == [str(ann)]
    assert "wait until their sound is back" in capsys.readouterr().err
    ann.write_bytes(original)
    run(annotator, "corpus")
    assert corrected_by_file() == edits and waiting() == [] and len(ledger()) == 2


@pytest.mark.parametrize("change", ["name silenced", "quieter and longer", "start cut", "MP3", "stop silenced"])
def test_a_correction_follows_its_sound_through_changes_to_the_audio(annotator, change):
    audio = save(Path("corpus/a.wav"), grid=None)
    run(annotator, audio)
    burst, vot = lengthen_mark(RESULTS / "a.TextGrid", 1)
    times = np.arange(len(SPEECH)) / 16000 - float(burst)
    changed = {
        "name silenced": SPEECH * (np.abs(times - 1.5) > 0.4),
        "quieter and longer": np.concatenate([SPEECH / 3, np.zeros(8000)]),
        "start cut": SPEECH[3008:],
        "stop silenced": SPEECH * (np.abs(times - 0.03) > 0.06),
    }
    if change == "MP3":
        audio.unlink()
        audio = saved(audio.parent, "a.mp3", encode("mp3", "libmp3lame", 44100))
    else:
        save(audio, changed[change], grid=None)
    run(annotator, audio)
    expected = [] if change == "stop silenced" else [(str(round(float(burst) - 0.188 * ("cut" in change), 6)), vot)]
    assert corrected(RESULTS) == expected and len(waiting()) == 1 - len(expected)


def test_a_sound_is_not_found_in_another_speakers_reading_of_the_same_sentence():
    audios = [Audio.open(path) for path in sorted(UTTERANCES[0].path.parents[1].glob("*/sa1.flac"))]
    times = range(8000, audios[0].length - 8000, 4000)
    corrections = [Correction(stop=time, sound=sound_at(envelope(audios[0]), time)) for time in times]
    assert find_shifts(corrections, audios[0]) == [0] * len(times)
    assert {shift for audio in audios[1:] for shift in find_shifts(corrections, audio)} == {None}


@pytest.mark.parametrize(("delimiter", "encoding"), [(",", "utf-8"), (";", "utf-8-sig"), ("\t", "utf-16")])
def test_a_spreadsheet_can_save_the_ledger_again(annotator, delimiter, encoding):
    audio = save(Path("corpus/007/é.wav"))
    grid = RESULTS / "é.TextGrid"
    run(annotator, audio)
    lengthen_mark(grid)
    run(annotator, audio)
    lengthen_mark(grid)
    marks = marks_in(grid)
    save_marks(grid, [*marks[:-1], (*marks[-1][:2], f'{marks[-1][2]} =1+1; "é",\nno')])
    run(annotator, audio)
    expected = table(RESULTS)

    entries = [each | {"speaker": "7", "mine": "x"} for each in reversed(ledger())]
    for each in entries if delimiter == ";" else ():
        each["stop"] = each["stop"].replace(".", "")
        each |= {
            name: each[name] and f"{float(each[name]):.2f}".replace(".", ",") for name in ("burst", "voicing_onset")
        }
    text = io.StringIO()
    writer = csv.DictWriter(text, sorted(entries[0]), delimiter=delimiter)
    writer.writeheader()
    writer.writerows(entries)
    resaved = text.getvalue().rstrip().encode(encoding)
    (RESULTS / "corrections.csv").write_bytes(resaved)
    shutil.rmtree(RESULTS / ".stopnet")
    grid.unlink()
    run(annotator, audio)
    assert table(RESULTS) == expected
    edit = lengthen_mark(grid, 1)
    run(annotator, audio)
    shutil.rmtree(RESULTS / ".stopnet")
    grid.unlink()
    run(annotator, audio)
    assert edit in corrected(RESULTS) and (RESULTS / "corrections.csv").read_bytes().startswith(resaved)


def test_an_undo_in_the_ledger_holds_over_the_textgrid_and_a_lost_entry_comes_back(annotator):
    audio = save(Path("corpus/a.wav"))
    path = RESULTS / "corrections.csv"
    run(annotator, audio)
    clean = table(RESULTS)
    edit = lengthen_mark(RESULTS / "a.TextGrid")
    run(annotator, audio)
    (entry,) = ledger()
    assert entry["who"] == ledgers._user() and entry["when"].endswith("Z") and entry["through"].startswith("TextGrid")
    path.unlink()
    run(annotator, audio)
    assert corrected(RESULTS) == [edit] and ledger() == [entry]
    with path.open("a", encoding="utf-8", newline="") as file:
        csv.writer(file).writerow((entry | {"number": "", "decision": "undone", "through": ""}).values())
    for _ in range(2):
        run(annotator, audio)
        assert table(RESULTS) == clean and len(ledger()) == 3
        shutil.rmtree(RESULTS / ".stopnet")
    edit = lengthen_mark(
        RESULTS / "a.TextGrid", seconds=0.007
    )  # which comes later than the typed line, wherever that is
    run(annotator, audio)
    header, first, typed, *rest = path.read_text("utf-8").splitlines(keepends=True)
    path.write_text("".join([header, first, *rest, typed]), "utf-8")
    run(annotator, audio)
    assert corrected(RESULTS) == [edit] and len(ledger()) == 4
    path.write_text(path.read_text("utf-8").replace("undone", "undo"), "utf-8")
    assert "corrections.csv: entry 2" in refusal("annotate", audio, "-o", RESULTS)


def test_the_ledger_alone_brings_its_corrections_to_a_new_folder(annotator):
    ann, _ = two_speakers()
    run(annotator, "corpus")
    lengthen_mark(grid_of(ann))
    run(annotator, "corpus")
    Path("new").mkdir()
    shutil.copy(RESULTS / "corrections.csv", "new")
    annotator("corpus", output="new")
    assert table(Path("new")) == table(RESULTS)


def test_a_copy_that_comes_back_from_a_colleague_takes_back_nothing(annotator):
    audio = save(Path("corpus/a.wav"))
    grid = RESULTS / "a.TextGrid"
    run(annotator, audio)
    sent = Path(shutil.copy(grid, "sent.TextGrid"))
    edits = [lengthen_mark(grid), lengthen_mark(sent, 1)]
    run(annotator, audio)
    for _ in range(2):
        shutil.copy(sent, grid)
        run(annotator, audio)
        assert corrected(RESULTS) == edits and len(ledger()) == 2


def test_an_edit_applies_though_the_audio_was_changed_while_it_was_made(annotator):
    audio = save(Path("corpus/a.wav"), grid=None)
    run(annotator, audio)
    sent = Path(shutil.copy(RESULTS / "a.TextGrid", "sent.TextGrid"))
    edit = lengthen_mark(sent)
    run(annotator, save(audio, np.concatenate([SPEECH[:-4000], np.zeros(4000)]), grid=None))
    shutil.copy(sent, RESULTS / "a.TextGrid")
    run(annotator, audio)
    assert corrected(RESULTS) == [edit]


def one_speakers_tier(name, first):
    """The phones of the first or the second half of the sentence."""
    entries = [entry for entry in GRID.tiers[1].entries if (entry[0] < 2.0) == first]
    return interval_tier(name, 0, GRID.end, entries)


@pytest.mark.parametrize("change", ["renamed", "swapped", "pruned"])
def test_speakers_who_share_one_conversation_keep_their_own_corrections(annotator, change):
    ann, bob = (
        save(Path(f"corpus/{name}/a.wav"), grid=replace(GRID, tiers=(one_speakers_tier("phones", name == "ann"),)))
        for name in ("ann", "bob")
    )
    run(annotator, "corpus")
    edits = [lengthen_mark(grid_of(path)) for path in (ann, bob)]
    run(annotator, "corpus")
    if change == "pruned":
        shutil.rmtree(bob.parent)
    elif change == "swapped":
        swap(ann.parent, bob.parent)
    else:
        ann.parent.rename("corpus/p2")
        bob.parent.rename("corpus/p1")
    run(annotator, "corpus", prune=True)
    speakers = {"renamed": ["p2", "p1"], "swapped": ["bob", "ann"], "pruned": ["ann"]}[change]
    assert {(Path(file).parent.name, tuple(edit)) for file, *edit in corrected_by_file()} == set(
        zip(speakers, edits, strict=False)
    )


@pytest.mark.parametrize("names", [("P1", "P2"), ("Bob", "Ann")])
def test_corrections_follow_tiers_that_are_renamed(annotator, names):
    def save_as(first, second):
        tiers = (one_speakers_tier(f"{first} - phones", True), one_speakers_tier(f"{second} - phones", False))
        return save(Path("corpus/a.wav"), grid=replace(GRID, tiers=tiers))

    run(annotator, save_as("Ann", "Bob"))
    edits = [lengthen_mark(RESULTS / "a.TextGrid", name=f"{name} - VOT") for name in ("Ann", "Bob")]
    run(annotator, "corpus")
    run(annotator, save_as(*names))
    assert corrected(RESULTS) == edits
    assert tuple(row["speaker"] for row in table(RESULTS) if row["source"] == "marks") == names
