"""Pauses, quarantine and gc."""

import contextlib
import os
from dataclasses import replace

from sgate.store.store import Store
from tests.support.tools import wait_for

BAD_NODES = """
    stages:
      work:
        reuse: false
        preflight: [{run: 'test ! -e "$MARKS/bad-$SGATE_NODE"'}]
        run: "true"
"""


def nodes_tried(run):
    return [node for attempt in run.job("work")["attempts"] for node in attempt["nodes"]]


def quarantined(project):
    return [node["name"] for node in project.json("nodes")["nodes"] if node["quarantined"]]


def test_paused_job_shows_as_paused_until_it_is_unpaused_or_expires(on_local):
    on_local.pipeline("""
        defaults: {run: "true", reuse: false}
        stages: {lint: {}, gpu: {matrix: {type: [a, b]}}, report: {needs: gpu}}
    """)
    assert "--owner" in on_local.sgate("pause", "gpu-*", expect=2).stderr
    on_local.sgate("pause", "gpu-a*", "--reason", "new driver", "--owner", "lab-team")
    run = on_local.run()
    assert run.states() == {"lint": "passed", "gpu-a": "paused", "gpu-b": "passed", "report": "paused"}
    assert all(part in run.job("gpu-a")["note"] for part in ("new driver", "lab-team"))
    on_local.sgate("unpause", "gpu-a*")
    on_local.sgate("pause", "lint", "--reason", "r", "--owner", "o", "--for", "1s")
    wait_for(lambda: not on_local.json("pause")["pauses"])
    assert set(on_local.run().states().values()) == {"passed"}
    on_local.sgate("pause", "*", "--reason", "r", "--owner", "o")
    run = on_local.run(expect=3)
    assert (run["state"], run["partial"]) == ("error", True)
    assert "Pauses left nothing" in on_local.sgate("status", "--wait", expect=3).stdout


def test_confirmed_bad_node_is_quarantined_within_the_cap(on_slurm):
    on_slurm.pipeline(BAD_NODES)
    (on_slurm.marks / "bad-n1").touch()
    assert nodes_tried(on_slurm.run()) == ["n1", "n2"]
    assert quarantined(on_slurm) == ["n1"]
    assert all(part in on_slurm.sgate("nodes").stdout for part in ("n1", "quarantined until", "passed on n2"))
    assert on_slurm.lab.run("sinfo", "-h", "-R") == ""
    (on_slurm.marks / "bad-n2").touch()
    assert nodes_tried(on_slurm.run()) == ["n2", "n3"]
    assert quarantined(on_slurm) == ["n1"]
    (on_slurm.marks / "bad-n1").unlink()
    on_slurm.sgate("nodes", "release", "n1")
    assert nodes_tried(on_slurm.run()) == ["n1"]


def test_quarantine_by_hand_never_leaves_a_job_without_nodes(on_slurm):
    on_slurm.pipeline("stages: {work: {partition: gpu-a, reuse: false, run: 'true'}}")
    assert "no node 'n9'" in on_slurm.sgate("nodes", "quarantine", "n9", expect=2).stderr
    on_slurm.sgate("nodes", "quarantine", "n1")
    assert nodes_tried(on_slurm.run()) == ["n2"]
    on_slurm.sgate("nodes", "quarantine", "n2")
    assert on_slurm.run()["state"] == "passed"


def test_gc_frees_old_runs_and_spares_a_live_one(anywhere):
    anywhere.pipeline("""
        stages:
          build: {reuse: false, run: head -c 3000000 /dev/urandom > big, artifacts: [big]}
          wait: {needs: build, run: 'echo x >> "$MARKS/began"; until [ -e "$MARKS/go" ]; do sleep 0.1; done'}
          use: {needs: [build, wait], run: test -s big}
    """)
    anywhere.run("--stage-list", "build")
    live = anywhere.start("run")
    anywhere.wait_for_mark("began")
    for blob in (anywhere.workdir / "blobs").glob("*/*"):
        os.utime(blob, (0, 0))
    assert anywhere.json("gc")["runs"] == []
    assert anywhere.json("gc", "--older-than", "0s")["runs"] == [1]
    assert [path.name[:2] for path in (anywhere.workdir / "runs").iterdir()] == ["2-"]
    assert sum(blob.stat().st_size == 3000000 for blob in (anywhere.workdir / "blobs").glob("*/*")) == 1
    (anywhere.marks / "go").touch()
    anywhere.finish(live)
    assert anywhere.json("status", 1)["state"] == "passed"
    assert "gc" in anywhere.sgate("logs", 1, expect=2).stderr


def test_gc_spares_what_a_live_run_may_reuse_and_what_a_kept_run_reused(on_local):
    project = on_local
    project.pipeline("""
        stages:
          wait:
            reuse: false
            run: 'echo x >> "$MARKS/began"; until [ -e "$MARKS/go" ]; do sleep 0.1; done'
          build: {needs: wait, run: 'echo "$SGATE_WORKSPACE" > built', artifacts: [built]}
          use: {needs: build, reuse: false, run: 'test -e "$(cat built)/built"'}
    """)

    def collected(older_than):
        for blob in (project.workdir / "blobs").glob("*/*"):
            os.utime(blob, (0, 0))
        return project.json("gc", "--older-than", older_than)["runs"]

    (project.marks / "go").touch()
    project.run()
    (project.marks / "go").unlink()
    live = project.start("run", "--json", "--reuse-test")
    project.wait_for_mark("began", 2)
    assert collected("0s") == []
    (project.marks / "go").touch()
    assert project.result(live).states()["build"] == "reused"
    with contextlib.closing(Store()) as store:
        store.runs.save(replace(store.runs.find(1), ended=1), (), ())
    assert collected("1d") == []
    assert project.run("--reuse-test").states() == {"wait": "passed", "build": "reused", "use": "passed"}
    assert collected("0s") == [1, 2, 3]
    assert list((project.workdir / "blobs").glob("*/*")) == []
    assert project.run("--reuse-test").states()["build"] == "passed"
