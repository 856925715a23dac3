"""How stops are read from a detector's output."""

from dataclasses import asdict, dataclass, fields
from typing import Any

from stopnet.model.model import Model
from stopnet.runtime.errors import require

_REPLACED_BY_CALIBRATION = ("weak_in_label", "weak_alone", "clear_sign")
_LONGEST_SEARCH = 500  # ms, so that no search reaches from one recording of a timeline to the next


@dataclass(frozen=True)
class DecoderSettings:
    """A detector's file holds these, since they suit its weights. Times are in ms.

    A file from stopnet 0.1 or 0.2 holds none and gets the defaults, so a default must never change.

    Args:
        reach: How far beyond a label's edges a stop is sought.
        longest_label: How much of a label is searched, from its end.
        longest_release: How far after a known burst its release may end.
        shortest_release: The least time from a burst to its release's end.
        longest_closure: How far before a burst its closure may start.
        closure_before_label: How far before its label a closure may start, where another phone is labelled there.
        label_slack: The aligner's error that costs about one nat.
        unvoiced_end_weight: The weight of a release's end that no voicing follows. A lull in aspiration is like one.
        release_weight: The weight of each millisecond's log-odds of being in a release.
        closure_weight: The same, for a closure.
        burst_spacing: The least time between two bursts that are found without labels.
        same_burst: Two labelled stops whose bursts are this close have claimed the same one.
        clear_rise: The rise of energy, in dB, to which a burst is moved.
        burst_offset: The samples from that rise to where a laboratory marks the burst.
        onset_offset: The samples from the detector's release end to where a laboratory marks the voicing.
        first_period: Whether that end first moves back to the first period that is plain in the waveform.
        period_weight: It moves back by this share of the time for which the waveform is already periodic.
        formant_lag_weight: It also moves back by this share of the time by which the formants rise after the voice.
        after_hiss: Whether it moves on instead, where the sound is still aspiration without any periods.
        listed_burst: The probability from which a burst counts in audio without labels.
        labelled_burst: The same, in a labelled stop.
        expected_burst: The same, in a stop that a sonorant must release.
        trusted_vot: The probability of a right VOT that a stop needs, if it is not to be doubtful.
        likely_closure: The probability from which a closure's start is believed.
        outside_label: A burst this far outside its label is doubtful.
        another_phone: A burst this far outside its label is not the stop's at all.
        at_the_start: What starts this soon in a recording may have begun before it.
        loss_margin: A stop this near to lost audio is doubtful.
        narrow_band: The level of 4,300-6,000 Hz against 1,700-3,400 Hz, in dB, under which audio is like a telephone's.
        longest_bar: How far before a burst its voice bar is sought.
        bar_fade: How long before the burst a bar may have faded.
        bar_log_odds: The most that any one millisecond counts for a bar or against it.
        unheard_closure: The time that stands for a closure whose start cannot be heard.
        sure_prevoicing: The probability of prevoicing that overrules a mostly voiceless closure.
        positive_only: Whether VOT always runs from the burst to the voicing after it.
    """

    reach: int = 60
    longest_label: int = 340
    longest_release: int = 250
    shortest_release: int = 3
    longest_closure: int = 250
    closure_before_label: int = 40
    label_slack: float = 20.0
    unvoiced_end_weight: float = 0.01
    release_weight: float = 0.01
    closure_weight: float = 0.05
    burst_spacing: int = 25
    same_burst: int = 5
    clear_rise: float = 6.0
    burst_offset: int = 0
    onset_offset: int = 0
    first_period: bool = False
    period_weight: float = 1.0
    formant_lag_weight: float = 0.0
    after_hiss: bool = False
    listed_burst: float = 0.2
    labelled_burst: float = 0.25
    expected_burst: float = 0.002
    trusted_vot: float = 0.7
    likely_closure: float = 0.3
    outside_label: int = 20
    another_phone: int = 45
    at_the_start: int = 4
    loss_margin: int = 60
    narrow_band: float = -38.0
    longest_bar: int = 450
    bar_fade: int = 40
    bar_log_odds: float = 3.0
    unheard_closure: int = 60
    sure_prevoicing: float = 0.9
    positive_only: bool = False

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            kinds = (int, float) if field.type is float else (field.type,)
            require(type(value) in kinds, f"The decoder's setting {field.name} cannot be {value!r}.")
            is_time = field.type is int and not field.name.endswith("_offset")
            require(not is_time or 0 < value <= _LONGEST_SEARCH, f"The decoder's {field.name} must be 1 to 500 ms.")

    @classmethod
    def of(cls, detector: Model) -> "DecoderSettings":
        """Stopnet 0.2 saved two of these in a detector that it adapted, as its `convention`."""
        saved = detector.settings.get("decoder") or detector.settings.get("convention", {})
        saved = {name: value for name, value in saved.items() if name not in _REPLACED_BY_CALIBRATION}
        unknown = set(saved) - {field.name for field in fields(cls)}
        require(not unknown, f"This detector has settings from a later stopnet: {', '.join(unknown)}. Upgrade stopnet.")
        return cls(**saved)

    def saved(self) -> dict[str, Any]:
        """As they stand in a model's settings."""
        return {"decoder": asdict(self)}
