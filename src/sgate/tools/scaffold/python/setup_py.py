"""Reads the literal arguments of the `setup()` call in a setup.py, without running it."""

from __future__ import annotations

import ast
from collections import Counter
from typing import Any

from sgate.tools.scaffold.python.manifests import Table

_MOST_LOOKUPS = 2000
_ADDING = ("append", "extend", "insert", "update")


def setup_arguments(tree: ast.Module) -> Table | None:
    """The keyword arguments, with None for what only running it would tell. None if there is no such call."""
    reader = _Literals(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and "setup" in (getattr(node.func, key, "") for key in ("id", "attr")):
            return reader.keywords(node)
    return None


def _changed_variables(tree: ast.Module) -> set[str]:
    """The variables that are set again, or added to."""
    nodes = list(ast.walk(tree))
    stored = Counter(
        each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)
    )
    adders = (each for each in nodes if isinstance(each, ast.Attribute) and each.attr in _ADDING)
    added_to = {each.id for adder in adders for each in ast.walk(adder) if isinstance(each, ast.Name)}
    return added_to | {name for name, times in stored.items() if times > 1}


class _Literals:
    """Evaluates constants, lists, tables, their sums, and the variables that hold these."""

    def __init__(self, tree: ast.Module) -> None:
        assignments = [node for node in ast.walk(tree) if isinstance(node, ast.Assign)]
        self._variables: dict[str, ast.expr] = {}
        self._entries: dict[str, list[tuple[ast.expr, ast.expr]]] = {}  # as in `extras["test"] = [...]`
        self._lookups = 0
        self._changed = _changed_variables(tree)
        for node in assignments:
            for target in node.targets:
                if isinstance(target, ast.Name):
                    self._variables.setdefault(target.id, node.value)
                elif isinstance(target, ast.Subscript) and isinstance(target.value, ast.Name):
                    self._entries.setdefault(target.value.id, []).append((target.slice, node.value))

    def keywords(self, call: ast.Call, seen: tuple[str, ...] = ()) -> Table:
        found: Table = {}
        for keyword in call.keywords:
            try:
                value = self._value(keyword.value, seen)
            except RecursionError:  # a sum of hundreds of terms
                value = None
            if keyword.arg:
                found[keyword.arg] = value
            else:
                found |= value if isinstance(value, dict) else {"install_requires": None}
        return found

    def _value(self, node: ast.expr | None, seen: tuple[str, ...]) -> Any:
        match node:
            case ast.Constant(value=str(text)):
                return text
            case ast.List(elts=elements) | ast.Tuple(elts=elements):
                return [self._value(element, seen) for element in elements]
            case ast.Dict(keys=keys, values=values):
                return self._table(list(zip(keys, values, strict=True)), seen)
            case ast.Call(func=ast.Name(id="dict")):
                return self.keywords(node, seen)
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                sides = (self._value(side, seen) for side in (left, right))
                return [item for side in sides for item in (side if isinstance(side, list) else [None])]
            case ast.Name(id=name) if name not in seen and self._lookups < _MOST_LOOKUPS:
                self._lookups += 1
                value = self._value(self._variables.get(name), (*seen, name))
                later = self._table(list(self._entries.get(name, ())), (*seen, name))
                if name in self._changed:  # None stands for what was added
                    later[""], value = None, [*value, None] if isinstance(value, list) else value
                return value | later if isinstance(value, dict) else value
        return None

    def _table(self, pairs: list[tuple[ast.expr | None, ast.expr]], seen: tuple[str, ...]) -> Table:
        found = ((self._value(key, seen), self._value(value, seen)) for key, value in pairs)
        return {key: value for key, value in found if isinstance(key, str)}
