"""Runs a case through `sgate run`, on the Slurm lab."""

import json
from datetime import datetime
from pathlib import Path

from benchmarks.faults.cases import SHARDS, TEST_S, TESTS, TESTS_A_FILE
from benchmarks.faults.score import Seen
from benchmarks.lab_project import fresh_project

PIPELINE = """
stages:
  build:
    run: mkdir out; cp subject.py behaviour.py out/
    artifacts: [out/]
  unit:
    needs: build
    cpus: 5  # a node to each shard
    env: {{PYTHONPATH: out}}
    tests: {{pytest: -q tests, shards: {shards}}}
    experiments: {experiments}
"""


def measure(lab, case):
    with fresh_project(lab) as project:
        project.patience_s = None  # the job's time bounds its experiments
        _write_project(project, case)
        job = project.run("--base", "main", expect=None).job("unit")
        reruns, shown = len(project.mark("runs")) - TESTS, bool(project.mark("shown"))
        project.pipeline(PIPELINE.format(shards=SHARDS, experiments="false"))
        project.env["SGATE_HOME"] += "-retry"  # no quarantine, no reuse
        retry_passed = project.run(expect=None)["state"] == "passed"
    trials = [each for each in job["attempts"] if each["purpose"] == "experiment" and each["started"]]
    verdict = job["verdict"] or {"category": "none", "summary": ""}
    held_s = sum(_moment(each["ended"]) - _moment(each["started"]) for each in trials)
    return Seen(
        case,
        verdict["category"],
        verdict["summary"],
        green=job["state"] == "passed",
        shown=shown,
        retry_passed=retry_passed,
        reruns=reruns,
        experiments=len(trials),
        held_s=held_s,
    )


def _write_project(project, case):
    project.pipeline(PIPELINE.format(shards=SHARDS, experiments="true"))
    for name in ("subject.py", "behaviour.py"):
        project.write(name, Path(__file__).with_name(name).read_text())
    _write_source(project, case, base=True)
    project.commit("base")
    project.git("switch", "-q", "-c", "change")
    _write_source(project, case, base=False)
    project.commit()


def _write_source(project, case, base):
    project.write("faults.json", json.dumps({"faults": case.faults, "base": base, "test_s": TEST_S}))
    for first in range(0, TESTS, TESTS_A_FILE):
        numbers = (n for n in range(first, first + TESTS_A_FILE) if not (base and n in case.new_tests))
        tests = "".join(f"def test_{number}():\n    check({number})\n" for number in numbers)
        project.write(
            f"tests/test_{first:03}.py", f"'PYTEST_DONT_REWRITE'\nfrom subject import check\n{tests}"
        )


def _moment(text):
    return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()
