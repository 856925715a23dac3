"""Reading a user's marks: from a tier of their TextGrids, or from their corrections in a results folder."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from stopnet.annotation.account import Account
from stopnet.annotation.corrections import overlap
from stopnet.annotation.decode import Decoded, decode
from stopnet.annotation.find import find
from stopnet.annotation.options import Options, Shard
from stopnet.annotation.plan import Job, Planner, with_entry
from stopnet.annotation.study.folder import HIDDEN, Study
from stopnet.annotation.study.grids import is_edited_since
from stopnet.annotation.study.register import located
from stopnet.corpus.audio import Audio
from stopnet.corpus.identity import Speaker, identify_speakers
from stopnet.corpus.mark_labels import mark_from_interval
from stopnet.corpus.pairing import Recording
from stopnet.corpus.phones import PhoneSet
from stopnet.corpus.utterance import Mark, Utterance
from stopnet.errors import StopnetError, require
from stopnet.progress import say_some, track

FROM_CORRECTIONS = (
    "Some marks are corrections from a results folder. They began as stopnet's own guesses, and only those that you "
    "changed count, so they are no independent test of it."
)


@dataclass(frozen=True)
class MarkedSpeech:
    """One speaker's `utterance`, with their channel of the `audio`. Each of their `marks` has both its edges."""

    audio: Audio
    utterance: Utterance
    phones: PhoneSet
    marks: tuple[Mark, ...]


@dataclass(frozen=True)
class Marked:
    """All that the user marked. `skipped` says why recordings could not be read, and `warnings` what else to know."""

    speeches: list[MarkedSpeech]
    speakers: dict[str, Speaker]
    skipped: list[str]
    warnings: list[str]


def _study_jobs(study: Study, options: Options, account: Account) -> list[Job]:
    """Each recording that may have marks, with the options that it was annotated with."""
    jobs = []
    for saved in study.read_index().entries:
        result = None if saved.pruned else study.read_result(saved)
        if result is None or not result.key:
            continue
        if options.marks or result.corrections or any(is_edited_since(study, grid) for grid in result.grids):
            if entry := located(study, saved):
                chosen = replace(Options(**result.options), marks=options.marks)
                recording = with_entry(Recording(Path(entry.absolute), Path()), entry)
                jobs.append(Job(recording, chosen, entry))
            else:
                account.skip(Path(saved.file), StopnetError(f"{saved.file}: no longer exists."))
    return Planner(None, options, "", account).with_phones(jobs)


def _corrections(decoded: Decoded, owner: str) -> list[Mark]:
    alone = len(decoded.labels.utterances) == 1
    slots = [slot for slot in decoded.edits.corrections if slot.is_moved and (alone or slot.owner == owner)]
    return [mark_from_interval(slot.shown) for slot in slots if slot.shown]


def read_marked(paths: Sequence[Path], options: Options) -> Marked:
    """The marks in the tier `options.marks` under `paths`, and the corrections of any results folder among them."""
    account = Account(keep_rows=False)
    studies = [Study(path) for path in paths if (path / HIDDEN).is_dir()]
    others = [path for path in paths if path not in [study.directory for study in studies]]
    require(options.marks or not others, "Name the tier that holds your marks, with --marks TIER.")
    found = find(others, None)
    planned = Planner(None, options, "", account).plan(found.recordings, Shard(), prune=False)
    jobs: list[tuple[Job, Study | None]] = [(job, None) for job in planned]
    jobs += [(job, study) for study in studies for job in _study_jobs(study, options, account)]

    speeches: list[MarkedSpeech] = []
    unmarked = []
    incomplete = 0
    corrected = 0
    for job, study in track(jobs, "Reading marks"):
        try:
            decoded = decode(job, study, "")
        except (StopnetError, OSError) as error:
            account.skip(job.recording.audio, error)
            continue
        before = len(speeches)
        for owner, utterance in decoded.labels.utterances.items():
            corrections = _corrections(decoded, owner)
            in_tier = [
                mark
                for mark in utterance.marks or ()
                if all(overlap(mark.span, each.span) <= 0 for each in corrections)
            ]
            marks = [mark for mark in [*in_tier, *corrections] if mark.voicing_onset is not None]
            incomplete += len(in_tier) + len(corrections) - len(marks)
            corrected += len(corrections)
            if marks:
                ordered = tuple(sorted(marks, key=lambda mark: mark.span))
                audio = decoded.audio.channel(utterance.channel)
                unmarked_utterance = replace(utterance, path=job.recording.audio, marks=None)
                speeches.append(MarkedSpeech(audio, unmarked_utterance, job.phones, ordered))
        if len(speeches) == before:
            unmarked.append(job.recording.audio)

    places = ", ".join(map(str, paths))
    wanted = f"marks in a tier {options.marks[0]!r}" if options.marks else "corrections"
    require(speeches, f"No {wanted} were found in {places}, among {len(jobs):,} recording(s).")
    say_some("Recordings without marks", unmarked)
    say_some("Label files left unused", found.unused)
    warnings = [FROM_CORRECTIONS] if corrected else []
    if incomplete:
        warnings.append(f"{incomplete:,} mark(s) have a burst and no voicing onset, so they are left out.")
    origin = os.path.commonpath([speech.utterance.path.resolve().parent for speech in speeches])
    return Marked(speeches, identify_speakers([each.utterance for each in speeches], origin), account.skipped, warnings)
