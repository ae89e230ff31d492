"""What the formats that are JSON share: finding documents among other lines, and reading their keys."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, TypeVar

from sgate.runner.benchmarks.formats.errors import CUT_OFF, Unreadable, quoted

T = TypeVar("T")
_START = re.compile(r'(?:\[\s{0,200})?\{\s{0,200}"')
_MOST_BROKEN = 100  # each costs a pass over the text, for the number of its line


def documents(text: str, *keys: str) -> Iterator[tuple[int, Any]]:
    """Each JSON object or list of objects in a text, with its first line.

    Broken JSON is an error if it has one of the keys. Else it is someone's log.
    """
    decoder, ours = json.JSONDecoder(), re.compile(f'"(?:{"|".join(keys)})"')
    line, counted, end, broken = 1, 0, 0, 0
    while text.find("{", end) >= 0 and (found := _START.search(text, end)):
        start = found.start()
        line, counted = line + text.count("\n", counted, start), start
        try:
            document, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            end, broken = max(error.pos, found.end()), broken + 1
            rest = text[error.pos : error.pos + 200].partition("\n")[0]
            if ours.search(text, start, end + len(rest)) or broken > _MOST_BROKEN:
                cut = error.msg.startswith("Unterminated") or not text[end:].strip()
                problem = "is cut off" if cut else f"is broken at {quoted(rest)}"
                raise Unreadable(f"the JSON {problem}", error.lineno, CUT_OFF) from None
        except (RecursionError, ValueError):
            raise Unreadable("the JSON is nested too deeply, or has too long a number", line) from None
        else:
            yield line, document


def reports(text: str, key: str, *first_keys: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """The objects that have `key`. `first_keys` come before it, and tell one that is cut off early."""
    for line, document in documents(text, key, *first_keys):
        if isinstance(document, dict) and key in document:
            yield line, document


def field(line: int, holder: dict[str, Any], key: str, kind: type[T]) -> T:
    value = holder.get(key)
    if not isinstance(value, kind):
        raise Unreadable(f'the JSON has no proper "{key}" in {quoted(holder)}', line)
    return value


def objects(line: int, holder: dict[str, Any], key: str) -> list[dict[str, Any]]:
    """The list of objects at a key. One that is null or missing is empty."""
    found = holder.get(key) or []
    if not isinstance(found, list) or not all(isinstance(each, dict) for each in found):
        raise Unreadable(f'the JSON\'s "{key}" is not a list of objects', line)
    return found
