"""The words by which failures are compared."""

import pytest

from sgate.runner.testing.failure_text import gist
from tests.runner.testing.jobs import Job


@pytest.mark.parametrize(
    "trailer", ["", "\nmake[1]: *** [Makefile:2: check] Error 1\nmake: Leaving", "\nninja: build stopped"]
)
def test_a_commands_last_words_count_under_a_build_tool(trailer):
    assert gist(f"starting\nno license server{trailer}").startswith("no license server")


def test_a_message_counts_beyond_its_first_line_and_pytests_account_of_it_does_not(attempts):
    tests = r"""
    import uuid
    def test_numpy(): raise AssertionError("\nNot equal to tolerance\n\nnan location mismatch:\n ACTUAL: 1")
    def test_plain(): assert not len(uuid.uuid4().hex[:8])
    """
    job = Job(attempts, {"test_a.py": tests}, tests={})
    job.run()
    assert {name: each.signature for name, each in job.outcomes().items()} == {
        "test_numpy": "AssertionError: Not equal to tolerance nan location mismatch:",
        "test_plain": "AssertionError: assert not 8",
    }
