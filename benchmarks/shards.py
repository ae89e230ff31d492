"""Four elastic shards beside pytest-split, on the lab: on time, with one node late, with one never free.

Then `-n 4` under sgate, in one shard and in two, beside plain pytest-xdist with as many workers.

python -m benchmarks.shards [split|xdist]
"""

import json
import os
import random
import subprocess
import sys
import time

from benchmarks.lab_project import fresh_project, install
from tests.support.lab import own_lab
from tests.support.tools import wait_for

SHARDS, FILES, TESTS_A_FILE, IDEAL_S, LATE_S = 4, 20, 20, 30, 15
WORKERS = 4
SUITE = """
import os, time, pytest
SECONDS = {seconds}

@pytest.mark.parametrize("n", range(len(SECONDS)))
def test_sleep(n):
    start = time.time()
    time.sleep(SECONDS[n])
    with open(os.environ["MARKS"] + "/spans", "a") as file:
        print(start, time.time(), file=file)
"""


def write_suite(project):
    """Returns the tests' durations."""
    rng = random.Random(1)
    weights = [[rng.lognormvariate(0, 1) for _ in range(TESTS_A_FILE)] for _ in range(FILES)]
    scale = IDEAL_S * SHARDS / sum(map(sum, weights))
    durations = {}
    for file, own in enumerate(weights):
        seconds = [weight * scale for weight in own]
        project.write(f"test_{file}.py", SUITE.format(seconds=seconds))
        durations |= {f"test_{file}.py::test_sleep[{n}]": each for n, each in enumerate(seconds)}
    return durations


def write_project(project):
    project.write(".test_durations", json.dumps(write_suite(project)))
    tests = f"{{pytest: -q, shards: {SHARDS}, durations: .test_durations}}"
    project.pipeline(f"stages:\n  unit: {{cpus: 8, tests: {tests}}}")


def with_sgate(project):
    project.run()


def with_pytest_split(project):
    """Its better algorithm, one sbatch job a group."""
    plugin = project.marks / "plugin"
    variables = {"MARKS": str(project.marks), "PYTHONPATH": str(plugin)}
    for group in range(1, SHARDS + 1):
        split = f"--splits {SHARDS} --group {group} --splitting-algorithm least_duration"
        command = [
            "sbatch",
            "-Q",
            "-c8",
            "-o",
            os.devnull,
            "--wrap",
            f"pytest -q -p pytest_split.plugin {split}",
        ]
        subprocess.run(command, cwd=project.root, env=os.environ | project.env | variables, check=True)
    wait_for(lambda: time.sleep(0.25) or not project.lab.queue(), 4 * IDEAL_S)


def measure(lab, tool, blocked_s):
    """From the first test's start to the last one's end, and the whole command."""
    with fresh_project(lab) as project:
        write_project(project)
        install(project.marks / "plugin", "pytest-split")
        if blocked_s:
            # The node comes free this long after the tests begin, whichever tool runs them.
            wait = f"until [ -e {project.marks}/spans ]; do sleep 0.1; done; sleep {blocked_s}"
            lab.run("sbatch", "-w", "n4", "--exclusive", "-o", os.devnull, "--wrap", wait)
        return timed(project, tool)


def timed(project, tool):
    start = time.monotonic()
    tool(project)
    whole_s = time.monotonic() - start
    starts, ends = zip(*(map(float, line.split()) for line in project.mark("spans")), strict=True)
    assert len(starts) == FILES * TESTS_A_FILE
    return max(ends) - min(starts), whole_s


def beside_xdist(lab):
    """With no durations known, as xdist has none."""
    args = "-q -p xdist.plugin -n"
    for shards in (1, 2):
        workers = WORKERS * shards

        def with_xdist(project, workers=workers):
            command = ["sbatch", "-Q", f"-c{workers}", "-o", os.devnull, "--wrap", f"pytest {args} {workers}"]
            variables = os.environ | project.env | {"MARKS": str(project.marks)}
            subprocess.run(command, cwd=project.root, env=variables, check=True)
            wait_for(lambda: time.sleep(0.25) or not lab.queue(), 4 * IDEAL_S)

        times = []
        for tool in (with_sgate, with_xdist):
            with fresh_project(lab) as project:
                write_suite(project)
                tests = f"{{pytest: {args} {WORKERS}, shards: {shards}}}"
                project.pipeline(f"stages:\n  unit: {{cpus: {WORKERS}, tests: {tests}}}")
                times.append(timed(project, tool))
        for what, own_s, plain_s in zip(("tests", "in all"), *times, strict=True):
            ratio = f"{own_s:.1f} s = {own_s / plain_s:.2f} x plain xdist's {plain_s:.1f} s"
            print(f"{shards} x {WORKERS} workers  {what:6} {ratio}", flush=True)


def beside_pytest_split(lab):
    scenes = [
        ("all on time", 0, IDEAL_S, [with_sgate, with_pytest_split]),
        (f"one {LATE_S} s late", LATE_S, IDEAL_S + LATE_S / SHARDS, [with_sgate, with_pytest_split]),
        ("one stuck", 1000, IDEAL_S * SHARDS / (SHARDS - 1), [with_sgate]),  # pytest-split would never end
    ]
    for name, blocked_s, ideal_s, tools in scenes:
        for tool in tools:
            tests_s, whole_s = measure(lab, tool, blocked_s)
            ratio = f"{tests_s / ideal_s:.2f} x the ideal {ideal_s:.1f} s"
            print(
                f"{name:15} {tool.__name__:18} tests {tests_s:.1f} s = {ratio}; in all {whole_s:.1f} s",
                flush=True,
            )


def main():
    comparisons = {"split": beside_pytest_split, "xdist": beside_xdist}
    with own_lab() as lab:
        for name in sys.argv[1:] or comparisons:
            comparisons[name](lab)


if __name__ == "__main__":
    main()
