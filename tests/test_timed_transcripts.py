"""ELAN files and subtitles: how they are read and paired, and that they count as a tier of utterances does."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from studies import GRID, SPEECH, UTTERANCE, UTTERANCES, marks_in, save, table
from word_lists import dictionary, write

from stopnet.alignment.corpora import read_corpus
from stopnet.commands import main
from stopnet.corpus.pairing import find_recordings
from stopnet.corpus.source import Source
from stopnet.labels.elan import read_elan
from stopnet.labels.subtitles import read_subtitles
from stopnet.labels.textgrid import TextGrid, interval_tier
from stopnet.labels.timed import ENDLESS
from stopnet.runtime.errors import SkippedFiles, StopnetError

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
OUT = Path("out")
OTHER = UTTERANCES[20]
TEXT, OTHER_TEXT = (" ".join(word.label for word in each.words) for each in (UTTERANCE, OTHER))


def elan(*tiers, media="", name="a.eaf"):
    """Write an ELAN file. Each tier is its attributes and its annotations, which are times or a parent's, and text."""
    slots = []
    lines = []
    for number, (attributes, *annotations) in enumerate(tiers):
        lines.append(f"<TIER {attributes}>")
        for index, (*times, text) in enumerate(annotations):
            if len(times) == 1:
                tag, where = "REF", f'ANNOTATION_REF="{times[0]}"'
            else:
                tag, where = "ALIGNABLE", f'TIME_SLOT_REF1="ts{len(slots)}" TIME_SLOT_REF2="ts{len(slots) + 1}"'
                slots += ["" if time is None else f'TIME_VALUE="{time}"' for time in times]
            value = f"<ANNOTATION_VALUE>{text}</ANNOTATION_VALUE>"
            annotation = f'<{tag}_ANNOTATION ANNOTATION_ID="a{number}{index}" {where}>{value}</{tag}_ANNOTATION>'
            lines.append(f"<ANNOTATION>{annotation}</ANNOTATION>")
        lines.append("</TIER>")
    order = "".join(f'<TIME_SLOT TIME_SLOT_ID="ts{number}" {value}/>' for number, value in enumerate(slots))
    body = f"<HEADER>{media}</HEADER><TIME_ORDER>{order}</TIME_ORDER>{''.join(lines)}"
    return Path(write(name, f'<ANNOTATION_DOCUMENT VERSION="3.0">{body}</ANNOTATION_DOCUMENT>'))


def said(transcript):
    return {owner: list(tier.entries) for owner, tier in transcript.tiers}


def in_elan(*tiers, choice=None, media=""):
    return said(read_elan(elan(*tiers, media=media), Path("my a.wav"), choice))


def subtitles(*cues, name="a.vtt"):
    blocks = [
        f"{at}\n00:00:{start:06.3f} --> 00:00:{end:06.3f}\n{text}\n" for at, (start, end, text) in enumerate(cues)
    ]
    return Path(write(name, "\n".join(["WEBVTT\n", *blocks] if name.endswith("vtt") else blocks)))


def test_elans_participants_are_speakers_and_their_translations_are_no_transcripts():
    tiers = [
        ('TIER_ID="A" PARTICIPANT="Ann"', (0, 1000, "ba"), (2000, 3000, "")),
        ('TIER_ID="English" PARTICIPANT="Ann" PARENT_REF="A"', ("a00", "cow")),
        ('TIER_ID="ref@Bo"', (500, 1500, "story.001")),
        ('TIER_ID="tx@Bo" PARENT_REF="ref@Bo"', ("a20", "da ga")),
        ('TIER_ID="ge@Bo" PARENT_REF="tx@Bo"', ("a30", "go"), ("a30", "PAST")),
        ('TIER_ID="Comments"', (0, 3000, "noisy")),
    ]
    assert in_elan(*tiers) == {"Ann": [(0, 1, "ba")], "Bo": [(0.5, 1.5, "da ga")]}
    assert in_elan(*tiers, choice="ge") == in_elan(*tiers, choice="5") == {"Bo": [(0.5, 1.5, "go PAST")]}
    with pytest.raises(StopnetError, match=r"a.eaf: has no tier called 'mine'.* 2 'English'"):
        in_elan(*tiers, choice="mine")


