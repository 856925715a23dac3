"""Assigning the channels and the marks of one recording to its several speakers."""

from dataclasses import replace

import torch
from torch import Tensor

from stopnet.audio.audio import Audio
from stopnet.audio.units import MS
from stopnet.phonetics.phones import PhoneSet
from stopnet.phonetics.stops import distances_to_stops, find_stops
from stopnet.phonetics.utterance import Utterance

_FRAME = 20 * MS
_LOUDER = 3.0  # dB that a channel must gain on the others while its speaker talks
_AUDIBLE = 10.0  # dB by which that speech must exceed the channel's background


def _levels(audio: Audio) -> Tensor:
    """Return the level in dB of each frame at each microphone, `(frames, microphones)`."""
    channels = [audio.channel(number) for number in audio.microphones]
    power = torch.stack([torch.from_numpy(channel.frame_powers(_FRAME)) for channel in channels], dim=1)
    return 10 * (power + 1e-7 * power.max() + 1e-20).log10()


def _vowel_frames(utterance: Utterance, phones: PhoneSet, frames: int) -> Tensor:
    """Return a mask `(frames,)` of where the speaker should be loud: in vowels and unknown labels, or else words."""
    mask = torch.zeros(frames, dtype=torch.bool)
    vowels = [phone for phone in utterance.phones if phones[phone.label].kind in ("vowel", "unknown")]
    for start, end, label in vowels if utterance.phones else utterance.words:
        if label:
            mask[max(round(start / _FRAME), 0) : max(round(end / _FRAME), 0)] = True
    return mask


def find_channels(audio: Audio, utterances: list[Utterance], phones: PhoneSet) -> list[int | None]:
    """Return each speaker's channel, counted from 1, or None where no channel is theirs more than another speaker's.

    A channel's lead over the others during a speaker's vowels is compared with its lead during the other speakers'.
    So neither the microphones' gains nor overlapping speech decides it.
    """
    microphones = len(audio.microphones)
    if len(utterances) < 2 or microphones < 2:
        return [None] * len(utterances)
    levels = _levels(audio)
    leads = (levels - levels.mean(1, keepdim=True)) * microphones / (microphones - 1)
    background = levels.kthvalue(len(levels) // 20 + 1, dim=0).values
    vowels = torch.stack([_vowel_frames(utterance, phones, len(levels)) for utterance in utterances])
    talkers = vowels.sum(0)
    channels: list[int | None] = []
    for speaking in vowels:
        alone = speaking & (talkers == 1)
        others = ~speaking & (talkers > 0)
        gains = (leads[alone].mean(0) - leads[others].mean(0)).nan_to_num()
        audible = levels[speaking].mean(0) > background + _AUDIBLE
        gain, best = gains.where(audible, 0.0).max(0)
        channels.append(audio.microphones[int(best)] if gain > _LOUDER else None)
    return channels


def _share_marks(utterances: list[Utterance], phones: PhoneSet) -> list[Utterance]:
    """Give each mark to the speaker with the nearest stop, where several speakers share one tier of marks."""
    marks = utterances[0].marks
    if len(utterances) < 2 or not marks or any(utterance.marks != marks for utterance in utterances):
        return utterances
    bursts = [mark.burst for mark in marks]
    distances = [distances_to_stops(find_stops(utterance, phones), bursts) for utterance in utterances]
    nearest = torch.tensor(distances).argmin(0).tolist()
    return [
        replace(utterance, marks=tuple(mark for mark, owner in zip(marks, nearest, strict=True) if owner == index))
        for index, utterance in enumerate(utterances)
    ]


def resolve_speakers(
    audio: Audio, utterances: dict[str, Utterance], phones: PhoneSet
) -> tuple[dict[str, Utterance], list[str]]:
    """Return one recording's `utterances`, each with its speaker's channel and marks, and notices for the user.

    `audio` has every channel. If the user chose a channel, a speaker who has another one is left out.
    """
    shared = _share_marks(list(utterances.values()), phones)
    resolved = {}
    notices = []
    for owner, utterance, channel in zip(utterances, shared, find_channels(audio, shared, phones), strict=True):
        if utterance.channel and channel and channel != utterance.channel:
            notices.append(f"{audio.name}: {utterance.speaker} speaks on channel {channel}, and is left out.")
            continue
        resolved[owner] = replace(utterance, channel=utterance.channel or channel)
    return resolved, notices
