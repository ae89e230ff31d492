"""Reads the values of a job matrix leniently, and fills in their variables. No Groovy or shell is run.

`child`, `text`, `entries`, `texts` and `items` take a node and a path of keys below it, and give an empty
result where the file has nothing of that kind.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping

from sgate.yamlfile.node import Items, Table, YamlNode

VARIABLE = re.compile(
    r"(?<!\\)\$(?:\{(?:env\.)?(?P<braced>[A-Za-z_]\w*)(?::?-(?P<default>[^{}]*))?\}|(?P<bare>[A-Za-z_]\w*))",
    re.ASCII,
)
_MAX_NESTING = 10
_MAX_GROWTH_CHARS = 20_000


def child(node: YamlNode, *keys: str) -> YamlNode:
    """The node at this path. Unlike that of `YamlNode.at`, it holds None where a key is missing."""
    for key in keys:
        node = node.at(key) if isinstance(node.value, Table) and key in node.value else node.with_value(None)
    return node


def text(node: YamlNode, *keys: str) -> str:
    value = child(node, *keys).value
    return value if isinstance(value, str) else ""


def entries(node: YamlNode, *keys: str) -> dict[str, YamlNode]:
    node = child(node, *keys)
    return {key: node.at(key) for key in node.value} if isinstance(node.value, Table) else {}


def texts(node: YamlNode, *keys: str) -> dict[str, str]:
    """The entries of a mapping that are plain values."""
    found = entries(node, *keys).items()
    return {key: text(entry) for key, entry in found if not isinstance(entry.value, Table | Items)}


def items(node: YamlNode, *keys: str) -> list[YamlNode]:
    """The items of a list. One value counts as a list of one."""
    node = child(node, *keys)
    if isinstance(node.value, Items):
        return [node.at(index) for index in range(len(node.value))]
    return [node] if node.value else []


def is_true(value: str) -> bool:
    return value.strip().lower() in ("true", "yes", "on", "y", "1")


def seconds(number: str, unit_s: int) -> float | None:
    """`number` times its unit, in seconds. None unless it is a positive number."""
    try:
        return value if 0 < (value := float(number) * unit_s) < math.inf else None
    except ValueError:
        return None


def resolve(template: str, variables: Mapping[str, str], defaults: bool = True) -> str:
    """The template with its variables filled in, and theirs in turn.

    One that is not defined stays as written. With `defaults`, its `${NAME:-DEFAULT}` becomes the default.
    """
    room = _MAX_GROWTH_CHARS

    def fill(source: str, within: tuple[str, ...]) -> str:
        return VARIABLE.sub(lambda match: value_of(match, within), source)

    def value_of(match: re.Match[str], within: tuple[str, ...]) -> str:
        nonlocal room
        name, default = name_of(match), match["default"]
        if name not in variables or name in within or len(within) > _MAX_NESTING or room < 0:
            return default if defaults and default is not None else match[0]
        room -= len(variables[name]) + 1
        return fill(variables[name], (*within, name)) or default or ""

    return fill(template, ()) if "$" in template else template


def name_of(match: re.Match[str]) -> str:
    return match["braced"] or match["bare"]


def names_in(template: str) -> list[str]:
    """The names of the variables in a template, once each."""
    return list(dict.fromkeys(map(name_of, VARIABLE.finditer(template))))
