"""Seven SVMs on 500,000 frames, the run that Scharenborg, Wan & Moore gave up on, scored beside those on 100,000."""

import functools
import json
import statistics

import speech
from timing import machine_name, matrix_rate, timed

from stopnet.training.recipes.svm import SVMRecipe
from stopnet.training.runtime import Runtime

TEST_FRAMES = 20_000

if __name__ == "__main__":
    runtime = Runtime()
    corpus = speech.corpus()
    train, test = speech.frames(corpus, runtime.device)
    test = test.sample(TEST_FRAMES, 0)
    print(f"On {corpus.title}, with {machine_name(runtime.device)}. Scored on {len(test):,} frames of other speakers.")
    for frames in (100_000, 500_000):
        timing = timed(functools.partial(SVMRecipe(frames=frames).fit, train, train[:0], runtime), runtime.device, 0.1)
        accuracies = speech.accuracies(test.score(timing.result.heads["svm"]), test)
        scores = dict(zip(test.labels, accuracies, strict=True), mean=statistics.fmean(accuracies))
        cost = {"seconds": timing.seconds, "megabytes": timing.megabytes}
        cost["matrix_gflops"] = matrix_rate(runtime.device) / 1e9
        print(json.dumps({**cost, **timing.result.notes, "accuracy": scores}), flush=True)
