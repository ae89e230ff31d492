"""Finds the scripts in a job's source that its commands lead to."""

from __future__ import annotations

import contextlib
import posixpath
import re
from collections.abc import Iterable

from sgate.model.errors import SgateError
from sgate.protocol.blobs import Blobs
from sgate.source.trees import Tree

_LARGEST_SCRIPT = 1 << 16
_MOST_SCRIPTS = 10


def with_scripts(commands: Iterable[str], blobs: Blobs, source: str) -> str:
    """The text of the commands, of the scripts that they name and of those that these name, less comments."""
    texts = list(commands)
    with contextlib.suppress(SgateError, OSError, ValueError):
        tree = Tree(blobs, source)
        seen: set[str] = set()
        for text in texts:  # grows meanwhile
            for word in re.findall(r"[\w./-]+", re.sub(r"\bmake\b", "Makefile", text)):
                for path in tree.ending_in(posixpath.basename(word)):
                    if path not in seen and len(seen) < _MOST_SCRIPTS and _is_script(tree, path):
                        seen.add(path)
                        texts.append(tree.text(path))
    return re.sub(r"(?m)^\s*#.*", "", "\n".join(texts))


def _is_script(tree: Tree, path: str) -> bool:
    is_program = path.endswith((".sh", ".bash", ".py", "Makefile")) or tree.entries[path].mode & 0o100
    return bool(is_program) and tree.size(path) <= _LARGEST_SCRIPT
