"""The values of a YAML document, which remember the lines where they were written."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from sgate.yamlfile.errors import ErrorList

MAX_VALUES = 2_000_000  # the most that a document may expand to, as `size_of` counts

Row = tuple[Any, Any, int]  # a key or index, its value and its line


class Table(dict[str, Any]):
    """A YAML mapping, with the line of each key."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self.lines: dict[str, int] = {}
        self.bad_keys: set[str] = set()  # keys from which something invalid was removed
        for key, value, line in rows:
            self.put(key, value, line)

    def put(self, key: str, value: Any, line: int) -> None:
        self[key] = value
        self.lines[key] = line

    def rows(self) -> Iterator[Row]:
        return ((key, value, self.lines[key]) for key, value in self.items())


class Items(list[Any]):
    """A YAML list, with the line of each item."""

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
    """A value in a file, with its line and the file's errors. It is None, a string, a Table or Items."""

    value: Any
    line: int
    errors: ErrorList

    def at(self, *path: str | int) -> YamlNode:
        """The node at this path of keys and indexes. A step that the file lacks is skipped.

        So where the file leaves a key out or uses a short form, an error lands on the nearest line above.
        """
        value, line = self.value, self.line
        for key in path:
            if has_entry(value, key):
                value, line = value[key], value.lines[key]
        return YamlNode(value, line, self.errors)

    def keys_under(self, key: str) -> list[str]:
        """The keys of the mapping under `key`; none if there is no such mapping."""
        inner = self.value[key] if has_entry(self.value, key) else None
        return list(inner) if isinstance(inner, Table) else []

    def with_value(self, value: Any) -> YamlNode:
        """A node on the same line, with another value."""
        return YamlNode(value, self.line, self.errors)

    def error(self, message: str, near: str = "") -> None:
        """Records an error at this node's line or, within a long value, at the line that holds `near`."""
        self.errors.add(self.line, message, near)

    @property
    def bad_keys(self) -> set[str]:
        """The keys whose errors are reported already. Checks that depend on them would only add noise."""
        return self.value.bad_keys if isinstance(self.value, Table) else set()


def has_entry(value: Any, key: str | int) -> bool:
    """Whether `value` is a Table with this key, or Items with this index."""
    if isinstance(value, Items):
        return isinstance(key, int) and key < len(value)
    return isinstance(value, Table) and key in value


def size_of(value: Any) -> int:
    """How many values this is, with all that it holds. What is under an extension key does not count."""
    if isinstance(value, Table | Items):
        return 1 + sum(size_of(item) for key, item, _ in value.rows() if not is_extension_key(str(key)))
    return 1 + len(value or "") // 200  # a long text counts as several


def is_extension_key(key: str) -> bool:
    """Whether the key starts with `x-`. Such keys are not checked, and exist to hold anchors."""
    return key.startswith("x-")
