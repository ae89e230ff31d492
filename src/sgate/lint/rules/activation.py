"""`lost-activation` and `early-setup`: environments that are activated in the wrong place."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from sgate.lint.linted_job import JobScript, LintedJob
from sgate.lint.shell.commands import ShellCommand, commands_in_quotes, commands_of
from sgate.lint.shell.definitions import ReadFile, outputs_of, script_of
from sgate.lint.shell.syntax import UNKNOWN, ancestors, nodes_of, text_of
from sgate.model.finding import Finding, Severity

_KINDS = {
    "module": re.compile(
        r"module( -\S+)* (load|add|switch|swap|restore)\b.*|ml (?!(av|avail|list|spider|show)\b).+"
    ),
    "spack": re.compile(r"spack( -\S+)* (load|env activate)\b.*|spacktivate\b.*"),
    "python": re.compile(
        r"(conda|mamba|micromamba|pyenv) activate\b.*|"
        r"pyenv shell .+|workon .+|(source|\.) (\S*/)?activate( .*)?"
    ),
}
_FILE, _PATH = "file", "path"  # the other kinds: any `source`, and a search path
_RUNS_INSIDE = re.compile(
    r"(conda|mamba|micromamba|uv|poetry|pixi|pipenv|hatch|pdm) run\b.*|spack build-env .*"
)
_EVALUATED = re.compile(r"\b(spack (load|env activate)|shell-hook|shell(\.bash)? (hook|activate))\b")
_SEARCH_PATH = re.compile(r"(PYTHON|(LD_)?LIBRARY_|PKG_CONFIG_|CMAKE_PREFIX_|C)?PATH")
_NEEDS_NOTHING = frozenset(
    str.split(
        ": . [ awk cat cd chmod cp curl cut date df diff du echo env exec exit false find git grep gzip head "
        "hostname kill ln ls mkdir mv printf pwd rm rsync scp sed set sleep sort source tail tar tee test "
        "timeout touch tr true uname unzip wait wc wget xargs zip"
    )
)
# After an activation, even `tar` or `git` may be what it is for, as after `module load git-lfs`.
_USES_NOTHING = frozenset(str.split(": . [ cd echo exit false printf pwd set sleep source test true"))
_APART = ("subshell", "command_substitution", "function_definition")
_CONDITIONS = ("if_statement", "list", "case_statement")
_MAX_DEPTH = 2
_MAX_SCRIPTS = 200  # they are compared in pairs


class _Activation(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


def check_activations(linted: LintedJob, read: ReadFile) -> Iterator[Finding]:
    """Reports a step's activation that later steps or the tests lack, and a setup that comes too soon."""
    kinds = ("step", "list", "tests", "benchmark")
    scripts = [each for each in linted.scripts if each.kind in kinds][:_MAX_SCRIPTS]
    setups = [linted.job.work.setup or "", linted.cluster.settings.setup or ""]
    in_setup = {each.text for text in setups for each in _activations(text, read)}
    for index, step in enumerate(scripts):
        text, image = step.source.text, linted.image_of(step)
        if step.kind != "step" or not (found := _activations(text, read)):
            continue
        outputs = outputs_of(text, read)
        if outputs.more or any(map(_SEARCH_PATH.fullmatch, outputs.known)):  # it hands the result on
            continue
        later = [each for each in scripts[index + 1 :] if linted.image_of(each) == image]
        commands = commands_of(text, {})
        for activation in (each for each in found if each.text not in in_setup):
            after = (each for each in commands if each.node.start_byte >= activation.end)
            # Any command may use the variables of a file.
            is_used = any(activation.kind == _FILE or _may_need(each, _USES_NOTHING) for each in after)
            is_unused = not is_used and "SGATE_OUTPUT" not in text
            if loser := _loser(activation, later, is_unused, read):
                yield _lost(linted, activation, step, loser, is_unused)
                break
    yield from _early_setup(linted)


def _loser(
    activation: _Activation, later: list[JobScript], is_unused: bool, read: ReadFile
) -> JobScript | None:
    """The first of the later scripts that may need what was activated, and does not activate its own."""
    for script in later:
        kinds = _kinds_in(script.source.text, read)
        if kinds and (activation.kind in (*kinds, _FILE, _PATH) or _FILE in kinds):
            continue
        if activation.kind == _PATH and any(map(_SEARCH_PATH.fullmatch, script.env)):
            continue
        needing = [each for each in commands_of(script.source.text, {}) if _may_need(each)]
        if activation.kind == "python":  # as in .venv/bin/pytest, which finds its own packages
            by_path = {each.node.id for each in needing if "/bin/" in each.path}
            needing = [each for each in needing if each.node.id not in by_path]
        if needing or is_unused:
            return script
    return None


def _lost(
    linted: LintedJob, activation: _Activation, step: JobScript, loser: JobScript, is_unused: bool
) -> Finding:
    tests, is_tests = linted.job.work.tests, loser.kind in ("list", "tests")
    runs_other_pytest = is_tests and tests and tests.runner == "pytest" and activation.kind == "python"
    severity = (
        Severity.ERROR if runs_other_pytest or (is_unused and activation.kind != _FILE) else Severity.WARNING
    )
    who = "the tests run" if is_tests else f"the {loser.kind} at line {loser.source.line_at(0)} runs"
    message = f"`{activation.text[:80]}` ends with its step's shell, so {who} without it."
    fix = "Move it to the stage's `setup`, which is sourced before every command."
    return Finding("lost-activation", severity, step.source.line_at(activation.start), message, fix)


