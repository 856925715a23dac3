"""A paragraph for a paper's methods section, from what was done to each recording and each stop."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from stopnet import __version__
from stopnet.alignment.scripts import FILE_NAME, PHONE_TIER, TEXT_TIER, TIMED_TRANSCRIPT, TRANSCRIPT, WORD_LIST
from stopnet.audio.units import SAMPLE_RATE
from stopnet.labels.mark_labels import UNACCEPTED, USERS_DOUBT
from stopnet.measuring.columns import Row, doubts_of
from stopnet.measuring.options import Options
from stopnet.measuring.trials import FEWEST_SYLLABLES, LEAST_WITH_STOPS, PAUSE
from stopnet.model.model import KINDS
from stopnet.study.report.estimates import PAIRED, WELCH
from stopnet.study.report.groups import ADDED, OUTCOME, Comparison
from stopnet.study.speakers import Speakers
from stopnet.study.store.records import Result

NOTED = "noted"  # the `OUTCOME` of a stop that has only got a note
_MARKS = "marks"
_ALIGNED = {
    TEXT_TIER: "by stopnet's automatic alignment of a tier of words or utterances",
    TIMED_TRANSCRIPT: "by stopnet's automatic alignment of a transcript with times",
    TRANSCRIPT: "by stopnet's automatic alignment of a transcript",
    WORD_LIST: "by stopnet's automatic alignment of the word list",
    FILE_NAME: "by stopnet's automatic alignment of the word in the file's name",
}
_LOCATED = _ALIGNED | {
    PHONE_TIER: "from existing phone labels",
    _MARKS: "from manual marks",
    "": "automatically, from the audio alone",
}
_CHECKS = {
    "accepted": "accepted",
    "corrected": "corrected",
    "excluded": "excluded",
    USERS_DOUBT: "marked as doubtful",
    UNACCEPTED: "moved but not accepted",
    NOTED: "only given a note",
}
_LACKS = {
    "not found": "was not found",
    "not said": "was heard not to have been said",
    "doubtful": "was found only with doubt",
    "no pronunciation": "had no pronunciation",
}


class Words(NamedTuple):
    """The `sources` of a study's pronunciations, and the reason for each time that an item is `lacking`."""

    sources: Sequence[str]
    lacking: Sequence[str]


