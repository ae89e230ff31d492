"""What the detectors for C, C++ and Fortran have in common."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.recipe import Guess, Recipe
from sgate.tools.scaffold.shell import shell_words

BUILD_FOLDER = "build-sgate"  # many projects keep sources in `build`, and users their own build
JOBS = '"$SGATE_CPUS"'
GTEST_REPORTS = "gtest-reports"
MOST_FILES = 300  # of a kind that are searched, since the disk may be slow
UNCOUNTED = Guess("steps", "The tests run as a step, so only its exit code counts, and not each test.")
_VENDORED = re.compile(
    r"(?:^|/)(?:(?:third|3rd)[-_]?party|extern(?:als?)?|vendor|_?deps|subprojects|submodules|blt|"
    r"(?:googletest|googlemock|catch2|doctest)(?:[-_]?[\d.]+)?|g(?:test|mock)[-_][\d.]+)(?:/|$)",
    re.IGNORECASE,
)
_COMPILERS = {"c": "cc", "cxx": "c++", "cpp": "c++", "fortran": "gfortran", "cuda": "nvcc", "hip": "hipcc"}


class Build(NamedTuple):
    """A recipe, before what it needs of the cluster is added."""

    recipe: Recipe
    programs: tuple[str, ...]  # that must be on PATH
    uses_mpi: bool = False
    least_versions: Mapping[str, str] = {}  # by program


def compilers(languages: Iterable[str]) -> tuple[str, ...]:
    return tuple(_COMPILERS[name] for name in map(str.lower, languages) if name in _COMPILERS)


def is_vendored(path: str) -> bool:
    """Whether the path is in a copy of another project."""
    return bool(_VENDORED.search(path))


def own_files(project: Project, top: str, pattern: str) -> list[str]:
    """The project's own files below the folder `top` whose names match the regular expression."""
    prefix, matches = f"{top}/".removeprefix("./"), re.compile(pattern).fullmatch
    names = (name for name in project.files if name.startswith(prefix) and matches(posixpath.basename(name)))
    return [name for name in names if not is_vendored(name.removeprefix(prefix))]


def below(top: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(top, name))


def path_word(path: str) -> str:
    """A relative path as a shell word that is neither an option nor one of the pipeline's expressions."""
    return shell_words(f"./{path}" if path.startswith("-") else path)


def in_folder(folder: str, command: str) -> str:
    return command if folder == "." else f"cd {path_word(folder)}\n{command}"


def without_comments(text: str) -> str:
    """The text less its `#` comments, for languages whose strings rarely hold a `#` after a space."""
    return re.sub(r"(?m)(?:^|(?<=\s))#.*", "", text)
