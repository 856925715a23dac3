"""Sparing a command the work of managing memory. The settings affect the whole process, so only commands use them."""

import atexit
import ctypes
import gc
import platform
from importlib import import_module
from types import ModuleType

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # their numbers in glibc's malloc.h
_LARGEST_KEPT_BLOCK = 32 << 20  # bytes, which is the most that glibc allows
_MOST_KEPT = 128 << 20
_OBJECTS_A_COLLECTION = 50_000


def keep_freed_memory() -> None:
    """Stop glibc from returning each large tensor to the system. The page faults take a third of a network's time.

    All threads share one arena, so that what one has freed serves the next.
    """
    if platform.libc_ver()[0] == "glibc":
        library = ctypes.CDLL(None)
        library.mallopt(_MMAP_THRESHOLD, _LARGEST_KEPT_BLOCK)
        library.mallopt(_TRIM_THRESHOLD, _MOST_KEPT)
        library.mallopt(_ARENA_MAX, 1)


def collect_seldom() -> None:
    """Collect garbage seldom, and never at exit. Rows and libraries' classes are many, and none is garbage."""
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    atexit.register(gc.freeze)


def import_for_good(name: str) -> ModuleType:
    """Import a module, and keep the garbage collector from walking through it and torch, now or later."""
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        gc.enable()
