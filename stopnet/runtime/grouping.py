"""Sorting things into groups."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Member = TypeVar("Member")
Key = TypeVar("Key", bound=Hashable)


def grouped(members: Iterable[Member], key: Callable[[Member], Key]) -> dict[Key, list[Member]]:
    """The members by their key, in their order. Any other key gives an empty list."""
    groups = defaultdict(list)
    for member in members:
        groups[key(member)].append(member)
    return groups
