"""pytest-cov and pytest-rerunfailures, with and without xdist's workers."""

import pytest

from tests.runner.testing.jobs import Job

pytestmark = pytest.mark.slow

PRODUCT = "def a():\n    pass\ndef b():\n    pass\ndef unused():\n    pass"  # 83% with both tests, else 67%
TESTS = "import product\ndef test_a(): product.a()\ndef test_b(): product.b()"


@pytest.mark.parametrize(
    ("workers", "isolation", "threshold", "passes"),
    [(2, "", 80, True), (2, "", 90, False), (2, "ISOLATION", 80, True), (0, "ISOLATION", 90, False)],
)
def test_a_coverage_threshold_is_for_all_workers_and_processes_together(
    attempts, workers, isolation, threshold, passes
):
    files = {"product.py": PRODUCT, "test_a.py": TESTS, "list": f"test_a.py {isolation}"}
    files[".coveragerc"] = f"[report]\nfail_under = {threshold}"
    args = f"-p xdist.plugin -p pytest_cov.plugin --cov product -n {workers}"
    job = Job(attempts, files, tests={"args": args, "list_file": "list", "shards": 2})
    attempt = job.make().start().finish()
    assert job.statuses() == {"test_a": "passed", "test_b": "passed"}
    assert (job.merged().passed, "total of 83 is less" in attempt.log) == (passes, not passes)


def test_in_a_worker_the_last_try_counts_and_a_crash_is_not_tried_again(attempts):
    tests = """
    import os
    tries = []
    def test_second_try():
        tries.append(1)
        assert len(tries) == 2
    def test_always(): assert False
    def test_crash(): os._exit(0)
    """
    args = "-p xdist.plugin -p pytest_rerunfailures --reruns 1 -n 2"
    job = Job(attempts, {"test_a.py": tests}, tests={"args": args})
    assert job.run().tests.fault is None
    assert job.statuses() == {"test_second_try": "passed", "test_always": "test", "test_crash": "crash"}
