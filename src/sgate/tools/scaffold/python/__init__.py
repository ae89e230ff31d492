"""Installs and tests a Python project."""

from __future__ import annotations

from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.recipe import Recipe, Step


def detect(project: Project) -> Recipe | None:
    patterns = [f"{where}{name}" for where in ("", "test*/**/") for name in ("test_*.py", "*_test.py")]
    if any(next(project.folder.glob(pattern), None) for pattern in patterns):
        path = "PYTHONPATH=src " if (project.folder / "src").is_dir() else ""
        return Recipe("Python", (Step("test", f"{path}python3 -m pytest"),))
    if project.has("pyproject.toml", "setup.py"):
        return Recipe("Python", (Step("build", "python3 -m compileall -q ."),))
    return None
