"""Finds the statements of `meson.build` files that define a test."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sgate.source.trees import Tree

_TOKEN = re.compile(r"\#[^\n]*|\\\r?\n|('''.*?'''|'(?:\\.|[^'\\\n])*'|\w+|[+=!<>]=|\n|\S)", re.DOTALL)
_PRODUCT = re.compile(r"\w*library|both_libraries|declare_dependency")


class _Statement(NamedTuple):
    file: str
    tokens: tuple[str, ...]
    loops: tuple[str, ...]  # the tokens of the `foreach` lines around it


class MesonFiles:
    """The statements of a snapshot's Meson files."""

    def __init__(self, tree: Tree) -> None:
        self.paths: Sequence[str] = sorted(path for path in tree.entries if path.endswith("meson.build"))
        statements = [each for path in self.paths for each in _parse(path, tree.text(path))]
        self._tests = [each for each in statements if each.tokens[:2] in (("test", "("), ("benchmark", "("))]
        self._setups = [each for each in statements if each.tokens[0] == "add_test_setup"]
        self._settings: dict[str, list[_Statement]] = {}
        for each in statements:
            is_setting = each.tokens[1:2] in (("=",), ("+=",), (".",))  # the last as in `env.set(...)`
            if is_setting and not any(map(_PRODUCT.fullmatch, each.tokens[2:3])):
                self._settings.setdefault(each.tokens[0], []).append(each)

    def about(self, test: str) -> list[str]:
        """The calls that may make the test, the setups, and all that sets the variables which those use."""
        found = [each for each in self._tests if _may_make(each, test)] + self._setups
        for statement in found:  # grows meanwhile
            for word in dict.fromkeys(statement.tokens + statement.loops):
                settings = self._settings.get(word, [])
                near = [each for each in settings if each.file == statement.file]
                found += [each for each in near or settings if each not in found]
        return [" ".join(each.loops + each.tokens) for each in found]


def _may_make(call: _Statement, test: str) -> bool:
    first, after = (*call.tokens[2:4], "", "")[:2]
    if not first.startswith("'") or after != "," or "\\" in first:  # a variable or an expression names it
        return True
    name = first.strip("'").replace(":", "_")
    return test == name or test.endswith((f"/{name}", f":{name}"))


def _parse(file: str, text: str) -> Iterator[_Statement]:
    tokens: list[str] = []
    loops: list[list[str]] = []
    depth = 0
    for token in (match[1] for match in _TOKEN.finditer(f"{text}\n") if match[1]):
        depth = max(0, depth + (token in ("(", "[", "{")) - (token in (")", "]", "}")))
        if token != "\n":
            tokens.append(token)
        elif tokens and not depth:
            if tokens[0] == "foreach":
                loops.append(tokens)
            elif tokens[0] == "endforeach":
                del loops[-1:]
            else:
                yield _Statement(file, tuple(tokens), tuple(word for loop in loops for word in loop))
            tokens = []
