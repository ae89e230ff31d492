"""Builds and tests a Go module."""

from __future__ import annotations

from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.recipe import Recipe, Step


def detect(project: Project) -> Recipe | None:
    if not project.has("go.mod"):
        return None
    steps = [Step("build", "go build ./...")]
    if any(name.endswith("_test.go") for name in project.files):
        steps.append(Step("test", "go test ./..."))
    return Recipe("Go", tuple(steps))
