"""The merge queue through `sgate serve`, on a real Gitea with branch protection and on the lab.

python -m benchmarks.merge_queue [pair] [queue] [in-turn] [--test-s 0.5]

`pair` queues two pull requests that break only together. `queue` queues ten good ones and a bad one, beside a
flaky test and a bad node, and kills `serve` while it tests and again while it merges. `in-turn` takes the
same eleven without the queue: `/bot run` on each, and a merge if it passes. GPU-seconds are Slurm's own, for
whole allocations, so they include experiments, splits and idle time.
"""

import argparse
import contextlib
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import httpx

from benchmarks.lab_project import fresh_project
from tests.support.bot import Served
from tests.support.forges import git
from tests.support.gitea import Gitea
from tests.support.lab import own_lab

GOOD, BAD_PLACE, TESTS, FLAKE_RATE = 10, 6, 40, 0.2
PIPELINE = """\
name: demo
params: {{MARKS: {marks}}}
env: {{PATH: "{path}", PYTEST_DISABLE_PLUGIN_AUTOLOAD: 1, TEST_S: {test_s}}}
stages:
  build: {{kind: build, run: mkdir out && cp lib.py out/, artifacts: [out/]}}
  unit: {{needs: build, gpus: 1, env: {{PYTHONPATH: out}}, tests: {{pytest: unit}}}}
  comm: {{needs: build, gpus: 1, env: {{PYTHONPATH: out}}, tests: {{pytest: comm}}}}
"""
SLOW_TESTS = f"""\
import os, time, pytest

@pytest.mark.parametrize("case", range({TESTS}))
def test_kernel(case):
    time.sleep(float(os.environ["TEST_S"]))
"""
FLAKY_TEST = f"""\
import os, random

def test_timer():
    with open(os.environ["MARKS"] + "/timer", "a+") as file:
        print(file=file)
        runs = file.tell()
    if runs == 1 or random.Random(runs).random() < {FLAKE_RATE}:
        print("late", file=open(os.environ["MARKS"] + "/flaked", "a"))
        raise TimeoutError("the timer was late")
"""
NODE_TEST = """\
import os

def test_link():
    if os.environ["SGATE_NODE"] == "n1":  # which Slurm hands out first
        raise OSError("wrong checksum")
"""
ADDING_TEST = "import lib\n\ndef test_{0}():\n    assert lib.{1}(2, 2) == 4\n"
TIMEOUT_S = 1800


def project_files(project, test_s, has_faults):
    path = f"{Path(sys.executable).parent}:{os.defpath}"
    files = {
        "sgate.yml": PIPELINE.format(marks=project.marks, path=path, test_s=test_s),
        "lib.py": "add = int.__add__\n",
        "unit/test_add.py": ADDING_TEST.format("add", "add"),
        "unit/test_kernels.py": SLOW_TESTS,
        "comm/test_transfers.py": SLOW_TESTS,
    }
    return files | ({"unit/test_timer.py": FLAKY_TEST, "comm/test_link.py": NODE_TEST} if has_faults else {})


def eleven_changes():
    changes = [
        {f"unit/test_new{n}.py": f"def test_new{n}():\n    assert {n} < {GOOD}\n"} for n in range(GOOD)
    ]
    changes.insert(BAD_PLACE - 1, {"lib.py": "add = int.__sub__\n"})
    return changes


def pair_of_changes():
    renames = {"lib.py": "plus = int.__add__\n", "unit/test_add.py": ADDING_TEST.format("add", "plus")}
    return [renames, {"unit/test_caller.py": ADDING_TEST.format("caller", "add")}]


