import pytest

SUITE = """
import pytest
@pytest.mark.skipif(True, reason="no GPU")
def test_a(): pass
def test_b(): pytest.skip("no GPU")
def test_c(): pass
"""


@pytest.mark.parametrize(
    ("waived", "summary"),
    [
        ("test_a.py::test_c", 'No test passed: 2 skipped and 1 waived, with the reason "Skipped: no GPU".'),
        ("test_a.py", 'No test passed: 3 waived, with the reason "slow".'),
    ],
)
def test_a_job_in_which_no_test_passed_fails_and_says_why(on_local, waived, summary):
    on_local.provide_pytest()
    on_local.write("test_a.py", SUITE)
    on_local.write("waives.txt", f"{waived} SKIP (slow)")
    on_local.pipeline("stages:\n  unit: {tests: {pytest: -q, waives: waives.txt}}")
    job = on_local.run(expect=1).job("unit")
    assert (job["state"], job["verdict"]["summary"]) == ("failed", summary)
