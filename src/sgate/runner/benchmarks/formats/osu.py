"""The tables of the OSU micro-benchmarks. A row's metric is its latency, bandwidth or message rate."""

from __future__ import annotations

import re
from collections.abc import Iterator

from sgate.runner.benchmarks.formats.errors import CUT_OFF, Unreadable, quoted
from sgate.runner.benchmarks.formats.rows import Row, sized
from sgate.runner.benchmarks.formats.tables import (
    NUMBER,
    Lines,
    heading_word,
    number,
    numbered,
    value_of,
    whole_row,
)

USAGE = "Run a test of latency, bandwidth or message rate, without -V, and keep its lines that begin with #."
WRONG = re.compile(
    r"(?m)DATA VALIDATION ERROR.*|^FAILED: .*(?:valid|tested).*|^[ \d.]*(?:Fail|failed)[ \d.]*$"
)
_TITLE = re.compile(r"# OSU (.*)")
_COLUMN = re.compile(r"Size|Iterations|Validation|MB/s|Messages/s|[A-Z][\w. ]{0,30}\([^)]{1,9}\)")
_HEADING = re.compile(r"# *(?:Size |(?:Avg )?Latency ?\(|Overall\()")
_SIZED_ROW = re.compile(rf" *\d{{1,19}}\s+(?:{NUMBER}(?:\s|$)|$)")
_PLAIN_ROW = re.compile(r" *(?:-?\d+\.\d*|-?nan|inf)(?:\s|$)")  # of a barrier
# Where these are, they say more than the first column: MB/s is coarse, and Overall has a dummy computation.
_PREFERRED = ("Messages/s", "Pure Comm.(us)")


def read(text: str) -> Iterator[Row]:
    tests: list[list[tuple[int, str]]] = []
    for line, content in numbered(text):
        if _TITLE.search(content):
            tests.append([])
        if tests:
            tests[-1].append((line, content))
    unended = text.count("\n") + 1  # a row on this line may lack some digits
    for (line, title), *rest in tests:
        rows = list(_rows(_test_name(title), iter(rest), unended))
        if not rows:
            raise Unreadable(f"{quoted(title)} has no rows that can be read", line)
        yield from rows


def _test_name(title: str) -> str:
    """`cuda_allreduce_latency` for `# OSU MPI-CUDA Allreduce Latency Test v7.5`."""
    title = re.sub(r"^MPI[-_ ]|Personalized Exchange| Test\b.*| v\d.*", "", _TITLE.findall(title)[0])
    return "_".join(re.findall(r"[\w-]+", title.lower()))


def _rows(test: str, lines: Lines, unended: int) -> Iterator[Row]:
    columns: list[str] = []
    buffers = datatype = ""
    for line, content in lines:
        if found := re.match(r" *# Datatype: (?:MPI_)?(\w+)", content):
            datatype = "" if found[1] == "CHAR" else found[1].lower()  # as in the releases that name none
        elif re.match(r" *# (Send Buffer|Rank 0 Memory) on", content):
            buffers = "-".join(re.findall(r"\((\w+)\)", content))
        elif _HEADING.match(content.lstrip()):
            columns = _COLUMN.findall(content)
        elif columns and (_SIZED_ROW if columns[0] == "Size" else _PLAIN_ROW).match(content):
            cells = whole_row(line, content.split(), len(columns), lines)
            if (
                line == unended
                and re.fullmatch(r"\d+(\.\d?)?", cells[-1])
                and columns[-1].endswith((")", "/s"))
            ):
                raise Unreadable(f"the row {quoted(content)} is cut off", line, CUT_OFF)
            label = sized([test, buffers, datatype], int(cells[0]) if columns[0] == "Size" else None)
            chosen = _chosen(columns)
            others = [
                ("bandwidth" if name == "MB/s" else heading_word(name), value_of(cell), _unit(name))
                for at, (name, cell) in enumerate(zip(columns, cells))
                if at not in dict(chosen) and not name.startswith(("Min ", "Compute"))
            ]
            for at, suffix in chosen:
                row = Row(line, label.plus(suffix), number(line, cells[at]), _unit(columns[at]))
                yield row if suffix else row.beside(others)


def _unit(column: str) -> str:
    return column.rpartition("(")[2].rstrip(")").replace("Messages", "msg")


def _chosen(columns: list[str]) -> list[tuple[int, str]]:
    """The main column and, with `-z`, the last percentile, each with the end of its metric's name."""
    values = [at for at, name in enumerate(columns) if name != "Size"]
    main = [at for at in values if columns[at] in _PREFERRED] or values
    tails = [(at, "/" + columns[at].split()[0].lower()) for at in values if " Tail Lat" in columns[at]]
    return [(at, "") for at in main[:1]] + tails[-1:]
