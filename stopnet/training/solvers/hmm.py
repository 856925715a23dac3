"""Viterbi training of the broad-class HMMs, from a flat start."""

import torch
from torch import Tensor

from stopnet.landmarks.hmm import CLASSES, STATES, BroadHMM, state_chain
from stopnet.runtime.progress import track

COMPONENTS = (1, 1, 1, 1, 2, 2, 4, 4, 8, 8)  # in each round of training
ALL_STATES = len(CLASSES) * STATES


def _bigrams(transcriptions: list[Tensor]) -> Tensor:
    pairs = torch.cat([classes[:-1] * len(CLASSES) + classes[1:] for classes in transcriptions])
    counts = torch.bincount(pairs, minlength=len(CLASSES) ** 2).view(len(CLASSES), -1) + 0.01
    return (counts / counts.sum(1, keepdim=True)).log()


def _split_components(hmm: BroadHMM) -> None:
    nudge = 0.2 * hmm.variances.sqrt()
    hmm.means = torch.cat([hmm.means - nudge, hmm.means + nudge], dim=1)
    hmm.variances = hmm.variances.repeat(1, 2, 1)
    hmm.log_weights = hmm.log_weights.repeat(1, 2)


def _estimate(hmm: BroadHMM, frames: Tensor, states: Tensor) -> None:
    """One step of EM for each state's mixture, on the standardised `frames` that are aligned to it."""
    for state in range(ALL_STATES):
        aligned = frames[states == state]
        shares = hmm.component_scores(aligned, state).softmax(1)
        mass = shares.sum(0)[:, None] + 1  # one frame's worth of a unit Gaussian keeps rare states sound
        means = shares.T @ aligned / mass
        hmm.means[state] = means
        hmm.variances[state] = ((shares.T @ aligned.square() + 1) / mass - means.square()).clamp(min=0.05)
        hmm.log_weights[state] = (mass[:, 0] / mass.sum()).log()


def train_hmm(features: list[Tensor], transcriptions: list[Tensor]) -> BroadHMM:
    """`features` has each utterance's `(frames, size)`, and `transcriptions` its indices into `CLASSES`.

    At first every state of a transcription gets equal time. Each round then re-estimates and re-aligns.
    """
    frames = torch.cat(features)
    deviation, centre = torch.std_mean(frames, dim=0)
    means = frames.new_zeros(ALL_STATES, 1, frames.shape[1])
    hmm = BroadHMM(
        centre,
        deviation,
        log_weights=frames.new_zeros(ALL_STATES, 1),
        means=means,
        variances=torch.ones_like(means),
        leave=frames.new_zeros(ALL_STATES),
        bigrams=_bigrams(transcriptions),
    )
    chains = [state_chain(classes) for classes in transcriptions]
    visits = torch.bincount(torch.cat(chains), minlength=ALL_STATES)
    paths = [
        torch.arange(len(utterance)).to(chain) * len(chain) // len(utterance)
        for utterance, chain in zip(features, chains, strict=True)
    ]
    for done, components in enumerate(track(COMPONENTS, "Training HMMs"), 1):
        states = torch.cat([chain[path] for chain, path in zip(chains, paths, strict=True)])
        hmm.leave = ((visits + 1) / (torch.bincount(states, minlength=ALL_STATES) + 2)).clamp(0.02, 0.98)
        if components > hmm.means.shape[1]:
            _split_components(hmm)
        _estimate(hmm, hmm.standardise(frames), states)
        if done < len(COMPONENTS):
            paths = list(hmm.follow_chains(features, chains))
    return hmm
