"""What a step runs, as text: a log shows its errors, but seldom whom it called."""

from __future__ import annotations

import contextlib
import posixpath
import re

from sgate.model.errors import SgateError
from sgate.protocol.blobs import Blobs
from sgate.protocol.work import Work
from sgate.source.trees import Tree

_LARGEST_SCRIPT = 1 << 16
_MOST_SCRIPTS = 10


def script_of(work: Work, step_name: str | None, blobs: Blobs, source: str) -> str:
    """The step's command, the source's scripts that it leads to, and the job's variables that these use."""
    step = next((each for each in work.steps if each.name == step_name), None)
    if not step or not step.run:
        return ""
    texts = [step.run]
    with contextlib.suppress(SgateError, OSError, ValueError):
        tree = Tree(blobs, source)
        seen: set[str] = set()
        for text in texts:  # grows meanwhile
            for word in re.findall(r"[\w./-]+", re.sub(r"\bmake\b", "Makefile", text)):
                for path in tree.ending_in(posixpath.basename(word)):
                    if path not in seen and len(seen) < _MOST_SCRIPTS and _is_script(tree, path):
                        seen.add(path)
                        texts.append(tree.text(path))
    script = re.sub(r"(?m)^\s*#.*", "", "\n".join(texts))
    words = set(re.findall(r"\w+", script))
    variables = {**work.env, **step.env}
    return "\n".join([script, *(f"{name}={value}" for name, value in variables.items() if name in words)])


def _is_script(tree: Tree, path: str) -> bool:
    is_program = path.endswith((".sh", ".bash", ".py", "Makefile")) or tree.entries[path].mode & 0o100
    return bool(is_program) and tree.size(path) <= _LARGEST_SCRIPT
