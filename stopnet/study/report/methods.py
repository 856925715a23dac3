"""A paragraph for a paper's methods section, from what was done to each recording and each stop."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from stopnet import __version__
from stopnet.alignment.scripts import FILE_NAME, PHONE_TIER, TEXT_TIER, TRANSCRIPT, WORD_LIST
from stopnet.measuring.columns import Row
from stopnet.measuring.options import Options
from stopnet.study.report.groups import OUTCOME
from stopnet.study.store.records import Result

_LOCATED = {
    PHONE_TIER: "from existing phone labels",
    TEXT_TIER: "by stopnet's automatic alignment of a tier of words or utterances",
    TRANSCRIPT: "by stopnet's automatic alignment of a transcript",
    WORD_LIST: "by stopnet's automatic alignment of the word list",
    FILE_NAME: "by stopnet's automatic alignment of the word in the file's name",
    "": "automatically, from the audio alone",
}
_PRONOUNCED = {"word list": "the word list", "dictionary": "a dictionary", "IPA": "the text's IPA"}


def _joined(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _were(number: int) -> str:
    return f"{number:,} {'was' if number == 1 else 'were'}"


@dataclass
class Methods:
    """A tally of how many recordings were treated in each way, from which the paragraph is written."""

    located: Counter[str] = field(default_factory=Counter)
    models: Counter[str] = field(default_factory=Counter)
    targets: Counter[str] = field(default_factory=Counter)
    own_models: Counter[str] = field(default_factory=Counter)
    positive_only: int = 0
    from_marks: int = 0

    def add(self, result: Result) -> None:
        options = Options(**result.options)
        self.located[result.said] += 1
        self.models.update(filter(None, [result.models]))
        self.targets.update(filter(None, [", ".join(options.target)]))
        self.own_models.update(kind for kind, name in options.model.items() if "/" in name)
        self.positive_only += result.is_positive_only
        self.from_marks += bool(options.marks)

    def _in(self, count: int) -> str:
        return "" if count == self.located.total() else f" in {_count(count, 'recording')}"

    def _measuring(self, pronounced_by: Sequence[str]) -> Iterator[str]:
        ways = [_LOCATED[way] + self._in(count) for way, count in self.located.most_common()]
        yield f"Stops were located {_joined(ways)}."
        if pronounced_by and set(self.located) - {PHONE_TIER, ""}:
            yield f"Pronunciations came from {_joined([_PRONOUNCED.get(source, source) for source in pronounced_by])}."
        for terms, count in self.targets.items():
            yield f"Only the target stops ({terms}) were kept{self._in(count)}."
        if self.own_models:
            yield f"The model for {_joined(list(self.own_models))} was the authors' own."
        if self.from_marks:
            yield f"Bursts and voicing onsets were taken from manual marks{self._in(self.from_marks)}, where given."
        if self.positive_only:
            yield f"Voice onset time (VOT) ran from the burst to the voicing after it{self._in(self.positive_only)}."
        if signed := self.located.total() - self.positive_only:
            yield f"Voice onset time (VOT) ran from the burst to the onset of voicing{self._in(signed)}."
            yield "It was negative where voicing led the burst."

    def _checking(self, rows: Sequence[Row]) -> Iterator[str]:
        outcomes = Counter(row[OUTCOME] for row in rows if row["status"] != "excluded")
        statuses = Counter(row["status"] for row in rows)
        checked = {
            "accepted": outcomes["accepted"],
            "corrected": outcomes["corrected"],
            "excluded": statuses["excluded"],
        }
        if parts := [f"{_were(count)} {outcome}" for outcome, count in checked.items() if count]:
            yield f"Of {_count(len(rows), 'stop')}, {_joined(parts)} on manual inspection."
        elif not self.from_marks:
            yield f"None of the {_count(len(rows), 'stop')} was checked by hand."
        lacking = len(rows) - statuses["ok"] - statuses["doubtful"] - statuses["excluded"]
        lost = {"doubtful": statuses["doubtful"], "without a VOT": lacking}
        losses = [f"{count:,} {reason}" for reason, count in lost.items() if count]
        left_out = f", leaving out {_joined(losses)}" if losses else ""
        yield f"The summaries are of {_count(statuses['ok'], 'stop')}{left_out}."

    def paragraph(self, rows: Sequence[Row], pronounced_by: Sequence[str], compares_groups: bool) -> str:
        """Return the paragraph. Each row needs an `OUTCOME`, and `pronounced_by` names the pronunciations' sources."""
        speakers = _count(len({row["speaker"] for row in rows}), "speaker")
        recordings = _count(self.located.total(), "recording")
        models = f" (models {_joined(list(self.models))})" if self.models else ""
        sentences = [
            f"We measured {recordings} of {speakers} with stopnet {__version__}{models}.",
            *self._measuring(pronounced_by),
            *self._checking(rows),
        ]
        if compares_groups:
            sentences.append("Each speaker's values were averaged first, and 95% t intervals were taken over speakers.")
        return " ".join(sentences)
