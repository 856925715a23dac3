"""Karjigi & Rao's two stages together, each fitted without the speakers that it is run on."""

import itertools
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from stopnet.corpus.source import Corpus
from stopnet.evaluation.splits import Fold
from stopnet.experiments.landmarks.batched import apply_rule
from stopnet.features.mfcc import MFCC
from stopnet.landmarks.hmm import CLASSES, BroadHMM, broad_class
from stopnet.landmarks.rules import Rules
from stopnet.landmarks.table import LandmarkTable
from stopnet.landmarks.timeline import Timeline
from stopnet.phonetics.stops import Landmarks, Stop, find_stops
from stopnet.phonetics.utterance import Utterance
from stopnet.runtime.cache import cached
from stopnet.runtime.errors import require
from stopnet.runtime.progress import track
from stopnet.tokens.frames import frame_features
from stopnet.training.solvers.hmm import train_hmm

WINDOW = 320
HOP = 160
BIAS_UTTERANCES = 400
STAGES = ("hmm", "rules")


class PaperLandmarks(NamedTuple):
    """Results after each of `STAGES`. Tables are of all the corpus's stops, with NaN for those that no fold tests.

    `aligned` is forced to the true classes, and `recognised` lacks what recognition missed. `detected` is
    `(detections, 2)`: the utterance and the burst of everything that was recognised as a voiceless release.
    """

    aligned: dict[str, LandmarkTable]
    recognised: dict[str, LandmarkTable]
    detected: dict[str, Tensor]


class _Sentence(NamedTuple):
    """An utterance with its stops, its MFCCs `(frames, 39)` and the broad class of each phone `(phones,)`."""

    utterance: Utterance
    stops: list[Stop]
    features: Tensor
    classes: Tensor


def _read_sentences(corpus: Corpus, device: torch.device) -> list[_Sentence]:
    features, counts = frame_features(corpus.utterances, MFCC(WINDOW, HOP).to(device), device)
    require(counts.all(), f"{corpus.utterances[counts.argmin()].path}: is shorter than one frame.")
    classes = [[broad_class(corpus.phones[phone.label]) for phone in each.phones] for each in corpus.utterances]
    all_classes = torch.tensor(list(itertools.chain(*classes)), device=device)
    parts = features.to(device).split(counts.tolist()), all_classes.split([len(each) for each in classes])
    return [
        _Sentence(utterance, find_stops(utterance, corpus.phones), *tensors)
        for utterance, *tensors in zip(corpus.utterances, *parts, strict=True)
    ]


def _samples(frames: Tensor) -> Tensor:
    """A boundary lies midway between the centres of two frames."""
    return frames.cpu().double() * HOP + (WINDOW - HOP) / 2


def _align(hmm: BroadHMM, sentences: list[_Sentence]) -> list[LandmarkTable]:
    """Where forced alignment puts the boundaries that the labels call landmarks."""
    alignments = hmm.align([each.features for each in sentences], [each.classes for each in sentences])
    tables = []
    for sentence, boundaries in zip(sentences, alignments, strict=True):
        times = _samples(boundaries).long().tolist()
        phones = sentence.utterance.phones
        moved: dict[int | None, int | None] = {None: None}
        moved |= {phone.end: time for phone, time in zip(phones, times[1:], strict=True)}
        moved |= {phone.start: time for phone, time in zip(phones, times[:-1], strict=True)}
        rows = [Landmarks(*(moved[time] for time in stop.landmarks)) for stop in sentence.stops]
        tables.append(LandmarkTable.from_rows(rows))
    return tables


def _recognised(stops: list[Stop], segments: Tensor) -> LandmarkTable:
    """The edges of the recognised release, and of the closure, that most overlap each labelled one."""
    if not stops:
        return LandmarkTable.unknown(0)
    labelled = LandmarkTable.from_rows(stop.landmarks for stop in stops)
    spans = _samples(segments[:, :2])
    classes = segments[:, 2].cpu()
    voiced = torch.tensor([stop.voiced for stop in stops])
    ends = torch.tensor([stop.end for stop in stops])

    def best_match(start: Tensor, end: Tensor, name: str) -> Tensor:
        overlap = torch.minimum(end[:, None], spans[:, 1]) - torch.maximum(start[:, None], spans[:, 0])
        same_class = classes == CLASSES.index(name) + voiced[:, None]
        most, index = (overlap.nan_to_num() * same_class).max(1)
        return spans[index].where(most[:, None] > 0, torch.nan)

    release = best_match(labelled.burst, labelled.voicing_onset, "stop")
    closure = best_match(labelled.voicing_offset, labelled.burst.fmin(ends), "closure")
    return LandmarkTable.of(release[:, 0], voicing_onset=release[:, 1], voicing_offset=closure[:, 0])


