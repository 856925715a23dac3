"""The tables that say what became of a study's inputs: its recordings, labels, words and corrections."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from stopnet.alignment.scripts import TIMED_TRANSCRIPT, TRANSCRIPT
from stopnet.corpus.discovery import file_identity
from stopnet.corpus.formats import TIMED_TRANSCRIPTS, TRANSCRIPTS, remedy, with_remedy
from stopnet.runtime.files import write_csv
from stopnet.study.corrections.entries import Correction
from stopnet.study.report import overview as report
from stopnet.study.report.gallery import Source
from stopnet.study.report.methods import Methods
from stopnet.study.store.drafts import Drafts
from stopnet.study.store.folder import Study
from stopnet.study.store.records import Index
from stopnet.study.tables.decisions import draft_decisions
from stopnet.study.tables.items import PRONUNCIATION_COLUMNS, WordTables
from stopnet.study.tables.missing import MISSING_COLUMNS
from stopnet.study.tables.table import Saved, saved_results
from stopnet.study.tally import Tally

PRONUNCIATIONS = "pronunciations.csv"
_RECORDING_COLUMNS = ["file", "outputs", "labels", "phones", "stops", "notices", "recording", "phones_from"]


def _recording_line(saved: Saved) -> list[Any]:
    known, result, corrected = saved
    folder = Path(known.path).parent
    suffixes = {TRANSCRIPT: TRANSCRIPTS, TIMED_TRANSCRIPT: TIMED_TRANSCRIPTS}.get(result.said, ())
    transcripts = [suffix for suffix in suffixes if suffix in known.labels]
    read = (".textgrid", ".phn", *transcripts[:1])
    labels = [Path(path) for suffix, path in known.labels.items() if suffix in read]
    label_names = " ".join(path.name if path.parent == folder else path.as_posix() for path in labels)
    phones = result.phones if result.label_counts else ""
    stops = len(result.rows) - len(corrected.untargeted(result)) + sum(each.index is None for each in corrected.changes)
    notices = " ".join([*result.notices, *corrected.notices])
    return [known.file, known.name, label_names, phones, stops, notices, known.checksum, result.said]


@dataclass
class Gathered:
    """What the tables need of every recording."""

    parts: list[Saved] = field(default_factory=list)
    recordings: list[list[Any]] = field(default_factory=list)
    unknown_labels: Counter[tuple[str, str]] = field(default_factory=Counter)
    sources: dict[str, Source] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    word_tables: WordTables = field(default_factory=WordTables)
    methods: Methods = field(default_factory=Methods)
    labelled: int = 0

    def add(self, saved: Saved) -> None:
        known, result, corrected = saved
        self.parts.append(saved)
        self.word_tables.add(saved)
        self.methods.add(result)
        self.recordings.append(_recording_line(saved))
        unknown = {(label, result.phones): result.label_counts[label] for label in result.unknown_labels}
        self.unknown_labels.update(unknown)
        if result.audio and result.checksum == known.checksum:
            channels = {each.speaker: each.channel for each in result.speakers}
            self.sources[known.file] = Source(Path(known.path), result.audio, channels)
        self.notices += [*result.notices, *corrected.notices]
        self.labelled += bool(result.label_counts)


def gather(study: Study, index: Index, cores: int) -> Gathered:
    """Read every result. The index learns from them the options with which each recording has been measured."""
    gathered = Gathered()
    measured = {}
    for saved in saved_results(study, index, with_labels=False, cores=cores):
        gathered.add(saved)
        options = saved.result.options if saved.result.key else saved.known.options or {}
        measured[saved.known.number] = replace(saved.known, options=options)
    index.recordings = [measured.get(known.number, known) for known in index.recordings]
    return gathered


def _draft_word_tables(drafts: Drafts, word_tables: WordTables, tally: Tally) -> None:
    """If the user has made `pronunciations.csv` their dictionary, it is an input, and the table gets another name."""
    lacking = word_tables.lacking()
    drafts.draft_list("missing_items.csv", MISSING_COLUMNS, [missing.cells for missing in lacking])
    tally.lacking_items = list(map(str, lacking))
    tally.unknown_words = [word for word, phones, _ in word_tables.pronunciations if not phones]
    choices = [drafts.index.options, *(each.options or {} for each in drafts.index.recordings)]
    dictionaries = {file_identity(Path(name)) for name in {each.get("dictionary") for each in choices} if name}
    is_an_input = file_identity(drafts.study.directory / PRONUNCIATIONS) in dictionaries
    name = "pronunciations.used.csv" if is_an_input else PRONUNCIATIONS
    drafts.draft_list(name, PRONUNCIATION_COLUMNS, word_tables.pronunciations)


def draft_inputs(drafts: Drafts, gathered: Gathered, tally: Tally, entries: Sequence[Correction]) -> None:
    """Draft the tables of what became of the recordings, the labels, the words and the ledger's `entries`."""
    write_csv(drafts.draft("recordings.csv"), _RECORDING_COLUMNS, gathered.recordings)
    labels = [(label, count, phones) for (label, phones), count in gathered.unknown_labels.most_common()]
    drafts.draft_list("unknown_labels.csv", ["label", "count", "phones"], labels)
    drafts.draft_list("unused_labels.csv", ["file", "remedy"], [[str(path), remedy(path)] for path in tally.unused])
    drafts.draft_list("duplicates.csv", ["duplicate"], [[sentence] for sentence in tally.duplicates])
    _draft_word_tables(drafts, gathered.word_tables, tally)
    tally.unshown = draft_decisions(drafts, entries, gathered.parts)


def report_inputs(gathered: Gathered, tally: Tally, lacking: list[str], methods: str) -> report.Inputs:
    without_stops = [
        known.file for known, result, corrected in gathered.parts if not (result.rows or corrected.changes)
    ]
    problems = {
        "Skipped in the last run": sorted(tally.skipped),
        **{each.heading: each.sentences for each in tally.unshown},
        "Notices": gathered.notices,
        "Missing items": tally.lacking_items,
        "Words without a pronunciation": tally.unknown_words,
        "Duplicates": tally.duplicates,
        "Recordings in which no stop was found": without_stops,
        "Label files left unused in the last run": list(map(with_remedy, tally.unused)),
        "Labels that are not in their phone set": [label for (label, _), _ in gathered.unknown_labels.most_common()],
        "Recordings that no longer exist": tally.missing,
        "Not in the metadata": lacking,
    }
    return report.Inputs(gathered.labelled, len(gathered.parts) - gathered.labelled, problems, methods)
