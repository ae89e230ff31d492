"""Selectors and filters: maps from a branch's keys to regular expressions."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Mapping

from sgate.lint.cidemo.values import items, names_in, resolve, texts
from sgate.yamlfile.node import Table, YamlNode

_QUOTED = r"'(?:[^'\\]|\\.)*'|\"(?:[^\"\\]|\\.)*\""
_PAIR = re.compile(rf"\s*(\w+|{_QUOTED})\s*:\s*({_QUOTED}|/[^/]*/|[\w.-]+)\s*(?:,|$)")
_PLAIN_GROUP = re.compile(r"(?<!\\)\((?:\?:)?(?:[\w.-]|\\[dw.]|\[[\w-]+\])+\)")  # it has one way to match
_MOST_TRIES = 10_000_000
_EXAMPLE = """Write it as "{name: 'builder.*', arch: 'x86_64'}"."""


def matches(
    selector: YamlNode, keys: Mapping[str, str], variables: Mapping[str, str], if_unknown: bool
) -> bool:
    """Whether any of the selector's maps fits. `if_unknown` stands for a pattern that only Jenkins knows."""

    def fits(place: YamlNode, key: str, template: str) -> bool:
        if key not in keys:
            return False
        pattern, value = resolve(template, variables), resolve(keys[key], variables)
        if names_in(pattern) and pattern != value:
            return if_unknown
        try:
            return pattern == value or _is_match(pattern, value)
        except (re.error, OverflowError, RecursionError) as error:
            place.faults.stop(place.line, f"The pattern {pattern!r} cannot be used: {error}. Simplify it.")

    return any(all(fits(each, *pair) for pair in _pairs(each).items()) for each in items(selector))


def _pairs(place: YamlNode) -> Mapping[str, str]:
    if isinstance(place.value, Table):
        return texts(place)
    pairs = groovy_map(place.value) if isinstance(place.value, str) else None
    if pairs is None:
        place.faults.stop(place.line, f"The selector is not a map of plain values. {_EXAMPLE}")
    return pairs


@functools.lru_cache(maxsize=1024)
def groovy_map(source: str) -> Mapping[str, str] | None:
    """None if it holds anything but literals."""
    body, position, pairs = re.sub(r"^[{\[]|[}\]]$", "", source.strip()).strip(), 0, {}
    while position < len(body):
        if not (match := _PAIR.match(body, position)):
            return None
        pairs[_literal(match[1])], position = _literal(match[2]), match.end()
    return pairs


def _literal(token: str) -> str:
    if token[0] in "'\"":
        return re.sub(r"\\([\\'\"$])", r"\1", token[1:-1])
    return token.strip("/")


@functools.lru_cache(maxsize=65536)
def _is_match(pattern: str, value: str) -> bool:
    # The file may be a stranger's, and `re` cannot be interrupted.
    repeats, choices = len(re.findall("[*+{]", pattern)), len(re.findall(r"[?(]", pattern))
    tries = math.comb(len(value) + repeats, repeats) * (2 + pattern.count("|")) ** min(choices, 30)
    if tries > _MOST_TRIES or re.search(r"\)[*+{]", _PLAIN_GROUP.sub("x", pattern)):
        raise re.error("it repeats a group with choices, or has too many wildcards")
    return re.fullmatch(pattern, value) is not None
