from __future__ import annotations

from dataclasses import dataclass, field, make_dataclass

import pytest

from sgate.protocol import codec


@dataclass(frozen=True)
class Inner:
    number: int = 0


@dataclass(frozen=True)
class Outer:
    parts: dict[str, tuple[Inner | None, ...]] = field(default_factory=dict, metadata=codec.stored_as("bits"))


def test_a_renamed_field_keeps_its_name_in_json():
    value, text = Outer({"a": (Inner(1), None)}), '{"bits":{"a":[{"number":1},null]}}'
    assert codec.dumps(value) == text
    assert codec.loads(Outer, text) == value


@pytest.mark.parametrize(
    "annotation", ["list[Inner]", "set[str]", "tuple[int, Inner]", "dict[int, str]", "Path", "int | Inner"]
)
def test_a_type_that_would_not_come_back_is_refused_both_ways(annotation):
    kind = make_dataclass("Odd", [("value", annotation, None)], namespace={"__module__": __name__})
    with pytest.raises(codec.UnsupportedType, match="Odd has a field of type"):
        codec.dumps(kind())
    with pytest.raises(codec.UnsupportedType):
        codec.loads(kind, "{}")
