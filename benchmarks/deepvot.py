"""How often `annotate` gets the sign of VOT right on the DeepVOT clips in `$STOPNET_DATA/deepvot`.

A clip's length gives its VOT away, so each is placed at random in 1.5 s of quiet noise. A missed stop is an error.
"""

import os
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import soundfile

import stopnet
from stopnet.corpus.audio import Audio
from stopnet.corpus.textgrid import TextGrid, interval_tier, read_textgrid, write_textgrid

if __name__ == "__main__":
    random, truth = np.random.default_rng(0), {}
    with tempfile.TemporaryDirectory() as scratch:
        for path in sorted(Path(os.environ["STOPNET_DATA"], "deepvot").glob("*.flac")):
            audio = Audio.open(path)
            clip = audio.centred(0, audio.length).numpy()
            padded, start = 1e-3 * np.abs(clip).max() * random.normal(size=24000), random.integers(4000, 12000)
            padded[start : start + len(clip)] += clip
            ((first, last, label),) = [e for e in read_textgrid(path.with_suffix(".TextGrid")).tiers[0].entries if e[2]]
            end = float(start / 16000 + last)
            truth[path.stem] = label, end if label == "neg" else start / 16000 + first
            for condition in ("from audio", "from an interval"):
                Path(scratch, condition).mkdir(exist_ok=True)
                soundfile.write(Path(scratch, condition, f"{path.stem}.wav"), padded, 16000, "FLOAT")
            end += random.uniform(-0.02, 0.02)  # every interval is as long, and ends roughly where an aligner's would
            tier = interval_tier("phones", 0, 1.5, [(end - 0.25, end, "B"), (end, end + 0.05, "AA")])
            write_textgrid(Path(scratch, "from an interval", f"{path.stem}.TextGrid"), TextGrid(0, 1.5, (tier,)))
        totals = Counter(label for label, _ in truth.values())
        for folder in sorted(Path(scratch).iterdir()):
            rows, right = [row for row in stopnet.annotate(folder) if row["status"] == "ok"], Counter()
            for name, (label, burst) in truth.items():
                near = [row for row in rows if Path(row["file"]).stem == name and abs(row["burst"] - burst) < 0.05]
                right[label] += len(near) == 1 and (near[0]["vot_ms"] < 0) == (label == "neg")
            print(folder.name, *(f"{label}: {right[label]}/{total}" for label, total in totals.items()), sep=", ")
