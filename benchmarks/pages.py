"""How long each page takes with 10,000 runs, a million test results and a log of 1 GB.

python -m benchmarks.pages [--runs N] [--ssh]    # --ssh reads the log through the lab's login node
"""

import argparse
import contextlib
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.busy_site import EVERY_RUN, WIDE_JOBS, add_long_log, add_wide_run, fill
from sgate.model.site import ClusterSettings
from sgate.report.links import PageLinks
from sgate.store.home import Home
from sgate.store.store import Store
from tests.support.lab import own_lab
from tests.support.pages import serving
from tests.support.project import Project

REPEATS = 5


def pages(store, wide, long, lines):
    failed = store.tests.flaky(1)[0]
    log = f"/runs/{long}/jobs/soak/attempts/1/log"
    daily = PageLinks().test(EVERY_RUN, "gtest-rc", pipeline=failed["pipeline"])
    return {
        "runs": "/runs",
        "runs, the oldest": "/runs?before=60",
        "runs of a pull request": "/runs?pr=12",
        "runs of a branch, failed": "/runs?branch=main&state=failed",
        "runs, no match": "/runs?repo=none/such",
        "runs with a fingerprint": "/runs?fingerprint=ecc",
        "a run": f"/runs/{failed['last_run']}",
        f"a run of {WIDE_JOBS} jobs": f"/runs/{wide}",
        "a job": f"/runs/{failed['last_run']}/jobs/{failed['jobs'][0]}",
        "experiments": "/experiments",
        "tests, 500 of each": "/tests?limit=500",
        "tests, a search": "/tests?q=CASE_7&limit=500",
        "tests, no match": "/tests?q=no+such+test",
        "a flaky test": PageLinks().test(failed["test"], failed["jobs"][0], failed["last_run"]),
        "a test of every run": daily,
        "a test of every run, the oldest": f"{daily}&before=60",
        "failures of a year": "/failures?days=365",
        "nodes": "/nodes",
        "GPU hours of a year": "/usage?days=365",
        "GPU hours, 500 runs of a year": "/usage?days=365&limit=500",
        "GPU hours of a job's year": "/usage?days=365&job=gtest-rc",
        "GPU hours of a run": f"/usage?run={wide}",
        "1 GB log, at the evidence": log,
        "1 GB log, in the middle": f"{log}?line={lines // 2}",
        "1 GB log, its end": f"{log}?end=1",
        "1 GB log, a common word": f"{log}?q=rank+3",
        "1 GB log, a part of a search": f"{log}?q=no+such+words",
    }


def timed(client, path):
    start = time.perf_counter()
    answer = client.get(path).raise_for_status()
    return time.perf_counter() - start, answer


def measure(client, paths):
    print(f"{'ms':32}{'first':>7}{'median':>7}{'JSON first':>12}{'median':>7}")
    slowest = 0
    for name, path in paths.items():
        forms = [path] if path == "/metrics" else [path, f"/api{path}"]
        times = [[1000 * timed(client, form)[0] for _ in range(REPEATS)] for form in forms]
        slowest = max(slowest, *map(max, times))
        print(f"{name:32}" + "     ".join(f"{each[0]:7.0f}{statistics.median(each):7.0f}" for each in times))
    print(f"The slowest of all answers took {slowest:.0f} ms.")


def search_all(client, log):
    first, parts, start = 1, 0, time.perf_counter()
    while first:
        found = timed(client, f"/api{log}?q=segmentation&from={first}")[1].json()
        first, parts = found["next_from"], parts + 1
    print(f"Searching the whole log took {time.perf_counter() - start:.1f} s, in {parts} parts.")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--ssh", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        project = Project(Path(scratch), "local")
        project.env["SGATE_HOME"] = f"{scratch}/home"
        store = Store(Home(Path(scratch, "home")))
        cluster = ClusterSettings("far", "local")
        if options.ssh:
            config = str(stack.enter_context(own_lab()).ssh_config)
            cluster = ClusterSettings("far", "local", ssh=("lab-login",), ssh_config=config)
        fill(store, options.runs)
        wide, (long, lines) = add_wide_run(store), add_long_log(store, cluster)
        for table in ("runs", "jobs", "attempts", "test_results"):
            print(f"{store.database.execute(f'SELECT count(*) FROM {table}')[0][0]:>12,} {table}")
        print(f"{lines:>12,} lines of log")
        with serving(project) as client:
            paths = pages(store, wide, long, lines) | {"metrics": "/metrics"}
            measure(client, paths)
            search_all(client, paths["1 GB log, at the evidence"])


if __name__ == "__main__":
    main()
