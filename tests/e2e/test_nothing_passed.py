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


def test_an_automake_hook_counts_only_as_the_tests_that_it_reports(on_local):
    rules = "all:\ncheck: check-am\ncheck-am:\n\t$(MAKE) check-local\ncheck-local:\n\t@cat $(SAYS)\n"
    on_local.write("Makefile", rules)
    on_local.write("lint", "No findings.\n")
    on_local.write("summary", "====\n# TOTAL: 6\n# PASS:  3\n# SKIP:  2\n# XFAIL: 1\n")
    stages = (f"  {name}: {{tests: {{automake: . SAYS={name}}}}}\n" for name in ("lint", "summary"))
    on_local.pipeline("stages:\n" + "".join(stages))
    run = on_local.run()
    lint, summary = run.job("lint"), run.job("summary")
    assert (summary["tests"]["passed"], summary["tests"]["skipped"], summary["warnings"]) == (4, 2, [])
    assert lint["tests"]["passed"] == 0
    assert lint["warnings"] == ["check-local passed, but nothing reported a test."]
