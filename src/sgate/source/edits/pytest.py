"""Tells whether a change edits a Python test: its definition, or what it uses from its file and conftests."""

from __future__ import annotations

import ast
import copy
import posixpath
import re
import warnings
from collections.abc import Iterator, Sequence

from sgate.protocol.blobs import LINK
from sgate.source.trees import Tree, TreeDiff

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)
# Every test of a file uses these without naming them. "" stands for the statements that bind no name.
_IMPLICIT = frozenset(
    {"", "*", "pytestmark", "pytest_plugins", "pytest_generate_tests", "setUpModule", "tearDownModule"}
    | {f"{verb}{scope}" for verb in ("setup", "teardown") for scope in ("", "_module", "_function")}
)


class _Module:
    """A file's statements, by the names that they bind."""

    def __init__(self, source: bytes) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(source)
        self.bound: dict[str, list[ast.AST]] = {}
        self.fixtures: set[str] = set()
        self.autouse: set[str] = set()
        self.functions: set[str] = set()
        for node in ast.walk(tree):
            if isinstance(node, (ast.Module, *_DEFINITIONS)) and ast.get_docstring(node) is not None:
                node.body = node.body[1:]
            if isinstance(node, _FUNCTIONS):
                self.functions.add(node.name)
        for statement in tree.body:
            for name, part in self._bindings(statement):
                self.bound.setdefault(name, []).append(part)

    def _bindings(self, statement: ast.stmt) -> Iterator[tuple[str, ast.AST]]:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            for alias in statement.names:
                alone = copy.copy(statement)
                alone.names = [alias]
                yield alias.asname or alias.name.partition(".")[0], alone
        elif isinstance(statement, _DEFINITIONS):
            yield statement.name, statement
            for decorator in statement.decorator_list:
                if "fixture" in ast.unparse(getattr(decorator, "func", decorator)):
                    options = {each.arg: each.value for each in getattr(decorator, "keywords", ())}
                    name = str(getattr(options.get("name"), "value", statement.name))
                    self.fixtures.add(name)
                    if "autouse" in options:
                        self.autouse.add(name)
                    yield name, statement
        elif not (isinstance(statement, ast.If) and "__name__" in ast.unparse(statement.test)):
            inner = [node for node in ast.walk(statement) if node is not statement]
            names = {name for node in inner if isinstance(node, ast.stmt) for name, _ in self._bindings(node)}
            variables = (node for node in inner if isinstance(node, ast.Name))
            names |= {variable.id for variable in variables if isinstance(variable.ctx, ast.Store)}
            yield from ((name, statement) for name in names or {""})


