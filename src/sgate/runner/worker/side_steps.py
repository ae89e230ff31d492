"""Job steps that do no work, and stand beside an attempt to make up for two of Slurm's habits."""

from __future__ import annotations

import os
import select
import shlex
import signal
from collections.abc import Sequence

from sgate.protocol.allocation import Start
from sgate.runner.limits import preemption
from sgate.runner.spawn.srun import srun_environment

_TIMEOUT_S = 20
_IDLE = ("sh", "-c", "echo; exec cat")  # says that it has started, and ends with its input


class SideStep:
    """An srun in the background, then a line of bash if it failed.

    It is no child of this process, since a runner in the batch script ends all its descendants.
    """

    def __init__(self, name: str, options: Sequence[str], command: Sequence[str], then: str = ":") -> None:
        srun = ["srun", f"--job-name={name}", "--quiet", "--mpi=none", "--chdir=/", "--export=ALL", "--mem=0"]
        srun += [f"--immediate={_TIMEOUT_S}", *options, *command]
        script = f"{{ {shlex.join(srun)} || {{ {then}; }}; }} <&0 2>/dev/null &"
        (stdin, self._input), (self._output, stdout) = os.pipe(), os.pipe()
        actions = [(os.POSIX_SPAWN_DUP2, stdin, 0), (os.POSIX_SPAWN_DUP2, stdout, 1)]
        argv, env = ["/bin/bash", "-c", script], srun_environment()
        os.waitpid(os.posix_spawn(argv[0], argv, env, file_actions=actions, setpgroup=0, setsigmask=()), 0)
        os.close(stdin)
        os.close(stdout)

    def read(self, timeout_s: float = _TIMEOUT_S) -> bytes:
        """Waits for its next output; empty at its end, or if none comes."""
        return os.read(self._output, 4096) if select.select([self._output], [], [], timeout_s)[0] else b""

    def end(self, timeout_s: float = _TIMEOUT_S) -> bytes:
        """Closes its input and waits for it to end. Returns the rest of its output."""
        os.close(self._input)
        output = b"".join(iter(lambda: self.read(timeout_s), b""))
        os.close(self._output)
        return output


def watch_for_preemption(start: Start) -> SideStep:
    """A step that passes the notice of a preemption on to this batch script, which Slurm leaves out."""
    options = ["--overlap", "--gres=none", "--nodes=1", "--ntasks=1", f"--nodelist={start.nodes[0]}"]
    is_preempted = f"scontrol show job {start.job_id} | grep -qE {shlex.quote(preemption.PATTERN)}"
    return SideStep(
        "sgate-watch", options, _IDLE, f"{is_preempted} && kill -{signal.SIGTERM:d} {os.getpid()}"
    )


def overlapping_loses_gpus(start: Start) -> bool:
    """Whether an overlapping step gets fewer GPUs than the job has.

    Before 26.05.3, Slurm gives it the GPUs next to the job's free cores, and then the rest from the start of
    the list, which may be the same ones again.
    """
    if start.capacity.gpus < 2 or not start.counts_gpus:
        return False
    step = SideStep("sgate-gpus", ["--overlap", *_on_each_node(start)], ("printenv", "SLURM_STEP_GPUS"))
    return any(len(line.split(b",")) < start.capacity.gpus for line in step.end().split())


def hold_cores(start: Start) -> SideStep:
    """A step that takes all the job's cores. With none free, overlapping steps get all its GPUs."""
    step = SideStep("sgate-cores", ["--whole", "--gres=none", *_on_each_node(start)], _IDLE)
    step.read()
    return step


def _on_each_node(start: Start) -> list[str]:
    return [f"--nodes={len(start.nodes)}", f"--ntasks={len(start.nodes)}"]
