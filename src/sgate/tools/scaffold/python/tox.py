"""Reads what tox's default environment installs and runs."""

from __future__ import annotations

import re
import shlex
from typing import NamedTuple

from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.python.manifests import Table, at, items, lines, read_ini, read_toml, table

_CONDITION = re.compile(r"([\w.,!{} -]+):\s+(.*)")
_REFERENCE = re.compile(r"\{\[([^\]]+)\](\w+)\}")
_ROOT = re.compile(r"\{tox(ini|_root|_ini_)(dir)?\}(/|\{/\})")
_RUNS_TESTS = re.compile(r"py\.?test|unittest|nose|\btests?\b")


class ToxEnvironment(NamedTuple):
    """The settings that all of tox's test environments share."""

    deps: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()  # NAME=VALUE


def read_tox(project: Project, pyproject: Table, setup_cfg: Table) -> ToxEnvironment:
    """The environment, or an empty one if it runs something other than tests."""
    sections = read_ini(project, "tox.ini")
    if "testenv" in sections or "testenv" in setup_cfg:
        found = _from_ini(sections if "testenv" in sections else setup_cfg)
    else:
        found = _from_toml(read_toml(project, "tox.toml") or table(pyproject, "tool", "tox"))
    deps = (_ROOT.sub("", line) for line in found.deps)
    found = found._replace(deps=tuple(line for line in deps if "{" not in line))
    return found if _RUNS_TESTS.search(" ".join(found.commands + found.deps)) else ToxEnvironment()


def _from_ini(sections: Table) -> ToxEnvironment:
    def setting(key: str) -> tuple[str, ...]:
        """Its lines, with those of the settings that it refers to. Each reference is followed once."""
        found, followed, pending = [], set(), lines(sections, "testenv", key)[::-1]
        while pending:
            line = pending.pop()
            if condition := _CONDITION.fullmatch(line):
                if not _holds(condition[1]):
                    continue
                line = condition[2]
            if not (reference := _REFERENCE.fullmatch(line)):
                found.append(line)
            elif line not in followed:
                followed.add(line)
                pending += reversed(lines(sections, *reference.groups()))
        return tuple(found)

    def names(key: str) -> tuple[str, ...]:
        return tuple(re.findall(r"[\w.-]+", " ".join(setting(key))))

    variables = setting("setenv") + setting("set_env")
    groups = names("dependency_groups")
    return ToxEnvironment(setting("deps"), names("extras"), groups, setting("commands"), variables)


def _holds(condition: str) -> bool:
    """Whether a line's factors are those of a plain test environment, with no special factor."""
    choices = condition.replace(" ", "").split(",")
    plain = r"!.*|py3?|tests?"
    return any(all(re.fullmatch(plain, factor) for factor in choice.split("-")) for choice in choices)


def _from_toml(config: Table) -> ToxEnvironment:
    base = table(config, "env_run_base")
    commands = (shlex.join(lines(command)) for command in items(base, "commands"))
    variables = (f"{name}={at(base, 'set_env', name)}" for name in table(base, "set_env"))
    deps, extras, groups = (tuple(lines(base, key)) for key in ("deps", "extras", "dependency_groups"))
    return ToxEnvironment(deps, extras, groups, tuple(commands), tuple(variables))
