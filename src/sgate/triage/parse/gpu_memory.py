"""Reads how full the GPUs were from nvidia-smi's table and CSV."""

from __future__ import annotations

from collections.abc import Iterator

from sgate.host.scan.patterns import compiled
from sgate.triage.parse.log import Log

_USED_OF_TOTAL = compiled(r"\b(\d{1,9}) ?MiB / +(\d{1,9}) ?MiB")
_SAYS_USED = compiled(r"(?i)^\||\bus(?:ed|age)\b")
_SAYS_FREE = compiled(r"(?i)free|avail")
_MEMORY_COLUMN = compiled(r"\bmemory\.(?:used|free|total)\b")
_QUERY = compiled(r"--query-gpu[= ][\"']?([\w.,]+)")
_SIZE = compiled(r"(\d{1,9})(?: ?MiB)?")
_MOST_ROWS = 16


def used_shares(log: Log, span: range) -> list[tuple[int, float]]:
    """The index of each line that gives a GPU's memory, and the share of it that is in use.

    Sizes count only where the log says which is which, since free memory looks just like used memory.
    """
    shares = {
        index: int(found[1]) / max(1, int(found[2]))
        for index, found in log.holding(_USED_OF_TOTAL, span)
        if _SAYS_USED.search(found.string) and not _SAYS_FREE.search(found.string)
    }
    for heading, _ in log.holding(_MEMORY_COLUMN, span):
        shares.update(_rows_below(log, heading, span.stop))
    return sorted(shares.items())


def _rows_below(log: Log, heading: int, stop: int) -> Iterator[tuple[int, float]]:
    """The shares in the CSV whose columns this line names, as a heading or as an echoed command."""
    query = _QUERY.search(log.texts[heading])
    names = [
        name.strip().partition(" ")[0] for name in (query[1] if query else log.texts[heading]).split(",")
    ]
    for index in range(heading + 1, min(stop, heading + 1 + _MOST_ROWS)):
        cells = [_SIZE.fullmatch(cell.strip()) for cell in log.texts[index].split(",")]
        if len(cells) != len(names) or _MEMORY_COLUMN.search(log.texts[index]):
            return
        sizes = {name: int(cell[1]) for name, cell in zip(names, cells, strict=True) if cell}
        used, free, total = (sizes.get(f"memory.{name}") for name in ("used", "free", "total"))
        if used is not None and (total or free is not None):
            yield index, used / max(1, total or used + (free or 0))
        elif free is not None and total:
            yield index, 1 - free / total
