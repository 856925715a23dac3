"""The paper's stages and the learned detector."""

import itertools

import pytest
import soundfile
import torch
from conftest import train

import stopnet
from stopnet.audio.audio import Audio
from stopnet.corpus.identity import Speaker
from stopnet.corpus.source import Source
from stopnet.experiments.landmarks.locate import detect
from stopnet.experiments.landmarks.reference import Reference
from stopnet.landmarks.rules import Rules, with_steady_states
from stopnet.landmarks.table import LandmarkTable
from stopnet.landmarks.viterbi import viterbi
from stopnet.model.storage import load_bundled


def table_of(times):
    return LandmarkTable.of(times[:1], voicing_onset=times[1:2], voicing_offset=times[2:])


def test_viterbi_matches_exhaustive_search():
    emissions = torch.randn(2, 5, 3)
    transitions = torch.randn(3, 3)
    counts = torch.tensor([5, 3])
    found = viterbi(emissions, counts, torch.arange(3).expand(3, 3), transitions.T, torch.zeros(3), torch.zeros(3))
    for utterance, path, count in zip(emissions, found, counts, strict=True):
        paths = torch.tensor(list(itertools.product(range(3), repeat=count)))
        scores = utterance[torch.arange(count), paths].sum(1) + transitions[paths[:, :-1], paths[:, 1:]].sum(1)
        assert torch.equal(path[:count], paths[scores.argmax()])


@pytest.mark.parametrize("rules", [Rules(), Rules(2, 0.1)])
def test_rules_find_the_landmarks_of_a_synthetic_stop(tmp_path, rules):
    time = torch.arange(1600) / 16000
    vowel = (torch.exp(-300 * (time % 0.008)) * torch.sin(2 * torch.pi * 500 * (time % 0.008))) * (
        0.5 - 4 * (time - 0.04).abs()
    )
    samples = torch.cat([vowel.flip(0), torch.zeros(1280), 0.02 * torch.randn(640), vowel])
    soundfile.write(tmp_path / "a.wav", samples + 1e-4 * torch.randn_like(samples), 16000, "FLOAT")
    audio = Audio.open(tmp_path / "a.wav")
    truth = torch.tensor([2880.0, 3520, 1600])
    for found in (
        rules.refine(audio, table_of(truth + 150)),
        rules.inside(audio, torch.tensor([[1500.0, 3650]])),
    ):
        assert (found.matrix[0, :3] - truth).abs().max() <= 80
    steady = with_steady_states(audio, table_of(truth)).matrix[0, 3:]
    assert (steady - torch.tensor([3520 + 640, 1600 - 640])).abs().max() <= 100


def test_bundled_detectors_beat_the_papers_figures_on_speakers_they_never_heard():
    corpus = Source().read()
    reference = Reference(corpus, torch.ones(len(corpus.utterances), dtype=torch.bool), 0)
    inside, _, detected = reference.detect([load_bundled(f"landmarks-{fold}") for fold in range(4)])
    scores = reference.score({"": {"learned": inside}}, {"learned": detected})
    paper = {"burst_5ms": 64.0, "burst_10ms": 87.2, "voicing_onset_5ms": 57.7, "voicing_onset_10ms": 81.7, "recall": 75}
    assert scores["burst_5ms"]["learned"]["count"] == 214
    assert not [task for task, figure in paper.items() if scores[task]["learned"]["accuracy"] <= figure]
    assert scores["precision"]["learned"]["accuracy"] > 70
    assert detect(corpus, reference.stops[:3], [load_bundled("landmarks")]).matrix.isnan().all()


def test_the_experiment_scores_every_stage_and_saves_a_detector(tmp_path, timit_tree):
    small = "+landmarks.training.schedule.epochs=1"
    scores = train(tmp_path, "experiment=timit_landmarks", "corpus=timit", f"corpus.root={timit_tree}", small)["scores"]
    assert set(scores["burst_5ms"]) == {"hmm", "rules", "rules_alone", "learned"}
    assert scores["burst_5ms"]["rules"]["accuracy"] > scores["burst_5ms"]["hmm"]["accuracy"] + 10
    assert scores["voicing_onset_20ms"]["hmm"]["accuracy"] > 70 and scores["recall"]["rules"]["accuracy"] > 40
    model = stopnet.load(tmp_path)
    assert model.kind == "landmarks" and len(model.speakers) == 5 + len(load_bundled("pretrained").speakers)
    assert not model.was_trained_on(Speaker("mdab0"))
