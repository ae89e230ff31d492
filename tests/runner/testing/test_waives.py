"""Waives as people type them and editors save them."""

import pytest

from sgate.protocol.files import text_as_saved
from sgate.runner.testing.waives import parse_waives


def read(text):
    return [(waive.name, waive.reason, waive.where) for waive in parse_waives(text, "w")]


@pytest.mark.parametrize(
    ("line", "name", "reason"),
    [
        ("a.py::t SKIP (bug 1) until May", "a.py::t", "(bug 1) until May"),
        ("a.py::t SKIP https://example.org/1", "a.py::t", "https://example.org/1"),
        ("a.py::t\tSKIP: hangs", "a.py::t", "hangs"),
        ("a.py::t skip (slow (very))", "a.py::t", "slow (very)"),
        ("\x1b[32ma.py::t\x1b[0m SKIP\0", "a.py::t", ""),
        ("a.py::t[a SKIP b] SKIP (why)", "a.py::t[a SKIP b]", "why"),
        ("a.py::t[[] SKIP (why)", "a.py::t[[]", "why"),
        ("ring can skip a slot", "ring can skip a slot", ""),
    ],
)
def test_a_line(line, name, reason):
    assert read(line) == [(name, reason, "w:1")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(encoding, line_end):
    saved = line_end.join(["größe SKIP (x)", "# note", "b SKIP", ""]).encode(encoding)
    assert read(text_as_saved(saved)) == [("größe", "x", "w:1"), ("b", "", "w:3")]
