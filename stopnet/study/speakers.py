"""Telling speakers who were named from folders that were only taken for speakers, so that no text counts those."""

from collections.abc import Collection, Iterable, Sequence

from stopnet.corpus.identity import is_timit_name
from stopnet.measuring.options import Options
from stopnet.study.tables.metadata import Join

FILE_PATTERN = "(.+)[.]"  # the speaker pattern that makes each file's name a speaker


class Speakers:
    """The values of the column `speaker` in some recordings. Each is `named`, or is `assumed` from its folder.

    A speaker is named by a tier, by the speaker pattern, by TIMIT's layout, or by a row of one of the `metadata`.
    """

    def __init__(self, metadata: Sequence[Join] = ()) -> None:
        self.named: set[str] = set()
        self.assumed: set[str] = set()
        self.recordings = 0
        self._metadata = metadata

    def add(self, voices: Iterable[tuple[str, str]], options: Options, label_suffixes: Collection[str]) -> None:
        """Add a recording. Each of its `voices` is the owner of a tier, which may be empty, and the speaker's name."""
        self.recordings += 1
        for owner, speaker in voices:
            is_timit = ".phn" in label_suffixes and is_timit_name(speaker)
            is_in_metadata = any(table.names_speaker(speaker) for table in self._metadata)
            if owner or options.speaker_pattern or is_timit or is_in_metadata:
                self.named.add(speaker)
            else:
                self.assumed.add(speaker)

    @property
    def are_unknown(self) -> bool:
        """Whether several recordings have only one folder's name, which says nothing of who spoke in them."""
        return self.recordings > 1 and len(self.assumed) == 1 and not self.named

    @property
    def noun(self) -> str:
        """What a text calls one value of the column `speaker`."""
        if not self.assumed:
            return "speaker"
        return "speaker or folder" if self.named else "folder"

    @property
    def plural(self) -> str:
        return " or ".join(f"{word}s" for word in self.noun.split(" or "))

    def counted(self, number: int) -> str:
        return f"{number:,} {self.noun if number == 1 else self.plural}"

    @property
    def caveat(self) -> str:
        """The sentence that follows a mention of folders. It is empty if no folder stands for a speaker."""
        return "Each folder was taken for one speaker." if self.assumed and not self.are_unknown else ""

    @property
    def warning(self) -> str:
        """The advice for a study whose speakers are unknown. It is empty for any other."""
        if not self.are_unknown:
            return ""
        (folder,) = self.assumed
        return (
            f"All {self.recordings:,} recordings lie in a folder called {folder}, and nothing names their speakers. "
            "So their stops are pooled, and no mean has an interval. "
            f'If each file is one speaker, give --speaker-pattern "{FILE_PATTERN}". '
            "Otherwise give a pattern that finds the speaker in a file's name, or give each speaker a folder. "
            f"If one person spoke in all of them, give --metadata with a row for the speaker {folder}."
        )