@dataclass(frozen=True)
class _Refiner:
    """The rules, with the bias `(one row)` of what goes into them and of what comes out."""

    rules: Rules
    device: torch.device
    bias_before: LandmarkTable
    bias_after: LandmarkTable

    def __call__(self, sentences: list[_Sentence], rough: list[LandmarkTable]) -> list[LandmarkTable]:
        """A refined table for each sentence."""

        def rule(timeline: Timeline, matrix: Tensor) -> LandmarkTable:
            return self.rules.refine(timeline, LandmarkTable.from_matrix(matrix))

        counts = [len(table) for table in rough]
        utterances = [each.utterance for each, count in zip(sentences, counts, strict=True) for _ in range(count)]
        times = (LandmarkTable.concatenate(rough) - self.bias_before).matrix
        refined = apply_rule(utterances, times, rule, self.device) - self.bias_after
        return [LandmarkTable.from_matrix(part) for part in refined.matrix.split(counts)]


def _fit_refiner(rules: Rules, device: torch.device, hmm: BroadHMM, sentences: list[_Sentence]) -> _Refiner:
    stops = [stop for sentence in sentences for stop in sentence.stops]
    truth = LandmarkTable.from_rows(stop.landmarks for stop in stops)
    voiceless = torch.tensor([not stop.voiced for stop in stops])

    def median_error(tables: list[LandmarkTable]) -> LandmarkTable:
        errors = (LandmarkTable.concatenate(tables) - truth)[voiceless]
        return LandmarkTable.from_matrix(errors.matrix.nanmedian(0, keepdim=True).values.nan_to_num())

    aligned = _align(hmm, sentences)
    no_bias = LandmarkTable.from_rows([Landmarks(0, 0, 0, 0, 0)])
    biased = _Refiner(rules, device, median_error(aligned), no_bias)
    return _Refiner(rules, device, biased.bias_before, median_error(biased(sentences, aligned)))


def _releases(segments: Tensor) -> LandmarkTable:
    """Everything that was recognised as a voiceless release."""
    spans = _samples(segments[segments[:, 2] == CLASSES.index("stop"), :2])
    return LandmarkTable.of(spans[:, 0], voicing_onset=spans[:, 1])


def _cross_validate(corpus: Corpus, folds: list[Fold], rules: Rules, device: torch.device) -> dict[str, Tensor]:
    """The fields of `PaperLandmarks` as matrices, named such as `aligned_hmm`."""
    sentences = _read_sentences(corpus, device)
    untested = [LandmarkTable.unknown(len(sentence.stops)).matrix for sentence in sentences]
    tables: dict[str, list[Tensor]] = defaultdict(untested.copy)
    detections = defaultdict(list)
    for fold in track(folds, "The paper's landmarks"):
        training = [sentences[index] for index in fold.train.nonzero()[:, 0].tolist()]
        hmm = train_hmm([each.features for each in training], [each.classes for each in training])
        refine = _fit_refiner(rules, device, hmm, training[:: len(training) // BIAS_UTTERANCES + 1])
        indices = fold.test.nonzero()[:, 0].tolist()
        tested = [sentences[index] for index in indices]
        decoded = [segments.cpu() for segments in hmm.decode([each.features for each in tested])]
        recognised = [_recognised(each.stops, segments) for each, segments in zip(tested, decoded, strict=True)]
        for source, rough in {"aligned": _align(hmm, tested), "recognised": recognised}.items():
            for stage, found in {"hmm": rough, "rules": refine(tested, rough)}.items():
                for index, table in zip(indices, found, strict=True):
                    tables[f"{source}_{stage}"][index] = table.matrix
        releases = [_releases(segments) for segments in decoded]
        for stage, found in {"hmm": releases, "rules": refine(tested, releases)}.items():
            for index, table in zip(indices, found, strict=True):
                utterances = torch.full_like(table.burst, index)
                detections[f"detected_{stage}"].append(torch.stack([utterances, table.burst], dim=1))
    return {name: torch.cat(parts) for name, parts in (tables | detections).items()}


def paper_landmarks(corpus: Corpus, folds: list[Fold], rules: Rules, device: torch.device) -> PaperLandmarks:
    """Both stages on each fold's test utterances, through the cache. `folds` are masks over utterances."""
    key = ("paper", corpus.identity, [(fold.train, fold.test) for fold in folds], rules, device)
    matrices = cached(key, lambda: _cross_validate(corpus, folds, rules, device))
    return PaperLandmarks(
        aligned={stage: LandmarkTable.from_matrix(matrices[f"aligned_{stage}"]) for stage in STAGES},
        recognised={stage: LandmarkTable.from_matrix(matrices[f"recognised_{stage}"]) for stage in STAGES},
        detected={stage: matrices[f"detected_{stage}"] for stage in STAGES},
    )
