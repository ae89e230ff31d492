"""A real Slurm cluster for tests, from lab/slurm-lab."""

import contextlib
import os
import random
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support.machine import USER, Machine, as_root
from tests.support.tools import ROOT, wait_for

SCRIPT = ROOT / "lab" / "slurm-lab"
NODES = ("n1", "n2", "n3", "n4")
PARTITIONS = ("all", "gpu-a", "gpu-b")


class Lab:
    """With `user`, it is set up like a site for that user. Its methods act as the site's administrator."""

    def __init__(self, user=""):
        self.user = user
        self.dir = Path(tempfile.mkdtemp(prefix="lab-", dir="/tmp"))  # short, for Unix sockets
        self.dir.chmod(0o755)
        self.ssh_config = self.dir / "ssh" / "ssh_config"
        self.scratch = self.dir / "scratch"  # with `user`: each node's own disk, seen from here in disks/NODE
        self.env = {"SLURM_CONF": str(self.dir / "etc" / "slurm.conf")}
        self._settings = [self.dir / "etc" / name for name in ("slurm.conf", "gres.conf")]
        self._path = os.environ["PATH"]  # without the stand-ins that a test may put first

    def up(self):
        """Start whatever is not running."""
        is_new = not any(self.dir.iterdir())
        for _ in range(5):
            port = str(random.SystemRandom().randrange(17000, 30000, 8))
            settings = {"SLURM_LAB_PORT": port, "SLURM_LAB_USER": self.user, "PATH": self._path}
            with as_root():
                done = subprocess.run(
                    [SCRIPT, "up", self.dir], env=os.environ | settings, capture_output=True, text=True
                )
            if not (is_new and done.returncode and " in use" in done.stderr):
                break
            # A job of another lab may also take a port after the script has found it free.
            subprocess.run([SCRIPT, "down", self.dir], capture_output=True)
            for entry in self.dir.iterdir():
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        assert done.returncode == 0, done.stderr

    def remove(self):
        subprocess.run([SCRIPT, "down", self.dir], capture_output=True, check=True)
        shutil.rmtree(self.dir)

    def run(self, *argv, check=True):
        """A command's output. A job that it submits is a stranger's to the user."""
        with as_root():
            return self.run_as_user(*argv, check=check, cwd=self.dir)

    def run_as_user(self, *argv, check=True, cwd=None):
        """Like `run`, under the test's own account and in its home."""
        cwd = cwd or (Path.home() if os.getuid() else self.dir)
        done = subprocess.run(argv, env=os.environ | self.env, cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout.strip()

    @property
    def name(self):
        return re.search("(?m)^ClusterName=(.*)", Path(self.env["SLURM_CONF"]).read_text())[1]

    def queue(self):
        """The ids of the jobs that have not ended.

        Accounting, and so sgate, can know of a job's end a moment before its nodes have reported back. Such a
        job gets some seconds to leave the queue.
        """
        deadline = time.monotonic() + 10
        while True:
            states = dict(line.split() for line in self.run("squeue", "-h", "-o", "%i %T").splitlines())
            if "COMPLETING" not in states.values() or time.monotonic() > deadline:
                return list(states)
            time.sleep(0.05)

    def pid(self, daemon):
        return int((self.dir / "run" / f"{daemon}.proc").read_text().split()[0])

    def stop(self, *daemons):
        pids = [self.pid(daemon) for daemon in daemons]
        with as_root():
            for pid in pids:
                os.kill(pid, signal.SIGTERM)
        wait_for(lambda: not any(map(is_alive, pids)))

    @contextlib.contextmanager
    def configured(self, *lines, gres=None):
        """Restart Slurm with these lines of slurm.conf, and with the text `gres` as gres.conf, for a time.

        A line takes the place of the one that sets the same key, or describes the same node or partition.
        """
        before = [file.read_text() for file in self._settings]
        settings = {_subject(line): line for line in (*before[0].splitlines(), *lines)}
        try:
            self._restart_with(["\n".join([*settings.values(), ""]), gres or before[1]])
            yield self
        finally:
            self.reset()
            self._restart_with(before)

    def hiding_nodes(self):
        """For a time, sinfo and `scontrol show node` refuse ordinary users."""
        return self.configured("PrivateData=accounts,events,jobs,nodes,partitions,reservations,usage,users")

    def binding_tasks(self):
        """For a time, each node has two cores, which are real ones, and Slurm binds tasks to theirs."""
        return self.configured(
            "TaskPlugin=task/affinity",
            "TaskPluginParam=cores",
            "NodeName=DEFAULT Sockets=1 CoresPerSocket=2 ThreadsPerCore=1 RealMemory=16000",
            gres=re.sub(r" Cores=\S+", "", (self.dir / "etc" / "gres.conf").read_text()),
        )

    def with_four_gpus(self):
        """For a time, each node has two GPUs on each of its two sockets."""
        with as_root():
            for name, device in (("gpu2", "/dev/full"), ("gpu3", "/dev/urandom")):
                (self.dir / "dev" / name).unlink(missing_ok=True)
                (self.dir / "dev" / name).symlink_to(device)
        nodes = re.findall(r"NodeName=n.*", (self.dir / "etc" / "slurm.conf").read_text())
        gres = (self.dir / "etc" / "gres.conf").read_text()
        return self.configured(
            *(line.replace("100:2", "100:4") for line in nodes),
            gres=gres.replace("/gpu1 ", "/gpu[2-3] ").replace("/gpu0 ", "/gpu[0-1] "),
        )

    def suspending(self):
        """For a time, there is a partition `suspended`, whose preempted jobs pause. None has a grace time."""
        return self.configured(
            "PreemptMode=SUSPEND,GANG", "PartitionName=suspended Nodes=n[1-4] Hidden=YES PreemptMode=SUSPEND"
        )

    def preempt(self, node, seconds=1):
        """Take a node from the jobs of the partitions cancelled, requeued and suspended. Returns a job id."""
        options = ("--partition=urgent", f"--nodelist={node}", "--cpus-per-task=8", "--mem=100")
        return self.run("sbatch", "--parsable", *options, "--output=/dev/null", f"--wrap=sleep {seconds}")

    def _restart_with(self, texts):
        self.stop("slurmctld", *(f"slurmd-{node}" for node in NODES))
        with as_root():
            for file, text in zip(self._settings, texts, strict=True):
                file.write_text(text)
            for name in ("node_state", "part_state"):  # Slurm drains a node that is not as it remembers
                for file in (self.dir / "state").glob(f"{name}*"):
                    file.unlink()
        self.up()

    def reset(self):
        """Undo what a test did to the daemons, jobs, nodes and partitions."""
        if not all(is_alive(self.pid(daemon)) for daemon in ("slurmctld", "slurmdbd", "sshd")):
            self.up()
        if jobs := self.queue():
            self.run("scancel", *jobs, check=False)
        for partition in PARTITIONS:
            self.run("scontrol", "update", f"partitionname={partition}", "state=up")
        if broken := self.run("sinfo", "-h", "-R", "-o", "%N").split():
            self.run("scontrol", "update", f"nodename={','.join(broken)}", "state=resume")
        wait_for(lambda: not self.queue() and self.run("sinfo", "-h", "-p", "all", "-o", "%T") == "idle", 90)


@contextlib.contextmanager
def own_lab(user=""):
    lab = Lab(user)
    try:
        lab.up()
        yield lab
    finally:
        lab.remove()


@contextlib.contextmanager
def own_site():
    """For scripts: a lab like a site, with this process as its ordinary user."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.closing(Machine(scratch)) as machine,
        machine.entered(),
        own_lab(USER) as lab,
        machine.logged_in(),
    ):
        yield lab


def _subject(line):
    """What a line of slurm.conf is about."""
    return line.split()[0] if line.startswith(("NodeName=", "PartitionName=")) else line.partition("=")[0]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
