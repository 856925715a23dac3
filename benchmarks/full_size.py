"""Build a tree with TIMIT's layout, split and size from the sample: `python benchmarks/full_size.py DIR`.

Its 630 speakers are copies of 16, each with its own faint noise. It is for time and memory, and never for accuracy.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import soundfile

from stopnet.corpus.timit import CORE, DEVELOPMENT, SAMPLE
from stopnet.runtime.progress import track


def build(root: Path) -> None:
    sources = sorted(path for path in SAMPLE.iterdir() if path.is_dir())
    random = np.random.default_rng(0)
    names = [f"TRAIN/DR1/M{number:03}0" for number in range(462)] + [f"TEST/DR1/F{number:03}0" for number in range(94)]
    for at, name in enumerate(
        track(names + [f"TEST/DR2/{speaker.upper()}" for speaker in DEVELOPMENT + CORE], "Speakers")
    ):
        folder = root / name
        folder.mkdir(parents=True)
        for path in sources[at % len(sources)].glob("*.flac"):
            samples = soundfile.read(path, dtype="int16")[0]
            stem = folder / path.stem.upper()
            soundfile.write(
                f"{stem}.WAV", samples + random.integers(-20, 21, len(samples), np.int16), 16000, format="NIST"
            )
            for suffix in (".phn", ".wrd"):
                shutil.copy(path.with_suffix(suffix), f"{stem}{suffix.upper()}")


if __name__ == "__main__":
    build(Path(sys.argv[1]))
