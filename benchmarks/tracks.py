"""The tracks of vowels, beside Praat's analyses of the same audio through Parselmouth."""

import itertools
import multiprocessing

import numpy as np
import parselmouth
import torch
from parselmouth.praat import call
from timing import Row, check, timed

from stopnet.acoustics.tracks import HOP, track_spans
from stopnet.audio.audio import Audio
from stopnet.audio.units import SAMPLE_RATE
from stopnet.corpus.reading import by_recording
from stopnet.corpus.source import Corpus

CEILING = 5500  # Hz
PITCHES = (60, 500)  # Hz
STEP = HOP / 1000  # seconds
PIECE = 30 * SAMPLE_RATE  # samples that Praat is given at once, so that it pays for no call for each vowel


def _vowels(corpus: Corpus, minutes: int) -> list[torch.Tensor]:
    """Return the samples of the corpus's vowels, repeated until they last so many `minutes`."""
    vowels = [
        audio.read(phone.start, phone.end)
        for audio, run in by_recording(corpus.utterances, "Cutting vowels")
        for utterance in corpus.utterances[run]
        for phone in utterance.phones
        if corpus.phones[phone.label].kind == "vowel"
    ]
    ends = itertools.accumulate(map(len, itertools.cycle(vowels)))
    count = next(number for number, end in enumerate(ends, 1) if end >= 60 * minutes * SAMPLE_RATE)
    return list(itertools.islice(itertools.cycle(vowels), count))


def _praats_pitch(samples: np.ndarray) -> np.ndarray:
    """Run Praat's analysis for each track, and return only the pitch. No peak or harmonic is read off a spectrum."""
    sound = parselmouth.Sound(samples.astype(float), SAMPLE_RATE)
    pitch = sound.to_pitch_ac(STEP, PITCHES[0], pitch_ceiling=PITCHES[1])
    sound.to_intensity(PITCHES[0], STEP)
    sound.to_formant_burg(STEP, 5, CEILING)
    sound.to_harmonicity_ac(STEP, PITCHES[0])
    call(sound, "To PowerCepstrogram", PITCHES[0], STEP, 5000, 50)
    return pitch.selected_array["frequency"]


def tracks_row(corpus: Corpus, minutes: int, device: torch.device) -> dict[str, Row]:
    """Both sides hear the same vowels, end to end. Praat has a process for each of stopnet's threads."""
    vowels = _vowels(corpus, minutes)
    samples = torch.cat(vowels)
    audio = Audio.from_array("vowels", samples, SAMPLE_RATE)
    ends = torch.tensor(list(map(len, vowels))).cumsum(0)
    spans = torch.stack([torch.nn.functional.pad(ends[:-1], (1, 0)), ends - 1], dim=1)
    ceilings = torch.full((len(spans),), CEILING)
    ours = timed(lambda: track_spans(audio, spans, ceilings, device)[0].f0_hz, device, budget=30)
    pieces = [piece.numpy() for piece in samples.tensor_split(len(samples) // PIECE)]
    with multiprocessing.get_context("spawn").Pool(torch.get_num_threads()) as pool:
        pool.map(_praats_pitch, [piece[:SAMPLE_RATE] for piece in pieces])  # so that no start of a process is timed
        peer = timed(lambda: np.concatenate(pool.map(_praats_pitch, pieces)), budget=30)
    ratio = float(ours.result.nanmedian()) / np.median(peer.result[peer.result > 0])
    return {"tracks_praat": Row(ours, peer, None, check(abs(ratio - 1), 0.05, "median pitches, as a share,"))}