def test_tiers_without_participants_are_speakers_only_if_they_take_turns():
    first = ('TIER_ID="Ann"', (0, 1100, "ba"))
    assert list(in_elan(first, ('TIER_ID="Bo"', (1000, 2000, "da")))) == ["Ann", "Bo"]
    with pytest.raises(StopnetError, match=r"'Ann' and 'French' could each be .*--word-tier"):
        in_elan(first, ('TIER_ID="French"', (0, 1100, "vache")))


def test_unaligned_slots_and_the_offset_of_the_media():
    tier = ('TIER_ID="default"', (1000, None, "a"), (None, 2000, "b"), (3000, 4000, "c"), (None, None, "d"))
    assert in_elan(tier) == {"": [(1, 2, "a b"), (3, 4, "c"), (4, ENDLESS, "d")]}
    video = '<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/x/film.mp4" TIME_ORIGIN="9000"/>'
    audio = '<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/x/my%20a.wav" TIME_ORIGIN="500"/>'
    assert in_elan(tier, media=video + audio)[""][0] == (1.5, 2.5, "a b")
    with pytest.raises(StopnetError, match="different offsets"):
        in_elan(tier, media=video + audio.replace("my", "other"))


@pytest.mark.parametrize("name", ["a.vtt", "a.srt"])
def test_subtitles_lose_their_markup_and_sounds_and_overlapping_cues_are_joined(name):
    cues = [(0, 1, "[music]"), (1, 3, "{\\an8}<i>pat</i> &amp;\n- bat (laughs)"), (2, 4, "MAN: tack"), (4, 5, "tack")]
    assert said(read_subtitles(subtitles(*cues, name=name))) == {"": [(1, 4, "pat & bat tack"), (4, 5, "tack")]}


def test_speakers_come_from_voice_tags_or_from_names_and_scrolling_lines_count_once():
    expected = {"Ann Li": [(0, 2, "pat"), (3, 4, "kit")], "Bo": [(0, 2, "bat")]}
    tagged = subtitles((0, 2, "<v.loud Ann Li>pat</v>\n<v Bo>bat"), (3, 4, "<v Ann Li>kit"))
    assert said(read_subtitles(tagged)) == expected
    assert said(read_subtitles(subtitles((0, 2, "Ann Li: pat\nBo: bat"), (3, 4, "Ann Li: kit")))) == expected
    scrolling = subtitles((0, 2, " \npat<00:00:01.000><c> bat</c>"), (2, 2.01, "pat bat\n "), (2.01, 3, "pat bat\nkit"))
    assert said(read_subtitles(scrolling)) == {"": [(0, 2, "pat bat"), (2.01, 3, "kit")]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("pat bat", "neither SubRip nor WebVTT"),
        ("1\n00:00:01,000 --> 00:00:02,000\npat\n\n2\n00:00:03 -> 00:00:04\nbat\n", "1 cue.* broken"),
        ("1\n00:00:03,000 --> 00:00:02,000\npat\n", "ends before it starts"),
    ],
)
def test_broken_subtitles_are_refused_by_name(text, cause):
    with pytest.raises(StopnetError, match=f"a.srt: .*{cause}"):
        read_subtitles(Path(write("a.srt", text)))


@pytest.mark.parametrize("given", ["in", "in/a.wav"])
@pytest.mark.parametrize(
    ("files", "paired", "unused"),
    [
        ("a.en-US.srt a.wav.vtt", "a.wav.vtt a.en-US.srt", ""),
        ("a.srt a.fr.srt", "a.srt", "a.fr.srt"),
        ("a.en.srt a.fr.srt", "", "a.en.srt a.fr.srt"),
        ("a.cha a.docx a.en.ass consent.docx", "", "a.cha a.docx a.en.ass"),
    ],
)
def test_subtitles_are_paired_without_their_language_and_other_transcripts_are_named(given, files, paired, unused):
    for name in ["a.wav", *files.split()]:
        write(f"in/{name}", "")
    found = find_recordings([Path(given)])
    assert [path.name for path in found.recordings[0].timed_transcripts] == paired.split()
    assert [path.name for path in found.unused] == unused.split()


