"""Chooses what to install beside a project, so that its tests can run."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from packaging.utils import canonicalize_name

from sgate.tools.scaffold.python.declared import Declared
from sgate.tools.scaffold.python.requirements import (
    Kind,
    RequirementSet,
    included_file,
    parsed,
    requirements_file,
)

# An import that nothing declares is installed only if it is here: a package of its name could be anyone's.
_SAME_NAME = """click django flask freezegun h5py hypothesis jinja2 matplotlib mock networkx numba numpy
packaging pandas parameterized psutil pytz requests scipy setuptools six sympy torch tqdm xarray"""
_WELL_KNOWN = {name: name for name in _SAME_NAME.split()} | {
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "dateutil": "python-dateutil",
    "mpl_toolkits": "matplotlib",
    "PIL": "pillow",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "typing_extensions": "typing-extensions",
    "yaml": "pyyaml",
}
_ALIASES = {"_pytest": "pytest", "cv2": "opencv", "pkg_resources": "setuptools"} | _WELL_KNOWN
_HEAVY = re.compile(r"torch|tensorflow|jax|cupy|.*cuda|nvidia|mpi4py|pyspark")
_NOT_FOR_TESTS = re.compile(
    r".*sphinx.*|mkdocs.*|furo|myst.*|pre-commit.*|tox(-.*)?|nox|twine|towncrier|bump.*"
)


class Choice(NamedTuple):
    """What is installed for the tests."""

    sets: tuple[RequirementSet, ...]
    undeclared: tuple[str, ...]  # packages that the tests need, and that no set has

    def of_kind(self, kind: Kind) -> list[RequirementSet]:
        return [each for each in self.sets if each.kind is kind]


def choose(
    declared: Declared, imports: set[str], late: set[str], tools: list[str], present: Collection[str]
) -> Choice:
    """The sets that are meant for tests, and those that have what else the tests need.

    `imports` are foreign modules, `late` those that single tests import, and `tools` pytest and its plugins.
    `present` packages come from conda.
    """
    for_tests = [] if present else _for_tests(declared)
    chosen = for_tests + ([] if present else _for_running(declared))
    others = [each for each in declared.sets if not each.is_for_tooling and not _is_for_elsewhere(each)]
    others.sort(key=lambda each: (not each.is_for_tests, not each.is_for_development, len(each.lines)))
    undeclared: dict[str, None] = {}
    for need in [*tools, *sorted(imports - {"pytest"})]:
        installed = declared.dependencies.packages.union(present, *(each.packages for each in chosen))
        if _has(installed, need):
            continue
        if provider := next((each for each in others if _has(each.packages, need)), None):
            chosen.append(provider)
        elif need in tools or need in _WELL_KNOWN:
            undeclared[_WELL_KNOWN.get(need, need)] = None
        elif not (for_tests or present):  # it may come with a package of another name
            chosen += [each for each in others if each.is_for_development][:1]
    chosen += _extras_for(late - imports, others, chosen)
    sets = tuple(_without_other_tools(each, imports) for each in dict.fromkeys(chosen))
    return Choice(tuple(each for each in sets if each.lines or each.kind is Kind.EXTRA), tuple(undeclared))


def _extras_for(
    modules: set[str], offered: list[RequirementSet], chosen: list[RequirementSet]
) -> list[RequirementSet]:
    """For each module that is still missing, the smallest extra that has it or is named after it.

    A test may well skip itself before such an import, so nothing large or tied to hardware is taken.
    """
    extras = [
        each for each in offered if each.kind is Kind.EXTRA and not any(map(_HEAVY.match, each.packages))
    ]
    extras.sort(key=lambda each: len(each.lines))
    installed = {package for each in chosen for package in each.packages}
    missing = (module for module in sorted(modules) if not _has(installed, module))
    found = (
        next((each for each in extras if _has({each.name, *each.packages}, one)), None) for one in missing
    )
    return [each for each in found if each]


def _for_tests(declared: Declared) -> list[RequirementSet]:
    """The sets that tox names or that are named for tests; of the latter, those of the best kind."""
    named = [each for each in declared.sets if each.is_for_tests]
    native = [each for each in named if each.kind in (Kind.EXTRA, Kind.GROUP)]
    files = [each for each in named if each.kind is Kind.FILE]
    chosen = native or files or named
    known = {package for each in chosen for package in each.packages}
    return chosen + [
        each for each in _of_tox(declared) if each.kind is not Kind.LIST or each.packages - known
    ]


def _of_tox(declared: Declared) -> Iterator[RequirementSet]:
    tox, project = declared.tox, declared.project
    for each in declared.sets:
        names = {Kind.EXTRA: tox.extras, Kind.GROUP: tox.groups}.get(each.kind, ())
        is_named = canonicalize_name(each.name) in map(canonicalize_name, names)
        is_listed = each.kind is Kind.EXTRA and re.search(
            rf"\.\[([^\]]*,)?{re.escape(each.name)}[],]", str(tox.deps)
        )
        if (is_named or is_listed) and not each.is_for_tooling:
            yield each
    files = (included_file(line) for line in tox.deps if line.startswith(("-r", "--r")))
    yield from (requirements_file(project, path) for path in files if path and project.has(path))
    yield RequirementSet(Kind.LIST, "deps", tuple(line for line in tox.deps if parsed([line])), source="tox")


def _for_running(declared: Declared) -> list[RequirementSet]:
    """What the code itself needs, where installing the project does not bring it."""
    if declared.dependencies.lines or (declared.is_installable and any(declared.tox)):
        return [] if declared.is_installable else [declared.dependencies]
    main = ("", "base", "main", "common", "core", "prod")
    return [each for each in declared.sets if each.kind is Kind.FILE and each.purpose in main][:1]


def _is_for_elsewhere(candidate: RequirementSet) -> bool:
    """Whether it is a requirements file for another system or version."""
    return candidate.kind is Kind.FILE and bool(re.search(r"win|mac|osx|py2|pypy|old|min", candidate.purpose))


def _has(packages: Collection[str], need: str) -> bool:
    """Whether one of the packages is this tool, or seems to provide this module."""
    name = next((canonicalize_name(each.name) for each in parsed([_ALIASES.get(need, need)])), need)
    if name.startswith("pytest"):
        return name in packages
    pattern = rf"(py|python-)?{re.escape(name)}(-?py(thon)?|-python-.*|-binary|-base|-cpu|-gpu|-cuda\w+)?"
    return any(re.fullmatch(pattern, package) for package in packages)


def _without_other_tools(chosen: RequirementSet, imports: set[str]) -> RequirementSet:
    """A list to be copied, less the tools for docs and releases, and lines that only its own tool reads."""

    def is_needed(line: str) -> bool:
        name = next((canonicalize_name(each.name) for each in parsed([line])), None)
        if not name or "{" in line:
            return line.startswith("./")
        return not _NOT_FOR_TESTS.fullmatch(name) or any(_has([name], each) for each in imports)

    is_copied = chosen.kind is Kind.LIST and chosen.name != "dependencies"
    return replace(chosen, lines=tuple(filter(is_needed, chosen.lines))) if is_copied else chosen
