"""The programs that a script starts, also through wrappers such as `env` and `srun`.

Words are given as the program would get them: known variables are filled in, and any other expansion is
UNKNOWN. The ci-demo importer must keep them as written, so it has its own `shell_words.py`.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tree_sitter import Node

from sgate.lint.shell.syntax import UNKNOWN, nodes_of, text_of, value_of

# Programs that run the rest of their words, each with its options that take the next word as their value.
_WRAPPERS = {
    **dict.fromkeys(("builtin", "command", "exec", "nohup", "setsid", "time", "stdbuf", "taskset"), ""),
    **dict.fromkeys(("sudo", "doas"), "-u -g"),
    **dict.fromkeys(("mpirun", "mpiexec"), "-n -np -N -x -H -host --host --hostfile --map-by --bind-to"),
    "srun": "-n -N -c -w -p -t -o -e --ntasks --nodes --mpi",
    "env": "-u -C",
    "nice": "-n",
    "timeout": "-s -k",
    "xargs": "-n -P -I -d",
}
_INTERPRETER = re.compile(r"python[\d.]*")
_FIXED_NUMBERS = re.compile(r"[\d ]+|\{\d+\.\.\d+\}|\$\(seq( \d+)+\)")


class ShellCommand(NamedTuple):
    """One program that a script starts, with its arguments. `sudo make` is two of them."""

    path: str  # as written
    arguments: tuple[str, ...]
    node: Node
    through: tuple[str, ...]  # the programs that start it

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def option(self, *names: str) -> str | None:
        """The value of the last of these options, however it is attached.

        It is empty if the option has no value, and None if the option is absent.
        """
        found = None
        for word, following in zip(self.arguments, (*self.arguments[1:], ""), strict=False):
            for name in names:
                if word == name:
                    found = "" if following.startswith("-") else following
                elif word.startswith(f"{name}=") or re.fullmatch(rf"{name}[\d{UNKNOWN}]+", word):
                    found = word.removeprefix(name).removeprefix("=")
        return found


def commands_of(text: str, env: Mapping[str, str | None]) -> list[ShellCommand]:
    """All commands of a script, in the order of its text. `env` holds the variables that it starts with."""
    env = _with_assignments(text, env)
    return [command for node in nodes_of(text) if node.type == "command" for command in _unwrapped(node, env)]


def commands_in_quotes(
    commands: Sequence[ShellCommand], env: Mapping[str, str | None]
) -> Iterator[ShellCommand]:
    """The commands inside each `bash -c '...'`. They have the syntax node of their shell."""
    for shell in commands:
        if shell.name in ("bash", "sh") and (script := shell.option("-c", "-lc", "-ec", "-exc", "-xc")):
            for inner in commands_of(script.replace(UNKNOWN, "$1"), env):
                yield inner._replace(node=shell.node, through=(*shell.through, shell.name, *inner.through))


def assignments_of(text: str, env: Mapping[str, str | None]) -> Iterator[tuple[str, str, Node]]:
    """Each NAME=value that a script assigns, exports or hands to a program such as `env`."""
    known = _with_assignments(text, env)
    for node in nodes_of(text):
        words = []
        if node.type == "variable_assignment":
            words = [node]
        elif node.type == "declaration_command" or _program(node) in _WRAPPERS:
            words = [child for child in node.named_children if child.type != "variable_assignment"]
        for word in words:
            if match := re.fullmatch(r"(\w+)=(.*)", value_of(word, known), re.DOTALL):
                yield match[1], match[2], word


def _with_assignments(text: str, env: Mapping[str, str | None]) -> dict[str, str | None]:
    """`env` with the variables that the script sets. One that is set more than once has no known value."""
    nodes = nodes_of(text)
    assigned = [_loop_variable(node) for node in nodes if node.type == "for_statement"]
    assigned += [value_of(node, env).partition("=") for node in nodes if node.type == "variable_assignment"]
    counts = Counter([*env, *(name for name, _, _ in assigned)])
    return {**env, **{name: value if counts[name] == 1 else None for name, _, value in assigned}}


def _loop_variable(loop: Node) -> tuple[str, str, str]:
    """A `for` loop's variable as an assignment. Over fixed numbers it takes the last, and else is unknown."""
    words = " ".join(map(text_of, loop.children_by_field_name("value")))
    last = re.findall(r"\d+", words)[-1] if _FIXED_NUMBERS.fullmatch(words) else UNKNOWN
    return text_of(loop.child_by_field_name("variable")), "=", last


def _program(node: Node) -> str:
    return text_of(node.child_by_field_name("name")) if node.type == "command" else ""


def _unwrapped(node: Node, env: Mapping[str, str | None]) -> Iterator[ShellCommand]:
    """A command and, if it is a wrapper, the commands that it starts in turn."""
    words = [value_of(node.child_by_field_name("name"), env)]
    words += (value_of(each, env) for each in node.children_by_field_name("argument"))
    through: tuple[str, ...] = ()
    while words and len(through) < 8:
        command = ShellCommand(words[0], tuple(words[1:]), node, through)
        start = _start_of_wrapped(command)
        yield command._replace(arguments=tuple(words[1:start])) if command.name in _WRAPPERS else command
        words, through = words[start:], (*through, command.name)


def _start_of_wrapped(command: ShellCommand) -> int:
    """The index, in all of its words, of the program that a command runs; past them if there is none."""
    words, index = command.arguments, 0
    if _INTERPRETER.fullmatch(command.name) and words[:1] == ("-m",):
        return 2
    if command.name not in _WRAPPERS or (command.name == "command" and words[:1] in (("-v",), ("-V",))):
        return len(words) + 1
    while index < len(words) and re.match(r"-|\d|\w+=", words[index]):
        takes = words[index] in _WRAPPERS[command.name].split()
        index += 3 if words[index] in ("-mca", "--mca") else 1 + takes
    return index + 1
