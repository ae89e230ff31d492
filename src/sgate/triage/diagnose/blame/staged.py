"""Was it real? Rules out an error of the cluster that a test made up, to see how the code takes it.

>       raise OSError(errno.ENOSPC, "No space left on device", path)
E       OSError: [Errno 28] No space left on device: '/tmp/out'      <- the code's fault: it did not cope
tests/test_store.py:9: OSError
"""

from __future__ import annotations

from sgate.host.scan.patterns import any_of, compiled
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.matches import Match

_REACH = 4
_MOCK = any_of(
    r"unittest/mock\.py|\b_execute_mock_call\b|\braise effect$|/pyfakefs/",
    r"\borg\.mockito\.|\.mock(?:RejectedValue|Implementation)",
)
_THROWN_BY_A_TEST_CLASS = compiled(r"\s+at [\w.]+Test[$.]")
_RAISES_A_LITERAL = compiled(r">\s+raise [^\"']*[\"']([^\"']{12,})[\"']")
_IN_A_TEST_FILE = compiled(r"\S*(?:\btest_\w+|_test|conftest)\.py:\d+: ")


def is_staged(case: Case, error: Match) -> bool:
    """Whether a mock or the test itself raised the cluster's error. The run's summary may repeat it."""
    if not (error.category.blames_cluster and case.tests.outcomes[error.index]):
        return False
    if not error.signature.built_in:  # a project knows what its own tests raise
        return False
    same = (found for found in case.matches if found.signature is error.signature)
    first = next(found for found in same if case.tests.outcomes[found.index])
    log, around = case.log, range(first.index - _REACH, first.index + _REACH)
    if log.holding(_MOCK, around) or log.starting(_THROWN_BY_A_TEST_CLASS, around[_REACH + 1 : _REACH + 2]):
        return True
    said = first.regex_match[0]
    literals = (found[1] for _, found in log.starting(_RAISES_A_LITERAL, around))
    is_spelt_out = any(said in literal or literal in said for literal in literals)
    return is_spelt_out and bool(log.starting(_IN_A_TEST_FILE, around))
