"""Parses a bash script into a syntax tree, and gives the text of its words."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

UNKNOWN = "\0"  # stands for a part of a word that only running the script would tell
_BASH = Language(tree_sitter_bash.language())
_MAX_SCRIPT_BYTES = 64 << 10
_MAX_DEPTH = 80
_MAX_VALUE_CHARS = 200
_MAX_REPAIRS = 5
_PLAIN = ("word", "number", "string_content", "variable_name")


@lru_cache(256)
def nodes_of(text: str) -> tuple[Node, ...]:
    """All nodes of a script's tree in order, the root first. Empty if it is too long or too deeply nested."""
    data, nodes = text.encode(), tuple[Node, ...]()
    for _ in range(_MAX_REPAIRS if len(data) <= _MAX_SCRIPT_BYTES else 0):
        nodes = _walk(Parser(_BASH).parse(data).root_node)
        if data == (data := _with_commands_ended(data, nodes)):
            break
    return nodes


def _with_commands_ended(data: bytes, nodes: tuple[Node, ...]) -> bytes:
    """Works round a bug of the grammar, which after `a | b | c` may take the next lines for arguments.

    A `;` replaces the line end, so all offsets stay the same.
    """
    mended = bytearray(data)
    for command in (node for node in nodes if node.type == "command"):
        words = [child for child in command.children if child.type != "comment"]
        for word, following in pairwise(words):
            gap = data[word.end_byte : following.start_byte]
            if re.search(rb"(?<!\\)\n", gap):
                mended[word.end_byte : following.start_byte] = b";".ljust(len(gap))
                break
    return bytes(mended)


def _walk(root: Node) -> tuple[Node, ...]:
    nodes, stack = [], [(root, 0)]
    while stack:
        node, depth = stack.pop()
        if depth > _MAX_DEPTH:
            return ()
        nodes.append(node)
        stack += ((child, depth + 1) for child in reversed(node.named_children))
    return tuple(nodes)


def ancestors(node: Node) -> Iterator[Node]:
    while parent := node.parent:
        yield (node := parent)


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""


def value_of(node: Node | None, env: Mapping[str, str | None], depth: int = 0) -> str:
    """A word without its quotes, and with those variables filled in whose values are known."""
    if node is None:
        return ""
    if node.type in _PLAIN:
        return text_of(node)
    if node.type == "raw_string":
        return text_of(node)[1:-1]
    if node.type == "variable_assignment":
        value = value_of(node.child_by_field_name("value"), env, depth + 1)
        return f"{text_of(node.child_by_field_name('name'))}={value}"
    if node.type in ("string", "concatenation", "command_name") and depth < 5:
        return "".join(value_of(child, env, depth + 1) for child in node.named_children)
    if match := re.fullmatch(r"\$\{?(\w+)(?::?[-=](\w+))?\}?", text_of(node)):
        value = env.get(match[1], match[2]) or UNKNOWN
        return value if len(value) <= _MAX_VALUE_CHARS else UNKNOWN
    return UNKNOWN
