"""Decoding a recording, fitting its labels to it, and aligning its words if it has no phones."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from stopnet.alignment.alignments import Alignment
from stopnet.alignment.labelling import Unaligned, align_recordings, alignment_notices
from stopnet.alignment.scripts import Script
from stopnet.audio.audio import Audio, band_notice
from stopnet.corpus.labels import (
    Labels,
    check_fit,
    on_audio_clock,
    with_marks,
    with_transcript_tiers,
    without_misfit_transcript,
)
from stopnet.labels.speakers import resolve_speakers
from stopnet.measuring.inputs import Input
from stopnet.measuring.models import Models
from stopnet.measuring.options import Options
from stopnet.measuring.trials import with_trial_labels
from stopnet.runtime.grouping import grouped


@dataclass(frozen=True)
class Loaded:
    """A recording with every channel of its `audio`. One that has `scripts` is ready once it has been `aligned`."""

    given: Input
    options: Options
    audio: Audio
    labels: Labels
    notices: list[str]
    scripts: dict[str, Script] = field(default_factory=dict)
    alignments: dict[str, Alignment] = field(default_factory=dict)


def _with_marks_and_channels(loaded: Loaded) -> Loaded:
    """Attach the marks and assign the channels. This comes after alignment, since both need the phones."""
    given = loaded.given
    options = loaded.options
    labels = loaded.labels
    notices = list(loaded.notices)
    if options.marks:
        path, grid = given.mark_tiers or (given.recording.labels.get(".textgrid"), labels.grid)
        if path and grid:
            labels = with_marks(labels, path, grid, options.layout, given.chosen_phones(options))
        if any(utterance.marks is None for utterance in labels.utterances.values()):
            lack = f"has no tier {options.marks[0]!r} of your own"
            notices.append(f"{given.recording.audio}: {lack}, so it is measured automatically.")
    utterances, left_out = resolve_speakers(loaded.audio, labels.utterances, given.phones)
    notices += [*labels.notices, *left_out]
    return replace(loaded, labels=replace(labels, utterances=utterances), notices=notices)


def load(given: Input, options: Options) -> Loaded:
    audio = given.samples or Audio.open(given.recording.audio)
    labels, scripts = given.parse(options)
    if audio.clock.praat:
        phones = given.chosen_phones(options)
        labels = on_audio_clock(labels, given.recording, given.known_as, options.layout, phones, audio.clock)
        labels, scripts = given.with_scripts(labels, options.layout)
    if not scripts:
        labels = without_misfit_transcript(labels, audio.clock)
    notices = [*audio.channel(options.channel).notices, *check_fit(labels, audio.clock)]
    notices += filter(None, [band_notice(audio.name, audio.rate)])
    labels = with_transcript_tiers(labels, audio.clock)
    if options.trials and (of_trials := with_trial_labels(labels, given.phones)):
        labels, scripts = of_trials, {}
    loaded = Loaded(given, options, audio, labels, notices, scripts)
    return loaded if scripts else _with_marks_and_channels(loaded)


def _with_alignments(loaded: Loaded, alignments: dict[str, Alignment]) -> Loaded:
    """Make the alignments the recording's labels. If none has any phones, the labels stay as they were."""
    for alignment in alignments.values():
        alignment.check_fit()
    notices = [*loaded.notices, *(notice for each in alignments.values() for notice in alignment_notices(each))]
    found = {owner: alignment for owner, alignment in alignments.items() if alignment.utterance.phones}
    utterances = {owner: alignment.utterance for owner, alignment in found.items()}
    labels = replace(loaded.labels, utterances=utterances, notices=[]) if found else loaded.labels
    return _with_marks_and_channels(replace(loaded, labels=labels, notices=notices, alignments=found))


def aligned(group: Sequence[Loaded], models: Models) -> list[Loaded]:
    """Return the recordings, of which those with scripts now have phones."""
    done = list(group)
    with_scripts = (position for position, each in enumerate(group) if each.scripts)
    for vocabulary, positions in grouped(with_scripts, lambda position: group[position].given.vocabulary).items():
        unaligned = [Unaligned(group[position].audio, group[position].scripts) for position in positions]
        found = align_recordings(unaligned, vocabulary, models.class_scores)
        for position, alignments in zip(positions, found, strict=True):
            done[position] = _with_alignments(group[position], alignments)
    return done