class PytestEdits:
    """Compares the syntax trees of the statements that a test uses in two snapshots."""

    def __init__(self, difference: TreeDiff) -> None:
        self._difference = difference
        self._modules: dict[tuple[Tree, str], _Module] = {}

    def is_edited(self, test: str) -> bool | None:
        """Whether a test is edited, by its node id or JUnit name. None if the source has no such file."""
        paths, names = self._locate(test.partition("[")[0])
        return any(self._differs(path, names) for path in paths) if paths else None

    def _locate(self, test: str) -> tuple[list[str], list[str]]:
        """The files that may hold a test, and the names of its class and function there.

        A test's name starts at pytest's root folder, which may be any, or at a copy of the tests.
        """
        file, separator, inner = test.partition("::")
        if separator or file.endswith(".py"):
            readings = [(file.split("/"), inner.split("::"))]
        else:
            parts = test.split(".")
            readings = [
                ([*parts[: end - 1], f"{parts[end - 1]}.py"], parts[end:]) for end in range(len(parts), 0, -1)
            ]
        for dropped in range(max(len(folders) for folders, _ in readings)):
            for folders, names in readings:
                paths = self._difference.new.ending_in("/".join(folders[dropped:]))
                # `Ring.Sum` of another runner is no test of a `Ring.py`.
                if paths and (separator or "test" in test.lower()):
                    return paths, names
        return [], []

    def _differs(self, path: str, names: Sequence[str]) -> bool:
        old, new, changed = self._difference.old, self._difference.new, self._difference.paths
        if new.entries[path].kind == LINK and path not in changed:
            path = posixpath.normpath(posixpath.join(posixpath.dirname(path), new.entries[path].content))
        folders = path.split("/")[:-1]
        conftests = ["/".join([*folders[:end], "conftest.py"]) for end in range(len(folders) + 1)]
        touched = not changed.isdisjoint([path, *conftests])
        if not path.endswith(".py") or not names or not names[-1].isidentifier():
            return path in changed
        try:
            module = self._module(new, path)
            if names[0] not in module.bound and path in changed:  # a doctest, or made at import
                return True
            if touched and self._uses(old, path, conftests, names) != self._uses(new, path, conftests, names):
                return True
            return self._is_edited_elsewhere(path, names)
        except (SyntaxError, ValueError, RecursionError):
            return touched

    def _is_edited_elsewhere(self, path: str, names: Sequence[str]) -> bool:
        """Whether a test is edited in another file, which it is imported from or which has a base class."""
        old, new = self._difference.old, self._difference.new
        module = self._module(new, path)
        classes = [each for each in module.bound.get(names[0], ()) if isinstance(each, ast.ClassDef)]
        bases = {ast.unparse(base).rpartition(".")[2] for each in classes for base in each.bases}
        is_external = names[-1] not in module.functions
        if not is_external and not bases:
            return False
        wanted = re.compile(rf"\b(def|class)\s+({'|'.join(map(re.escape, [names[-1], *bases]))})\b")
        for other in self._difference.paths - {path}:
            if other.endswith(".py") and wanted.search(new.text(other)):
                try:
                    roots = {*bases, *self._holders(new, other, names[-1] if is_external else None)}
                    if self._uses(old, other, (), names, roots) != self._uses(new, other, (), names, roots):
                        return True
                except (SyntaxError, ValueError):
                    return True
        return False

    def _holders(self, tree: Tree, path: str, function: str | None) -> Iterator[str]:
        for name, parts in self._module(tree, path).bound.items():
            nodes = (each for part in parts for each in ast.walk(part))
            if any(isinstance(each, _FUNCTIONS) and each.name == function for each in nodes):
                yield name

    def _uses(
        self,
        tree: Tree,
        path: str,
        conftests: Sequence[str],
        names: Sequence[str],
        roots: set[str] | None = None,
    ) -> dict[tuple[str, str], list[str]]:
        """The statements that the test reaches, by file and name."""
        modules = {each: self._module(tree, each) for each in (path, *conftests)}
        wanted = [(path, name) for name in roots or (names[0], *_IMPLICIT)]
        wanted += [(file, name) for file, module in modules.items() for name in module.autouse]
        reached: dict[tuple[str, str], list[str]] = {}
        while wanted:
            file, name = key = wanted.pop()
            if key in reached or name not in modules[file].bound:
                continue
            parts = [_without_other_tests(part, names) for part in modules[file].bound[name]]
            reached[key] = [ast.dump(part) for part in parts]
            for word in {word for part in parts for word in _words(part)}:
                wanted += [(each, word) for each in modules if each == file or word in modules[each].fixtures]
        return reached

    def _module(self, tree: Tree, path: str) -> _Module:
        if (tree, path) not in self._modules:
            self._modules[tree, path] = _Module(tree.read(path))
        return self._modules[tree, path]


def _without_other_tests(node: ast.AST, names: Sequence[str]) -> ast.AST:
    if not isinstance(node, ast.ClassDef):
        return node
    called = {each.attr for each in ast.walk(node) if isinstance(each, ast.Attribute)}

    def is_other_test(member: ast.stmt) -> bool:
        return (
            isinstance(member, _DEFINITIONS)
            and member.name.lower().startswith("test")
            and member.name not in (*names, *called)
            and not any("fixture" in ast.unparse(each) for each in member.decorator_list)
        )

    kept = [_without_other_tests(each, names) for each in node.body if not is_other_test(each)]
    slim = copy.copy(node)
    slim.body = [each for each in kept if isinstance(each, ast.stmt) and not isinstance(each, ast.Pass)]
    return slim


def _words(node: ast.AST) -> Iterator[str]:
    """The names that a statement may use. Arguments and strings count, since they can ask for fixtures."""
    for each in ast.walk(node):
        if isinstance(each, ast.Name):
            yield each.id
        elif isinstance(each, ast.arg):
            yield each.arg
        elif isinstance(each, ast.Constant) and isinstance(each.value, str) and each.value.isidentifier():
            yield each.value
