"""The variables that a script sets, for itself and, through $SGATE_OUTPUT, for those after it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from tree_sitter import Node

from sgate.lint.shell.commands import ShellCommand, commands_of
from sgate.lint.shell.syntax import UNKNOWN, ancestors, nodes_of, text_of

ReadFile = Callable[[str], str | None]  # a text file of the project, by the path that a step would use

_MAX_DEPTH = 3
_NAME = r"[A-Za-z_]\w*"
_SETTERS = ("read", "mapfile", "readarray", "getopts", "let", "coproc", "wait")
_LOADERS = re.compile(r"module|ml|(conda|mamba|micromamba|spack) (activate|load|env)\b.*")
_STARTS_A_PROGRAM = re.compile(r"[^\s=]*/[\w.-]+(\s|$)|(c?make|ctest|mpirun|srun)\s")
_SHELLS = re.compile(r"(ba|da|z)?sh|python[\d.]*|perl")
_SCRIPT = re.compile(r".+\.(sh|bash|py|pl)|(\./)?\.?(ci|scripts?|tools)/.+")


class DefinedVariables(NamedTuple):
    """The names of some variables that are set, and whether there are others whose names are not known."""

    known: frozenset[str] = frozenset()
    more: bool = False  # there are surely others
    perhaps_more: bool = False  # a program that cannot be read could have set others

    def joined(self, other: DefinedVariables) -> DefinedVariables:
        return DefinedVariables(
            self.known | other.known, self.more or other.more, self.perhaps_more or other.perhaps_more
        )


@lru_cache(256)
def set_by(text: str, read: ReadFile, depth: int = 0) -> DefinedVariables:
    """The variables that a script sets, with those of the files that it sources.

    Where in the script does not matter: functions and loops make the order of its text no guide.
    """
    nodes = nodes_of(text)
    descriptors = re.findall(rf"(?<!\$)\{{({_NAME})\}}[<>]", text)  # exec {fd}>file
    names = DefinedVariables(frozenset(name for node in nodes for name in _set_at(node)).union(descriptors))
    # The grammar takes two pairs of backquotes side by side for one.
    if not nodes or nodes[0].has_error or re.search(r"`[\s\"]*`", text) or depth > _MAX_DEPTH:
        return names._replace(more=True)
    for command in commands_of(text, {"SGATE_WORKSPACE": "."}):
        if command.name in ("source", "."):
            sourced = read(command.arguments[0]) if command.arguments else None
            added = DefinedVariables(more=True) if sourced is None else set_by(sourced, read, depth + 1)
        else:
            added = _set_through(command)
        names = names.joined(added)
        if names.more:
            break
    return names._replace(more=names.more or any(map(_declares_by_expansion, nodes)))


def _set_at(node: Node) -> Iterator[str]:
    if node.type == "variable_assignment":
        yield text_of(node.child_by_field_name("name")).partition("[")[0]
    elif node.type == "for_statement":
        yield text_of(node.child_by_field_name("variable"))
    elif node.type == "declaration_command":
        for child in node.named_children:
            yield from re.findall(rf"^[\"']?({_NAME})", text_of(child))
    elif node.type in ("binary_expression", "postfix_expression", "unary_expression"):
        yield from re.findall(rf"^(?:\+\+|--)?({_NAME}) *(?:[-+*/%]?=(?!=)|\+\+|--|$)", text_of(node))


def _set_through(command: ShellCommand) -> DefinedVariables:
    """The variables that a command sets, such as `read`, or may set, such as `module load`."""
    if _LOADERS.fullmatch(command.name) or _LOADERS.fullmatch(" ".join([command.name, *command.arguments])):
        return DefinedVariables(more=True)
    if command.name == "eval":  # harmless only where it plainly starts a program
        return DefinedVariables(more=not _STARTS_A_PROGRAM.match(" ".join(command.arguments)))
    if command.name == "printf":
        return DefinedVariables(frozenset([command.option("-v") or ""]))
    if command.name in _SETTERS:
        return DefinedVariables(frozenset(re.findall(rf"(?<![\w${{]){_NAME}", text_of(command.node))))
    return DefinedVariables()


def _declares_by_expansion(node: Node) -> bool:
    """Whether the node declares variables whose names are computed, as in `export $(cat .env)`."""
    words = node.named_children if node.type == "declaration_command" else []
    return any(re.match(r"\"?\w*[$`]", text_of(word)) for word in words)


@lru_cache(256)
def outputs_of(text: str, read: ReadFile, depth: int = 0) -> DefinedVariables:
    """The variables that a script writes to $SGATE_OUTPUT, itself or through the scripts that it calls."""
    names = _written(text) if "SGATE_OUTPUT" in text else DefinedVariables()
    for command in commands_of(text, {"SGATE_WORKSPACE": "."}):
        if not (path := script_of(command)):
            continue
        called = read(path) if depth < _MAX_DEPTH and UNKNOWN not in path else None
        if called is None:
            names = names.joined(DefinedVariables(perhaps_more=bool(_SCRIPT.fullmatch(path))))
        elif path.endswith((".py", ".pl")) or re.match("#!.*(python|perl)", called):
            names = names.joined(DefinedVariables(more="SGATE_OUTPUT" in called))
        else:
            names = names.joined(outputs_of(called, read, depth + 1))
    return names


def script_of(command: ShellCommand) -> str | None:
    """The path of the script that a command runs, if it runs one."""
    if _SHELLS.fullmatch(command.name) or command.name in ("source", "."):
        if {"-c", "-m"}.intersection(command.arguments[:1]):
            return None
        return next((word for word in command.arguments if not word.startswith("-")), None)
    return command.path if "/" in command.path else None


def _written(text: str) -> DefinedVariables:
    """Every KEY= in the statements that name $SGATE_OUTPUT.

    There are `more` unless only `echo` and the like write there.
    """
    names = DefinedVariables()
    for statement in nodes_of(text)[0].named_children if nodes_of(text) else ():
        if "SGATE_OUTPUT" not in (source := text_of(statement)) or statement.type == "comment":
            continue
        keys = re.findall(rf"(?<![-\w$]){_NAME}(?==)", source.replace("\\n", " "))
        is_computed = re.search(r"(\$\w+|\}|%s)=|=\"?\$\{?SGATE_OUTPUT", source)
        writers = [each for each in commands_of(source, {}) if _may_write(each)]
        names = names.joined(DefinedVariables(frozenset(keys), more=bool(is_computed or writers or not keys)))
    return names


def _may_write(command: ShellCommand) -> bool:
    """Whether the command could put lines into $SGATE_OUTPUT that the script's text does not show."""
    is_bare_cat = command.name == "cat" and not command.arguments
    if is_bare_cat or command.name in ("echo", "printf", "tee", "test", "true"):
        return False
    node = command.node
    for parent in ancestors(node):
        if parent.type == "command_substitution":
            break
        # The grammar gives a whole `a && b` the redirection that belongs to b.
        is_for_other = node.type == "list" and node.named_children[-1].start_byte > command.node.start_byte
        if parent.type in ("pipeline", "redirected_statement") and not is_for_other:
            later = (each for each in parent.named_children if each.start_byte >= node.end_byte)
            if any("SGATE_OUTPUT" in text_of(each) for each in later):
                return True
        node = parent
    return "SGATE_OUTPUT" in text_of(command.node)
