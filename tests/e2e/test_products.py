"""A job that others need hands on all that it made, or fails."""

import pytest

# Each test waits for the other, so they run in two shards.
SUITE = """
import os, pathlib, subprocess, time, pytest

@pytest.mark.parametrize("name", "ab")
def test_it(name):
    marks = pathlib.Path(os.environ["MARKS"])
    (marks / name).touch()
    while not ((marks / "a").exists() and (marks / "b").exists()):
        time.sleep(0.02)
    subprocess.run(["sh", "write.sh", name], check=True)
"""


def split(project, write, artifacts, gate):
    project.provide_pytest()
    project.write("test_a.py", SUITE)
    project.write("write.sh", write)
    # A suite that proves short would run once more, in one shard.
    project.write("conftest.py", "def pytest_runtest_logreport(report): report.duration = 30")
    project.write("times.json", '{"test_a.py::test_it[a]": 100, "test_a.py::test_it[b]": 100}')
    project.pipeline(f"""
        stages:
          bench:
            tests: {{pytest: -q, shards: 2, durations: times.json, timeout: 60s}}
            artifacts: {artifacts}
          gate: {{needs: bench, run: '{gate}'}}
    """)


@pytest.mark.parametrize("artifacts", ["dist/*.whl", "dist/"])
def test_a_needed_job_that_delivers_nothing_fails_before_others_start(on_local, artifacts):
    on_local.pipeline(f"""
        fail_fast: false
        stages:
          build: {{run: mkdir dist, artifacts: {artifacts}}}
          check: {{needs: build, run: 'true'}}
          alone: {{run: 'true', artifacts: core.*}}
    """)
    run = on_local.run(expect=1)
    assert [run.job(name)["state"] for name in ("build", "check", "alone")] == ["failed", "skipped", "passed"]
    assert f"no file for {artifacts}, and check needs it" in run.job("build")["verdict"]["summary"]
    assert not run.job("check")["attempts"]


@pytest.mark.parametrize(
    ("write", "name"),
    [("echo $1 >times.txt", "times.txt"), ('touch times.txt; echo BEST=$1 >>"$SGATE_OUTPUT"', "BEST")],
)
def test_shards_that_overwrite_each_other_fail(on_local, write, name):
    split(on_local, write, "times.txt", "true")
    verdict = on_local.run(expect=1).job("bench")["verdict"]
    assert name in verdict["summary"] and "$SGATE_ATTEMPT" in verdict["fix"]


def test_all_that_shards_make_arrives(over_ssh):
    write = "echo $1 >times-$SGATE_ATTEMPT.txt; [ $1 = b ] || touch only-a"
    split(over_ssh, write, "[times-*.txt, only-a]", "test -e only-a && test $(cat times-* | wc -l) = 2")
    assert over_ssh.run().job("gate")["state"] == "passed"


def test_a_path_that_no_shard_makes_fails(on_local):
    split(on_local, "touch made", "[made, never]", "true")
    assert on_local.run(expect=1).job("bench")["verdict"]["summary"] == "No shard made the artifact never."
