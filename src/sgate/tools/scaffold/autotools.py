"""Builds and tests an autotools project."""

from __future__ import annotations

from sgate.tools.scaffold import make
from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.recipe import Recipe, Step


def detect(project: Project) -> Recipe | None:
    if not project.has("configure.ac", "configure.in", "Makefile.in"):
        return None
    steps = [Step("configure", "./configure"), make.BUILD]
    if project.has("configure.ac", "configure.in"):  # `configure` itself is usually ignored
        bootstrap = "./autogen.sh" if project.has("autogen.sh") else "autoreconf --install"
        steps.insert(0, Step("bootstrap", bootstrap))
    if project.has("Makefile.am"):
        steps.append(Step("test", "make check"))
    else:
        steps += make.test_steps(project, "Makefile.in")
    return Recipe("autotools", tuple(steps))