def _joined(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _were(number: int) -> str:
    return f"{number:,} {'was' if number == 1 else 'were'}"


def _check_of(row: Row) -> str:
    """Return the one of `_CHECKS` that a person made of a row, or an empty string."""
    if row["status"] == "excluded":
        return "excluded"
    outcome = "corrected" if row[OUTCOME] == ADDED else row[OUTCOME]
    return next((doubt for doubt in doubts_of(row) if doubt in (USERS_DOUBT, UNACCEPTED)), outcome)


def _checking(rows: Sequence[Row]) -> Iterator[str]:
    checks = Counter(map(_check_of, rows))
    if parts := [f"{_were(checks[check])} {wording}" for check, wording in _CHECKS.items() if checks[check]]:
        yield f"Of {_count(len(rows), 'stop')}, {_joined(parts)} on manual inspection."
    elif not any(row["source"] == "marks" for row in rows):
        yield f"None of the {_count(len(rows), 'stop')} was corrected or excluded by hand."
    if added := sum(row[OUTCOME] == ADDED for row in rows):
        yield f"Of those, {_were(added)} added by hand."
    statuses = Counter(row["status"] for row in rows)
    lost = {status: statuses[status] for status in ("excluded", "doubtful")}
    lost["without a VOT"] = len(rows) - statuses["ok"] - sum(lost.values())
    losses = [f"{count:,} {reason}" for reason, count in lost.items() if count]
    left_out = f", leaving out {_joined(losses)}" if losses else ""
    yield f"The summaries are of {_count(statuses['ok'], 'stop')}{left_out}."


def _averaging(comparison: Comparison, speakers: Speakers) -> Iterator[str]:
    """Yield the sentences on the groups' means, and on only those intervals that `groups.csv` has."""
    if speakers.are_unknown:
        yield "Each group's mean was taken over the pooled stops of all recordings, without an interval."
        return
    yield f"Each {speakers.noun}'s values were averaged first."
    yield speakers.caveat
    cells = [(group, measure) for group in comparison.groups for measure in comparison.measures]
    sizes = {len(group.speaker_means[measure]) for group, measure in cells}
    if max(sizes) > 1:
        where = ", where a group had two or more" if 1 in sizes else ""
        yield f"The groups' means have 95% t intervals over {speakers.plural}{where}."
    kinds = frozenset(comparison.difference(*cell).interval for cell in cells) - {""}
    if kinds:
        both = f"paired where both groups had the same {speakers.plural}, and otherwise Welch's"
        kind = "paired" if kinds == {PAIRED} else "Welch's" if kinds == {WELCH} else both
        yield f"The intervals of differences were {kind}, with no correction for multiple comparisons."


@dataclass
class Methods:
    """A tally of how many recordings were treated in each way, from which the paragraph is written.

    `earlier` counts the recordings that have only an earlier version's rows, whose method is not known.
    """

    located: Counter[str] = field(default_factory=Counter)
    models: Counter[str] = field(default_factory=Counter)
    targets: Counter[str] = field(default_factory=Counter)
    own_models: Counter[str] = field(default_factory=Counter)
    languages: Counter[str] = field(default_factory=Counter)
    dictionaries: Counter[str] = field(default_factory=Counter)
    carriers: Counter[str] = field(default_factory=Counter)
    labelled_trials: int = 0
    found_trials: int = 0
    positive_only: int = 0
    from_marks: int = 0
    earlier: int = 0

    def add(self, result: Result) -> None:
        if not result.key:
            self.earlier += 1
            return
        options = Options(**result.options)
        source = result.columns.index("source")
        has_marks = any(cells[source] == "marks" for cells in result.rows)
        self.located[result.said or (_MARKS if has_marks else "")] += 1
        self.from_marks += has_marks
        self.models.update(filter(None, [result.models]))
        self.targets.update(filter(None, [", ".join(options.target)]))
        self.own_models.update(kind for kind, name in options.model.items() if "/" in name)
        self.positive_only += result.is_positive_only
        if options.language and options.language != "ipa":
            self.languages[options.language] += 1
        if options.dictionary and result.said in _ALIGNED:
            self.dictionaries[Path(options.dictionary).name] += 1
        if options.carrier and result.said in (WORD_LIST, FILE_NAME):
            self.carriers[options.carrier] += 1
        labels = [trial.label for trials in result.trials.values() for trial in trials]
        self.labelled_trials += sum(map(bool, labels))
        self.found_trials += labels.count("")

    def _in(self, count: int) -> str:
        return "" if count == self.located.total() + self.earlier else f" in {_count(count, 'recording')}"

    def _opening(self, speakers: Speakers) -> Iterator[str]:
        recordings = _count(self.located.total() + self.earlier, "recording")
        whose = f" of {speakers.counted(len(speakers.named))}" if speakers.named and not speakers.assumed else ""
        models = f" (models {_joined(list(self.models))})" if self.models else ""
        versions = [f"stopnet {__version__}{models}{self._in(self.located.total())}"] if self.located else []
        versions += [f"an earlier version of stopnet{self._in(self.earlier)}"] if self.earlier else []
        yield f"We measured {recordings}{whose} with {_joined(versions)}."
        for language, count in self.languages.items():
            yield f'The language was "{language}", by eSpeak NG\'s code{self._in(count)}.'

    def _locating(self, words: Words) -> Iterator[str]:
        if ways := [_LOCATED[way] + self._in(count) for way, count in self.located.most_common()]:
            yield f"Stops were located {_joined(ways)}."
        if words.sources and self.located.keys() & _ALIGNED:
            dictionary = f"a dictionary ({', '.join(self.dictionaries)})" if self.dictionaries else ""
            names = {"word list": "the word list", "dictionary": dictionary, "IPA": "the text's IPA"}
            if sources := [name for source in words.sources if (name := names.get(source, source))]:
                yield f"Pronunciations came from {_joined(sources)}."
        for carrier, count in self.carriers.items():
            yield f'The items were sought in the carrier phrase "{carrier}"{self._in(count)}.'
        reasons = Counter(words.lacking)
        if lacks := [f"{_LACKS.get(reason, reason)} in {_count(count, 'case')}" for reason, count in reasons.items()]:
            yield f"An item of the list {_joined(lacks)}."
        for terms, count in self.targets.items():
            yield f"Only the target stops ({terms}) were kept{self._in(count)}."

    def _timing(self, rows: Sequence[Row]) -> Iterator[str]:
        if kinds := [role for role in self.own_models if role in KINDS]:
            yield f"The model for {_joined(kinds)} was not the one that comes with stopnet."
        for task in (role for role in self.own_models if role not in KINDS):
            yield f'A model of our own classified the stops for the task "{task}"{self._in(self.own_models[task])}.'
        if self.from_marks:
            yield f"Bursts and voicing onsets were taken from manual marks{self._in(self.from_marks)}, where given."
        if self.positive_only:
            yield f"Voice onset time (VOT) ran from the burst to the voicing after it{self._in(self.positive_only)}."
        if signed := self.located.total() - self.positive_only:
            yield f"Voice onset time (VOT) ran from the burst to the onset of voicing{self._in(signed)}."
            yield "It was negative where voicing led the burst."
        elif self.positive_only and not self.earlier and any((row["vot_ms"] or 0) < 0 for row in rows):
            yield "It was negative only where a manual mark put the voicing before the burst."

    def _trials(self) -> Iterator[str]:
        if self.labelled_trials:
            yield f"Labels gave the edges of {_count(self.labelled_trials, 'trial')}."
        if self.found_trials:
            yield (
                f"We found {_count(self.found_trials, 'trial')} automatically, as trains of {FEWEST_SYLLABLES} or more "
                f"syllables without a pause over {PAUSE / SAMPLE_RATE:g} s, "
                f"of which at least {LEAST_WITH_STOPS:.0%} began with a burst."
            )
        if self.labelled_trials or self.found_trials:
            yield (
                "A syllable was a vowel that stopnet detected. A trial's rate ran from its first syllable's start to "
                "its last one's. Its intervals ran from burst to burst, leaving out those beside a missing burst."
            )

    def paragraph(self, rows: Sequence[Row], speakers: Speakers, words: Words, comparison: Comparison | None) -> str:
        """Return the paragraph. Each row needs an `OUTCOME`."""
        sentences = [
            *self._opening(speakers),
            *self._locating(words),
            *self._timing(rows),
            *self._trials(),
            *_checking(rows),
            *(_averaging(comparison, speakers) if comparison and comparison.measures else ()),
        ]
        return " ".join(filter(None, sentences))
