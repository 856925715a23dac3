"""Pronunciations from eSpeak NG. It is GPL software, so it is an optional extra."""

import ctypes
import functools
import re
import threading
from pathlib import Path

from stopnet.alignment.segmenting import split_ipa
from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.extras import install_hint
from stopnet.runtime.files import read_yaml

_CORRECTIONS = read_yaml(Path(__file__).with_suffix(".yaml"))
_NO_SOUND = 2  # these four are constants of speak_lib.h
_DONT_EXIT = 0x8000
_UTF8 = 1
_IPA_WITH_SPACES = 2 | ord(" ") << 8
_WITHOUT_IT = "Give the list a column `phones`, or give --dictionary or --language ipa."
_lock = threading.Lock()  # the library has one voice for the whole process


class _Voice(ctypes.Structure):
    """The start of an `espeak_VOICE`. `languages` begins with a byte of priority."""

    _fields_ = (("name", ctypes.c_char_p), ("languages", ctypes.c_char_p), ("identifier", ctypes.c_char_p))


@functools.cache
def _library() -> ctypes.CDLL:
    try:
        import espeakng_loader
    except ImportError:
        raise StopnetError(f"--language needs eSpeak NG. {install_hint('espeak')}") from None
    library = ctypes.CDLL(espeakng_loader.get_library_path())
    library.espeak_ListVoices.restype = ctypes.POINTER(ctypes.POINTER(_Voice))
    library.espeak_TextToPhonemes.restype = ctypes.c_char_p
    data = espeakng_loader.get_data_path()
    require(
        library.espeak_Initialize(_NO_SOUND, 0, data.encode(), _DONT_EXIT) > 0, f"{data}: eSpeak NG cannot read it."
    )
    return library


@functools.cache
def _voices() -> dict[str, bytes]:
    """Each voice's identifier, by its language's code and by its file's name."""
    voices: dict[str, bytes] = {}
    for pointer in _library().espeak_ListVoices(None):
        if not pointer:
            break
        voice = pointer.contents
        voices.setdefault(voice.languages[1:].decode().lower(), voice.identifier)
        voices.setdefault(Path(voice.identifier.decode()).name.lower(), voice.identifier)
    return voices


@functools.lru_cache(1)
def _choose(voice: bytes) -> None:
    _library().espeak_SetVoiceByName(voice)


def _rules(section: str, code: str) -> list[tuple[str, str]]:
    """Return the patterns and replacements that a `section` of `espeak.yaml` has for a language."""
    groups = [group for group in _CORRECTIONS[section] if {"all", code} & set(group["languages"].split())]
    return [rule for group in groups for rule in group["rules"].items()]


def _rewritten(text: str, rules: list[tuple[str, str]]) -> str:
    for pattern, replacement in rules:
        text = re.sub(pattern, replacement, text)
    return text


class Espeak:
    """Pronounces the words of one `language`, which is a code such as `mr` or `en-us`."""

    def __init__(self, language: str) -> None:
        code = language.lower().replace("_", "-")
        with _lock:
            voices = _voices()
        codes = ", ".join(sorted(voices.keys() - _CORRECTIONS["refused"].keys()))
        require(code in voices, f"eSpeak NG has no language {language!r}. {_WITHOUT_IT} Its codes are {codes}.")
        main_code = code.partition("-")[0]
        flaw = _CORRECTIONS["refused"].get(main_code)
        require(flaw is None, f"eSpeak NG is not used for {language!r}, since {flaw}. {_WITHOUT_IT}")
        self.voice = voices[code]
        self.respellings = _rules("respellings", main_code)
        self.rewrites = _rules("rewrites", main_code)

    def _transcribe(self, word: str) -> str:
        text = ctypes.create_string_buffer(word.encode(errors="replace"))
        position = ctypes.c_void_p(ctypes.addressof(text))
        clauses = []
        with _lock:
            _choose(self.voice)
            while position.value:
                clauses.append(_library().espeak_TextToPhonemes(ctypes.byref(position), _UTF8, _IPA_WITH_SPACES))
        return " ".join(b" ".join(clauses).decode(errors="replace").split())

    def __call__(self, word: str) -> tuple[str, ...]:
        """The word's phones in IPA. There are none if eSpeak NG turns to another language, as for a foreign letter."""
        phones = self._transcribe(_rewritten(word, self.respellings).lower())
        return () if "(" in phones else split_ipa(_rewritten(phones, self.rewrites))
