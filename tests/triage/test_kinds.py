"""Every kind that a decision depends on can occur."""

import ast
from pathlib import Path

import sgate.triage
from sgate.model import kinds
from sgate.triage.api import unreadable

NAMED = {value for name, value in vars(kinds).items() if name.isupper() and isinstance(value, str)}


def test_every_named_kind_is_produced(catalogue, triage):
    by_code = triage("[  PASSED  ] 3 tests.\nSegmentation fault (core dumped)\n").kind
    assert NAMED - {signature.kind for signature in catalogue.signatures} == {
        by_code,
        unreadable("").kind,
        kinds.BASE,
    }  # the engine's


def test_triage_compares_a_kind_only_with_named_ones():
    literals = [
        (path.name, node.lineno)
        for path in Path(sgate.triage.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Compare) and getattr(node.left, "attr", None) == "kind"
        if any(isinstance(part, ast.Constant) for part in ast.walk(node.comparators[0]))
    ]
    assert literals == []
