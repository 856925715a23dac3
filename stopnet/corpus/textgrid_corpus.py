"""Reading a training corpus of audio with TextGrids."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from stopnet.audio.audio import SUFFIXES, Audio, band_notice, probe
from stopnet.corpus.discovery import stem
from stopnet.corpus.formats import TIERS, with_remedy
from stopnet.corpus.pairing import Recording, find_recordings
from stopnet.labels.aligned import Layout, read_aligned, read_marks
from stopnet.labels.fit import check_overrun, check_span
from stopnet.labels.praat_times import on_clock
from stopnet.labels.signs import with_sign
from stopnet.labels.speakers import resolve_speakers
from stopnet.labels.textgrid import read_textgrid
from stopnet.labels.tiers import list_tiers
from stopnet.phonetics.alphabets import count_labels, guess_alphabet
from stopnet.phonetics.phones import PhoneSet
from stopnet.phonetics.utterance import Utterance
from stopnet.runtime.errors import require
from stopnet.runtime.parallel import map_on_cores
from stopnet.runtime.progress import say_some

# An aligner returns the utterances of recordings that have words but no phones, by audio path and then by tier owner.
Aligner = Callable[[list[Recording], Layout], dict[Path, dict[str, Utterance]]]


def _one_for_each_name(recordings: list[Recording]) -> list[Recording]:
    """Keep one format of each recording, such as `a.wav` and `a.mp3`: the one that comes first in `SUFFIXES`."""
    chosen: dict[tuple[Path, str], Recording] = {}
    for recording in recordings:
        key = (recording.audio.parent, stem(recording.audio))
        rivals = [chosen.get(key, recording), recording]
        chosen[key] = min(rivals, key=lambda rival: SUFFIXES.index(rival.audio.suffix.lower()))
    return list(chosen.values())


def _read(
    recording: Recording, aligned: dict[str, Utterance], layout: Layout, phones: PhoneSet | None
) -> tuple[dict[str, Utterance], list[str]]:
    """Return a recording's utterances by the owners of their tiers, and what the user should know.

    The utterances that stopnet has `aligned`, if there are any, are used in place of the TextGrid's.
    """
    notices: list[str] = []
    clock, rate = probe(recording.audio)
    path = recording.labels.get(".textgrid")
    if path is None:
        require(not layout.marks, f"{recording.audio}: has no TextGrid with your marks.")
        notices += filter(None, [band_notice(recording.audio, rate)])
        return aligned, notices
    grid, clock_notices = on_clock(clock, path, read_textgrid(path))
    utterances = aligned or read_aligned([recording.audio], path, grid, layout, phones)
    require(utterances, f"{path}: has no phone tier: name it, or give corpus.language. {list_tiers(grid)}")
    if not count_labels(utterances.values()):
        notices.append(f"{path}: its phone tier is empty, so it is left out.")
        return {}, notices
    notices += clock_notices
    notices += filter(None, [band_notice(recording.audio, rate), check_span(path, grid.start, grid.end, clock)])
    for owner, utterance in utterances.items():
        check_overrun(path, utterance.phones, clock)
        if layout.marks:
            marks, mark_notices = read_marks(path, grid, layout, owner, utterance, phones)
            require(marks is not None, f"{path}: no tiers are called {layout.marks[0]!r}. {list_tiers(grid)}")
            whole = tuple(mark for mark in marks or () if mark.has_burst)
            if whole != marks:
                mark_notices.append(f"{path}: training needs marked bursts, so lone voicing onsets are left out.")
            notices += mark_notices
            utterances[owner] = replace(utterance, marks=whole)
    return utterances, notices


def _completed(
    recording: Recording, utterances: dict[str, Utterance], phones: PhoneSet
) -> tuple[list[Utterance], list[str]]:
    """Return the utterances with their channels and their marks' signs, which need the audio, and any notices."""
    all_signed = all(mark.signed for utterance in utterances.values() for mark in utterance.marks or ())
    if len(utterances) < 2 and all_signed:
        return list(utterances.values()), []
    audio = Audio.open(recording.audio)
    utterances, left_out = resolve_speakers(audio, utterances, phones)
    completed = []
    for utterance in utterances.values():
        channel = audio.channel(utterance.channel)
        marks = utterance.marks and tuple(with_sign(mark, channel) for mark in utterance.marks)
        completed.append(replace(utterance, marks=marks))
    return completed, left_out


def read_textgrid_corpus(
    folders: Sequence[Path], layout: Layout, phones: PhoneSet | None, align: Aligner | None = None
) -> tuple[list[Utterance], PhoneSet]:
    """Return the utterances of each recording under `folders` with phones, and the phone set (guessed if None)."""
    for folder in folders:
        require(folder.is_dir(), f"{folder}: no such folder.")
    found = find_recordings(folders)
    recordings = _one_for_each_name(found.recordings)
    aligned = align(recordings, layout) if align else {}
    has_phones = {each.audio: bool(aligned.get(each.audio, ".textgrid" in each.labels)) for each in recordings}
    labelled = [recording for recording in recordings if has_phones[recording.audio]]
    advice = "If the TextGrids are in another folder, give it as corpus.labels. For transcripts, give corpus.language."
    require(labelled, f"{folders[0]}: no audio with a TextGrid of the same name was found. {advice}")
    read = map_on_cores(
        lambda each: _read(each, aligned.get(each.audio, {}), layout, phones), labelled, "Reading labels"
    )
    by_recording, label_notices = zip(*read, strict=True)
    alphabet = phones or guess_alphabet(count_labels(each for owners in by_recording for each in owners.values()))
    pairs = list(zip(labelled, by_recording, strict=True))
    utterances: list[Utterance] = []
    notices = list(itertools.chain(*label_notices))
    for ready, left_out in map_on_cores(lambda pair: _completed(*pair, alphabet), pairs, "Reading speakers and marks"):
        utterances += ready
        notices += left_out
    unlabelled = [recording.audio for recording in recordings if not has_phones[recording.audio]]
    say_some(f"Recordings left out, since they lack {'words' if align else 'a TextGrid'}", unlabelled)
    say_some("TextGrids left out, since they lack audio", [p for p in found.unused if p.suffix.lower() == ".textgrid"])
    if align:
        say_some("Transcripts left unused", [with_remedy(p) for p in found.unused if p.suffix.lower() not in TIERS])
    say_some("Paths left out, since they reach a recording again", found.repeated)
    say_some("Notices", notices)
    require(utterances, f"{folders[0]}: every phone tier is empty.")
    return utterances, alphabet
