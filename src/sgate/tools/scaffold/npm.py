"""Builds and tests an npm package."""

from __future__ import annotations

import re

from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.recipe import Recipe, Step


def detect(project: Project) -> Recipe | None:
    if not project.has("package.json"):
        return None
    steps = [
        Step("install", "npm ci" if project.has("package-lock.json") else "npm install"),
        Step("build", "npm run build --if-present"),
    ]
    if re.search(r'"test"\s*:\s*"(?!.*no test specified)', project.text("package.json")):
        steps.append(Step("test", "npm test"))
    return Recipe("npm", tuple(steps))
