"""Builds and tests a Rust project."""

from __future__ import annotations

import re

from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.recipe import Recipe, Step

_TEST = re.compile(r"#\[[\w:(]*test|//[/!] *```")  # an attribute, or an example in the documentation


def detect(project: Project) -> Recipe | None:
    if not project.has("Cargo.toml"):
        return None
    steps = [Step("build", 'cargo build --workspace --all-targets --jobs "$SGATE_CPUS"')]
    sources = (name for name in project.files if name.endswith(".rs"))
    if any(_TEST.search(project.text(name)) for name in sources):
        steps.append(Step("test", "cargo test --workspace"))
    return Recipe("Cargo", tuple(steps))
