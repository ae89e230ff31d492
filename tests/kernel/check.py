"""sgate with its work directory on real NFS, and with memory limits under cgroup v2.

It needs a kernel of its own, so it is no part of the suite: lab/check-kernel runs it in qemu.
"""

import contextlib
import json
import os
import time
from pathlib import Path

import pytest

from tests.support.lab import NODES
from tests.support.machine import run_as_root
from tests.support.project import Project
from tests.support.tools import wait_for

pytestmark = pytest.mark.timeout(1200)

EAT = "python3 -S -c 'import time; held = b\"x\" * ({} << 20); time.sleep(3)'"


@pytest.fixture(scope="session")
def nfs(machine, running_lab):
    """A folder that the login node and each node mount for themselves, so that each has its own caches."""
    assert os.uname().nodename == "guest", "this changes the machine for good: run it with lab/check-kernel"
    lab, export = running_lab, Path("/run/export")
    with machine.entered():
        export.mkdir()
        run_as_root("mount", "-t", "tmpfs", "none", export)
        # No delegations: the server takes all mounts for one client, and so would never recall one.
        Path("/proc/sys/fs/leases-enable").write_text("0")
        run_as_root("modprobe", "--all", "nfsd", "nfsv4")
        run_as_root("mount", "-t", "nfsd", "none", "/proc/fs/nfsd")
        run_as_root("exportfs", "-i", "-o", "rw,fsid=0,no_subtree_check,root_squash", f"127.0.0.1:{export}")
        run_as_root("rpc.mountd", "--no-nfs-version", "3", "--no-udp", "--no-tcp")
        run_as_root("rpc.nfsd", "--no-nfs-version", "3", "--host", "127.0.0.1", "--grace-time", "10", "2")
        for disk in (lab.scratch, *(lab.dir / "disks" / node for node in NODES)):
            (disk / "nfs").mkdir()
            run_as_root("mount", "-t", "nfs", "-o", "vers=4.1,nosharecache", "127.0.0.1:/", disk / "nfs")
        (export / "probe").touch()
        (lab.scratch / "nfs" / "probe").read_bytes()  # waits out the server's grace time
    return lab.scratch / "nfs"


@pytest.fixture
def project(nfs, lab, tmp_path):
    with contextlib.closing(Project(tmp_path, "slurm", lab)) as project:
        project.workdir = nfs / tmp_path.name
        project.cluster["workdir"] = str(project.workdir)
        yield project


def test_a_running_jobs_line_shows_on_the_login_node_within_seconds(project):
    project.pipeline("""
        stages:
          work:
            run: |
              echo first words; stat -f -c %T . > "$MARKS/disk"; stat -c %d . >> "$MARKS/disk"
              until [ -e "$MARKS/go" ]; do sleep 1; done
    """)
    process = project.start("run")
    kind, device = project.wait_for_mark("disk", 2)
    began = time.monotonic()
    assert kind == "nfs" and int(device) != project.workdir.stat().st_dev
    wait_for(
        lambda: any(b"] first words" in log.read_bytes() for log in project.workdir.glob("runs/*/*/*/log"))
    )
    print(f"The line showed after {time.monotonic() - began:.1f} s")
    assert time.monotonic() - began < 8  # without a sync it takes 30 s
    (project.marks / "go").touch()
    project.finish(process)


def test_artifacts_outputs_and_a_queue_of_tests_pass_between_nodes(project):
    project.provide_pytest()
    project.write(
        "test_many.py",
        """
        import os, pytest, time

        @pytest.mark.parametrize("number", range(12))
        def test_one(number):
            time.sleep(0.5)
            with open(os.environ["MARKS"] + "/ran", "a") as file:
                print(number, open("built").read().strip(), file=file)
        """,
    )
    project.pipeline("""
        stages:
          build: {partition: gpu-a, run: echo product > built, artifacts: [built]}
          unit: {needs: build, partition: gpu-b, cpus: 8, tests: {pytest: -q, shards: 2}}
          pair:
            needs: build
            partition: gpu-a
            nodes: 2
            steps:
              - {node: 1, run: 'echo "WORD=$(cat built)" >> "$SGATE_OUTPUT"; echo far > left'}
              - {node: 0, run: 'echo "$WORD $(cat left)" > "$MARKS/pair"'}
    """)
    run = project.run()
    assert sorted(project.mark("ran")) == sorted(f"{number} product" for number in range(12))
    assert project.mark("pair") == ["product far"]
    assert {attempt["state"] for job in run["jobs"] for attempt in job["attempts"]} == {"passed"}


def test_memory_kills_are_seen_and_the_peak_is_that_of_all_processes(project):
    stages = {
        "fits": {"memory": "400M", "run": f"{EAT.format(100)} & {EAT.format(100)}; wait"},
        "killed": {"run": EAT.format(300)},
        "unnoticed": {"share": False, "run": f"{EAT.format(300)} || true"},
        "far": {"nodes": 2, "steps": [{"node": 1, "run": f"{EAT.format(300)} || true"}]},
    }
    project.pipeline(
        f"fail_fast: false\ndefaults: {{memory: 200M, retries: 0}}\nstages: {json.dumps(stages)}"
    )
    run = project.run(expect=1)
    assert run.states()["fits"] == "passed"
    assert [run.category(name) for name in ("killed", "unnoticed", "far")] == ["memory"] * 3
    result = Path(run.job("fits")["attempts"][0]["log"]).with_name("result.json")
    assert 200 <= json.loads(result.read_text())["memory_used_mb"] <= 400
