"""Reads a project's Python files as syntax: which hold tests, and what they import."""

from __future__ import annotations

import ast
import posixpath
import sys
import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property

from sgate.tools.scaffold.project import Project

_MOST_MODULES = 1500
_ROOTS = ("", "src", "lib", "python")


def syntax_tree(text: str) -> ast.Module | None:
    """None if this Python cannot parse the text."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


class Sources:
    """The project's modules. Each is parsed when first asked for, up to a limit on their number."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.paths = [path for path in project.files if path.endswith(".py")]
        self._known = set(self.paths)
        self._trees: dict[str, list[ast.stmt]] = {}

    def statements(self, path: str) -> list[ast.stmt]:
        """A module's top-level statements."""
        if path not in self._trees and len(self._trees) < _MOST_MODULES:
            tree = syntax_tree(self.project.text(path))
            self._trees[path] = tree.body if tree else []
        return self._trees.get(path, [])

    def imports(self, paths: Iterable[str], *, in_functions: bool = False) -> set[str]:
        """The top-level names that these modules always import, also through the project's other modules.

        The standard library is left out. `in_functions` adds what the functions of `paths` import.
        """
        pending, names = list(paths), set()
        seen, entered = set(pending), set(pending if in_functions else ())
        for path in pending:
            for roots, module in self._imported_by(path, path in entered):
                own = set(self._files_of(roots, module))
                pending += sorted(own - seen)
                seen |= own
                if len(roots) > 1:
                    names.add(module.partition(".")[0])
        return names - sys.stdlib_module_names

    def foreign(self, names: Iterable[str]) -> set[str]:
        """Those of the names that no module or folder of the project has."""
        return set(names) - self._own_names

    def root_of(self, name: str) -> str | None:
        """The folder from which a top-level module or package of the project is imported."""
        for root in _ROOTS:
            start = posixpath.join(root, name)
            if f"{start}.py" in self._known or any(path.startswith(f"{start}/") for path in self.paths):
                return root
        return None

    @cached_property
    def _own_names(self) -> set[str]:
        paths = (path for path in self.paths if path.count("/") < 3)
        return {
            part for path in paths for part in path.removesuffix(".py").split("/") if self._is_top(path, part)
        }

    def _is_top(self, path: str, part: str) -> bool:
        """Whether a part of the path could be imported by its name alone."""
        parts = path.removesuffix(".py").split("/")
        above = parts[: parts.index(part)]
        return (
            not above or "/".join([*above, "__init__.py"]) not in self._known or above[-1].startswith("test")
        )

    def _imported_by(self, path: str, in_functions: bool) -> Iterator[tuple[tuple[str, ...], str]]:
        """Each module's name, with the folders in which it may lie: one, if the import is relative."""
        folder = posixpath.dirname(path)
        nodes = list(self.statements(path))
        for node in nodes:
            if in_functions and isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                nodes += node.body
            elif isinstance(node, ast.Import):
                yield from (((*_ROOTS, folder), alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                above = posixpath.normpath(posixpath.join(folder, *[".."] * (node.level - 1), "."))
                roots = ("" if above == "." else above,) if node.level else (*_ROOTS, folder)
                yield from ((roots, ".".join(filter(None, (node.module, each.name)))) for each in node.names)

    def _files_of(self, roots: tuple[str, ...], module: str) -> Iterator[str]:
        parts = module.split(".")
        for root in roots:
            for end in range(1, len(parts) + 1):
                stem = posixpath.join(root, *parts[:end])
                yield from self._known.intersection((f"{stem}.py", f"{stem}/__init__.py"))
