"""The paper's first stage: three-state HMMs of broad phone classes, with diagonal Gaussian mixtures."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from stopnet.landmarks.viterbi import viterbi
from stopnet.phonetics.notation import Phone

CLASSES = (
    *("silence", "vowel", "semivowel", "nasal", "fricative", "affricate"),
    *("stop", "voiced stop", "closure", "voiced closure"),
)
STATES = 3
BATCH = 128
IMPOSSIBLE = -1e30


def broad_class(phone: Phone) -> int:
    name = f"voiced {phone.kind}" if phone.voiced else phone.kind
    if name not in CLASSES:
        name = "semivowel" if name == "flap" else "silence"
    return CLASSES.index(name)


def state_chain(classes: Tensor) -> Tensor:
    """The states that a transcription `(phones,)` passes through."""
    return (classes[:, None] * STATES + torch.arange(STATES, device=classes.device)).flatten()


@dataclass
class BroadHMM:
    """An HMM for each of `CLASSES`. Its methods take each utterance's features `(frames, size)`.

    Args:
        centre: `(size,)`, which with `deviation` standardises the features.
        log_weights: `(states, components)`.
        means: `(states, components, size)`, as is `variances`.
        leave: `(states,)`: the probability of leaving each state at a frame.
        bigrams: `(classes, classes)`: the log-probability of each next class.
    """

    centre: Tensor
    deviation: Tensor
    log_weights: Tensor
    means: Tensor
    variances: Tensor
    leave: Tensor
    bigrams: Tensor

    def standardise(self, frames: Tensor) -> Tensor:
        return (frames - self.centre) / self.deviation.clamp(min=1e-6)

    def component_scores(self, frames: Tensor, states: int | slice = slice(None)) -> Tensor:
        """Standardised `(frames, size)` to the weighted log-densities of `states`' components, less a constant."""
        means = self.means[states].flatten(0, -2)
        variances = self.variances[states].flatten(0, -2)
        constant = self.log_weights[states].flatten() - 0.5 * (variances.log() + means.square() / variances).sum(1)
        statistics = torch.cat([frames, frames.square()], dim=1)
        coefficients = torch.cat([means / variances, -0.5 / variances], dim=1)
        return torch.addmm(constant, statistics, coefficients.T)

    def _emissions(self, features: list[Tensor]) -> tuple[Tensor, Tensor]:
        """`(batch, frames, states)`, and each utterance's count of frames."""
        scores = self.component_scores(self.standardise(torch.cat(features))).unflatten(1, self.log_weights.shape)
        counts = [len(frames) for frames in features]
        padded = nn.utils.rnn.pad_sequence(list(scores.logsumexp(2).split(counts)), batch_first=True)
        return padded, torch.tensor(counts, device=padded.device)

    def follow_chains(self, features: list[Tensor], chains: list[Tensor]) -> Iterator[Tensor]:
        """Each frame's position in its utterance's chain of states."""
        for start in range(0, len(features), BATCH):
            emissions, counts = self._emissions(features[start : start + BATCH])
            batch_chains = chains[start : start + BATCH]
            states = nn.utils.rnn.pad_sequence(batch_chains, batch_first=True)
            position = torch.arange(states.shape[1], device=states.device)
            ends = torch.minimum(counts.new_tensor([len(chain) for chain in batch_chains]), counts) - 1
            sources = torch.stack([position, (position - 1).clamp(min=0)], dim=1)
            costs = torch.stack([(1 - self.leave[states]).log(), self.leave[states.roll(1, 1)].log()], dim=2)
            costs[:, 0, 1] = IMPOSSIBLE
            emissions = emissions.gather(2, states[:, None].expand(-1, emissions.shape[1], -1))
            first = IMPOSSIBLE * (position != 0)
            last = IMPOSSIBLE * (position != ends[:, None])
            paths = viterbi(emissions, counts, sources, costs, first, last)
            yield from (path[:count] for path, count in zip(paths, counts.tolist(), strict=True))

    def align(self, features: list[Tensor], transcriptions: list[Tensor]) -> list[Tensor]:
        """Forced alignment: the frame at which each phone starts, and last the count of frames."""
        paths = self.follow_chains(features, [state_chain(classes) for classes in transcriptions])
        return [
            torch.searchsorted(path // STATES, torch.arange(len(classes) + 1, device=path.device))
            for path, classes in zip(paths, transcriptions, strict=True)
        ]

    def decode(self, features: list[Tensor], grammar_weight: float = 2.0) -> list[Tensor]:
        """Recognition under a bigram: `(segments, 3)` of first frame, end frame and class, for each utterance."""
        state = torch.arange(len(self.means), device=self.means.device)
        is_entry = state % STATES == 0
        exits = state[STATES - 1 :: STATES]
        before = torch.where(is_entry[:, None], exits, state[:, None] - 1)
        grammar = grammar_weight * self.bigrams.T[state // STATES] * is_entry[:, None]
        sources = torch.cat([state[:, None], before], dim=1)
        costs = torch.cat([(1 - self.leave).log()[:, None], self.leave[before].log() + grammar], dim=1)
        segments = []
        for start in range(0, len(features), BATCH):
            emissions, counts = self._emissions(features[start : start + BATCH])
            paths = viterbi(emissions, counts, sources, costs, IMPOSSIBLE * ~is_entry, torch.zeros_like(self.leave))
            for path, count in zip(paths, counts.tolist(), strict=True):
                entered = path.diff(prepend=path[:1] - 1) != 0
                starts = (is_entry[path] & entered).nonzero()[:, 0]
                ends = torch.cat([starts[1:], starts.new_tensor([count])])
                segments.append(torch.stack([starts, ends, path[starts] // STATES], dim=1))
        return segments
