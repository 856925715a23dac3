"""Recording sessions that are spliced from clips of single words, with the faults of real ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.signal

from stopnet.audio.units import SAMPLE_RATE


class Said(NamedTuple):
    """A word of the list, from `start` to `end` in seconds."""

    start: float
    end: float
    word: str


@dataclass(frozen=True)
class Habits:
    """How a list is read. Every session also has instructions, coughs, false starts and skipped items."""

    repetitions: tuple[int, ...] = (1,)  # of which one is drawn for each item
    passes: int = 1
    shuffled: bool = False
    carrier: bool = False
    is_carrier_named: bool = False


HABITS = {
    "once": Habits(),
    "three times each": Habits(repetitions=(3,)),
    "one to three times": Habits(repetitions=(1, 1, 2, 3)),
    "the list twice": Habits(passes=2),
    "shuffled": Habits(passes=2, shuffled=True),
    "in a carrier": Habits(carrier=True),
    "in a named carrier": Habits(carrier=True, is_carrier_named=True),
    "everything": Habits(repetitions=(3,), passes=2, shuffled=True, carrier=True),
}


def _cough(random: np.random.Generator) -> np.ndarray:
    length = int(random.uniform(0.15, 0.4) * SAMPLE_RATE)
    band = scipy.signal.butter(2, [300, random.uniform(1500, 4000)], "bandpass", fs=SAMPLE_RATE, output="sos")
    return 0.4 * scipy.signal.sosfilt(band, random.normal(size=length)) * np.exp(-5 * np.arange(length) / length)


def _retaken(clip: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return a clip that is up to 8% faster or slower, since no two readings are just alike."""
    return scipy.signal.resample_poly(clip, random.integers(23, 28), 25)


def splice(
    clips: dict[str, list[np.ndarray]],
    carrier: Sequence[np.ndarray],
    talk: Sequence[np.ndarray],
    habits: Habits,
    seed: int,
) -> tuple[np.ndarray, list[Said]]:
    """A session, and what was said in it.

    Args:
        clips: The recordings of each word, in the order of the list.
        carrier: What is said before each word and after it, with a carrier phrase.
        talk: Sentences that stand for instructions.
    """
    random = np.random.default_rng(seed)
    parts: list[np.ndarray] = []
    said = []

    def add(samples: np.ndarray, shortest_pause: float = 0.4, longest_pause: float = 1.2) -> None:
        parts.append(samples)
        parts.append(np.zeros(int(random.uniform(shortest_pause, longest_pause) * SAMPLE_RATE)))

    add(talk[0])
    for _ in range(habits.passes):
        for word in random.permutation(list(clips)).tolist() if habits.shuffled else clips:
            repetitions = random.choice(habits.repetitions)
            chosen = random.integers(len(clips[word]), size=repetitions)
            takes = [_retaken(clips[word][index], random) for index in chosen]
            fault = random.choice(["instruction", "cough", "false start", "skip", ""], p=[0.03, 0.06, 0.06, 0.06, 0.79])
            if fault == "instruction":
                add(talk[random.integers(len(talk))])
            if fault == "cough":
                add(_cough(random))
            if fault == "false start":
                add(takes[0][: len(takes[0]) // 3], 0.15, 0.5)
            for take in takes if fault != "skip" else []:
                if habits.carrier:
                    add(carrier[0], 0.02, 0.08)
                start = sum(map(len, parts)) / SAMPLE_RATE
                said.append(Said(start, start + len(take) / SAMPLE_RATE, word))
                add(np.concatenate([take, carrier[1]]) if habits.carrier else take)
    session = np.concatenate(parts)
    return (session + 3e-4 * random.normal(size=len(session))).astype(np.float32), said
