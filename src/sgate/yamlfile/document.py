"""Parses a YAML document into tables, lists and strings, with errors that name the fix.

Scalars stay as written, so `3.10` is not `3.1`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import Reader, ReaderError

from sgate.model.suggestions import closest
from sgate.yamlfile.errors import ErrorList
from sgate.yamlfile.node import MAX_VALUES, Items, Table, YamlNode, size_of
from sgate.yamlfile.text import normalized

MAX_DEPTH = 30

_NULLS = ("", "~", "null", "Null", "NULL")
_STANDARD_TAG = re.compile(r"tag:yaml\.org,2002:(str|int|float|bool|null|seq|map|merge)")
_IN_CURLY_QUOTES = re.compile("[\u201c\u2018][^\u201d\u2019]*[\u201d\u2019]")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_QUOTE_IT = "Put the value in quotes, or write it as a block after '|'."

# Fixes for syntax errors. The first whose pattern is found in the error's line applies.
_FIXES = (
    (r"^ *\t", "A tab indents this line. YAML allows only spaces there."),
    (r"^\s*(```|~~~)", "This is a Markdown fence. Remove it."),
    (r"^(<{7}|={7}|>{7})", "This is the marker of a merge conflict. Resolve the conflict."),
    (r"[\[{,].*(?<![\"'])\$\{", "Inside [...] or {...}, a value that holds '${' must be in quotes."),
    (r'".*\\[^"\\nt]', "A backslash starts an escape inside double quotes. Use single quotes."),
    (r"^\s*(- )?[\w.-]+: +[^\s{].*:( |$)", f"A colon and a space start a mapping. {_QUOTE_IT}"),
    (r"(: |- |\[|, ) *[*&@`%]", f"YAML reserves the value's first character. {_QUOTE_IT}"),
    (r"(: |- ) *(\".*\"|'.*'|\[.*\]) *[^\s#,}\]]", f"Text follows the closing quote or bracket. {_QUOTE_IT}"),
    (r"^\s*[\w-]+[:=]\S", "A key needs a colon and a space after it."),
)
_GENERAL_FIX = "Check the indentation, quotes and brackets here and just above."


def read_document(
    text: str, path: str, last_wins: bool = False, hide: Callable[[ErrorList], None] | None = None
) -> YamlNode:
    """Parses the text of a file with one YAML document, and returns its root.

    Raises InvalidFile if the text cannot be parsed. Lesser errors wait in the root's ErrorList until the
    caller raises them. `path` names the file in messages. `last_wins` lets a key repeat, as some other
    programs do. `hide` marks what no message may repeat.
    """
    text = normalized(text)
    errors = ErrorList(path, text)
    if hide:
        hide(errors)
    return _Composer(text, errors, last_wins).document()


class _Composer:
    """Builds values from the parser's events, with their anchors, aliases and merges.

    The library's own composer would lose the lines, and could not stop at a limit before it is costly.
    """

    def __init__(self, text: str, errors: ErrorList, last_wins: bool) -> None:
        self.text = text
        self.last_wins = last_wins
        self.errors = errors
        self.events = _parse_events(text, errors)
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
        self._count(event, size_of(getattr(event, "value", "")), depth)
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


def _parse_events(text: str, errors: ErrorList) -> Iterator[Any]:
    """The parser's events for `text`. A syntax error raises InvalidFile, with its line and a fix."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Reader = _LenientReader
    yaml.reader.layout = _layout(text)
    line = 1
    try:
        for event in yaml.parse(text):
            line = event.end_mark.line + 1
            yield event
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        errors.stop(line, f"The control character U+{error.character:04X} is not allowed. Remove it.")
    except MarkedYAMLError as error:
        errors.stop(*_explain(error, errors.lines))
    except (ValueError, OverflowError, AssertionError) as error:  # from a bad escape or %YAML line
        errors.stop(line, f"Not valid YAML ({error}). Correct the escape or directive here or just below.")


def _explain(error: MarkedYAMLError, lines: list[str]) -> tuple[int, str]:
    """The line to blame for a syntax error, and the message."""
    mark = error.problem_mark or error.context_mark
    # The parser notices an open quote, an open bracket or a missing colon only lines later.
    if error.context_mark and re.search("quoted scalar|simple key|flow (seq|map)", error.context or ""):
        mark = error.context_mark
    index = min(mark.line, len(lines) - 1)
    fix = next((fix for pattern, fix in _FIXES if re.search(pattern, lines[index][:400])), _GENERAL_FIX)
    problem = ", ".join(text for text in (error.context, error.problem) if text)
    return index + 1, f"Not valid YAML ({problem}). {fix}"


class _LenientReader(Reader):
    """Lets the parser take tabs and no-break spaces for blanks, while values keep them as written.

    ruamel refuses a tab after a colon or inside a plain value, though YAML allows both, and has no option for
    that. Replacing them in the text would change scripts. But its scanner finds the structure by `peek` and
    copies values by other calls, so only `peek` sees the replacements.
    """

    layout: str

    def peek(self, index: int = 0) -> str:
        return self.layout[self.index + index]


def _layout(text: str) -> str:
    """The text as `peek` sees it: of the same length, with a space for each blank that trips the parser.

    Tabs that indent stay, to be refused. The characters that only YAML 1.1 took for line ends become ordinary
    ones.
    """
    text = re.sub("[\x85\u2028\u2029]", "_", re.sub("[\xa0\u2000-\u200a\u202f\u3000]", " ", text))
    lines = []
    for line in text.split("\n"):
        content = line.lstrip(" \t")
        indent = len(line) - len(content) if content else 0
        lines.append(line[:indent] + line[indent:].replace("\t", " "))
    return "\n".join(lines) + "\0" * 8
