"""Splits a shell step into commands and words, and a Slurm command's words into options.

It shares its parser with `lint/shell/commands.py`, but not its result. Here variables and other expansions
stay as written, because Jenkins or the converted pipeline fills them in, and a wrapper stays one command with
what it starts. There they become values or UNKNOWN, and wrappers are taken apart.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from tree_sitter import Node

from sgate.lint.shell.syntax import nodes_of, text_of

_SHORT = {
    "A": "account", "c": "cpus-per-task", "C": "constraint", "G": "gpus", "I": "immediate", "J": "job-name",
    "N": "nodes", "n": "ntasks", "p": "partition", "q": "qos", "t": "time", "w": "nodelist", "x": "exclude",
}  # fmt: skip
_WITHOUT_VALUE = re.compile(r"no-.*|exclusive|immediate|overlap|contiguous|quiet|verbose|label|unbuffered")
_SLURM_IN_QUOTES = re.compile(r"(?:^|\s)(?:salloc|srun|scancel)\s")
_CONTROL_FLOW = ("do_group", "if_statement", "case_statement", "function_definition", "negated_command")
_MAX_QUOTING = 3


@dataclass(frozen=True)
class ScriptWords:
    """What a script holds: the words of its commands, its assignments, and whether it branches or loops."""

    words: tuple[tuple[str, ...], ...]  # of each command, without their quotes; variables stay as written
    assigned: dict[str, str]
    has_control_flow: bool


@functools.lru_cache(maxsize=1024)
def words_of(script: str, depth: int = 0) -> ScriptWords:
    """Parses a script. A Slurm command in quotes, as for ssh, replaces the command that carries it."""
    found, assigned = list[tuple[str, ...]](), {}
    has_control_flow = False
    for node in nodes_of(script):
        has_control_flow |= node.type in _CONTROL_FLOW
        if node.type == "variable_assignment":
            name, value = (node.child_by_field_name(field) for field in ("name", "value"))
            assigned[_unquoted(name)] = _unquoted(value)
        elif node.type == "for_statement":
            counter = _unquoted(node.child_by_field_name("variable"))
            assigned[counter] = f"${counter}"
        elif node.type == "command":
            parts = [node.child_by_field_name("name"), *node.children_by_field_name("argument")]
            words = tuple(map(_unquoted, parts))
            carried = [word for word in words[1:] if _SLURM_IN_QUOTES.search(word)]
            if carried and words[0] not in ("echo", "printf") and depth < _MAX_QUOTING:
                found += [each for word in carried for each in words_of(word, depth + 1).words]
            else:
                found.append(words)
    return ScriptWords(tuple(found), assigned, has_control_flow)


def options_of(words: Sequence[str]) -> tuple[list[tuple[str, str]], list[str]]:
    """The leading options as (long name, value), and the words from the first that is no option."""
    options, left = [], list(reversed(words))
    while left and (match := re.fullmatch(r"--([\w-]+)(=.*)?|-([A-Za-z])(.*)", left[-1], re.DOTALL)):
        left.pop()
        name, value = (match[1], match[2]) if match[1] else (_SHORT.get(match[3], match[3]), match[4] or None)
        is_open = value is None and len(name) > 1 and not _WITHOUT_VALUE.fullmatch(name)
        if is_open and left and not left[-1].startswith("-"):
            value = left.pop()
        options.append((name, (value or "").removeprefix("=")))
    return options, left[::-1]


def _unquoted(node: Node | None) -> str:
    if node is None:
        return ""
    source = text_of(node)
    if node.type in ("concatenation", "command_name"):
        return "".join(map(_unquoted, node.children))
    if node.type == "string":
        return re.sub(r'\\(["$`\\])|\\\n', r"\1", source[1:-1])
    return source[1:-1] if node.type == "raw_string" else source
