"""Builds and tests a Meson project."""

from __future__ import annotations

from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.recipe import Recipe, Step


def detect(project: Project) -> Recipe | None:
    if not project.has("meson.build"):
        return None
    steps = (
        Step("configure", "meson setup build-sgate"),
        Step("build", 'meson compile -C build-sgate -j "$SGATE_CPUS"'),
        Step("test", "meson test -C build-sgate --print-errorlogs"),
    )
    return Recipe("Meson", steps)