class Scene:
    """One repository whose `main` requires the gate, with its pull requests and its server."""

    def __init__(self, lab, project, served, changes):
        self.lab, self.project, self.served, self.repo = lab, project, served, served.repo
        self.first, self.heads = self.repo.tip(), {}
        for index, files in enumerate(changes):
            head = self.repo.push("writer", f"change-{index}", files)
            self.heads[self.repo.open_pull("writer", f"change-{index}")] = head
        self.earlier_jobs, self.began, self.kills = set(self._allocations()), time.monotonic(), 0

    def wait(self, condition, gap_s=1):
        while not (found := condition()):
            assert time.monotonic() < self.began + TIMEOUT_S, self.served.log()
            time.sleep(gap_s)
        return found

    def page(self, path):
        return httpx.get(f"{self.served.url}/api/{path}", trust_env=False, timeout=60).json()

    def queue_all(self):
        self.commands = {number: self.repo.comment("writer", number, "/bot merge") for number in self.heads}

    def wait_for_queue(self):
        self.wait(
            lambda: any(len(each["departed"]) == len(self.heads) for each in self.page("queue")["queues"])
        )

    def restart(self):
        self.served.kill()
        self.served.start()
        self.kills += 1

    def report(self, name, **more):
        self.wait(lambda: not self.lab.queue())
        held = [seconds for job, seconds in self._allocations().items() if job not in self.earlier_jobs]
        commits, red = self._main()
        measures = {
            "scenario": name,
            "merged": [number for number in self.heads if self.repo.pull(number)["merged"]],
            "commits_of_main": commits,
            "red_commits_of_main": red,
            "runs": len(self.page("runs")["runs"]),
            "allocations": len(held),
            "gpu_s": sum(held),
            "wall_s": round(time.monotonic() - self.began),
            "kills": self.kills,
            "flaky_failures": len(self.project.mark("flaked")),
            "quarantined": [node["name"] for node in self.page("nodes")["nodes"] if node["quarantined"]],
        }
        print(json.dumps(measures | more), flush=True)
        return measures

    def rejection(self, number):
        return self.served.answer(number, self.commands[number], "**Left")

    def _allocations(self):
        """The GPU-seconds of each job that Slurm has on record."""
        rows = self.lab.run(
            "sacct", "-aXnP", "-S", "now-1days", "-o", "JobID,ElapsedRaw,AllocTRES"
        ).splitlines()
        gpus = ((row.split("|"), re.search(r"gres/gpu=(\d+)", row)) for row in rows)
        return {job: int(seconds) * int(found[1] if found else 0) for (job, seconds, _), found in gpus}

    def _main(self):
        """How many commits `main` has gained, and at how many of them a steady test fails."""
        clone = self.project.root / "clone"
        git(self.project.root, "clone", "-q", f"{self.repo.forge.url}/{self.repo.name}.git", clone)
        commits, red = git(clone, "rev-list", "--first-parent", f"{self.first}..HEAD").split(), 0
        for commit in commits:
            git(clone, "checkout", "-q", commit)
            argv = [sys.executable, "-B", "-m", "pytest", "-q", "unit", "-k", "not kernel and not timer"]
            env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
            red += subprocess.run(argv, cwd=clone, env=env, capture_output=True).returncode != 0
        return len(commits), red


@contextlib.contextmanager
def scene(lab, gitea, changes, test_s, has_faults=True):
    with fresh_project(lab) as project:
        repo = gitea.repository(project_files(project, test_s, has_faults))
        repo.protect(statuses=["sgate/demo"])
        with Served(project, repo, webhook=True) as served:
            yield Scene(lab, project, served, changes)


def pair(lab, gitea, _test_s):
    with scene(lab, gitea, pair_of_changes(), 0, has_faults=False) as it:
        it.queue_all()
        it.wait_for_queue()
        print(rejection := it.rejection(2))
        return it.report("pair", names_the_test="test_caller.py::test_caller" in rejection)


def queue(lab, gitea, test_s):
    with scene(lab, gitea, eleven_changes(), test_s) as it:
        it.queue_all()
        it.wait(lambda: it.project.mark("timer"))
        it.restart()
        it.wait(lambda: it.served.log().count(" is merged") >= 3, gap_s=0.1)
        it.restart()
        it.wait_for_queue()
        print(rejection := it.rejection(BAD_PLACE))
        return it.report("queue", names_the_test="test_add.py::test_add" in rejection)


def in_turn(lab, gitea, test_s):
    """A good one that fails is run again, as its author would. The bad one is run once."""
    with scene(lab, gitea, eleven_changes(), test_s) as it:

        def passes(number):
            command = it.repo.comment("writer", number, "/bot run")
            ended = re.compile(r"\A\*\*\[Run \d+\]\S+ of \S+ (passed|failed|ended)")
            return it.wait(lambda: ended.search("".join(it.served.answers(number, command))))[1] == "passed"

        for number in it.heads:
            if any(passes(number) for _ in range(1 if number == BAD_PLACE else 3)):
                it.repo.merge(number)
        return it.report("in-turn")


def main():
    scenarios = {"pair": pair, "queue": queue, "in-turn": in_turn}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", default=list(scenarios))
    parser.add_argument("--test-s", type=float, default=0.5, help=f"of each of a job's {TESTS} slow tests")
    options = parser.parse_args()
    with own_lab() as lab, Gitea() as gitea:
        found = {name: scenarios[name](lab, gitea, options.test_s) for name in options.scenarios}
    if {"queue", "in-turn"} <= found.keys():
        print(f"GPU-seconds, queue to in turn: {found['queue']['gpu_s'] / found['in-turn']['gpu_s']:.2f}")


if __name__ == "__main__":
    main()