@lru_cache(256)
def _activations(text: str, read: ReadFile, depth: int = 0) -> tuple[_Activation, ...]:
    """The lines by which a script changes its own shell's software, in their order."""
    found = [(each.node, _kind_of(each, read, depth)) for each in commands_of(text, {"SGATE_WORKSPACE": "."})]
    for node in nodes_of(text):
        if node.type == "variable_assignment" and node.parent and node.parent.type != "command":
            is_path = _SEARCH_PATH.fullmatch(text_of(node.child_by_field_name("name")))
            whole = node.parent if node.parent.type == "declaration_command" else node
            found.append((whole, _PATH if is_path else None))
    kept = (
        _Activation(kind, " ".join(text_of(node).split()), node.start_byte, node.end_byte)
        for node, kind in found
        if kind and not any(each.type in _APART for each in ancestors(node))
    )
    return tuple(sorted(kept, key=lambda each: each.start))


def _kind_of(command: ShellCommand, read: ReadFile, depth: int) -> str | None:
    words = " ".join([command.name, *command.arguments])
    if kind := next((kind for kind, pattern in _KINDS.items() if pattern.fullmatch(words)), None):
        return kind
    if command.name == "eval":
        return _FILE if _EVALUATED.search(text_of(command.node)) else None
    if command.name not in ("source", ".") or not command.arguments:
        return None
    # A file of the project may only define functions.
    sourced = read(command.arguments[0]) if depth < _MAX_DEPTH else None
    activates = (
        sourced is None or re.search(r"(?m)^export\s", sourced) or _activations(sourced, read, depth + 1)
    )
    return _FILE if activates else None


@lru_cache(256)
def _kinds_in(text: str, read: ReadFile, depth: int = 0) -> frozenset[str]:
    """The kinds of activation that a script has anywhere, also in the project's scripts that it calls."""
    commands = commands_of(text, {"SGATE_WORKSPACE": "."})
    kinds = {each.kind for each in _activations(text, read)}
    for command in (*commands, *commands_in_quotes(commands, {})):
        kinds.update(filter(None, [_kind_of(command, read, depth)]))
        if _RUNS_INSIDE.fullmatch(" ".join([command.name, *command.arguments])):
            kinds.add("spack" if command.name == "spack" else "python")
        path = script_of(command)
        if path and depth < _MAX_DEPTH and UNKNOWN not in path and (called := read(path)):
            kinds |= _kinds_in(called, read, depth + 1)
    return frozenset(kinds | ({_PATH} if re.search(r"PATH=", text) else set()))


def _may_need(command: ShellCommand, plain: frozenset[str] = _NEEDS_NOTHING) -> bool:
    """Whether it matters to a command which software is loaded."""
    words = " ".join([command.name, *command.arguments])
    is_activation = command.name in ("module", "eval") or any(
        each.fullmatch(words) for each in _KINDS.values()
    )
    return command.name not in plain and not is_activation


def _early_setup(linted: LintedJob) -> Iterator[Finding]:
    """Reports a setup that activates a venv before the step that makes it."""
    job, setup = linted.job, next((each.source for each in linted.scripts if each.kind == "setup"), None)
    if not setup or job.needs:  # their artifacts may hold it
        return
    commands = commands_of(setup.text, {"SGATE_WORKSPACE": "."})
    made = set(map(_venv_made_by, commands))
    wanted = {
        posixpath.normpath(each.arguments[0]).removesuffix("/bin/activate"): each
        for each in commands
        if each.name in ("source", ".") and each.arguments
        if not any(node.type in _CONDITIONS for node in ancestors(each.node))
    }
    is_sourced = False  # by now
    for script in (each for each in linted.scripts if each.kind in ("service", "step")):
        is_sourced = is_sourced or script.setup
        for folder in filter(
            None, map(_venv_made_by, commands_of(script.source.text, {"SGATE_WORKSPACE": "."}))
        ):
            if is_sourced and folder in wanted and folder not in made and not folder.startswith("/"):
                message = (
                    f"`setup` activates {folder} before the step at line {script.source.line_at(0)} makes it."
                )
                fix = "Give that step, and all that starts before it, `setup: false`."
                yield Finding(
                    "early-setup", Severity.ERROR, setup.line_at(wanted[folder].node.start_byte), message, fix
                )
            made.add(folder)


def _venv_made_by(command: ShellCommand) -> str | None:
    is_uv = command.name == "uv" and command.arguments[:1] == ("venv",)
    if not is_uv and command.name not in ("venv", "virtualenv"):
        return None
    words = command.arguments[is_uv:]
    plain = [
        word
        for before, word in zip(("", *words), words, strict=False)
        if before not in ("-p", "--python", "--prompt")
    ]
    return posixpath.normpath(next((word for word in plain if not word.startswith("-")), ".venv"))
