"""Builds and tests a CMake project."""

from __future__ import annotations

import re

from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.recipe import Recipe, Step


def detect(project: Project) -> Recipe | None:
    if not project.has("CMakeLists.txt"):
        return None
    steps = [
        Step("configure", "cmake -S . -B build-sgate"),
        Step("build", 'cmake --build build-sgate --parallel "$SGATE_CPUS"'),
    ]
    if re.search(r"(?im)^[^#]*(enable_testing|include\s*\(\s*CTest)", project.text("CMakeLists.txt")):
        steps.append(Step("test", "cd build-sgate && ctest --output-on-failure"))
    return Recipe("CMake", tuple(steps))
