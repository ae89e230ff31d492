"""nixlbench's table. A row's metric is its bandwidth, and its times are companions."""

from __future__ import annotations

import re
from collections.abc import Iterator

from sgate.runner.benchmarks.formats.errors import CUT_OFF, Unreadable
from sgate.runner.benchmarks.formats.rows import Row, sized
from sgate.runner.benchmarks.formats.tables import NUMBER, heading_word, number, numbered, value_of, whole_row

USAGE = "Let the initiator print its table to standard output."
WRONG = re.compile(r"Consistency check failed.*")
_OPTION = re.compile(r"\(--(backend|op_type|initiator_seg_type|target_seg_type)=[^)]*\) *: (\S+)")
_COLUMN = re.compile(r"Batch Size|[A-Z][\w./ ]{0,30}\([^)]{1,9}\)")
_ROW = re.compile(rf" *\d{{1,19}}\s+\d+(?:\s+{NUMBER}|\s*$)")
_BANDWIDTHS = ("Aggregate B/W (GB/Sec)", "B/W (GB/Sec)")  # the first that is there


def read(text: str) -> Iterator[Row]:
    options: dict[str, str] = {}
    columns: list[str] = []
    empty = 0  # the line of a heading that has no row yet
    lines = numbered(text)
    for line, content in lines:
        if option := _OPTION.search(content):
            options[option[1]] = option[2]
        elif content.lstrip().startswith("Block Size (B)"):
            if empty:
                break
            columns, empty = _COLUMN.findall(content), line
        elif columns and _ROW.match(content):
            at = next((columns.index(name) for name in _BANDWIDTHS if name in columns), None)
            if at is None:
                raise Unreadable("the table has no column 'B/W (GB/Sec)'", empty)
            cells, empty = whole_row(line, content.split(), len(columns), lines), 0
            memory = "-".join(options[key] for key in sorted(options) if key.endswith("seg_type"))
            parts = [options.get("backend", ""), options.get("op_type", ""), memory, f"batch{cells[1]}"]
            yield Row(line, sized(parts, int(cells[0])), number(line, cells[at]), "GB/s").beside(
                (heading_word(name), value_of(cell), "us")
                for name, cell in zip(columns, cells)
                if name.endswith("(us)")
            )
    if empty:
        raise Unreadable("the table has no rows", empty, CUT_OFF)
