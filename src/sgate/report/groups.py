"""Groups what is alike, so that 300 equal shards read as one entry."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

T = TypeVar("T")
_NUMBERED = re.compile(r"(.*-)(0|[1-9][0-9]{0,8})")


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """The items that share a key, in the order of each group's first."""
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def name_ranges(names: Iterable[str]) -> list[str]:
    """The names, with three or more that count up as one, such as `unit-1 to unit-300`."""

    def origin(placed: tuple[int, str]) -> tuple[str, int]:
        """The same for neighbours that count up."""
        place, name = placed
        numbered = _NUMBERED.fullmatch(name)
        return (numbered[1], int(numbered[2]) - place) if numbered else ("", place)

    ranges = []
    for _, placed in itertools.groupby(enumerate(names), origin):
        run = [name for _, name in placed]
        ranges += [f"{run[0]} to {run[-1]}"] if len(run) > 2 else run
    return ranges
