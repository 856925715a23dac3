"""What `annotate` says about held-out speakers. A stop without an answer is an error."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch
from torch import Tensor

from stopnet.audio.audio import Audio
from stopnet.audio.units import MS, SAMPLE_RATE
from stopnet.corpus.reading import by_recording
from stopnet.corpus.source import Corpus
from stopnet.evaluation.metrics import accuracy, fit_temperature, majority, predict
from stopnet.experiments.frames.labelled import label_frames
from stopnet.experiments.landmarks.reference import SAME
from stopnet.features.chunks import scan_whole
from stopnet.landmarks.table import like_an_aligner
from stopnet.measuring.columns import Row, choose_columns
from stopnet.measuring.models import Models
from stopnet.measuring.rows import rows_by_source
from stopnet.measuring.timing import time_stops
from stopnet.measuring.tokens import UtteranceAudio
from stopnet.model.model import Model
from stopnet.phonetics.notation import MAIN_PLACES, main_place
from stopnet.phonetics.places import CORONAL_TASK
from stopnet.phonetics.stops import Stop, find_stops
from stopnet.report.scores import Scores
from stopnet.runtime.errors import require
from stopnet.tokens.frames import FrameFeatures
from stopnet.tokens.selection import Selection
from stopnet.training.recipes.frames import TABLE

_RECORDINGS_AT_ONCE = 100
FOUR_PLACES = ("labial", "dental", "retroflex", "velar")
_IN_FOUR = " in four"  # ends the name of a system that chooses among those
_PLAIN = {*"ptkbdgɡ", "t̪", "d̪", "pː", "t̪ː", "ʈː", "kː"}


class Annotated(NamedTuple):
    """An utterance's labelled stops with a row for each, from each place model, and its rows from audio alone."""

    stops: list[Stop]
    rows: dict[str, list[Row]]
    alone: list[Row]


def annotate_corpus(
    corpus: Corpus, systems: dict[str, Models], degrade: Callable[[Audio], Audio] | None = None
) -> Iterator[Annotated]:
    """`systems` differ only in their place models. Labels that mark closures are first made like an aligner's."""
    models = next(iter(systems.values()))
    for system in systems.values():
        for model, speaker in itertools.product(system.by_kind.values(), corpus.identities.values()):
            require(not model.was_trained_on(speaker), f"The {model.kind} model was trained on {speaker.name}.")
    runs = by_recording(corpus.utterances, "Scoring")
    while group := list(itertools.islice(runs, _RECORDINGS_AT_ONCE)):
        labelled = []
        true_stops = []
        for audio, run in group:
            heard = degrade(audio) if degrade else audio
            for seed, utterance in enumerate(corpus.utterances[run], run.start):
                true_stops.append(find_stops(utterance, corpus.phones))
                intervals = like_an_aligner(true_stops[-1], seed) if corpus.phones.has_closures else true_stops[-1]
                labelled.append(UtteranceAudio(replace(utterance, marks=None), corpus.phones, heard, stops=intervals))
        unlabelled = [replace(each, utterance=replace(each.utterance, phones=()), stops=None) for each in labelled]
        timed = time_stops([*labelled, *unlabelled], models)
        count = sum(map(len, true_stops))
        rows = {
            name: rows_by_source(labelled, replace(timed[:count], models=system), choose_columns(system.places))
            for name, system in systems.items()
        }
        alone = rows_by_source(unlabelled, timed[count:], choose_columns(models.places))
        for index, stops in enumerate(true_stops):
            yield Annotated(stops, {name: by_source[index] for name, by_source in rows.items()}, alone[index])


def is_token(stop: Stop, corpus: Corpus) -> bool:
    """Whether it is a plain /p t k b d g/ before a vowel, or one of Malayalam's voiceless geminates."""
    plain = corpus.phones.normal(stop.phone) in _PLAIN
    return plain and not Selection(voiced=True).objection(stop, corpus.phones)


def _is_of(row: Row, stop: Stop) -> bool:
    """Whether a row from audio alone lies within 20 ms of the stop's labelled burst, or else of its interval."""
    burst = stop.landmarks.burst
    start, end = (stop.start, stop.end) if burst is None else (burst, burst)
    return bool(start - SAME <= row["burst"] * SAMPLE_RATE <= end + SAME)


