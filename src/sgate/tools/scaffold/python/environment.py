"""The commands that make a project's own environment and install into it, with pip, uv or conda."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.python.declared import Declared
from sgate.tools.scaffold.python.dependencies import Choice
from sgate.tools.scaffold.python.interpreter import Interpreter
from sgate.tools.scaffold.python.manifests import items, lines, read_yaml
from sgate.tools.scaffold.python.requirements import Kind, included_file, parsed, requirements_file
from sgate.tools.scaffold.shell import shell_words

FOLDER = ".tox/sgate"  # pytest, flake8, pycodestyle, ruff and black all pass over .tox
_IGNORE = f"echo '*' > {FOLDER}/.gitignore"
_ACTIVATE = f"source {FOLDER}/bin/activate"
_PIP = "python -m pip install"
_PYTEST = "pytest>=6.2"  # the oldest that `tests` can run
_PYTHON_FOR_GROUPS = Version("3.9")  # the oldest for which there is a pip with --group
_CONDA_FILE = re.compile(r"((ci|devtools/conda-envs)/)?(test[-_])?env(ironment)?([-_](dev|tests?))?\.ya?ml")
_WIDTH = 90


class Environment(NamedTuple):
    """The lines of the stage's first two steps, and its `setup`."""

    make: list[str]
    install: list[str]
    activate: str
    variables: dict[str, str]


class CondaFile(NamedTuple):
    """An environment.yml."""

    path: str
    packages: frozenset[str]  # conda's and pip's
    files: tuple[str, ...]  # it, and the requirements files that it names


def conda_file(project: Project) -> CondaFile | None:
    """The file that describes the tests' conda environment: one that is named for them, else the first."""
    paths = [path for path in project.files if _CONDA_FILE.fullmatch(path)]
    for path in sorted(paths, key=lambda each: not re.search(r"test|[-_]dev", each)):
        entries = items(read_yaml(project, path), "dependencies")
        names = {re.split(r"[\s=<>!~\[]", each.rpartition("::")[2])[0] for each in lines(entries)}
        names |= {"torch"} if "pytorch" in names else set()
        files = [path]
        for line in (line for entry in entries for line in lines(entry, "pip")):
            names |= {each.name for each in parsed([line])}
            if (included := included_file(line, posixpath.dirname(path))) and project.has(included):
                listed = requirements_file(project, included)
                names |= listed.packages
                files += listed.files
        if entries:
            return CondaFile(path, frozenset(map(canonicalize_name, names)), tuple(files))
    return None


def with_pip(declared: Declared, choice: Choice, python: Interpreter | None) -> Environment:
    make = [f"{command([python.command if python else 'python3'])} -m venv {FOLDER}", _IGNORE]
    has_groups = not python or python.version >= _PYTHON_FOR_GROUPS
    return Environment(make, _pip_lines(declared, choice, has_groups), _ACTIVATE, {})


def with_conda(declared: Declared, choice: Choice, program: str, file: CondaFile) -> Environment:
    create = "env create" if program == "conda" else "create --yes"
    make = [
        f"[ -d {FOLDER}/conda-meta ] || {program} {create} --prefix ./{FOLDER} --file {command([file.path])}"
    ]
    if not file.packages & {"python", "pip"}:
        make.append(f"{program} install --yes --prefix ./{FOLDER} pip")
    activate = f"{program} activate ./{FOLDER}"
    install = _pip_lines(declared, choice, has_groups=False)
    return Environment([*make, _IGNORE], install, activate, {"PYTHONNOUSERSITE": "1"})


def with_uv(declared: Declared, choice: Choice, python: Interpreter | None) -> Environment:
    """`uv sync` makes the environment match the lock file, and fetches a Python if none fits."""
    words = ["uv", "sync", *(["--python", python.command] if python else []), "--no-default-groups"]
    rest: list[str] = []
    for each in choice.sets:
        if each.kind is Kind.GROUP or each.source == "uv":
            words.append(f"--group={each.name}")
        elif each.source != "pyproject.toml":
            rest += ["-r", each.name] if each.kind is Kind.FILE else each.lines
        elif each is not declared.dependencies:
            words.append(f"--extra={each.name}")
    if declared.is_installable:  # uv would not see that compiled code has changed
        words.append(f"--reinstall-package={declared.name}")
    rest += choice.undeclared
    install = [command(["uv", "pip", "install", "--python", FOLDER, *rest])] if rest else []
    return Environment([command(words)], install, _ACTIVATE, {"UV_PROJECT_ENVIRONMENT": FOLDER})


def command(words: Iterable[str], start: str = "") -> str:
    """The words as a command, quoted and broken into lines."""
    rows = [start]
    for word in words:
        quoted = shell_words(word)
        if len(rows[-1]) + len(quoted) > _WIDTH and not re.search(r" -(\w|-group)$", rows[-1]):
            rows.append(" ")
        rows[-1] += f" {quoted}" if rows[-1] else quoted
    return " \\\n".join(rows)


def pins_old_pytest(choice: Choice) -> bool:
    def is_old(requirement: Requirement) -> bool:
        bounds = [each for each in requirement.specifier if each.operator in ("==", "<", "<=", "~=")]
        return any(re.match(r"[1-5](\.|$)|6(\.[01](\.|$)|$)", each.version) for each in bounds)

    wanted = (one for each in choice.sets for one in each.requirements)
    return any(is_old(one) for one in wanted if one.name.lower() == "pytest" and not one.marker)


def _pip_lines(declared: Declared, choice: Choice, has_groups: bool) -> list[str]:
    before, words = [], []
    groups = choice.of_kind(Kind.GROUP)
    if groups and has_groups:
        before.append(command(["pip>=25.1"], _PIP))
    elif declared.is_installable and declared.pyproject:  # older ones cannot install it in place
        before.append(command(["pip>=21.3"], _PIP))
    if declared.is_installable:
        extras = ",".join(each.name for each in choice.of_kind(Kind.EXTRA))
        words += ["-e", f".[{extras}]" if extras else "."]
    for each in choice.of_kind(Kind.FILE):
        if any("--hash" in line for line in each.lines):  # pip would then want a hash of everything
            before.append(command(["-r", each.name], _PIP))
        else:
            words += ["-r", each.name]
    words += [word for each in groups if has_groups for word in ("--group", each.name)]
    copied = choice.of_kind(Kind.LIST) + ([] if has_groups else groups)
    words += dict.fromkeys([*(line for each in copied for line in each.lines), *choice.undeclared])
    found = [*before, *([command(words, _PIP)] if words else [])]
    if declared.is_installable and declared.backend == "mesonpy":
        # It rebuilds at each import, so its build tools must stay.
        build = command([*declared.build_requirements, "ninja"], _PIP)
        found = [*before, build, command(["--no-build-isolation", *words], _PIP)]
    return found + [command([_PYTEST], _PIP)] * pins_old_pytest(choice)
