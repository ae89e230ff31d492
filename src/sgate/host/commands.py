"""Runs a program on the login node, and finds the environment that a login gives there."""

from __future__ import annotations

import contextlib
import os
import pwd
import shutil
import signal
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from sgate.protocol.environment import without_slurm_job

TIMED_OUT = 124
NOT_FOUND = 127
_SLURM_COMMANDS = ("sbatch", "squeue", "sacct", "sacctmgr", "sinfo", "scontrol", "scancel")
_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"


@dataclass(frozen=True)
class Completed:
    """The exit code and the output of a program that has ended."""

    returncode: int
    stdout: bytes = b""
    stderr: bytes = b""

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace")

    @property
    def error_text(self) -> str:
        """What to show if it failed: its error output, else its output, else its exit code."""
        return (self.stderr or self.stdout).decode(errors="replace").strip() or f"exit code {self.returncode}"


def run(
    argv: list[str],
    stdin: bytes = b"",
    timeout_s: float = 60,
    only: list[str] | None = None,
    pass_fds: Sequence[int] = (),
) -> Completed:
    """Run a program to its end. One that is missing or times out gives NOT_FOUND or TIMED_OUT, not an error.

    `only`, if given, names all the environment variables that it may see.
    """
    environment = {**without_slurm_job(os.environ), "SLURM_TIME_FORMAT": "%s"}
    conf = environment.get("SLURM_CONF")
    if argv[0] in _SLURM_COMMANDS and conf and not os.path.exists(conf):  # it would wait a minute for that
        return Completed(1, stderr=os.fsencode(f"unable to contact Slurm: SLURM_CONF={conf} is no file"))
    try:
        process = subprocess.Popen(
            argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={name: value for name, value in environment.items() if only is None or name in only},
            pass_fds=pass_fds,
            start_new_session=True,  # Ctrl-C must not cut an sbatch short
        )
    except FileNotFoundError:
        return Completed(NOT_FOUND, stderr=f"{argv[0]}: command not found".encode())
    with process:
        try:
            stdout, stderr = process.communicate(stdin, timeout_s)
        except subprocess.TimeoutExpired:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            return Completed(TIMED_OUT, stderr=f"{argv[0]} timed out after {timeout_s:g} s".encode())
    return Completed(process.returncode, stdout, stderr)


def login_environment() -> dict[str, str]:
    """The environment of a person who logs in here, with the site's modules and paths."""
    return _after_profiles([]) or dict(os.environ)


def fresh_environment() -> dict[str, str]:
    """A login's environment from a clean start, free of this process, the SSH session and a gateway."""
    try:
        account = pwd.getpwuid(os.getuid())
        user, home = account.pw_name, account.pw_dir
    except KeyError:  # as in some containers
        user, home = str(os.getuid()), os.path.expanduser("~")
    start = {"PATH": _SYSTEM_PATH, "HOME": home, "USER": user, "LOGNAME": user, "LANG": "C.UTF-8"}
    made = _after_profiles(["env", "-i", *(f"{name}={value}" for name, value in start.items())])
    # The runner may need this process's library path to start, but its steps must not keep that.
    environment = {**start, "LD_LIBRARY_PATH": "", **made}
    if (srun := shutil.which("srun")) and not shutil.which("srun", path=environment["PATH"]):
        environment["PATH"] += f":{os.path.dirname(srun)}"
    return environment


def _after_profiles(prefix: list[str]) -> dict[str, str]:
    mark = b"\0sgate\0"  # profiles may print
    answer = run([*prefix, "bash", "-lc", r"printf '\0sgate\0'; exec env -0"], timeout_s=30)
    if answer.returncode or mark not in answer.stdout:
        return {}
    pairs = (os.fsdecode(entry).partition("=") for entry in answer.stdout.rpartition(mark)[2].split(b"\0"))
    return {name: value for name, _, value in pairs if name and name != "SLURM_TIME_FORMAT"}
