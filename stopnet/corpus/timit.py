"""Reading TIMIT as the LDC ships it, and the bundled sample."""

from dataclasses import replace
from pathlib import Path

from stopnet.audio.audio import probe
from stopnet.corpus.discovery import stem
from stopnet.corpus.identity import speaker_key
from stopnet.corpus.pairing import Recording, find_recordings
from stopnet.labels.fit import check_overrun
from stopnet.phonetics.utterance import Interval, Utterance
from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.files import read_text
from stopnet.runtime.parallel import map_on_cores

SAMPLE = Path(__file__).parent / "sample"

_DEVELOPMENT = """
faks0 fdac1 fjem0 mgwt0 mjar0 mmdb1 mmdm2 mpdf0 fcmh0 fkms0 mbdg0 mbwm0 mcsh0 fadg0 fdms0 fedw0 mgjf0 mglb0 mrtk0 mtaa0
mtdt0 mthc0 mwjg0 fnmr0 frew0 fsem0 mbns0 mmjr0 mdls0 mdlf0 mdvc0 mers0 fmah0 fdrw0 mrcs0 mrjm4 fcal1 mmwh0 fjsj0 majc0
mjsw0 mreb0 fgjd0 fjmg0 mroa0 mteb0 mjfc0 mrjr0 fmml0 mrws1
"""
_CORE = """
mdab0 mwbt0 felc0 mtas1 mwew0 fpas0 mjmp0 mlnt0 fpkt0 mlll0 mtls0 fjlm0 mbpm0 mklt0 fnlp0 mcmj0 mjdh0 fmgd0 mgrt0 mnjm0
fdhc0 mjln0 mpam0 fmld0
"""
DEVELOPMENT = _DEVELOPMENT.split()  # Halberstadt's 50 speakers
CORE = _CORE.split()  # TIMIT's core test set


def read_labels(path: Path, ordered: bool = True) -> tuple[Interval, ...]:
    """Read a `.phn` or `.wrd` file's `start end label` lines, in 16 kHz samples. `ordered` forbids overlaps."""
    intervals: list[Interval] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        try:
            start, end, label = line.split(maxsplit=2)
            interval = Interval(int(start), int(end), label.strip())
        except ValueError:
            raise StopnetError(f"{path}, line {number}: expected 'start end label', found {line[:60]!r}.") from None
        if ordered and not (intervals[-1].end if intervals else 0) <= interval.start <= interval.end:
            raise StopnetError(f"{path}, line {number}: times run backwards in {line[:60]!r}.")
        intervals.append(interval)
    require(intervals or not ordered, f"{path}: holds no labels.")
    return tuple(intervals)


def read_transcribed(recording: Recording, speaker: str) -> Utterance:
    """Read a recording's `.phn` file, and its `.wrd` file if it has one. Words may overlap, but phones may not."""
    phones = read_labels(recording.labels[".phn"])
    words = read_labels(recording.labels[".wrd"], ordered=False) if ".wrd" in recording.labels else ()
    return Utterance(speaker, recording.audio, phones, words)


def _split(audio: Path, speaker: str) -> str | None:
    """Return a recording's split, from the two folders above its speaker's, as in `TRAIN/DR1/FVMH0`."""
    for folder in audio.absolute().parents[1:3]:
        if folder.name.lower() == "train":
            return "train"
        if folder.name.lower() == "test":
            return "development" if speaker in DEVELOPMENT else "core" if speaker in CORE else "test"
    return None


def _read_sentence(recording: Recording) -> Utterance:
    speaker = speaker_key(recording.audio.absolute().parent.name)
    utterance = replace(read_transcribed(recording, speaker), split=_split(recording.audio, speaker))
    check_overrun(recording.labels[".phn"], utterance.phones, probe(recording.audio)[0])
    return utterance


def read_timit(root: Path, include_sa: bool = False) -> list[Utterance]:
    """Read every sentence under `root` once, and return them sorted by speaker and name."""
    require(root.is_dir(), f"{root}: no such folder.")
    found = find_recordings([root])
    left_out = () if include_sa else ("sa1", "sa2")
    for path in found.unused:
        require(path.suffix.lower() != ".phn" or stem(path).lower() in left_out, f"{path}: no audio lies beside it.")
    wanted = [
        each for each in found.recordings if ".phn" in each.labels and stem(each.audio).casefold() not in left_out
    ]
    sentences: dict[tuple[str, str], Utterance] = {}
    for utterance in map_on_cores(_read_sentence, wanted, "Reading labels"):
        speaker = utterance.speaker
        first = sentences.setdefault((speaker, stem(utterance.path).casefold()), utterance)
        require(
            first.split == utterance.split, f"Speaker {speaker} is in two splits: {first.path} and {utterance.path}."
        )
    require(sentences, f"{root}: no TIMIT sentences (audio with a .phn file beside it) were found.")
    return [sentences[key] for key in sorted(sentences)]


def read_sample(include_sa: bool = False) -> list[Utterance]:
    require(SAMPLE.is_dir(), "This stopnet was built without the TIMIT sample. Use corpus=timit or corpus=textgrid.")
    return read_timit(SAMPLE, include_sa)
