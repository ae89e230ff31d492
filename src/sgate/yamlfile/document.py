"""YAML as tables, lists and strings. Scalars stay as written, so `3.10` is not `3.1`."""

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
    """`last_wins` lets a key repeat, as some other programs do."""
    text = normalized(text)
    faults = ErrorList(path, text)
    return _Composer(text, faults, last_wins).document()


class _Composer:
    """Builds values from events itself, to keep their lines and to stop at a limit before it is costly."""

    def __init__(self, text: str, faults: ErrorList, last_wins: bool) -> None:
        self.text = text
        self.last_wins = last_wins
        self.faults = faults
        self.events = parse_events(text, faults)
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # the value, its size and its height
        self.size = 0
        self.deepest = 0

    def document(self) -> YamlNode:
        found = YamlNode(None, 1, self.faults)
        for event in self.events:
            if isinstance(event, events.NodeEvent) and (value := self._value(event, 0)) is not None:
                if found.value is not None:
                    self.faults.stop(_line(event), "A second YAML document starts here. Remove the '---'.")
                found = YamlNode(value, _line(event), self.faults)
        return found

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, events.AliasEvent):
            return self._alias(event, depth)
        size_before, deepest_before, self.deepest = self.size, self.deepest, depth
        self._count(event, text_size(getattr(event, "value", "")), depth)
        if event.tag and not _STANDARD_TAG.fullmatch(str(event.tag)):
            self.faults.add(_line(event), "YAML takes a leading '!' for a tag. Put the value in quotes.")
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
        self.size += size
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            self.faults.stop(_line(event), f"Nested more than {MAX_DEPTH} levels deep. Flatten it.")
        if self.size > MAX_VALUES:
            message = f"With its aliases expanded, the file passes the limit of {MAX_VALUES:,} values."
            self.faults.stop(_line(event), f"{message} Use fewer aliases inside anchors.")

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self.anchors:
            near = closest(event.anchor, self.anchors)
            cure = f"Did you mean '*{near[0]}'?" if near else "If it is a glob, put it in quotes."
            self.faults.stop(_line(event), f"No complete anchor '&{event.anchor}' comes before this. {cure}")
        value, size, height = self.anchors[event.anchor]
        self._count(event, size, depth + height)
        return value

    def _scalar(self, event: Any) -> str | None:
        # JSON writes a character beyond 16 bits as two escapes.
        text: str = event.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        if _NOT_TEXT.search(text):
            self.faults.stop(_line(event), "The value holds a NUL or half a surrogate pair. Remove it.")
        if not event.style and _IN_CURLY_QUOTES.fullmatch(text):
            self.faults.add(_line(event), "Curly quotes would become part of the value. Use straight ones.")
        self.faults.spans.setdefault(text, []).append(self._span(event))
        is_null = str(event.tag).endswith(":null") if event.tag else not event.style and text in _NULLS
        return None if is_null else text

    def _span(self, event: Any) -> tuple[int, int]:
        first, last = _line(event), min(event.end_mark.line + 1, len(self.faults.lines))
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
                cure = "Inside {...} a comma ends a value, and a colon needs a space after it"
                self.faults.add(line, f"{key!r} has no value. {cure}: put text with commas in quotes.")
            elif key == "<<":
                self._merge(table, value, line)
            elif key in written and not self.last_wins:
                self.faults.add(line, f"{key!r} is given twice; first on line {written[key]}. Keep one.")
            else:
                written[key] = line
                table.put(key, value, line)
        return table

    def _key(self, event: Any, depth: int) -> str:
        key = self._value(event, depth)
        if key is None and isinstance(event, events.ScalarEvent):
            return str(event.value)
        if not isinstance(key, str):
            self.faults.stop(_line(event), "A key must be text. If this is a value, put it in quotes.")
        return key

    def _has_colon(self, key_event: Any) -> bool:
        end = key_event.end_mark.index
        return self.text[end : end + 80].lstrip().startswith(":")

    def _merge(self, table: Table, merged: Any, line: int) -> None:
        for source in merged if isinstance(merged, Items) else [merged]:
            if not isinstance(source, Table):
                self.faults.add(line, "'<<' takes the alias of a mapping, or a list of them.")
                continue
            for row in source.rows():
                if row[0] not in table:
                    table.put(*row)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
