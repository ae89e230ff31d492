"""Builds and tests a Rust project."""

from __future__ import annotations

from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.recipe import Recipe, Step


def detect(project: Project) -> Recipe | None:
    if not project.has("Cargo.toml"):
        return None
    steps = (Step("build", 'cargo build --all-targets --jobs "$SGATE_CPUS"'), Step("test", "cargo test"))
    return Recipe("Cargo", steps)
