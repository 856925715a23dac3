"""All seven SVMs on 500,000 frames with context: the run that Scharenborg, Wan & Moore could not finish."""

import json
import time

import speech

from stopnet.training.recipes.svm import SVMRecipe
from stopnet.training.runtime import Runtime

if __name__ == "__main__":
    runtime = Runtime()
    corpus = speech.corpus()
    train, test = speech.frames(corpus, runtime.device)
    started = time.perf_counter()
    used = time.process_time()
    fit = SVMRecipe(frames=500_000).fit(train, train[:0], runtime)
    result = {"seconds": time.perf_counter() - started, "processor_seconds": time.process_time() - used}
    print(
        json.dumps({"corpus": corpus.title, **result, "peak_megabytes": speech.peak_megabytes(), **fit.notes}),
        flush=True,
    )
    accuracies = dict(zip(test.labels, speech.accuracies(test.score(fit.heads["svm"]), test), strict=True))
    print(json.dumps({"test_frames": len(test), "peak_megabytes": speech.peak_megabytes(), "accuracy": accuracies}))
