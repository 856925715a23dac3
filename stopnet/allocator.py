"""Keeping the memory that a batch frees for the next batch."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # their numbers in glibc's malloc.h
_LARGEST_KEPT_BLOCK = 32 << 20  # bytes, which is the most that glibc allows
_MOST_KEPT = 128 << 20


def keep_freed_memory() -> None:
    """Stop glibc from returning every large tensor to the system, whose page faults take a third of a network's time.

    This holds for the whole process, so only the command line asks for it.
    """
    if platform.libc_ver()[0] == "glibc":
        library = ctypes.CDLL(None)
        library.mallopt(_MMAP_THRESHOLD, _LARGEST_KEPT_BLOCK)
        library.mallopt(_TRIM_THRESHOLD, _MOST_KEPT)
