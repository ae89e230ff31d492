from typing import Annotated

import pytest
from jsonschema import Draft7Validator
from pydantic import TypeAdapter

from sgate.yamlfile.values import Count, Limit, OneOrMore, one_of


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        (Count, "3", "0"),
        (Limit, "2h30m", "2 hours"),
        (Annotated[str, one_of("build", "test")], "Build", "built"),
        (OneOrMore[Count], "3", "many"),
        (OneOrMore[Count], ["3", 4], ["3", 0]),
    ],
)
def test_a_value_type_carries_its_json_schema(kind, good, bad):
    validator = Draft7Validator(TypeAdapter(kind).json_schema())
    assert validator.is_valid(good)
    assert not validator.is_valid(bad)
