import pytest

from sgate.bot.followups.issues import matching
from sgate.model.forge import Issue
from sgate.model.verdict import Category, Confidence, Evidence, Verdict

PYTEST = "tests/test_ring.py::TestRing::test_sum[fp16]"
GTEST = "rc/test_tag.send_recv/3"
ECC = "[rank3]: RuntimeError: CUDA error: uncorrectable ECC error encountered"
OVERRUN = "E   RuntimeError: slot 17 of queue 0x7f3a10 overran in /tmp/build/ring.c"


def is_linked(text, tests=(), line="", fingerprint="9f2c"):
    evidence = (Evidence(1, line),) if line else ()
    verdict = Verdict(
        Category.CODE, "", Confidence.HIGH, "", evidence, fingerprint=fingerprint, failed_tests=tests
    )
    in_title, in_body = Issue(1, text), Issue(2, "Broken", f"Since Monday:\n{text}\n")
    found = matching([in_title, Issue(3, "Unrelated"), in_body], verdict)
    assert found in ([], [in_title, in_body])
    return bool(found)


@pytest.mark.parametrize(
    ("test", "text", "linked"),
    [
        (PYTEST, f"`{PYTEST}` is flaky", True),
        (PYTEST, "test_sum fails on H100", True),
        (PYTEST, "test_ring.py::TestRing::test_sum[bf16]", True),
        (PYTEST, "test_summary fails", False),
        (PYTEST, "test_sum.py is slow", False),
        (PYTEST, "tests/test_tree.py::test_sum fails", False),
        (PYTEST, "Split tests/test_ring.py", False),
        (GTEST, "dc/test_tag.send_recv/0 hangs.", True),
        (GTEST, "test_tag.send_recv_big hangs", False),
        ("memory", "Out of memory in the docs build", False),
        ("ring-stress", "ctest: ring-stress times out", True),
        ("ring-stress", "ctest: ring-stress-long times out", False),
    ],
)
def test_by_test(test, text, linked):
    assert is_linked(text, (test,)) == linked


@pytest.mark.parametrize(
    ("line", "text", "linked"),
    [
        (ECC, "gpu-7: Uncorrectable ECC error encountered again", True),
        (ECC, "CUDA error: out of memory", False),
        (OVERRUN, "slot 3 of queue 0x5500aa overran in /work/ring.c", True),
        (OVERRUN, "slot 3 of queue 0x5500aa overran in /work/tree.c", False),
        ("E   assert 3 == 4", "E   assert 3 == 4", False),
        ("a.c:1:1: fatal error: ucp.h: No such file or directory", "ls: x: No such file or directory", False),
        ("a.c:1:1: fatal error: ucp.h: No such file or directory", "ucp.h: No such file or directory", True),
    ],
)
def test_by_message(line, text, linked):
    assert is_linked(text, line=line) == linked


def test_a_vague_failure_is_linked_to_nothing():
    assert not is_linked(ECC, line=ECC, fingerprint="generic-9f2c")
