"""Builds and tests a project with a plain Makefile."""

from __future__ import annotations

import os
import re

from sgate.tools.scaffold.native import mpi
from sgate.tools.scaffold.native.build import (
    GTEST_REPORTS,
    JOBS,
    UNCOUNTED,
    Build,
    below,
    in_folder,
    own_files,
)
from sgate.tools.scaffold.native.makefile import read_makefile
from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.recipe import Guess, Recipe, Step

_LINKS_GTEST = re.compile(r"(?:-l|\blib|pkg-?conf.* )g(?:test|mock)|\bg(?:test|mock)(?:_main|-all)")


def detect(project: Project, top: str) -> Build | None:
    makefile = read_makefile(project, top)
    if not makefile:
        return None
    names_mpi = bool(re.search(r"(?m)(?:=|^\t)\s*mpi(?:cc|CC|cxx|c\+\+|f90|fort)\b", makefile.text))
    wrappers = {} if names_mpi else mpi.wrappers(project, top)
    make = " ".join(["make", *(f"{variable}={wrapper}" for variable, wrapper in wrappers.items())])
    test, about_tests = makefile.test_command(make)
    text = makefile.text
    for folder in ("test", "tests"):
        if inner := read_makefile(project, below(top, folder)):
            text += f"\n{inner.text}"
            if not test and (found := inner.test_command(make, "run", "all")).run:
                test, about_tests = in_folder(folder, found.run), found.guesses
    only_tests = "\n" not in (test or "") and f"{test} ".startswith(f"{make} {makefile.default_target} ")
    steps = [] if only_tests else [Step("build", in_folder(top, f"{make} -j{JOBS}"))]
    if project.has(below(top, "configure")) and os.access(project.folder / top / "configure", os.X_OK):
        steps.insert(0, Step("configure", in_folder(top, "./configure")))
    guesses = [Guess("steps", "The sources use MPI, so make gets its compilers.")] if wrappers else []
    guesses += about_tests
    junit = (GTEST_REPORTS,) if test and _LINKS_GTEST.search(text) else ()
    if test:
        reports = f'export GTEST_OUTPUT="xml:$PWD/{GTEST_REPORTS}/"\n' if junit else ""
        steps.append(Step("test", reports + in_folder(top, test)))
        guesses.append(Guess("junit", "GoogleTest's reports count each test.") if junit else UNCOUNTED)
    has_cuda = re.search(r"\bnvcc\b", makefile.text) and own_files(project, top, r".*\.cu")
    needs_cuda = has_cuda and not re.search(r"(?im)^[ \t]*ifn?(?:def|eq)\b.*(?:cuda|gpu|nvcc)", makefile.text)
    programs = ("make", "nvcc") if needs_cuda else ("make",)
    recipe = Recipe("Make", tuple(steps), junit=junit, guesses=tuple(guesses))
    return Build(recipe, programs, names_mpi or bool(wrappers))