@dataclass
class StopScores:
    """One corpus's hits by task and system, gathered over folds, and each system's probabilities of the places."""

    hits: dict[tuple[str, str], list[bool]] = field(default_factory=lambda: defaultdict(list))
    classes: dict[tuple[str, str], Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    probabilities: dict[str, list[tuple[list[float], int]]] = field(default_factory=lambda: defaultdict(list))
    confidences: dict[tuple[str, str], list[tuple[float, bool]]] = field(default_factory=lambda: defaultdict(list))

    def _add_token(self, stop: Stop, rows: dict[str, Row], alone: list[Row]) -> None:
        letters = "bdg" if stop.voiced else "ptk"
        truth = MAIN_PLACES.index(main_place(stop.place))
        for system, row in rows.items():
            chances = [row[f"p_{place}"] for place in MAIN_PLACES]
            right = row["place"] is not None and chances.index(max(chances)) == truth
            geminate_task = ["place_geminates"] if "ː" in stop.phone else []
            for task in ["place", f"place_{letters}", *geminate_task]:
                self.hits[task, system].append(right)
                self.classes[task, system][truth] += 1
            if row["place"]:
                self.probabilities[system].append((chances, truth))
            if row["place_status"] == "ok":
                self.hits["place_of_sure_rows", system].append(right)
            self.hits["sure_place", system].append(row["place_status"] == "ok")
        system, row = next(iter(rows.items()))
        self.hits["ok", system].append(row["status"] == "ok")
        self.hits[f"prevoiced_{letters}", system].append((row["vot_ms"] or 0) < 0)
        self.hits["found_in_audio", system].append(any(_is_of(other, stop) for other in alone))
        burst, onset = stop.landmarks[:2]
        if burst is not None and onset is not None and not stop.voiced:
            error = abs(row["release_ms"] - (onset - burst) / MS) if row["release_ms"] is not None else torch.inf
            for tolerance in (5, 10):
                self.hits[f"release_{tolerance}ms", system].append(error <= tolerance)

    def _add_among_four(self, stop: Stop, row: Row, system: str) -> None:
        tasks = ["four_places"]
        if stop.phone in _PLAIN and "ː" in stop.phone:
            tasks.append("four_places_geminates")
        right = row["place"] == stop.place
        for task in tasks:
            self.hits[task, system].append(right)
            self.classes[task, system][FOUR_PLACES.index(stop.place)] += 1
            if row["place"]:
                self.confidences[task, system].append((row["confidence"], right))

    def add(self, corpus: Corpus, systems: dict[str, Models]) -> None:
        """Where the labels tell four places apart, every stop of those before a vowel is also scored among them."""
        has_four = corpus.has_four_places
        able = [name for name, models in systems.items() if has_four and CORONAL_TASK in models.stops.extra_labels]
        in_four = {name + _IN_FOUR: replace(systems[name], wanted_places=FOUR_PLACES) for name in able}
        for stops, rows, alone in annotate_corpus(corpus, systems | in_four):
            trusted = [row for row in alone if row["status"] == "ok"]
            self.hits["ok_rows_that_are_stops", next(iter(rows))] += [
                any(_is_of(row, stop) for stop in stops) for row in trusted
            ]
            for index, stop in enumerate(stops):
                if is_token(stop, corpus):
                    self._add_token(stop, {system: rows[system][index] for system in systems}, alone)
                if stop.place in FOUR_PLACES and not Selection(voiced=True).objection(stop, corpus.phones):
                    for system in able:
                        self._add_among_four(stop, rows[system + _IN_FOUR][index], system)

    def place_logits(self, system: str) -> tuple[Tensor, Tensor]:
        chances = torch.tensor([chances for chances, _ in self.probabilities[system]]).view(-1, len(MAIN_PLACES))
        return chances.clamp(min=1e-4).log(), torch.tensor(
            [truth for _, truth in self.probabilities[system]], dtype=torch.long
        )

    def scores(self, temperatures: dict[str, float]) -> Scores:
        """`place` also has the accuracy of the stops that got one, and their mean `confidence` at `temperatures`."""
        scores: Scores = {}
        for (task, system), hits in sorted(self.hits.items()):
            scores.setdefault(task, {})[system] = accuracy(torch.tensor(hits, dtype=torch.bool))
        for (task, system), counts in self.classes.items():
            scores[task][system] |= majority(torch.tensor(list(counts.elements())))
        for system in [system for system, answers in self.probabilities.items() if answers]:
            logits, truth = self.place_logits(system)
            confidence, predicted = (logits / temperatures.get(system, 1.0)).softmax(1).max(1)
            scores["place"][system]["confidence"] = 100 * float(confidence.mean())
            scores["place"][system]["accuracy_of_answers"] = 100 * float((predicted == truth).float().mean())
        for (task, system), answers in self.confidences.items():
            confidence, right = (100 * torch.tensor(answers).mean(0)).tolist()
            scores[task][system] |= {"confidence": confidence, "accuracy_of_answers": right}
        return scores


@dataclass
class FrameScores:
    """A frame model's logits on held-out frames, gathered over folds."""

    parts: list[tuple[Tensor, Tensor, Tensor]] = field(default_factory=list)

    def add(self, corpus: Corpus, model: Model) -> None:
        recordings = [
            audio for audio, run in by_recording(corpus.utterances, "Scoring") for _ in corpus.utterances[run]
        ]
        logits = scan_whole(model, recordings, model.device)
        features = FrameFeatures(torch.cat(logits), torch.tensor([len(part) for part in logits]))
        examples = label_frames(corpus, TABLE, model, features).examples
        utterances = examples.utterances[examples.rows] + (len(self.parts) << 24)
        self.parts.append((examples.inputs(), examples.truth, utterances))

    def _gathered(self) -> tuple[Tensor, ...]:
        return tuple(torch.cat(part) for part in zip(*self.parts, strict=True))

    def temperatures(self, classes: list[int]) -> list[float]:
        logits, truth, _ = self._gathered()
        return [fit_temperature(*task)[0] for task in zip(logits.split(classes, 1), truth.T, strict=True)]

    def scores(self, classes: list[int]) -> Scores:
        logits, truth, utterances = self._gathered()
        right = predict(logits, classes) == truth
        tasks = [task for task in TABLE.labels if not TABLE.is_continuum(task)]
        scores = {
            task: accuracy(right[:, column], utterances) | majority(truth[:, column])
            for column, task in enumerate(tasks)
        }
        scores["mean"] = accuracy(right[:, : len(tasks)].flatten(), utterances.repeat_interleave(len(tasks)))
        scores["mean"] |= {
            "count": len(right),
            "majority": sum(scores[task]["majority"] for task in tasks) / len(tasks),
        }
        return {f"frames_{task}": {"bundled": score} for task, score in scores.items()}
