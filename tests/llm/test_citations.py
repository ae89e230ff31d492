from concurrent.futures import ThreadPoolExecutor

import pytest

from sgate.llm.citations import DROPPED
from sgate.model.verdict import Evidence
from sgate.store.home import Home

pytestmark = pytest.mark.slow

SAID_AND_SHOWN = {
    "See line 112.": "See log line 112.",
    "See log line 112.": "See log line 112.",
    "See lines 112, 113 and 115.": "See log line 112, X and log line 115.",
    "See line 30.": "See src/ring.c:30.",
    "See L9999 or log:77.": "See X or X.",
    "In `ring.c:30:1` and src/ring.c:61.": "In `src/ring.c:30` and X.",
    "In /ci/src/ring.c:30, not lib/ring.c:30.": "In /ci/src/ring.c:30, not X.",
    "On line 99 of `src/ring.c`, or `ring.c` at line 99.": "On X, or `X`.",
    "In ring.c (line 99), ring.c#L99 or ring.c(99).": "In X, X or X.",
    "In README.md, pool.py or ../outside.c.": "In README.md, X or X.",
    "Since commit 1234567, or deadbeef, or 12ab34cd.": "Since commit X, or X, or X.",
    'The log says "the disk is on fire".': 'The log says "X".',
    'The log says "error: unknown type name".': 'The log says "error: unknown type name".',
    "4096 bytes at 0xdeadbeef, i.e. read/write.": "4096 bytes at 0xdeadbeef, i.e. read/write.",
}


def test_citations_in_prose_are_checked(model, explain, checkout):
    for said, shown in SAID_AND_SHOWN.items():
        model.says({"cause": said, "fix": said})
        found = explain(checkout, fingerprint=said)
        assert found.cause.replace(DROPPED, "X") == shown
        assert found.fix == found.cause


def test_citations_in_fields_are_checked(model, explain, checkout, verdict):
    checkout.git("switch", "-c", "other")
    foreign = checkout.commit({"README.md": "Another.\n"})
    checkout.git("switch", "change")
    model.says(
        {
            "cause": "A typo.",
            "evidence": ["112", 113, {"line": 115, "text": "The disk is on fire"}, "So is the node"],
            "files": ["src/ring.c:30", {"path": "src/ring.c", "line": 61}, "src/pool.c", ".git/config"],
            "commits": [checkout.head[:8], foreign, "main", "--all"],
        }
    )
    found = explain(checkout)
    assert found.evidence == verdict.evidence[:1]
    assert (found.files, found.commits, found.dropped) == (("src/ring.c:30",), (checkout.head[:8],), 9)


def test_without_a_checkout_only_what_the_log_names_is_real(model, explain):
    model.says("In src/ring.c:30, not src/ring.c:3, since commit 1234abcd.")
    assert explain().cause == f"In src/ring.c:30, not {DROPPED}, since commit {DROPPED}."


def test_a_kept_answer_is_checked_anew_for_each_failure(model, explain, checkout, verdict):
    short = checkout.head[:8]
    model.says(f"Line 112 and line 115 blame src/ring.c:30 of {short}.")
    first = explain(checkout)
    assert first.cause == f"log line 112 and log line 115 blame src/ring.c:30 of {short}."
    assert explain(checkout) == first
    assert not first.reused

    checkout.git("reset", "--hard", "main")
    checkout.commit({"src/ring.c": "int other;\n" * 40})
    later = explain(checkout, evidence=(Evidence(7, verdict.evidence[0].text), Evidence(115, "Bye")))
    assert later.cause == f"log line 7 and {DROPPED} blame {DROPPED} of {DROPPED}."
    assert [each.line for each in later.evidence] == [7]
    assert later.reused
    assert len(model.requests) == 1


def test_threads_share_one_call(model, explain):
    model.stalls()
    with ThreadPoolExecutor() as pool:
        asked = [pool.submit(explain) for _ in range(4)]
        model.released.set()
    assert len({each.result() for each in asked}) == len(model.requests) == 1


def test_a_generic_fingerprint_does_not_join_unrelated_failures(model, explain):
    for text in ("no ring", "no pool", "no ring"):
        explain(fingerprint="generic-1", evidence=(Evidence(1, text),))
    assert len(model.requests) == 2


def test_a_damaged_cache_costs_only_a_call(model, explain):
    first = explain()
    for path in (Home.find().cache / "model").iterdir():
        path.write_text('{"answer": [')
    assert explain() == first
    assert len(model.requests) == 2
