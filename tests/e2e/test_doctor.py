"""`sgate doctor` on sites that work, that are broken and that are busy."""

import signal
import subprocess

import pytest

from tests.support.registry import LOGIN, Registry, runtime_args
from tests.support.tools import require, wait_for

# As Lustre's `localflock`: a lock is taken on a stand-in for the file, of which each node has its own.
LOCAL_LOCKS = b"""
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
int flock(int file, int how) {
    struct stat status;
    char path[999];
    fstat(file, &status);
    sprintf(path, "%s.%s.%lu", getenv("LD_PRELOAD"), getenv("SLURMD_NODENAME"), status.st_ino);
    int own = open(path, O_RDWR | O_CREAT, 0600);
    dup2(own, file);
    close(own);
    return syscall(SYS_flock, file, how);
}
"""


def doctor(project, *options, expect=0):
    """Each check's last line, as its status and message. Nothing of the jobs may be left."""
    report = project.json("doctor", "--wait", "3m", *options, expect=expect)
    assert project.status() is None
    assert not [*project.workdir.glob("runs/*"), *project.workdir.glob(".doctor-*")]
    return {each["check"]: f"{each['status']} {each['message']}" for each in report["checks"]}


@pytest.mark.usefixtures("as_user")
def test_a_site_with_setup_and_scratch_passes(over_ssh):
    setup = f'echo "$SLURMD_NODENAME" >> {over_ssh.marks}/set-up'
    over_ssh.cluster |= {"setup": setup, "scratch": f"{over_ssh.lab.scratch}/$USER"}
    checks = doctor(over_ssh)
    assert {"node", "setup", "srun", "two-nodes", "locks", "scratch"} <= checks.keys()
    assert all(said.startswith("ok") for said in checks.values()), checks
    assert "holds for" in checks["locks"] and len(set(over_ssh.mark("set-up"))) >= 2
    assert not over_ssh.lab.queue()


@pytest.mark.usefixtures("as_user")
def test_a_hidden_srun_a_shared_scratch_and_local_locks_are_found(on_slurm, tmp_path):
    require("cc")
    library = tmp_path / "local-locks.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, "-xc", "-"], input=LOCAL_LOCKS, check=True)
    setup = f"PATH=/usr/bin:/bin; export LD_PRELOAD={library}"
    on_slurm.cluster |= {"setup": setup, "scratch": str(tmp_path / "scratch")}
    checks = doctor(on_slurm, expect=1)
    assert checks["srun"].startswith("failed") and "after the site's `setup`" in checks["srun"]
    assert checks["node"].startswith("ok") and "is shared with another node" in checks["scratch"]
    assert checks["locks"].startswith("warning") and "held one lock at once" in checks["locks"]


@pytest.mark.parametrize(
    ("entry", "check", "words"),
    [
        ({"setup": "true\nmodule-that-is-missing load gcc"}, "setup", "at its line 2"),
        ({"scratch": "$NOT_SET_HERE/ci"}, "scratch", "$NOT_SET_HERE is not set"),
    ],
)
def test_a_wrong_entry_is_named(on_local, entry, check, words):
    on_local.cluster |= entry
    checks = doctor(on_local, expect=1)
    assert [name for name, said in checks.items() if said.startswith("failed")] == [check]
    assert words in checks[check]


def test_a_long_queue_leaves_checks_unmade_and_no_job_behind(on_slurm):
    stranger = on_slurm.lab.run("sbatch", "--parsable", "--nodes=4", "--exclusive", "--wrap=sleep 600")
    wait_for(lambda: on_slurm.lab.run("squeue", "-h", "-o", "%T") == "RUNNING")
    report = on_slurm.json("doctor", "--wait", "1s")
    assert report["unchecked"] == ["node", "srun", "two-nodes", "locks"]
    assert "--wait" in next(each["message"] for each in report["checks"] if each["check"] == "node")
    assert on_slurm.lab.queue() == [stranger]

    waiting = on_slurm.start("doctor", "--wait", "1h")
    wait_for(lambda: len(on_slurm.lab.queue()) > 1)
    waiting.send_signal(signal.SIGHUP)
    on_slurm.finish(waiting, expect=130)
    assert (on_slurm.lab.queue(), on_slurm.status()) == ([stranger], None)


@pytest.fixture
def registry(tmp_path):
    (tmp_path / "registry").mkdir()
    registry = Registry(tmp_path / "registry")
    yield registry
    registry.stop()


def test_the_pipelines_image_is_started_on_two_nodes(on_slurm, registry):
    image = registry.push("plain")[0]
    on_slurm.cluster["container"] = {"runtime": "apptainer", "args": runtime_args("apptainer", None)}
    on_slurm.site["secrets"] = {"REGISTRY_LOGIN": {"env": "OUR_LOGIN"}}
    on_slurm.site["registries"] = {registry.host: {"secret": "REGISTRY_LOGIN"}}
    on_slurm.env["OUR_LOGIN"] = LOGIN
    on_slurm.pipeline(f"stages: {{test: {{image: '{image}', partition: gpu-b, run: 'false'}}}}")
    assert doctor(on_slurm)["container"] == f"ok apptainer runs {image} on n3 and n4"
