"""Builds and tests a Go module."""

from __future__ import annotations

from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.recipe import Recipe, Step


def detect(project: Project) -> Recipe | None:
    if not project.has("go.mod"):
        return None
    return Recipe("Go", (Step("build", "go build ./..."), Step("test", "go test ./...")))
