"""Builds and tests a project with a plain Makefile."""

from __future__ import annotations

import re

from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.recipe import Recipe, Step

BUILD = Step("build", 'make -j"$SGATE_CPUS"')


def detect(project: Project) -> Recipe | None:
    makefile = project.first("GNUmakefile", "makefile", "Makefile")
    return Recipe("Make", (BUILD, *test_steps(project, makefile))) if makefile else None


def test_steps(project: Project, makefile: str) -> tuple[Step, ...]:
    target = re.search(r"(?m)^(test|tests|check)\s*:(?!=)", project.text(makefile))
    return (Step("test", f"make {target[1]}"),) if target else ()
