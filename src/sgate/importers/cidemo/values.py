"""The values of a job matrix, and the variables in them. Nothing is ever evaluated."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping

from sgate.yamlfile.node import Items, Table, YamlNode

VARIABLE = re.compile(
    r"(?<!\\)\$(?:\{(?:env\.)?(?P<braced>[A-Za-z_]\w*)(?::?-(?P<default>[^{}]*))?\}|(?P<bare>[A-Za-z_]\w*))",
    re.ASCII,
)
_MOST_NESTING = 10
_MOST_GROWTH_CHARS = 20_000


def child(place: YamlNode, *keys: str) -> YamlNode:
    """Unlike `YamlNode.at`, it holds None where the key is missing."""
    for key in keys:
        place = (
            place.at(key) if isinstance(place.value, Table) and key in place.value else place.holding(None)
        )
    return place


def text(place: YamlNode, *keys: str) -> str:
    value = child(place, *keys).value
    return value if isinstance(value, str) else ""


def entries(place: YamlNode) -> dict[str, YamlNode]:
    return {key: place.at(key) for key in place.value} if isinstance(place.value, Table) else {}


def texts(place: YamlNode) -> dict[str, str]:
    """The entries of a mapping that are plain values."""
    return {
        key: text(each) for key, each in entries(place).items() if not isinstance(each.value, Table | Items)
    }


def items(place: YamlNode) -> list[YamlNode]:
    """One value counts as a list of one."""
    if isinstance(place.value, Items):
        return [place.at(index) for index in range(len(place.value))]
    return [place] if place.value else []


def is_true(value: str) -> bool:
    return value.strip().lower() in ("true", "yes", "on", "y", "1")


def seconds(number: str, unit_s: int) -> float | None:
    """None unless `number` is a positive one."""
    try:
        return value if 0 < (value := float(number) * unit_s) < math.inf else None
    except ValueError:
        return None


def resolve(template: str, variables: Mapping[str, str], defaults: bool = True) -> str:
    """What is not defined stays as written; so does `${NAME:-DEFAULT}` then, unless `defaults`."""
    room = _MOST_GROWTH_CHARS

    def fill(source: str, within: tuple[str, ...]) -> str:
        return VARIABLE.sub(lambda match: value_of(match, within), source)

    def value_of(match: re.Match[str], within: tuple[str, ...]) -> str:
        nonlocal room
        name, default = name_of(match), match["default"]
        if name not in variables or name in within or len(within) > _MOST_NESTING or room < 0:
            return default if defaults and default is not None else match[0]
        room -= len(variables[name]) + 1
        return fill(variables[name], (*within, name)) or default or ""

    return fill(template, ()) if "$" in template else template


def name_of(match: re.Match[str]) -> str:
    return match["braced"] or match["bare"]


def names_in(template: str) -> list[str]:
    return list(dict.fromkeys(map(name_of, VARIABLE.finditer(template))))
