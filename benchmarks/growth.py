"""Time at ten times the corpus, over time at its size. Linear growth gives 10, and fixed costs give less."""

import tempfile
from dataclasses import replace
from pathlib import Path

import soundfile
import speech
import surfaces
import torch
from timing import timed

import stopnet
from stopnet.corpus.audio import read_audio
from stopnet.corpus.source import Source
from stopnet.features import Segments, SurfaceFeatures, extract
from stopnet.training.recipes.gradient import MLPRecipe
from stopnet.training.runtime import Runtime, Schedule
from stopnet.training.solvers import em

if __name__ == "__main__":
    runtime, corpus = Runtime(), Source().read()
    device, clips, (frames, _) = runtime.device, surfaces.cut(corpus), speech.frames(corpus, runtime.device)
    module, minute = (
        SurfaceFeatures().to(device),
        torch.cat([read_audio(each.path) for each in corpus.utterances])[: 60 * 16000],
    )
    points = extract(module, Segments.pad(clips), device)[:, :30]
    points, mlp = (points - points.mean(0)) / points.std(0), MLPRecipe(schedule=Schedule(epochs=1, patience=None))
    with tempfile.TemporaryDirectory() as scratch:

        def jobs(times: int) -> dict:
            segments, rows = Segments.pad(clips[:5000] * times), [points[:5000].repeat(times, 1)]
            examples, path = replace(frames, rows=frames.rows[:10000].repeat(times)), Path(scratch, f"{times}.wav")
            soundfile.write(path, minute.repeat(times), 16000)
            return {
                "features": lambda: extract(module, segments, device),
                "EM": lambda: em.expectation_maximisation(rows, em.start(rows, surfaces.SIZES, 0), surfaces.SIZES, 10),
                "MLP": lambda: mlp.fit(examples, examples[:0], runtime),
                "annotate": lambda: stopnet.annotate(path, output=Path(scratch, "out")),
            }

        for (name, small), large in zip(jobs(1).items(), jobs(10).values(), strict=True):
            small()  # the first call pays for imports
            one, ten = timed(small, device, 3), timed(large, device, 3)
            print(
                f"{name:9} {one.seconds:6.2f} s, then {ten.seconds:6.2f} s: {ten.seconds / one.seconds:.1f} times",
                flush=True,
            )
