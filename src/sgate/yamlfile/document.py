"""Builds a YAML document of tables, lists and strings. Scalars stay as written, so `3.10` is not `3.1`."""

from __future__ import annotations

import re
from typing import Any

from ruamel.yaml import events

from sgate.model.suggestions import closest
from sgate.yamlfile.errors import ErrorList
from sgate.yamlfile.node import MAX_VALUES, Items, Table, YamlNode, text_size
from sgate.yamlfile.syntax import parse_events
from sgate.yamlfile.text import normalized

MAX_DEPTH = 30

_NULLS = ("", "~", "null", "Null", "NULL")
_STANDARD_TAG = re.compile(r"tag:yaml\.org,2002:(str|int|float|bool|null|seq|map|merge)")
_IN_CURLY_QUOTES = re.compile("[\u201c\u2018][^\u201d\u2019]*[\u201d\u2019]")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def read_document(text: str, path: str, last_wins: bool = False) -> YamlNode:
    """Parses the text of a file with one YAML document, and returns its root.

    Raises InvalidFile if the text cannot be parsed. Lesser errors wait in the root's ErrorList until the
    caller raises them. `path` names the file in messages. `last_wins` lets a key repeat, as some other
    programs do.
    """
    text = normalized(text)
    return _Composer(text, ErrorList(path, text), last_wins).document()


class _Composer:
    """Builds values from the parser's events, with their anchors, aliases and merges.

    The library's own composer would lose the lines, and could not stop at a limit before it is costly.
    """

    def __init__(self, text: str, errors: ErrorList, last_wins: bool) -> None:
        self.text = text
        self.last_wins = last_wins
        self.errors = errors
        self.events = parse_events(text, errors)
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # the value, its size and its height
        self.size = 0
        self.deepest = 0

    def document(self) -> YamlNode:
        root = YamlNode(None, 1, self.errors)
        for event in self.events:
            if isinstance(event, events.NodeEvent) and (value := self._value(event, 0)) is not None:
                if root.value is not None:
                    self.errors.stop(_line(event), "A second YAML document starts here. Remove the '---'.")
                root = YamlNode(value, _line(event), self.errors)
        return root

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, events.AliasEvent):
            return self._alias(event, depth)
        size_before, deepest_before, self.deepest = self.size, self.deepest, depth
        self._count(event, text_size(getattr(event, "value", "")), depth)
        if event.tag and not _STANDARD_TAG.fullmatch(str(event.tag)):
            self.errors.add(_line(event), "YAML takes a leading '!' for a tag. Put the value in quotes.")
        value: Any
        if isinstance(event, events.MappingStartEvent):
            value = self._table(depth + 1, bool(event.flow_style))
        elif isinstance(event, events.SequenceStartEvent):
            value = self._items(depth + 1)
        else:
            value = self._scalar(event)
        if event.anchor:
            self.anchors[event.anchor] = (value, self.size - size_before, self.deepest - depth)
        self.deepest = max(self.deepest, deepest_before)
        return value

    def _count(self, event: Any, size: int, depth: int) -> None:
        """Adds a value to the document's size and depth, and stops at their limits."""
        self.size += size
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            self.errors.stop(_line(event), f"Nested more than {MAX_DEPTH} levels deep. Flatten it.")
        if self.size > MAX_VALUES:
            message = f"With its aliases expanded, the file passes the limit of {MAX_VALUES:,} values."
            self.errors.stop(_line(event), f"{message} Use fewer aliases inside anchors.")

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self.anchors:
            near = closest(event.anchor, self.anchors)
            fix = f"Did you mean '*{near[0]}'?" if near else "If it is a glob, put it in quotes."
            self.errors.stop(_line(event), f"No complete anchor '&{event.anchor}' comes before this. {fix}")
        value, size, height = self.anchors[event.anchor]
        self._count(event, size, depth + height)
        return value

    def _scalar(self, event: Any) -> str | None:
        # JSON writes a character beyond 16 bits as two escapes.
        text: str = event.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        if _NOT_TEXT.search(text):
            self.errors.stop(_line(event), "The value holds a NUL or half a surrogate pair. Remove it.")
        if not event.style and _IN_CURLY_QUOTES.fullmatch(text):
            self.errors.add(_line(event), "Curly quotes would become part of the value. Use straight ones.")
        self.errors.spans.setdefault(text, []).append(self._span(event))
        is_null = str(event.tag).endswith(":null") if event.tag else not event.style and text in _NULLS
        return None if is_null else text

    def _span(self, event: Any) -> tuple[int, int]:
        """The first and last lines of a scalar. A block starts on the line after its `|` or `>`."""
        first, last = _line(event), min(event.end_mark.line + 1, len(self.errors.lines))
        return min(first + (event.style in ("|", ">")), last), last

    def _items(self, depth: int) -> Items:
        items = Items()
        while not isinstance(event := next(self.events), events.SequenceEndEvent):
            items.add(self._value(event, depth), _line(event))
        return items

    def _table(self, depth: int, in_braces: bool) -> Table:
        table, written = Table(), dict[str, int]()
        while not isinstance(key_event := next(self.events), events.MappingEndEvent):
            key, line = self._key(key_event, depth), _line(key_event)
            value_event = next(self.events)
            value = self._value(value_event, depth)
            if in_braces and value is None and not self._has_colon(key_event):
                fix = "Inside {...} a comma ends a value, and a colon needs a space after it"
                self.errors.add(line, f"{key!r} has no value. {fix}: put text with commas in quotes.")
            elif key == "<<":
                self._merge(table, value, line)
            elif key in written and not self.last_wins:
                self.errors.add(line, f"{key!r} is given twice; first on line {written[key]}. Keep one.")
            else:
                written[key] = line
                table.put(key, value, line)
        return table

    def _key(self, event: Any, depth: int) -> str:
        key = self._value(event, depth)
        if key is None and isinstance(event, events.ScalarEvent):
            return str(event.value)
        if not isinstance(key, str):
            self.errors.stop(_line(event), "A key must be text. If this is a value, put it in quotes.")
        return key

    def _has_colon(self, key_event: Any) -> bool:
        end = key_event.end_mark.index
        return self.text[end : end + 80].lstrip().startswith(":")

    def _merge(self, table: Table, merged: Any, line: int) -> None:
        """Applies a `<<` key. The table's own keys win, then those of earlier merges."""
        for source in merged if isinstance(merged, Items) else [merged]:
            if not isinstance(source, Table):
                self.errors.add(line, "'<<' takes the alias of a mapping, or a list of them.")
                continue
            for row in source.rows():
                if row[0] not in table:
                    table.put(*row)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
