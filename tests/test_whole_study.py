"""Changes that apply to a whole study: an edited list or dictionary, and options that are given without a path."""

import pytest
from studies import snapshot, table
from study_steps import RESULTS, run, two_speakers
from word_lists import session, spoken_words, word_list, write

from stopnet.commands import main

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def cells(column):
    return {(row["speaker"], row[column]) for row in table(RESULTS)}


def test_every_recording_that_uses_an_edited_list_follows_it(annotator, capsys):
    gone = session("cy/a.wav", 2)
    run(annotator, session("ann/a.wav", 0), gone, words=word_list(order=[0, 1, 2]))
    assert f"list.csv was read as 3 item(s): '{spoken_words()[0][0]}', " in capsys.readouterr().err
    run(annotator, session("di/a.wav", 3), words=word_list("other.csv", [3]))
    gone.unlink()
    word_list(order=[2, 0, 1])
    run(annotator, session("bo/a.wav", 1), words="list.csv")
    assert cells("item") == {("ann", "2"), ("bo", "3"), ("cy", "3"), ("di", "1")}
    assert "a.wav: no longer exists, so its rows keep the earlier version of the list" in capsys.readouterr().err


def test_a_run_without_paths_follows_an_edited_dictionary(annotator):
    word, phones, _ = spoken_words()[0]
    options = {"words": write("list.txt", word), "dictionary": write("a.dict", f"{word} {phones}")}
    run(annotator, session("ann/a.wav", 0), target="initial", **options)
    write("a.dict", f"{word} B{phones[1:]}")
    main(["annotate", "-o", "results", "--device", "cpu"])
    assert cells("phone") == {("ann", "B")}


def test_an_option_without_a_path_applies_to_all_and_is_remembered(annotator, capsys):
    ann, bob = two_speakers()
    run(annotator, ann)
    run(annotator, bob, speaker_pattern="corpus/(..)")
    before = snapshot(RESULTS)
    main(["annotate", "-o", "results", "--device", "cpu"])
    assert snapshot(RESULTS) == before, "a review's update changes no options"
    main(["annotate", "-o", "results", "--speaker-pattern", "corpus/(.)", "--shard", "1/2"])
    assert {row["speaker"] for row in table(RESULTS)} == {"a", "bo"}
    main(["annotate", "-o", "results", "--speaker-pattern", "corpus/(.)", "--shard", "2/2"])
    assert {row["speaker"] for row in table(RESULTS)} == {"a", "b"} and run(annotator, "corpus") == 0
    bob.unlink()
    main(["annotate", "-o", "results", "--reset", "speaker-pattern"])
    assert {row["speaker"] for row in table(RESULTS)} == {"ann", "b"}
    assert "take.wav: no longer exists, so its rows keep their earlier options" in capsys.readouterr().err
