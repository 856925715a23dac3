"""Karjigi & Rao's two stages together, each fitted without the speakers that it is run on."""

from dataclasses import dataclass

import torch
from torch import Tensor

from stopnet.cache import cached
from stopnet.corpus.audio import Audio, by_recording
from stopnet.corpus.source import Corpus
from stopnet.corpus.stops import Stop, find_stops
from stopnet.corpus.utterance import Utterance
from stopnet.evaluation.splits import Fold
from stopnet.features.mfcc import MFCC
from stopnet.features.segments import scan
from stopnet.landmarks.hmm import CLASSES, BroadHMM, broad_class
from stopnet.landmarks.rules import Rules
from stopnet.landmarks.times import BURST, as_table, from_columns
from stopnet.progress import track

WINDOW, HOP = 320, 160
BIAS_UTTERANCES = 400
STAGES = ("hmm", "rules")


def _samples(frames: Tensor) -> Tensor:
    """A boundary lies midway between the centres of two frames."""
    return frames.cpu().double() * HOP + (WINDOW - HOP) / 2


def _aligned(utterance: Utterance, stops: list[Stop], boundaries: Tensor) -> Tensor:
    """Where forced alignment puts the boundaries that the labels call landmarks."""
    times = _samples(boundaries).tolist()
    moved = {phone.end: time for phone, time in zip(utterance.phones, times[1:], strict=True)}
    moved |= {phone.start: time for phone, time in zip(utterance.phones, times, strict=False)}
    rows = [[torch.nan if time is None else moved[time] for time in stop.landmarks] for stop in stops]
    return torch.tensor(rows, dtype=torch.float64)


def _recognised(stops: list[Stop], segments: Tensor) -> Tensor:
    """The edges of the recognised release, and of the closure, that most overlap each labelled one."""
    labelled, spans, classes = (
        as_table(stop.landmarks for stop in stops),
        _samples(segments[:, :2]),
        segments[:, 2].cpu(),
    )
    voiced, ends = torch.tensor([(stop.voiced, stop.end) for stop in stops]).T

    def match(start: Tensor, end: Tensor, name: str) -> Tensor:
        overlap = torch.minimum(end[:, None], spans[:, 1]) - torch.maximum(start[:, None], spans[:, 0])
        best, index = (overlap.nan_to_num() * (classes == CLASSES.index(name) + voiced[:, None])).max(1)
        return spans[index].where(best[:, None] > 0, torch.nan)

    burst, onset, offset = labelled[:, :3].T
    return from_columns(*match(burst, onset, "stop").T, match(offset, burst.fmin(ends), "closure")[:, 0])


@dataclass(frozen=True)
class _Refiner:
    """The rules, with the bias of what goes into them and of what comes out."""

    rules: Rules
    device: torch.device
    before: Tensor
    after: Tensor

    def __call__(self, audio: Audio, rough: Tensor) -> Tensor:
        return self.rules.refine(audio, (rough - self.before).to(self.device)) - self.after if len(rough) else rough


def _fit_refiner(
    rules: Rules, device: torch.device, utterances: list[Utterance], stops: list[list[Stop]], aligned: list[Tensor]
) -> _Refiner:
    truth = as_table(stop.landmarks for own in stops for stop in own)
    voiceless = torch.tensor([not stop.voiced for own in stops for stop in own])

    def bias(tables: list[Tensor]) -> Tensor:
        return (torch.cat(tables) - truth)[voiceless].nanmedian(0).values.nan_to_num()

    first = _Refiner(rules, device, bias(aligned), torch.zeros(1))
    refined = [first(audio, table) for audio, run in by_recording(utterances, "Bias") for table in aligned[run]]
    return _Refiner(rules, device, first.before, bias(refined))


def paper_landmarks(corpus: Corpus, folds: list[Fold], rules: Rules, device: torch.device) -> dict[str, Tensor]:
    """Tables for all the corpus's stops, and NaN for those that no fold tests. `folds` are masks over utterances.

    For each of `STAGES`, `aligned_*` is forced to the true classes, `recognised_*` lacks what recognition missed, and
    `detected_*` has the utterance and burst of everything that was recognised as a voiceless release.
    """
    utterances = corpus.utterances
    stops = [find_stops(utterance, corpus.phones) for utterance in utterances]

    def compute() -> dict[str, Tensor]:
        mfcc = MFCC(WINDOW, HOP).to(device)
        features = [
            torch.cat(list(scan(mfcc, audio.centred, max(audio.length, WINDOW), device)))
            for audio, run in by_recording(utterances, "MFCCs")
            for _ in utterances[run]
        ]
        classes = [
            torch.tensor([broad_class(corpus.phones[p.label]) for p in each.phones]).to(device) for each in utterances
        ]
        blank = [torch.full((len(own), 5), torch.nan, dtype=torch.float64) for own in stops]
        results = {f"{source}_{stage}": list(blank) for source in ("aligned", "recognised") for stage in STAGES}
        results |= {f"detected_{stage}": [] for stage in STAGES}

        def align(hmm: BroadHMM, rows: list[int]) -> list[Tensor]:
            found = hmm.align([features[at] for at in rows], [classes[at] for at in rows])
            return [_aligned(utterances[at], stops[at], own).view(-1, 5) for at, own in zip(rows, found, strict=True)]

        for fold in track(folds, "The paper's landmarks"):
            train, test = (mask.nonzero()[:, 0].tolist() for mask in (fold.train, fold.test))
            hmm = BroadHMM([features[at] for at in train], [classes[at] for at in train])
            some = train[:: len(train) // BIAS_UTTERANCES + 1]
            labelled = [utterances[at] for at in some], [stops[at] for at in some]
            refine = _fit_refiner(rules, device, *labelled, align(hmm, some))
            decoded = hmm.decode([features[at] for at in test])
            for at, aligned, segments in zip(test, align(hmm, test), decoded, strict=True):
                audio = Audio(utterances[at].path, utterances[at].channel)
                for source, rough in (
                    ("aligned", aligned),
                    ("recognised", _recognised(stops[at], segments) if stops[at] else aligned),
                ):
                    results[f"{source}_hmm"][at], results[f"{source}_rules"][at] = rough, refine(audio, rough)
                rough = from_columns(*_samples(segments[segments[:, 2] == CLASSES.index("stop"), :2]).T)
                for stage, table in zip(STAGES, (rough, refine(audio, rough)), strict=True):
                    results[f"detected_{stage}"].append(
                        torch.stack([torch.full_like(table[:, 0], at), table[:, BURST]], 1)
                    )
        return {name: torch.cat(tables) for name, tables in results.items()}

    return cached(("paper", corpus.identity, [fold[1:3] for fold in folds], rules, device), compute)