def test_each_format_gives_the_rows_of_a_tier_of_utterances_and_is_followed(annotator):
    samples = np.concatenate([SPEECH, soundfile.read(OTHER.path)[0]])
    turn, end = round(GRID.end, 1), round(len(samples) / 16000 - 0.05, 1)
    texts = {"Ann": (0, turn, TEXT), "Bo": (turn, end, OTHER_TEXT)}
    tiers = [interval_tier(f"{name} - utterances", 0, end, [text]) for name, text in texts.items()]
    options = {"dictionary": dictionary(UTTERANCE, OTHER)}

    def measured(*paths, **more):
        rows = annotator(*paths, **options, **more)
        return [(row["speaker"], row["word"], row["phone"], row["vot_ms"], row["status"]) for row in rows]

    expected = measured(save(Path("grid/a.wav"), samples, grid=TextGrid(0, end, tuple(tiers))))
    assert {row[0] for row in expected} == {"Ann", "Bo"}
    save(Path("in/a.wav"), samples, grid=None)
    write("in/a.txt", "Notes")
    cues = [(start, stop, f"<v {name}>{text}") for name, (start, stop, text) in texts.items()]
    subtitles(*cues, name="in/a.en.vtt")
    assert measured("in", output=OUT) == expected
    assert [table(OUT, "recordings.csv")[0][name] for name in ("labels", "phones_from")] == [
        "a.en.vtt",
        "a transcript with times",
    ]
    assert [text for _, _, text in marks_in(OUT / "a.TextGrid", "Bo - utterances (subtitles)")] == [OTHER_TEXT]
    assert len(marks_in(OUT / "a.TextGrid", "Bo - words (aligned by stopnet)")) > 3
    subtitles(cues[0], name="in/a.en.vtt")
    Path("in").rename("moved")
    assert {row[0] for row in measured("moved", output=OUT)} == {"Ann"} and len(table(OUT, "recordings.csv")) == 1
    in_ms = {name: (round(1000 * start), round(1000 * stop), text) for name, (start, stop, text) in texts.items()}
    elan(*((f'TIER_ID="tx@{name}"', entry) for name, entry in in_ms.items()), name="moved/a.eaf")
    assert measured("moved", output=OUT) == expected
    assert "a.en.vtt: is not read" in table(OUT, "recordings.csv")[0]["notices"]
    corpus = read_corpus(Source("textgrid", "moved", **options), torch.device("cpu"))
    assert [each.speaker for each in corpus.utterances if each.phones] == ["Ann", "Bo"]


def test_marks_in_a_textgrid_are_compared_with_the_words_of_a_chosen_tier(annotator):
    clean = annotator(save(Path("phones/a.wav")))
    stops = [row for row in clean if row["status"] == "ok" and row["vot_ms"] > 0]
    marks = interval_tier("mine", 0, GRID.end, [(row["burst"], row["voicing_onset"], "pos") for row in stops])
    save(Path("in/a.wav"), grid=TextGrid(0, GRID.end, (marks,)))
    elan(('TIER_ID="one"', (0, 4000, "zzz")), ('TIER_ID="two"', (0, 4000, TEXT)), name="in/a.eaf")
    main(["compare", "in", "-o", "out", "--marks", "mine", "--word-tier", "two", "--dictionary", dictionary()])
    assert [row["phone"] for row in table(OUT, "agreement.csv")] == [row["phone"] for row in stops]


def test_a_transcript_that_cannot_be_used_stops_only_a_run_that_would_align_it(annotator, capsys):
    save(Path("in/a.wav"), grid=None)
    write("in/a.eaf", "<ANNOTATION_DOCUMENT")
    write("in/a.cha", "@Begin")
    assert annotator("in", output=OUT)
    told = " ".join(capsys.readouterr().err.split())
    assert "a.eaf: a broken ELAN file" in told and "a.cha: This format is not read. In ELAN" in told
    assert "File > Import" in table(OUT, "unused_labels.csv")[0]["remedy"]
    with pytest.raises(SkippedFiles, match="a broken ELAN file"):
        annotator("in", dictionary=dictionary())
    elan(('TIER_ID="default"', (50_000, 51_000, TEXT)), name="in/a.eaf")
    with pytest.raises(SkippedFiles, match=r"starts at 50\.00 s"):
        annotator("in", dictionary=dictionary())
    assert annotator("in")
