"""The columns of `stops.csv` that come from the tracks around each stop."""

from collections.abc import Callable
from dataclasses import replace

from torch import Tensor

from stopnet.measuring.batch import StopBatch
from stopnet.measuring.column import Column
from stopnet.measuring.vowels import Surroundings

_FIRST_POSITION = 12  # among the measures of the summary
_EARLY = "over the first 40 ms of voicing after the release"


def _of(measure: Callable[..., Tensor], *arguments: str) -> Callable[[StopBatch], Tensor]:
    return lambda stops: measure(stops.analysed_by(Surroundings), *arguments)


def _early(track: str, description: str, title: str) -> Column:
    return Column(track, _of(Surroundings.early_mean, track), 1, f"{description}, {_EARLY}.", title=title)


def _onset_formant(number: int) -> Column:
    description = f"Formant {number}, 15 ms into the voicing after the release."
    compute = _of(Surroundings.at_onset, f"f{number}_hz")
    return Column(f"f{number}_onset_hz", compute, 1, description, title=f"F{number} at the onset of voicing (Hz)")


def _middle_formant(number: int) -> Column:
    description = f"Formant {number}, in the middle of the following vowel."
    compute = _of(Surroundings.at_middle, f"f{number}_hz")
    return Column(f"f{number}_mid_hz", compute, 1, description, title=f"F{number} in the vowel's middle (Hz)")


def _ceilings(stops: StopBatch) -> list[int | None]:
    return [stops.ceilings.get(token.source) or None for token in stops.tokens]


_MEASURES = [
    _early("h1h2_db", "The first harmonic's level less the second's", "H1-H2 (dB)"),
    _early("h1h2_corrected_db", "H1-H2, corrected for F1 and F2", "H1-H2, corrected (dB)"),
    _early("cpp_db", "Cepstral peak prominence", "Cepstral peak prominence (dB)"),
    *map(_onset_formant, (1, 2, 3)),
    *map(_middle_formant, (1, 2, 3)),
    Column(
        "burst_intensity_db",
        _of(Surroundings.burst_level),
        1,
        "The burst's intensity, less the peak of the 100 ms of voicing after it.",
        title="Burst against its vowel (dB)",
    ),
    Column(
        "closure_dip_db",
        _of(Surroundings.dip),
        1,
        "That peak, less the stop's lowest intensity. It needs no burst, and is empty after a pause.",
        title="Depth of the closure's dip (dB)",
        needs_vot=False,
    ),
]
VOICE_COLUMNS = [
    *(replace(column, summarised=position) for position, column in enumerate(_MEASURES, _FIRST_POSITION)),
    Column("formant_ceiling_hz", _ceilings, 0, "The frequency under which five formants were sought."),
]
