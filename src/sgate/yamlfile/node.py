"""Values that remember the lines where they were written."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from sgate.yamlfile.errors import ErrorList

MAX_VALUES = 2_000_000  # the most that a document may expand to, as `size_of` counts

Row = tuple[Any, Any, int]  # a key or index, its value and its line


class Table(dict[str, Any]):
    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self.lines: dict[str, int] = {}
        self.faulty: set[str] = set()  # keys from which something invalid was removed
        for key, value, line in rows:
            self.put(key, value, line)

    def put(self, key: str, value: Any, line: int) -> None:
        self[key] = value
        self.lines[key] = line

    def rows(self) -> Iterator[Row]:
        return ((key, value, self.lines[key]) for key, value in self.items())


class Items(list[Any]):
    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self.lines: list[int] = []
        for _, value, line in rows:
            self.add(value, line)

    def add(self, value: Any, line: int) -> None:
        self.append(value)
        self.lines.append(line)

    def rows(self) -> Iterator[Row]:
        return zip(range(len(self)), self, self.lines, strict=True)


class YamlNode(NamedTuple):
    """A value in a file: None, a string, a Table or Items."""

    value: Any
    line: int
    faults: ErrorList

    def at(self, *path: str | int) -> YamlNode:
        """The place down this path, or the nearest above it where the file uses a short form."""
        value, line = self.value, self.line
        for part in path:
            if holds(value, part):
                value, line = value[part], value.lines[part]
        return YamlNode(value, line, self.faults)

    def holding(self, value: Any) -> YamlNode:
        return YamlNode(value, self.line, self.faults)

    def fault(self, message: str, near: str = "") -> None:
        self.faults.add(self.line, message, near)

    @property
    def faulty(self) -> set[str]:
        """The keys whose faults are reported already. Checks that depend on them would only add noise."""
        return self.value.faulty if isinstance(self.value, Table) else set()


def holds(value: Any, part: str | int) -> bool:
    if isinstance(value, Items):
        return isinstance(part, int) and part < len(value)
    return isinstance(value, Table) and part in value


def size_of(value: Any) -> int:
    if isinstance(value, Table | Items):
        return 1 + sum(size_of(item) for key, item, _ in value.rows() if not is_free(str(key)))
    return text_size(value or "")


def text_size(text: str) -> int:
    """How many values a text counts as."""
    return 1 + len(text) // 200


def is_free(key: str) -> bool:
    """Whether the key is there only to hold an anchor."""
    return key.startswith("x-")
