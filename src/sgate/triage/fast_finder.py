"""Finds keywords with hyperscan, on the machines that have it."""

from __future__ import annotations

import platform
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from sgate.host.scan.finders import Finder, portable_finder
from sgate.triage.cache import cached


def best_finder(keywords: Sequence[bytes], resources: ExitStack) -> Finder:
    """Return a finder that uses hyperscan, or the portable one where hyperscan cannot be used."""
    try:
        import hyperscan
    except ImportError:
        return portable_finder(keywords, resources)
    try:
        database = _database(hyperscan, keywords)
    except hyperscan.error:  # no keywords, or a shared cache that another kind of processor wrote
        return portable_finder(keywords, resources)

    def find(block: bytes) -> dict[int, int]:
        found: dict[int, int] = {}

        def on_match(index: int, _start: int, end: int, _flags: int, _context: object) -> None:
            found[index] = end - len(keywords[index])

        database.scan(block, match_event_handler=on_match)
        return found

    return find


def _database(hyperscan: Any, keywords: Sequence[bytes]) -> Any:
    def build() -> bytes:
        database = hyperscan.Database()
        database.compile(
            expressions=list(keywords),
            ids=list(range(len(keywords))),
            flags=hyperscan.HS_FLAG_CASELESS | hyperscan.HS_FLAG_SINGLEMATCH,
            literal=True,
        )
        return bytes(hyperscan.dumpb(database))

    inputs = [hyperscan.__version__.encode(), platform.machine().encode(), *keywords]
    database = hyperscan.loadb(cached("hyperscan", inputs, build), hyperscan.HS_MODE_BLOCK)
    database.scratch = hyperscan.Scratch(database)
    return database
