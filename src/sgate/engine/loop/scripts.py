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


class Scripts:
    """The scripts of one source. One that cannot be read has none."""

    def __init__(self, blobs: Blobs, source: str) -> None:
        self._tree: Tree | None = None
        self._known: dict[tuple[str, ...], str] = {}
        with contextlib.suppress(SgateError, OSError, ValueError):
            self._tree = Tree(blobs, source)

    def of(self, commands: Iterable[str]) -> str:
        """The text of the commands, and of all the scripts that they lead to, less comments."""
        if (key := tuple(commands)) not in self._known:
            texts = list(key)
            with contextlib.suppress(SgateError, OSError, ValueError):
                if self._tree:
                    _add_scripts(self._tree, texts)
            self._known[key] = re.sub(r"(?m)^\s*#.*", "", "\n".join(texts))
        return self._known[key]


def _add_scripts(tree: Tree, texts: list[str]) -> None:
    seen: set[str] = set()
    for text in texts:  # grows meanwhile
        for word in re.findall(r"[\w./-]+", re.sub(r"\bmake\b", "Makefile", text)):
            for path in tree.ending_in(posixpath.basename(word)):
                if path not in seen and len(seen) < _MOST_SCRIPTS and _is_script(tree, path):
                    seen.add(path)
                    texts.append(tree.text(path))


def _is_script(tree: Tree, path: str) -> bool:
    is_program = path.endswith((".sh", ".bash", ".py", "Makefile")) or tree.entries[path].mode & 0o100
    return bool(is_program) and tree.size(path) <= _LARGEST_SCRIPT
