"""Chooses among the build systems whose files a project has."""

from __future__ import annotations

from sgate.tools.scaffold import autotools, cargo, cmake, go, make, meson, npm, python
from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.recipe import Recipe, Step

# Make comes late, since a Makefile beside another system's file is often generated, or only holds shortcuts.
_SYSTEMS = (cmake, meson, autotools, cargo, go, python, make, npm)
_UNKNOWN = Recipe(None, (Step("hello", 'echo "Replace this with your build and tests."'),))


def recipe_for(project: Project) -> Recipe:
    """The recipe of the first build system that the project uses."""
    return next((recipe for system in _SYSTEMS if (recipe := system.detect(project))), _UNKNOWN)
