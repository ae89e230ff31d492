import pytest

MESON = """
    1/3 old           FAIL            0.01s   exit status 1
    >>> MALLOC_PERTURB_=156 t/old.sh
    Assertion failed: pool leaks 3 blocks
    2/3 unit/ring sum FAIL            0.02s   exit status 1
    >>> MALLOC_PERTURB_=143 t/ring.sh
    error: sum is 5, expected 4
    3/3 pool          OK              0.01s
    """
AUTOMAKE = """
    --- output of old ---
    Assertion failed: pool leaks 3 blocks
    --- end of old: FAIL ---
    --- output of unit/ring sum ---
    error: sum is 5, expected 4
    --- end of unit/ring sum: FAIL ---
    --- output of pool ---
    Segmentation fault, as this test wants
    --- end of pool: PASS ---
    """


@pytest.mark.parametrize("log", [MESON, AUTOMAKE], ids=["meson", "automake"])
def test_a_verdict_on_one_test_cites_only_its_output(triage, log):
    verdict = triage(log, failed_tests=("old", "unit/ring sum"), only_test="unit/ring sum")
    cited = "\n".join(each.text for each in verdict.evidence)
    assert "sum is 5" in cited
    assert "leaks" not in cited
    assert "Segmentation" not in cited


def test_a_line_of_meson_s_summary_is_no_cause(triage):
    log = """
        1/1 ring     FAIL            0.04s   exit status 1

        Ok:                 0
        Expected Fail:      0
        Fail:               1
        Unexpected Pass:    0
        Timeout:            0
        """
    assert "ring FAIL" in triage(log, failed_tests=("ring",)).summary
