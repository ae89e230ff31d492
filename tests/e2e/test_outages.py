"""Daemons that stop and disks that fill in the middle of a run: nothing is lost, and the cause is named."""

import contextlib
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from tests.support.machine import run_as_root
from tests.support.processes import kill_children
from tests.support.project import read_until
from tests.support.tools import require

TWO_JOBS = """
    stages:
      work:
        run: echo work >> "$MARKS/ran"; until [ -e "$MARKS/go" ]; do sleep 0.1; done; echo last words
      next:
        needs: work
        run: echo next >> "$MARKS/ran"
"""


@pytest.fixture
def small_disk():
    """Mounts one on a folder. It gives the file that `fill` is to write."""
    require("mount", root=True)
    with contextlib.ExitStack() as mounts:

        def mount(folder):
            folder.mkdir(exist_ok=True)
            run_as_root("mount", "-t", "tmpfs", "-o", f"size=30m,uid={os.getuid()},mode=700", "none", folder)
            mounts.callback(run_as_root, "umount", "--lazy", folder)
            return folder / "filler"

        yield mount


def fill(path):
    with pytest.raises(OSError, match="No space"), open(path, "wb", buffering=0) as file:
        while True:
            file.write(bytes(1 << 20))


def assert_nothing_lost(project):
    assert project.mark("ran") == ["work", "next"]
    assert [len(job["attempts"]) for job in project.status()["jobs"]] == [1, 1]
    assert "last words" in project.log("work")
    assert project.lab.queue() == []


def test_run_sits_out_the_login_node_and_then_accounting(over_ssh):
    over_ssh.pipeline(TWO_JOBS)
    process = over_ssh.start("run")
    over_ssh.wait_for_mark("ran")
    over_ssh.lab.stop("sshd")
    kill_children(process.pid)  # its ssh
    assert "Connection refused" in read_until(process, "test does not answer")
    (over_ssh.marks / "go").touch()
    process.send_signal(signal.SIGSTOP)
    over_ssh.lab.up()
    over_ssh.lab.stop("slurmdbd")
    process.send_signal(signal.SIGCONT)
    read_until(process, "Accounting on test does not answer")
    over_ssh.finish(process)
    assert_nothing_lost(over_ssh)


def test_full_state_folder_stops_sgate_but_not_the_run(on_slurm, small_disk):
    home = Path(os.environ["SGATE_HOME"])
    filler = small_disk(home)
    on_slurm.pipeline(TWO_JOBS)
    fill(filler)
    said = on_slurm.sgate("run", expect=3).stderr
    assert str(home) in said and "full" in said
    assert on_slurm.lab.queue() == []

    filler.unlink()
    process = on_slurm.start("run")
    on_slurm.wait_for_mark("ran")
    fill(filler)
    (on_slurm.marks / "go").touch()
    said = on_slurm.finish(process, expect=3).stderr
    assert all(part in said for part in (str(home), "full", "sgate resume"))
    assert on_slurm.status()["state"] == "running"

    filler.unlink()
    on_slurm.sgate("resume")
    assert_nothing_lost(on_slurm)


def test_work_directory_that_another_fills_is_infra(on_slurm, small_disk):
    filler = small_disk(on_slurm.workdir)
    on_slurm.pipeline(TWO_JOBS)
    process = on_slurm.start("run", "--json")
    on_slurm.wait_for_mark("ran")
    fill(filler)
    (on_slurm.marks / "go").touch()
    run = on_slurm.result(process, expect=3)
    verdicts = [each["verdict"] for job in run["jobs"] for each in job["attempts"] if each["verdict"]]
    assert {verdict["category"] for verdict in verdicts} == {"infra"}
    assert all(re.search("is full|No space left", verdict["summary"]) for verdict in verdicts)
    assert on_slurm.lab.queue() == []

    filler.unlink()
    assert on_slurm.run()["state"] == "passed"


def test_job_that_fills_the_work_directory_blames_no_node(on_slurm, small_disk):
    small_disk(on_slurm.workdir)
    on_slurm.pipeline("stages: {work: {run: cat /dev/zero > big}}")
    job = on_slurm.run(expect=1).job("work")
    assert (job["verdict"]["category"], job["verdict"]["kind"], len(job["attempts"])) == (
        "config",
        "disk-full",
        1,
    )
    assert shutil.disk_usage(on_slurm.workdir).free > 20e6
