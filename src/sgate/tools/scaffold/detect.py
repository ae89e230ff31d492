"""Chooses among the build systems whose files a project has."""

from __future__ import annotations

from sgate.tools.scaffold import cargo, go, native, npm, python
from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.recipe import Recipe, Step

# Make comes late, since a Makefile beside another system's file is often generated, or only holds shortcuts.
_DETECTORS = (
    native.detect,
    cargo.detect,
    go.detect,
    python.detect,
    native.detect_make,
    npm.detect,
    native.detect_below,
)
_UNKNOWN = Recipe(None, (Step("hello", 'echo "Replace this with your build and tests."'),))


def recipe_for(project: Project) -> Recipe:
    """The recipe of the first build system that the project uses."""
    return next((recipe for detect in _DETECTORS if (recipe := detect(project))), _UNKNOWN)
