"""Time at ten times the corpus, over time at its size. Linear growth gives 10, and fixed costs give less."""

import tempfile
from dataclasses import replace
from pathlib import Path

import gmms
import soundfile
import speech
import surfaces
import torch
from timing import timed

import stopnet
from stopnet.audio.audio import read_audio
from stopnet.corpus.source import Source
from stopnet.features import Segments, SurfaceFeatures, extract
from stopnet.training.recipes.gradient import MLPRecipe
from stopnet.training.runtime import Runtime, Schedule
from stopnet.training.solvers import em

if __name__ == "__main__":
    runtime = Runtime()
    corpus = Source().read()
    device = runtime.device
    clips = surfaces.cut(corpus)
    frames, _ = speech.frames(corpus, runtime.device)
    module = SurfaceFeatures().to(device)
    minute = torch.cat([read_audio(each.path) for each in corpus.utterances])[: 60 * 16000]
    points = extract(module, Segments.pad(clips), device)[:, :30]
    points = (points - points.mean(0)) / points.std(0)
    mlp = MLPRecipe(schedule=Schedule(epochs=1, patience=None))
    with tempfile.TemporaryDirectory() as scratch:

        def jobs(times: int) -> dict:
            segments = Segments.pad(clips[:5000] * times)
            rows = [points[:5000].repeat(times, 1)]
            examples = replace(frames, rows=frames.rows[:10000].repeat(times))
            path = Path(scratch, f"{times}.wav")
            soundfile.write(path, minute.repeat(times), 16000)
            return {
                "features": lambda: extract(module, segments, device),
                "EM": lambda: em.expectation_maximisation(*gmms.started(rows), gmms.SIZES, 10),
                "MLP": lambda: mlp.fit(examples, examples[:0], runtime),
                "annotate": lambda: stopnet.annotate(
                    path, output=tempfile.mkdtemp(dir=scratch)
                ),  # so that none is reused
            }

        for (name, small), large in zip(jobs(1).items(), jobs(10).values(), strict=True):
            small()  # the first call pays for imports
            one = timed(small, device, 3)
            ten = timed(large, device, 3)
            print(
                f"{name:9} {one.seconds:6.2f} s, then {ten.seconds:6.2f} s: {ten.seconds / one.seconds:.1f} times",
                flush=True,
            )
