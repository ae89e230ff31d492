"""Finds the places in the source that a failure names."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterator, Sequence

from sgate.host.scan.patterns import compiled
from sgate.triage.diagnose.matches import Match
from sgate.triage.parse.log import Log

_REACH = 40
_MOST_LOCATIONS = 12
_SUFFIXES = (
    "c|cc|cpp|cxx|cu|cuh|h|hh|hpp|inl|hip|[fF](?:90|95|03|08)?|py|pyx|rs|go|java|kt|scala|groovy|cs|swift|m|mm|[cm]?[jt]sx?"
    "|rb|php|p[lm]|t|lua|exs?|erl|hs|ml|clj|jl|R|sh|bash|cmake|txt|mk|s?[ac]ss|md|rst|tex|ya?ml|toml|json|proto"
)
_SOURCE_LOCATION = compiled(
    r"File \"([^\"<]+)\", line (\d+)"
    rf"|(?<![\w./+@-])(?<!:/)([\w./+@-]+\.(?:{_SUFFIXES}))(?::|\(|: line | line |:\[)(\d+)"
)
_NEXT_TEST = compiled(r"_{3,} .* _{3,}$|\[ RUN +\] ")
_NOT_OURS = compiled(
    r"(?:site|dist)-packages/|node_modules/|^/usr/|/lib/python\d|\.cargo/registry|^/rustc/|^//"
    r"|/exchange/[\w-]+\.sh"
)


def find_source_locations(
    log: Log, index: int, match: Match | None, report: Sequence[int], barred: Collection[int]
) -> tuple[str, ...]:
    """Each "path:line" that a failure names: on the cause's line, then its stack from the innermost frame.

    `report` are the lines in which a test's report gives its places. A library's files are left out.
    """
    locations = []
    if match and (file := match.group("file")):
        line = match.group("line")
        locations.append(f"{file}:{line}" if line else file)
    for near in (index, *report, *(other for other in _stack(log, index) if other not in barred)):
        for found in _SOURCE_LOCATION.finditer(log.texts[near]):
            locations.append(":".join(filter(None, found.groups())))
    ours = [location.removeprefix("./") for location in locations if not is_a_librarys(location)]
    return tuple(dict.fromkeys(ours))[:_MOST_LOCATIONS]


def is_a_librarys(path: str) -> bool:
    return bool(_NOT_OURS.search(path))


def _stack(log: Log, index: int) -> list[int]:
    """The indexes of the lines that may hold the error's stack: above it in Python, else below it."""

    def same_stream(other: int) -> bool:
        return log.lines[other].stream == log.lines[index].stream

    above = list(filter(same_stream, range(index - 1, max(-1, index - 2 * _REACH), -1)))
    if not any('File "' in log.texts[other] for other in above[:4]):
        below: Iterator[int] = filter(same_stream, range(index + 1, min(len(log), index + _REACH)))
        below = itertools.takewhile(lambda other: not _NEXT_TEST.match(log.texts[other]), below)
        return [other for other in below if not re.search(r"(?i)warning|\*\*\* \[", log.texts[other])]
    start = next((count for count, other in enumerate(above) if "Traceback" in log.texts[other]), len(above))
    return above[:start]
