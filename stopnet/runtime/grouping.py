"""Sorting things into groups."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Member = TypeVar("Member")
Key = TypeVar("Key", bound=Hashable)


def grouped(members: Iterable[Member], key: Callable[[Member], Key]) -> dict[Key, list[Member]]:
    """Group the members by `key`, keeping their order. Looking up any other key gives an empty list."""
    groups = defaultdict(list)
    for member in members:
        groups[key(member)].append(member)
    return groups
