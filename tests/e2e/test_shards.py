from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.tools import wait_for

# Each test waits while $MARKS/hold-N exists, so that a scenario can catch a shard at work.
SUITE = """
import os, pathlib, time, pytest
MARKS = pathlib.Path(os.environ["MARKS"])

@pytest.mark.parametrize("n", range(24))
def test_each(n):
    with open(MARKS / f"test-{n}", "a") as file:
        print(os.environ["SGATE_NODE"], file=file)
    while (MARKS / f"hold-{n}").exists():
        time.sleep(0.05)
    assert not (MARKS / f"fail-{n}").exists()
"""


def prepare(project, tests="", stage=""):
    project.provide_pytest()
    project.write("test_a.py", SUITE)
    project.pipeline(f"stages:\n  unit: {{tests: {{pytest: -q, {tests}}}, {stage}}}")


def runs_of_each(project):
    return [len(project.mark(f"test-{n}")) for n in range(24)]


def test_shards_run_each_test_once_and_merge_their_results(anywhere):
    prepare(anywhere, "shards: 2, waives: waives.txt")
    anywhere.write("waives.txt", "test_a.py::test_each[23] SKIP (slow)\ntest_gone.py SKIP\n")
    done = anywhere.sgate("run")
    assert "test_gone.py matches no test" in done.stdout + done.stderr
    tests = anywhere.status().job("unit")["tests"]
    assert (tests["passed"], tests["failed"], tests["waived"]) == (23, [], ["test_a.py::test_each[23]"])
    assert runs_of_each(anywhere) == [1] * 23 + [0]
    (junit,) = Path(anywhere.workdir).glob("runs/*/unit/junit.xml")
    assert len(ElementTree.parse(junit).findall(".//testcase")) == 24


def test_the_job_ends_without_a_shard_that_is_stuck_in_the_queue(on_slurm):
    prepare(on_slurm, "shards: 4", "cpus: 8")
    blocker = on_slurm.lab.run("sbatch", "--parsable", "-w", "n4", "--exclusive", "--wrap", "sleep 600")
    job = on_slurm.run().job("unit")
    assert job["tests"]["passed"] == 24
    assert "cancelled" in [attempt["state"] for attempt in job["attempts"]]
    assert job["verdict"] is None
    assert on_slurm.lab.queue() == [blocker]


@pytest.mark.parametrize("shards", [1, 2])
def test_a_node_that_fails_midway_loses_no_pass(on_slurm, shards):
    prepare(on_slurm, f"shards: {shards}", "cpus: 8")
    # A short suite would start over.
    on_slurm.write("conftest.py", "def pytest_runtest_logreport(report): report.duration = 1")
    (on_slurm.marks / "hold-3").touch()
    run = on_slurm.start("run", "--json")
    (node,) = on_slurm.wait_for_mark("test-3")
    wait_for(
        lambda: any(
            "test_each[2]" in each.read_text() for each in on_slurm.workdir.glob("runs/*/*/tests/journals/*")
        )
    )
    on_slurm.lab.run("scontrol", "update", f"nodename={node}", "state=down", "reason=test")
    on_slurm.wait_for_mark("test-3", lines=2)
    (on_slurm.marks / "hold-3").unlink()
    job = on_slurm.result(run).job("unit")
    assert (job["tests"]["passed"], job["verdict"]["category"]) == (24, "node")
    assert runs_of_each(on_slurm) == [1, 1, 1, 2] + [1] * 20


def test_the_base_branchs_newest_waives_count(on_local):
    prepare(on_local, "waives: waives.txt")
    on_local.write("waives.txt", "test_a.py::test_each[0] SKIP\n")
    on_local.commit()
    on_local.git("branch", "change")
    on_local.write("waives.txt", "test_a.py::test_each[0] SKIP\ntest_a.py::test_each[1] SKIP\n")
    on_local.commit()
    on_local.git("switch", "-q", "change")
    on_local.write("waives.txt", "test_a.py::test_each[2] SKIP\n")
    waived = on_local.run("--base", "main").job("unit")["tests"]["waived"]
    assert waived == ["test_a.py::test_each[1]", "test_a.py::test_each[2]"]


@pytest.mark.parametrize(
    "suite", ["", "import atexit, os\natexit.register(os.abort)\ndef test_a(): pass", "import missing"]
)
def test_a_fault_outside_the_tests_fails_every_run(on_local, suite):
    prepare(on_local)
    on_local.write("test_a.py", suite)
    for _ in range(2):
        assert len(on_local.run(expect=1).job("unit")["attempts"]) == 1


@pytest.mark.parametrize(
    "damage",
    [
        "rm plan-1; mkfifo plan-1",
        "echo x > size-1",
        "ln -sfn x author",
        "echo 5 > journals/1",
        "ln -sfn /dev/zero journals/1",
    ],
)
def test_a_damaged_queue_neither_passes_nor_stops_the_run(on_local, damage):
    prepare(on_local, "shards: 1", f"steps: [{{always: true, run: 'cd ../../tests; {damage}'}}]")
    assert on_local.run(expect=None)["state"] in ("failed", "error")


@pytest.mark.parametrize("harm", ["assert not state", "state and atexit.register(os._exit, 1)"])
def test_a_rerun_does_not_part_the_tests_that_failed_together(on_local, harm):
    on_local.provide_pytest()
    on_local.pipeline("stages: {unit: {experiments: false, tests: {pytest: -q, shards: 2}}}")
    on_local.write("conftest.py", "def pytest_runtest_logreport(report): report.duration = 30")
    others = "def test_c(): pass\ndef test_d(): pass"
    # Once their times are known, the victim's file is the longer, and goes first.
    on_local.write("test_a.py", "import atexit, os\nstate = []\ndef test_a(): state.append(1)")
    on_local.write("test_b.py", f"from test_a import atexit, os, state\ndef test_b(): {harm}\n{others}")
    for _ in range(2):
        on_local.run(expect=1)
