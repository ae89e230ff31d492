"""Bisections as runs of the engine. The search, and the reading of probes, have tests without a cluster."""

BUILD = """
stages:
  build:
    run: test ! -e broken; mkdir out; cp value out/; cat number >> "$MARKS/builds"
    artifacts: [out/]
"""
CHECK = """
    needs: build
    run: echo "$SGATE_NODE" >> "$MARKS/nodes"; grep -q right out/value || { echo FAIL sum; exit 1; }
"""
SUITE = """
import os

def test_other():
    print("ran", file=open(os.environ["MARKS"] + "/other", "a"))

def test_sum():
    assert open("out/value").read() == "right"
"""


def commit_range(project, count, culprit, change=lambda number: None):
    """Commits 0 to `count`, with a wrong value from `culprit` on. Returns their hashes."""
    for number in range(count + 1):
        project.write("value", "right" if number < culprit else "wrong")
        project.write("number", f"{number}\n")
        (project.root / "broken").unlink(missing_ok=True)
        change(number)
        project.commit(f"change {number}")
    return project.git("rev-list", "--reverse", "HEAD").split()


def ends(commits):
    return "bisect", "--good", commits[0], "--bad", commits[-1]


def test_only_the_failed_test_runs_and_the_checkout_and_history_stay_as_they_are(on_local):
    on_local.provide_pytest()
    on_local.pipeline(BUILD + "  unit: {needs: build, tests: {pytest: -q}, experiments: false}")
    on_local.write("test_a.py", SUITE)
    commits = commit_range(on_local, 4, 4, lambda number: number == 2 and on_local.write("broken", ""))
    on_local.run(expect=1)
    history = on_local.json("tests", "where", "test_")
    on_local.git("switch", "-q", "--detach", commits[1])
    on_local.write("sgate.yml", "not: [a pipeline")

    found = on_local.json(*ends(commits))
    assert (found["outcome"], found["culprit"], found["partial"]) == ("culprit", commits[4], True)
    assert found["tests"] == ["test_a.py::test_sum"]
    assert on_local.mark("other") == ["ran"]
    builds = on_local.mark("builds")
    assert len(builds) == len(set(builds))  # the bad commit's is that of the run
    assert on_local.git("status", "--short") == " M sgate.yml\n"
    assert on_local.json("tests", "where", "test_") == history


def test_a_build_that_works_outside_is_redone_for_each_probe_and_not_reused_afterwards(on_local):
    on_local.pipeline("""
        stages:
          build: {run: 'tr a-z A-Z < value > "$MARKS/value"'}
          check: {needs: build, run: 'grep -q RIGHT "$MARKS/value"'}
    """)
    commits = commit_range(on_local, 2, 2)
    on_local.run(expect=1)
    assert on_local.json(*ends(commits))["culprit"] == commits[2]
    assert on_local.mark("value") == ["RIGHT"]
    assert on_local.run(expect=1).states() == {"build": "passed", "check": "failed"}


def test_a_commit_that_breaks_the_build_is_found(on_local):
    on_local.pipeline(BUILD + "  check:" + CHECK)
    commits = commit_range(on_local, 3, 9, lambda number: number >= 2 and on_local.write("broken", ""))
    found = on_local.json(*ends(commits))
    assert (found["culprit"], found["job"]) == (commits[2], "build")


def test_probes_and_builds_that_cannot_share_keep_one_allocation_each(over_ssh):
    over_ssh.pipeline(BUILD + "    partition: gpu-a\n  check:\n    partition: gpu-b\n    gpus: 1" + CHECK)
    commits = commit_range(over_ssh, 4, 3)
    found = over_ssh.json(*ends(commits))
    assert found["culprit"] == commits[3]
    assert len(set(over_ssh.mark("nodes"))) == 1
    assert len({attempt["slurm_job"] for job in found["base_jobs"] for attempt in job["attempts"]}) == 2


def test_a_node_that_an_earlier_run_had_to_leave_is_tried_though_it_is_quarantined(on_slurm):
    on_slurm.pipeline("""
        stages:
          check:
            partition: gpu-a
            run: |
              test -e "$MARKS/bad" || echo "$SGATE_NODE" > "$MARKS/bad"
              ! grep -qx "$SGATE_NODE" "$MARKS/bad" || {
                echo CUDA error: uncorrectable ECC error encountered; exit 1; }
    """)
    commits = commit_range(on_slurm, 1, 9)
    on_slurm.run()
    found = on_slurm.json(*ends(commits), "--budget", "0.001s", expect=3)
    assert (found["probes"][0]["nodes"], found["probes"][0]["failed"]) == (on_slurm.mark("bad"), 1)
