"""Sets of requirements, and how pip is told of each."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.python.manifests import lines

_TEST = re.compile(r"(py|unit|ci|all|dev)?-?test(s|ing)?(-(core|base|deps|common|minimal))?|unit|hatch-test")
_DEVELOPMENT = re.compile(r"(.*-)?(dev|devel|develop|development|ci|default|local)(-.*)?")
_TOOLING = re.compile(r"doc|lint|typ|mypy|style|format|fix|check|cover|enabler|release|build|commit|bench")
_INCLUDE = re.compile(r"(-r|--requirement|-c|--constraint)[ =]*(.+)")


class Kind(Enum):
    """How a set is installed."""

    EXTRA = "extra"
    GROUP = "group"  # PEP 735
    FILE = "file"
    LIST = "list"  # pip cannot read it where it stands, so the pipeline holds a copy


@dataclass(frozen=True)
class RequirementSet:
    """Requirements that a project declares under one name."""

    kind: Kind
    name: str  # of the extra or group, or the file's path
    lines: tuple[str, ...]  # with those of the sets that it includes
    files: tuple[str, ...] = ()  # what pip reads for it, besides the project's manifests
    source: str = ""  # of a list: the tool that it is written for

    @cached_property
    def requirements(self) -> list[Requirement]:
        return parsed(self.lines)

    @cached_property
    def packages(self) -> set[str]:
        return {canonicalize_name(requirement.name) for requirement in self.requirements}

    @property
    def purpose(self) -> str:
        """Its name without the words that all such names have: `test` for `requirements/test.txt`."""
        name = self.name.lower()
        if self.kind is Kind.FILE:
            folder, name = posixpath.split(posixpath.splitext(name)[0])
            name = re.sub(r"requirements?|requires|reqs", "", name).strip("-_.")
            name = name or re.sub(r"requirements?", "", folder)
        return re.sub(r"[-_./]+", "-", name).strip("-")

    @property
    def is_for_tests(self) -> bool:
        return bool(_TEST.fullmatch(self.purpose))

    @property
    def is_for_development(self) -> bool:
        return bool(_DEVELOPMENT.fullmatch(self.purpose)) and not self.is_for_tooling

    @property
    def is_for_tooling(self) -> bool:
        return bool(_TOOLING.search(self.purpose))

    def __str__(self) -> str:
        if self.kind is Kind.LIST:
            return f"{self.source}'s list '{self.name}'"
        return self.name if self.kind is Kind.FILE else f"the {self.kind.value} '{self.name}'"


def parsed(texts: Iterable[str]) -> list[Requirement]:
    """Those of the lines that name a package. Options and paths are left to pip."""
    found = []
    for text in texts:
        try:
            found.append(Requirement(text.partition(" --")[0].strip()))
        except InvalidRequirement:
            continue
    return found


def included_file(line: str, folder: str = "") -> str | None:
    """The file that a line such as `-r base.txt` names, from the project's folder."""
    match = _INCLUDE.fullmatch(line)
    return posixpath.normpath(posixpath.join(folder, match[2].strip("'\""))) if match else None


def requirements_file(project: Project, path: str) -> RequirementSet:
    """A requirements file, with the files that it includes."""
    files, found = {path: True}, []  # by file, whether it requires and does not only constrain
    pending, seen = [path], {project.real_path(path)}
    for name in pending:
        for line in lines(project.text(name)):
            if not (included := included_file(line, posixpath.dirname(name))):
                found += [line] * files[name]
            elif project.has(included) and (real := project.real_path(included)) not in seen:
                seen.add(real)
                files[included] = files[name] and line.startswith(("-r", "--r"))
                pending.append(included)
    return RequirementSet(Kind.FILE, path, tuple(found), tuple(files))


def requirements_files(project: Project) -> list[RequirementSet]:
    """The requirements files in their usual places."""
    name = r"([^/]*(requirements?|requires|reqs)[^/]*|requirements?/[^/]+)\.(txt|pip|in)"
    pattern = re.compile(rf"((tests?|testing|ci|dev|tools|etc)/)?{name}", re.IGNORECASE)
    paths = [path for path in project.files if pattern.fullmatch(path)]
    compiled = {path.removesuffix(".txt") + ".in" for path in paths if path.endswith(".txt")}
    return [requirements_file(project, path) for path in paths if path not in compiled]
