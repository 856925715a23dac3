"""The landmarks that a detector learns: the labels' own, or for an aligned corpus, model-labelled ones."""

import itertools
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from stopnet.audio.audio import Audio
from stopnet.audio.units import MS
from stopnet.corpus.reading import by_recording
from stopnet.corpus.source import Corpus
from stopnet.landmarks.constraints import Constraints, must_be_released
from stopnet.landmarks.decoder import decode
from stopnet.landmarks.detector import detect
from stopnet.landmarks.settings import DecoderSettings
from stopnet.landmarks.table import LandmarkTable, as_times, edges
from stopnet.landmarks.timeline import Timeline
from stopnet.model.model import Model
from stopnet.phonetics.notation import SONORANTS
from stopnet.phonetics.stops import Stop
from stopnet.runtime.cache import cached
from stopnet.training.detector.onsets import with_first_onsets

_RECORDINGS_AT_ONCE = 100
_OUTSIDE_LABEL = 25 * MS  # from which a burst is not trusted to be its stop's
_FAINTEST_BURST = 0.02  # the probability under which an aligner's stop may be a flap, or absent
_SHORTEST_CLOSURE = 25 * MS


class MarkedCorpus(NamedTuple):
    """A corpus, and its stops with the landmarks to learn. A stop whose landmarks are not known has none."""

    corpus: Corpus
    stops: list[Stop]

    @property
    def landmarks(self) -> Tensor:
        return LandmarkTable.from_rows(stop.landmarks for stop in self.stops).matrix

    def within(self, part: Corpus) -> "MarkedCorpus":
        """Only the utterances that are in this `part` of the corpus."""
        utterances = set(map(id, part.utterances))
        return MarkedCorpus(part, [stop for stop in self.stops if id(stop.utterance) in utterances])

    def with_landmarks(self, table: LandmarkTable) -> "MarkedCorpus":
        pairs = zip(self.stops, table.rows(), strict=True)
        return MarkedCorpus(self.corpus, [replace(stop, landmarks=row) for stop, row in pairs])


def _after_sonorant(stop: Stop, corpus: Corpus) -> bool:
    return stop.previous is not None and corpus.phones[stop.previous.label].kind in SONORANTS


def _mark_group(model: Model, corpus: Corpus, group: list[tuple[Audio, list[Stop]]], corrected: bool) -> Tensor:
    """The matrix of the stops' landmarks, with NaN for a stop whose burst is not trusted."""
    timeline = Timeline([audio for audio, _ in group])
    stops = [stop for _, in_recording in group for stop in in_recording]
    offsets = as_times(offset for offset, (_, each) in zip(timeline.offsets, group, strict=True) for _ in each)
    settings = DecoderSettings.of(model)
    found = decode(detect(model, timeline), Constraints.in_labels(edges(stops) + offsets[:, None]), settings)
    table = LandmarkTable.from_matrix(found.landmarks.matrix - offsets[:, None])
    start, end = edges(stops).T
    after_sonorant = torch.tensor([_after_sonorant(stop, corpus) for stop in stops])
    labelled_closure = start.where(after_sonorant & (table.burst - start >= _SHORTEST_CLOSURE), torch.nan)
    is_heard = found.closure_probability >= settings.likely_closure
    table = replace(table, voicing_offset=table.voicing_offset.where(is_heard, labelled_closure))
    expected = torch.tensor([must_be_released(stop, corpus.phones) for stop in stops])
    faintest = torch.where(expected, 0.0 if corrected else _FAINTEST_BURST, settings.labelled_burst)
    released = found.burst_probability >= faintest
    inside = (table.burst > start - _OUTSIDE_LABEL) & (table.burst < end + _OUTSIDE_LABEL) & (table.burst >= 0)
    return table.matrix.where((released & inside)[:, None], torch.nan)


def model_labelled(model: Model, corpus: Corpus, corrected: bool = False) -> MarkedCorpus:
    """An aligned corpus's stops, with the landmarks of those in whose label `model` finds a burst.

    Where people `corrected` the labels, a stop before a sonorant is known to have one, however faint.
    """
    stops = corpus.stops

    def mark() -> dict[str, Tensor]:
        runs = by_recording([stop.utterance for stop in stops], "Marking stops")
        parts = [LandmarkTable.from_rows([]).matrix]
        while group := [(audio, stops[run]) for audio, run in itertools.islice(runs, _RECORDINGS_AT_ONCE)]:
            parts.append(_mark_group(model, corpus, group, corrected))
        return {"landmarks": torch.cat(parts)}

    key = ("marked", model.front_end, model.heads, corpus.identity, corrected)
    table = LandmarkTable.from_matrix(cached(key, mark)["landmarks"])
    return at_first_onsets(MarkedCorpus(corpus, stops).with_landmarks(table))


def at_first_onsets(marked: MarkedCorpus) -> MarkedCorpus:
    """With every burst moved to where its sound starts."""
    table = LandmarkTable.from_matrix(marked.landmarks)
    parts = [LandmarkTable.unknown(0)]
    for audio, run in by_recording([stop.utterance for stop in marked.stops], "Finding onsets"):
        parts.append(with_first_onsets(audio, table[run]))
    return marked.with_landmarks(LandmarkTable.concatenate(parts))
