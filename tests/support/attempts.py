"""Runs the real runner, from its zipapp, on attempts that a test writes by hand."""

import contextlib
import os
import re
import shlex
import subprocess
import tempfile
import uuid
from functools import cache
from pathlib import Path

from sgate.cluster.transport.bundle import bundle
from sgate.cluster.transport.ssh import Remote
from sgate.host.workdir import install_runner
from sgate.model.site import ClusterSettings
from sgate.protocol import codec
from sgate.protocol.blobs import FILE, Blobs, TreeEntry
from sgate.protocol.layout import WorkDir
from sgate.protocol.result import Result
from sgate.protocol.spec import Private, Spec
from sgate.protocol.work import Step, Work
from tests.support.tools import NODE_PYTHON, wait_for

LINE = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z \[([^\]]+)\] (.*)")
PMI_HELLO = """echo "cmd=init pmi_version=1 pmi_subversion=1" >&"$PMI_FD"
read -r reply <&"$PMI_FD"; [[ $reply == "cmd=response_to_init rc=0"* ]] || exit 1"""


def work(*steps, **fields):
    """A step may be just its script; it is then named s1, s2 and so on."""
    named = (Step(f"s{n}", step) if isinstance(step, str) else step for n, step in enumerate(steps, 1))
    return Work(tuple(named), **fields)


def login_node():
    """A transport to an agent on this machine, which runs on the nodes' Python."""
    return contextlib.closing(Remote(ClusterSettings("far", "local", command=("env",), python=NODE_PYTHON)))


@cache
def _compiled_runner():
    with tempfile.TemporaryDirectory() as folder, login_node() as transport:
        return transport.call(install_runner, WorkDir(Path(folder)), bundle("runner")).read_bytes()


class Attempts:
    def __init__(self, root):
        self.workdir = WorkDir(root)
        self.blobs = Blobs(self.workdir.blobs)
        self.runner = root / "runner.pyz"
        root.mkdir(exist_ok=True)
        self.runner.write_bytes(_compiled_runner())
        self.made = []

    def tree(self, files):
        """Each value is a file's text, or an entry's kind, mode and content."""
        return self.blobs.add_tree(
            TreeEntry(
                path, *((FILE, 0o755, self.blobs.add_bytes(what.encode())) if isinstance(what, str) else what)
            )
            for path, what in files.items()
        )

    def make(self, job, files=None, private=None, **fields):
        number = len(self.made) + 1
        source = self.tree(files or {})
        spec = Spec(7, "job", number, uuid.uuid4().hex, str(self.workdir.root), source, job, **fields)
        self.made.append(Attempt(self, spec, private or Private()))
        return self.made[-1]

    def run(self, job, env=None, **fields):
        return self.make(job, **fields).start(env).finish()

    def submit(self, lab, job, nodes=1, gpus=0, **fields):
        return self.make(job, scheduler="slurm", nodes=nodes, gpus=gpus, **fields).submit(lab)

    def end_all(self):
        for attempt in self.made:
            if attempt.process and attempt.process.poll() is None:
                attempt.process.terminate()
                attempt.process.wait()


class Attempt:
    def __init__(self, attempts, spec, private):
        self.spec = spec
        self.folder = attempts.workdir.attempt("run", spec.job, spec.attempt)
        self.runner = [NODE_PYTHON, "-I", "-S", str(attempts.runner)]
        self.process = self.lab = self.job_id = None
        self.folder.root.mkdir(parents=True)
        self.folder.spec.write_text(codec.dumps(spec))
        self.folder.private.write_text(codec.dumps(private))

    def start(self, env=None, wrapper=()):
        base = {"PATH": os.environ["PATH"], "HOME": os.environ["HOME"], "SGATE_LOCAL_JOB_ID": "41"}
        self.process = subprocess.Popen(
            [*wrapper, *self.runner, "attempt", self.folder.root],
            env=base | {"SGATE_LOCAL_CPUS": "2"} | (env or {}),
            start_new_session=True,
        )
        return self

    def submit(self, lab, *variables):
        kept = [*variables, *(f"{name}={os.environ[name]}" for name in ("PATH", "HOME", "SLURM_CONF"))]
        script = shlex.join(["exec", "env", *kept, *self.runner, "attempt", str(self.folder.root)])
        options = [f"--nodes={self.spec.nodes}", "--ntasks-per-node=1", "--partition=gpu-a", "--no-requeue"]
        options += [f"--gres=gpu:{self.spec.gpus}"] if self.spec.gpus else []
        options += ["--export=NONE", f"--output={self.folder.scheduler_output('%j')}", f"--wrap={script}"]
        self.lab, self.job_id = lab, lab.run_as_user("sbatch", "--parsable", *options)
        return self

    def finish(self):
        if self.process:
            self.process.wait(120)
        else:
            wait_for(lambda: self.job_id not in self.lab.queue(), 120)
        print(self.log)  # shown if the test fails
        return self

    def wait_for_line(self, text):
        wait_for(lambda: text in self.log)
        return self

    @property
    def result(self):
        return codec.loads(Result, self.folder.result.read_bytes())

    @property
    def failure(self):
        return self.result.failure

    @property
    def log(self):
        return self.folder.log.read_bytes().decode() if self.folder.log.exists() else ""

    def printed(self, tag):
        """The lines under a tag, less the runner's notes."""
        lines = (LINE.fullmatch(line).groups() for line in self.log.split("\n")[:-1])
        return [text for line_tag, text in lines if line_tag == tag and not text.startswith("sgate: ")]


def unique_sleep():
    """A command that waits for long, and that no other process has in its command line."""
    return f"sleep 300.{uuid.uuid4().int % 10**9}"
