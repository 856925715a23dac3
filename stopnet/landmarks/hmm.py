"""The paper's first stage: three-state HMMs of broad phone classes, with diagonal Gaussian mixtures."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from stopnet.corpus.notation import Phone
from stopnet.landmarks.viterbi import viterbi
from stopnet.progress import track

CLASSES = (
    *("silence", "vowel", "semivowel", "nasal", "fricative", "affricate"),
    *("stop", "voiced stop", "closure", "voiced closure"),
)
STATES = 3
COMPONENTS = (1, 1, 1, 1, 2, 2, 4, 4, 8, 8)  # in each round of training
BATCH = 128
IMPOSSIBLE = -1e30


def broad_class(phone: Phone) -> int:
    name = f"voiced {phone.kind}" if phone.voiced else phone.kind
    return CLASSES.index(name if name in CLASSES else "semivowel" if name == "flap" else "silence")


def _chain(classes: Tensor) -> Tensor:
    return (classes[:, None] * STATES + torch.arange(STATES, device=classes.device)).flatten()


class BroadHMM:
    """Trained from a flat start: equal time for every state of each transcription, then Viterbi re-estimation.

    `features` has each utterance's `(frames, size)`, and `transcriptions` its indices into `CLASSES`.
    """

    def __init__(self, features: list[Tensor], transcriptions: list[Tensor]) -> None:
        frames, size = torch.cat(features), len(CLASSES)
        self.deviation, self.centre = torch.std_mean(frames, dim=0)
        self.weights, self.means = (
            frames.new_zeros(size * STATES, 1),
            frames.new_zeros(size * STATES, 1, frames.shape[1]),
        )
        self.variances = torch.ones_like(self.means)
        pairs = torch.cat([own[:-1] * size + own[1:] for own in transcriptions])
        bigrams = torch.bincount(pairs, minlength=size * size).view(size, size) + 0.01
        self.bigrams = (bigrams / bigrams.sum(1, keepdim=True)).log()
        chains = [_chain(own) for own in transcriptions]
        visits = torch.bincount(torch.cat(chains), minlength=size * STATES)
        paths = [
            torch.arange(len(own)).to(chain) * len(chain) // len(own)
            for own, chain in zip(features, chains, strict=True)
        ]
        for done, components in enumerate(track(COMPONENTS, "Training HMMs"), 1):
            states = torch.cat([chain[path] for chain, path in zip(chains, paths, strict=True)])
            self.leave = ((visits + 1) / (torch.bincount(states, minlength=size * STATES) + 2)).clamp(0.02, 0.98)
            self._estimate(self._standard(frames), states, components)
            if done < len(COMPONENTS):
                paths = list(self._align(features, chains))

    def _standard(self, frames: Tensor) -> Tensor:
        return (frames - self.centre) / self.deviation.clamp(min=1e-6)

    def _joint(self, frames: Tensor, states: int | slice = slice(None)) -> Tensor:
        """Standardised `(frames, size)` to the weighted log-densities of `states`' components, less a constant."""
        means, variances = self.means[states].flatten(0, -2), self.variances[states].flatten(0, -2)
        constant = self.weights[states].flatten() - 0.5 * (variances.log() + means.square() / variances).sum(1)
        return torch.addmm(
            constant, torch.cat([frames, frames.square()], 1), torch.cat([means / variances, -0.5 / variances], 1).T
        )

    def _estimate(self, frames: Tensor, states: Tensor, components: int) -> None:
        if components > self.means.shape[1]:
            nudge = 0.2 * self.variances.sqrt()
            self.means = torch.cat([self.means - nudge, self.means + nudge], dim=1)
            self.variances, self.weights = self.variances.repeat(1, 2, 1), self.weights.repeat(1, 2)
        for state in range(len(self.means)):
            own = frames[states == state]
            shares = self._joint(own, state).softmax(1)
            mass = shares.sum(0)[:, None] + 1  # one frame's worth of a unit Gaussian keeps rare states sound
            self.means[state] = means = shares.T @ own / mass
            self.variances[state] = ((shares.T @ own.square() + 1) / mass - means.square()).clamp(min=0.05)
            self.weights[state] = (mass[:, 0] / mass.sum()).log()

    def _emissions(self, features: list[Tensor]) -> tuple[Tensor, Tensor]:
        """`(batch, frames, states)`, and each utterance's count of frames."""
        joint = self._joint(self._standard(torch.cat(features))).unflatten(1, self.weights.shape)
        counts = [len(own) for own in features]
        padded = nn.utils.rnn.pad_sequence(list(joint.logsumexp(2).split(counts)), batch_first=True)
        return padded, torch.tensor(counts, device=padded.device)

    def _align(self, features: list[Tensor], chains: list[Tensor]) -> Iterator[Tensor]:
        """Each frame's position in its utterance's chain of states."""
        for start in range(0, len(features), BATCH):
            emissions, counts = self._emissions(features[start : start + BATCH])
            states = nn.utils.rnn.pad_sequence(chains[start : start + BATCH], batch_first=True)
            position = torch.arange(states.shape[1], device=states.device)
            ends = torch.minimum(counts.new_tensor([len(chain) for chain in chains[start : start + BATCH]]), counts) - 1
            sources = torch.stack([position, (position - 1).clamp(min=0)], dim=1)
            costs = torch.stack([(1 - self.leave[states]).log(), self.leave[states.roll(1, 1)].log()], dim=2)
            costs[:, 0, 1] = IMPOSSIBLE
            emissions = emissions.gather(2, states[:, None].expand(-1, emissions.shape[1], -1))
            first, last = IMPOSSIBLE * (position != 0), IMPOSSIBLE * (position != ends[:, None])
            paths = viterbi(emissions, counts, sources, costs, first, last)
            yield from (path[:count] for path, count in zip(paths, counts.tolist(), strict=True))

    def align(self, features: list[Tensor], transcriptions: list[Tensor]) -> list[Tensor]:
        """Forced alignment: the frame at which each phone starts, and last the count of frames."""
        paths = self._align(features, [_chain(own) for own in transcriptions])
        return [
            torch.searchsorted(path // STATES, torch.arange(len(own) + 1, device=path.device))
            for path, own in zip(paths, transcriptions, strict=True)
        ]

    def decode(self, features: list[Tensor], grammar_weight: float = 2.0) -> list[Tensor]:
        """Recognition under a bigram: `(segments, 3)` of first frame, end frame and class, for each utterance."""
        state = torch.arange(len(self.means), device=self.means.device)
        entry, exits = state % STATES == 0, state[STATES - 1 :: STATES]
        before = torch.where(entry[:, None], exits, state[:, None] - 1)
        grammar = grammar_weight * self.bigrams.T[state // STATES] * entry[:, None]
        sources = torch.cat([state[:, None], before], dim=1)
        costs = torch.cat([(1 - self.leave).log()[:, None], self.leave[before].log() + grammar], dim=1)
        found = []
        for start in range(0, len(features), BATCH):
            emissions, counts = self._emissions(features[start : start + BATCH])
            paths = viterbi(emissions, counts, sources, costs, IMPOSSIBLE * ~entry, torch.zeros_like(self.leave))
            for path, count in zip(paths, counts.tolist(), strict=True):
                starts = (entry[path] & (path.diff(prepend=path[:1] - 1) != 0)).nonzero()[:, 0]
                found.append(
                    torch.stack(
                        [starts, torch.cat([starts[1:], starts.new_tensor([count])]), path[starts] // STATES], 1
                    )
                )
        return found
