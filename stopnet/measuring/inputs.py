"""A recording that is to be measured, and its labels, which are parsed only once."""

import pickle
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from stopnet.alignment.scripts import Script, read_scripts
from stopnet.alignment.vocabulary import Vocabulary, load_vocabulary
from stopnet.audio.audio import Audio
from stopnet.corpus.labels import Labels, read_labels
from stopnet.corpus.pairing import Recording
from stopnet.labels.aligned import Layout
from stopnet.labels.textgrid import TextGrid
from stopnet.measuring.options import Options
from stopnet.phonetics.phones import PhoneSet, load_phones


class MarkTiers(NamedTuple):
    """The tiers of a user's marks in the file `path`, which is not among the recording's labels."""

    path: Path
    grid: TextGrid


class Parsed(NamedTuple):
    """A recording's `labels`, and if they have no phones, the `scripts` that each speaker can be aligned with."""

    labels: Labels
    scripts: dict[str, Script]

    def packed(self) -> bytes:
        """Return a compressed copy, which is small enough to keep for every recording of a corpus."""
        return zlib.compress(pickle.dumps(self), 1)


@dataclass(frozen=True, kw_only=True)
class Input:
    """A recording to measure.

    Args:
        samples: Its audio, if that came as an array and not as a file.
        phones: The phone set that its labels are read in.
        vocabulary: The word list and the pronunciations.
        mark_tiers: The user's marks, in place of any among its labels.
        packed_labels: Its `Parsed.packed` labels, if a caller has had to read them already.
    """

    recording: Recording
    samples: Audio | None = None
    phones: PhoneSet = field(default_factory=lambda: load_phones("ipa"))
    vocabulary: Vocabulary = field(default_factory=load_vocabulary)
    mark_tiers: MarkTiers | None = None
    packed_labels: bytes = b""

    @property
    def known_as(self) -> list[Path]:
        """The paths from which the speaker's name is taken."""
        return [self.recording.audio]

    def chosen_phones(self, options: Options) -> PhoneSet | None:
        """Return the phone set if the user chose it, and None if it was guessed."""
        return self.phones if options.phones else None

    def with_scripts(self, labels: Labels, layout: Layout) -> Parsed:
        return Parsed(labels, read_scripts(self.recording, labels, self.known_as, layout, self.vocabulary))

    def parse(self, options: Options) -> Parsed:
        """Return the labels, with the times that their files give."""
        if self.packed_labels:
            return pickle.loads(zlib.decompress(self.packed_labels))
        labels = read_labels(self.recording, self.known_as, options.layout, self.chosen_phones(options))
        return self.with_scripts(labels, options.layout)
