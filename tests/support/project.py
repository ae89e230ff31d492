"""A user's project, and the installed command as that user types it."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

from tests.support.tools import GIT_AUTHOR, NODE_PYTHON, QUICK, wait_for

SGATE = str(Path(sys.executable).with_name("sgate"))
_RUNNERS = {}  # the files that this process's first test on each kind of cluster has installed


def read_until(process, words):
    """The first line of progress that holds them."""
    line = next((line for line in process.stdout if words in line), "")
    assert line, f"it never said {words!r}: {process.stderr.read()}"
    return line


class Project:
    """Steps find a folder that outlives them in $MARKS; tests find it in `marks`."""

    warm_starts = None  # the tests set it; benchmarks measure real starts

    def __init__(self, scratch, kind, lab=None):
        self.kind, self.lab = kind, lab
        self.root, self.marks, self.workdir = scratch / "project", scratch / "marks", scratch / "work"
        self.root.mkdir()
        self.marks.mkdir()
        self._site_file = scratch / "site.yml"
        self.env = {"SGATE_CONFIG": str(self._site_file)}
        self.params = {"MARKS": str(self.marks)}
        self.cluster = {
            "workdir": str(self.workdir),
            "retry_pause": "0.2s",
            "python": os.path.realpath(sys.executable),
        }
        if kind == "local":
            self.cluster["scheduler"] = "local"
        if kind == "ssh":
            self.cluster |= {"ssh": "lab-login", "ssh_config": str(lab.ssh_config), "python": NODE_PYTHON}
        self.site = {"default_cluster": "test", "clusters": {"test": self.cluster}}
        self.patience_s = 200  # for one command
        self._started = []

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def pipeline(self, text):
        self.write("sgate.yml", f"{textwrap.dedent(text)}\nparams: {json.dumps(self.params)}\n")

    def provide_pytest(self):
        """For pipelines written from here on. The machine, or a login to it, need not have one."""
        self.params |= QUICK | {"PATH": f"{Path(SGATE).parent}:{os.environ['PATH']}"}

    def git(self, *args):
        return subprocess.run(
            ["git", *args],
            cwd=self.root,
            env=os.environ | GIT_AUTHOR,
            check=True,
            capture_output=True,
            text=True,
        ).stdout

    def commit(self, message="change"):
        if not (self.root / ".git").exists():
            self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)

    def save_site(self):
        temporary = self._site_file.with_suffix(".new")
        temporary.write_text(json.dumps(self.site, indent=1))
        return temporary.replace(self._site_file)

    def start(self, *args, **options):
        """Always starts the installed program. Changes to `site`, `cluster` and `env` count from here on."""
        pipes = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "text": True,
        }
        return self._start(subprocess.Popen, args, **pipes | options)

    def _start(self, starter, args, **options):
        self.save_site()
        if {"run", "serve", "bisect"} & {*args[:1]} and self.cluster.get("workdir") == str(self.workdir):
            self._lend_runner()
        process = starter([SGATE, *map(str, args)], cwd=self.root, env=os.environ | self.env, **options)
        self._started.append(process)
        return process

    def _lend_runner(self):
        """Spare a new work directory from compiling the runner: a tenth of a small test's CPU time."""
        if self.kind in _RUNNERS and not os.path.lexists(self.workdir):
            self.workdir.mkdir(mode=0o700)
            (self.workdir / "runners").mkdir(mode=0o700)
            for name, content in _RUNNERS[self.kind].items():
                (self.workdir / "runners" / name).touch(mode=0o600)
                (self.workdir / "runners" / name).write_bytes(content)

    def finish(self, process, expect=0):
        """Wait for a command. `expect` is its exit code, or None for any."""
        stdout, stderr = process.communicate(timeout=self.patience_s)
        assert "Traceback" not in stderr, stderr
        assert expect in (None, process.returncode), f"exit {process.returncode}\n{stderr}\n{stdout}"
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def sgate(self, *args, expect=0):
        is_warm = self.warm_starts and self.warm_starts.can_start(os.environ | self.env)
        process = self._start(self.warm_starts.start, args) if is_warm else self.start(*args)
        return self.finish(process, expect)

    def json(self, *args, expect=0):
        return json.loads(self.sgate(*args, "--json", expect=expect).stdout)

    def run(self, *args, expect=0):
        return Run(self.json("run", *args, expect=expect))

    def result(self, process, expect=0):
        """Of `start("run", "--json")`."""
        return Run(json.loads(self.finish(process, expect).stdout))

    def status(self):
        done = self.sgate("status", "--json", expect=None)
        return Run(json.loads(done.stdout)) if done.returncode == 0 else None

    def log(self, job):
        return self.sgate("logs", job).stdout

    def mark(self, name):
        """The lines that steps wrote to $MARKS/NAME."""
        path = self.marks / name
        return path.read_text().splitlines() if path.exists() else []

    def wait_for_mark(self, name, lines=1):
        return wait_for(lambda: len(self.mark(name)) >= lines and self.mark(name))

    def close(self):
        for process in self._started:
            if process.poll() is None:
                process.kill()
                process.communicate()
                self.sgate("cancel", expect=None)
        if self.kind not in _RUNNERS and (runners := list(self.workdir.glob("runners/*.pyz"))):
            _RUNNERS[self.kind] = {path.name: path.read_bytes() for path in runners}


class Run(dict):
    """A run's JSON."""

    def job(self, name):
        return next(job for job in self["jobs"] if job["name"] == name)

    def states(self):
        return {job["name"]: job["state"] for job in self["jobs"]}

    def category(self, name):
        return self.job(name)["verdict"]["category"]
