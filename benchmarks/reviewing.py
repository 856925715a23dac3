"""Time `stopnet review` in Chromium, from the key that accepts a stop to the frame that shows the next.

The study has 100,000 rows, in recordings of three hours. It takes some minutes to make, so `--folder` can keep it.
"""

import argparse
import itertools
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.signal
import soundfile
import speech
from playwright.sync_api import Page, sync_playwright

import stopnet
from stopnet.audio.audio import read_audio
from stopnet.audio.units import SAMPLE_RATE

ROWS = 100_000
SECONDS = 3 * 3600
RATES = (48000, 16000)  # of the recordings, in turn
EARLIER_DECISIONS = 2000
TIMED_STOPS = 200
LOOKING = 0.5  # seconds spent on each
TIME_ONE_STOP = """() => new Promise((resolve) => {
  const position = () => document.querySelector(".stage").dataset.position;
  const [first, start] = [position(), performance.now()];
  dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
  const wait = () => (position() === first ? requestAnimationFrame(wait) : resolve(performance.now() - start));
  requestAnimationFrame(wait);
})"""
ACCEPT_MANY = """async (count) => {
  const { first } = await (await fetch("review")).json();
  const stops = [];
  for (let at = first; at < first + count; at++) stops.push(await (await fetch(`stops/${at}`)).json());
  const verdict = { decision: "accepted", place: "", note: "" };
  const body = JSON.stringify(stops.map(({ position, version, marks }) => ({ position, version, marks, ...verdict })));
  await fetch("decisions", { method: "POST", headers: { "Content-Type": "application/json" }, body });
}"""


def make_study(folder: Path) -> None:
    """Each recording has its own level, since copies would be measured once."""
    utterances = [read_audio(each.path).clamp(-1, 1).numpy() for each in speech.corpus().utterances]
    annotator = stopnet.Annotator(frames=False)
    for number, rate in enumerate(itertools.cycle(RATES)):
        path = folder / f"{number}.wav"
        with soundfile.SoundFile(path, "w", rate, 1) as file:
            for samples in itertools.takewhile(
                lambda _: file.frames < SECONDS * file.samplerate, itertools.cycle(utterances)
            ):
                file.write(scipy.signal.resample_poly(samples, rate, SAMPLE_RATE) * 0.9 ** (number + 1))
        if annotator.run([path], output=folder / "results", keep_rows=False).table_rows >= ROWS:
            return


def time_stops(page: Page, address: str) -> list[float]:
    """In ms. The tables are being brought up to date meanwhile, as in any review."""
    page.goto(address)
    page.evaluate(ACCEPT_MANY, EARLIER_DECISIONS)
    page.reload()
    page.wait_for_selector(".stage")
    times = []
    for _ in range(TIMED_STOPS):
        time.sleep(LOOKING)
        times.append(page.evaluate(TIME_ONE_STOP))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="where the study is kept for the next run")
    with tempfile.TemporaryDirectory() as scratch:
        folder = parser.parse_args().folder or Path(scratch)
        if not (folder / "results").exists():
            folder.mkdir(parents=True, exist_ok=True)
            make_study(folder)
        started = time.perf_counter()
        command = [sys.executable, "-m", "stopnet", "review", folder / "results", "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as driver:
            progress, address = (server.stdout.readline().strip() for _ in range(2))
            print(f"Ready after {time.perf_counter() - started:.1f} s. {progress}")
            try:
                page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                median, most, longest = np.percentile(time_stops(page, address), [50, 95, 100])
            finally:
                server.send_signal(signal.SIGINT)
            print(f"{TIMED_STOPS} stops: median {median:.0f} ms, 95% within {most:.0f}, longest {longest:.0f}.")
            server.communicate()


if __name__ == "__main__":
    main()
