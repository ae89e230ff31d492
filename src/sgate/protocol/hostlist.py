"""Slurm's short form for several node names, such as `n[01-03,7],gpu1`."""

from __future__ import annotations

import itertools
import math
import re

_NAME = re.compile(r"(?:[^,\[\]\s]|\[[^\[\]]*\])+")
_RANGES = re.compile(r"\[(\d+(?:-\d+)?(?:,\d+(?:-\d+)?)*)\]", re.ASCII)
MOST_NODES = 1 << 20
_NO_NODES = ("", "(null)", "None assigned", "n/a")


def expand(hostlist: str) -> tuple[str, ...]:
    """The node names in a host list. Raises `ValueError` if there are more than `MOST_NODES`."""
    if hostlist.strip() in _NO_NODES:
        return ()
    names: list[str] = []
    for pattern in _NAME.findall(hostlist):
        parts = [_numbers(part) if index % 2 else [part] for index, part in enumerate(_RANGES.split(pattern))]
        _check_size(len(names) + math.prod(map(len, parts)))
        names += map("".join, itertools.product(*parts))
    return tuple(names)


def _numbers(ranges: str) -> list[str]:
    numbers: list[str] = []
    for span in ranges.split(","):
        low, _, high = span.partition("-")
        _check_size(len(numbers) + int(high or low) - int(low))
        numbers += (str(number).zfill(len(low)) for number in range(int(low), int(high or low) + 1))
    return numbers


def _check_size(count: int) -> None:
    if count > MOST_NODES:
        raise ValueError(f"a host list may name at most {MOST_NODES} nodes")
