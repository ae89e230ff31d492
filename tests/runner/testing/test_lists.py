import pytest

from sgate.runner.testing.lists import ListEntry, parse_list
from sgate.runner.testing.suite import NameIndex
from sgate.runner.testing.waives import parse_waives, with_base

PYTEST = [
    "s/test_a.py::Ring::test_sum[fp16]",
    "s/test_a.py::Ring::test_sum[a/b]",
    "s/test_a.py::test_sum_all",
]
OTHERS = ["rc/put.big/0", "rc/put.big/1", "rc/put_all.big/0", "io", "io.slow"]


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("s/", PYTEST),
        ("./s/test_a.py", PYTEST),
        ("s/test_a.py::Ring", PYTEST[:2]),
        ("s/test_a.py::Ring::test_sum", PYTEST[:2]),
        ("s/test_a.py::Ring::test_sum[fp16]", PYTEST[:1]),
        ("s/test_a.py::test_sum", []),
        ("s/test_a", []),
        ("rc/put", OTHERS[:2]),
        ("rc/put.big", OTHERS[:2]),
        ("*.big/0", [OTHERS[0], OTHERS[2]]),
        ("io", ["io"]),
    ],
)
def test_a_name_matches_whole_parts_only(name, found):
    assert NameIndex(PYTEST + OTHERS).find(name) == found


def test_a_list_entry_may_have_options_in_any_order():
    text = "\ufeff# all\r\na[x #1] TIMEOUT (20) ISOLATION # why\r\n\nb ISOLATION, TIMEOUT(0.5)\nc d"
    assert parse_list(text, "l") == [
        ListEntry("a[x #1]", "l:2", 1200, True),
        ListEntry("b", "l:4", 30, True),
        ListEntry("c d", "l:5"),
    ]


def test_a_waive_may_have_a_gpu_type_and_any_reason():
    text = "full:DGX_H100/s/t.py::f[a b] SKIP (https://example.org/1#c (old)) # note\ns/u.py SKIP\n"
    assert [(each.gpu_type, each.name, each.reason) for each in parse_waives(text, "w")] == [
        ("dgx_h100", "s/t.py::f[a b]", "https://example.org/1#c (old)"),
        (None, "s/u.py", ""),
    ]


def test_the_change_and_the_base_branch_both_add_and_remove_waives():
    at_merge_base, own, at_tip = (
        parse_waives(text.replace(" ", " SKIP\n"), "w")
        for text in ("kept we_fixed they_fixed ", "kept they_fixed we_added ", "kept we_fixed they_added ")
    )
    assert [each.name for each in with_base(own, at_tip, at_merge_base)] == ["kept", "we_added", "they_added"]


@pytest.mark.parametrize("name", ["t.py::f", "t.py::f[a #1]", "t.py::f[:)]", "odd (name)#1"])
def test_a_comment_may_hold_brackets(name):
    assert parse_list(f"{name}  # see bug (12) [old]", "l") == [ListEntry(name, "l:1")]
