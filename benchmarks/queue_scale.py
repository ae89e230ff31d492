"""CPU time to queue, record and merge ever more tests, and to run as many real gtest tests with `sgate run`.

python -m benchmarks.queue_scale
"""

import random
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.lab_project import fresh_project
from sgate.protocol.junit import write_junit
from sgate.protocol.testing.merge import merge
from sgate.protocol.testing.queue import BatchPlan, Queue
from sgate.protocol.testing.records import TestResult, TestStatus
from sgate.runner.testing.sharding.batches import make_batches
from sgate.runner.testing.suite import CollectedTest
from tests.support.lab import own_lab

SIZES = (10_000, 30_000, 100_000)
SHARDS = 4
SUITE = """
#include <gtest/gtest.h>
class Many : public testing::TestWithParam<int> {};
TEST_P(Many, Passes) {}
INSTANTIATE_TEST_SUITE_P(All, Many, testing::Range(0, atoi(getenv("SIZE"))));
"""


def queue_and_merge_s(size, job):
    rng = random.Random(size)
    cases = [CollectedTest(f"tests/test_{n // 100}.py::test_case[{n}]", f"{n // 100}") for n in range(size)]
    durations_s = {case.test: rng.lognormvariate(0, 1) for case in cases}
    start, queue = time.process_time(), Queue(job)
    plan = queue.publish(BatchPlan(make_batches(cases, durations_s, SHARDS)), 1)
    for turn in range(len(plan.batches)):
        attempt = turn % SHARDS + 1
        queue.journal(attempt).append(
            TestResult(test, TestStatus.PASSED) for test in queue.take(plan, attempt)
        )
    merged = merge(job)
    write_junit(job, merged)
    assert merged.passed and len(merged.outcomes) == size
    return time.process_time() - start


def whole_run_s(size, lab, binary):
    with fresh_project(lab) as project:
        project.env["SIZE"] = str(size)
        project.pipeline(f"stages:\n  unit: {{tests: {{gtest: {binary}, shards: {SHARDS}}}}}")
        start = time.monotonic()
        assert project.run().job("unit")["tests"]["passed"] == size
        return time.monotonic() - start


def main():
    with tempfile.TemporaryDirectory() as scratch, own_lab() as lab:
        binary = Path(scratch, "many")
        compiler = ["g++", "-x", "c++", "-", "-o", binary, "-lgtest_main", "-lgtest", "-pthread"]
        subprocess.run(compiler, input=SUITE, text=True, check=True)
        for size in SIZES:
            own_s, whole_s = queue_and_merge_s(size, Path(scratch, str(size))), whole_run_s(size, lab, binary)
            each = f"{own_s / size * 1e6:.0f} us a test"
            print(
                f"{size:7} tests: queue and merge {own_s:.2f} s of CPU ({each}); sgate run {whole_s:.1f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
