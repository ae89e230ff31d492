"""Starts attempts as job steps, so that Slurm places, confines and accounts for each of them."""

from __future__ import annotations

import contextlib
import math
import os
import re
import signal
import time
from collections.abc import Mapping
from functools import cached_property
from typing import Callable

from sgate.protocol import codec
from sgate.protocol.allocation import STEP_PREFIX, Offer, Offers, Start
from sgate.protocol.environment import without_slurm_job
from sgate.protocol.files import read_plain
from sgate.protocol.layout import AllocationDir, AttemptDir
from sgate.protocol.result import Progress
from sgate.runner.devices.visibility import CUDA, GPU_VARIABLES, ROCR
from sgate.runner.grant import SRUN_OPTIONS, START_TIMEOUT_S, Grant
from sgate.runner.limits import preemption
from sgate.runner.node_task import own_argv
from sgate.runner.worker import side_steps

_CANNOT_START = 126
_SIDE_STEP_END_S = 1
_OF_GPUS = ("SLURM_JOB_GPUS", "SLURM_GPUS_ON_NODE")  # the step's own values take their place
_OF_EACH_TASK = ("SLURM_CPUS_PER_TASK", "SLURM_TRES_PER_TASK")  # srun refuses them if they differ
_OF_MEMORY = ("SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU", "SLURM_MEM_PER_GPU")


class JobSteps:
    """The `AttemptProcesses` of a real allocation. `in_batch` runs an attempt in this very process."""

    def __init__(self, folder: AllocationDir, start: Start, in_batch: Callable[[AttemptDir], int]) -> None:
        self._folder, self._start, self._in_batch = folder, start, in_batch
        self._pids: dict[str, int] = {}
        self._ended: list[tuple[str, int]] = []
        self._beside: dict[str, list[side_steps.SideStep]] = {}

    @property
    def has_news(self) -> bool:
        return bool(self._ended)

    def start(self, offers: Offers, offer: Offer, left_s: float | None, borrowed: bool) -> None:
        folder = self._folder.attempt(offer.job, offer.number)
        beside = self._beside[offer.key] = []
        if (offer.in_batch or offer.size.alone) and self._loses_gpus:
            beside.append(side_steps.hold_cores(self._start))
        if offer.in_batch:
            if preemption.is_possible():
                beside.append(side_steps.watch_for_preemption(self._start))
            self._ended.append((offer.key, self._in_batch(folder)))
            return
        variables = batch_variables(os.environ, offers, offer, self._start)
        grant = Grant(left_s, borrowed, offer.size.alone, variables, offer.hardware, time.monotonic())
        argv = [*srun_options(offer, self._start, left_s, os.environ), f"--chdir={folder.root}"]
        argv += own_argv("attempt", str(folder.root), codec.dumps(grant))
        env = {**without_slurm_job(os.environ), "SLURM_JOB_ID": self._start.job_id}
        if offer.size.cpus is not None:
            env = {name: value for name, value in env.items() if name not in GPU_VARIABLES}
        output = str(folder.scheduler_output(self._start.job_id))
        actions = [
            (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
            (os.POSIX_SPAWN_OPEN, 1, output, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600),
            (os.POSIX_SPAWN_DUP2, 1, 2),
        ]
        try:
            # In a process group of its own: srun answers the job's SIGTERM by killing its tasks at once.
            pid = os.posix_spawnp(
                "srun", ["srun", *argv], env, file_actions=actions, setpgroup=0, setsigmask=()
            )
            self._pids[offer.key] = pid
        except OSError as error:
            print(f"sgate: cannot start srun: {error}", flush=True)
            self._ended.append((offer.key, _CANNOT_START))

    def stop(self, offer: Offer, at_once: bool) -> None:
        """Signal the runner alone, which is on this node. Srun answers SIGTERM by killing the whole step."""
        if not (pid := self._pids.get(offer.key)):
            return
        with contextlib.suppress(OSError, *codec.DAMAGED):
            progress = codec.loads(
                Progress, read_plain(self._folder.attempt(offer.job, offer.number).progress)
            )
            pid = progress.pid if progress.pid > 1 and not at_once else pid
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGTERM)

    def collect(self) -> list[tuple[str, int]]:
        for key, pid in list(self._pids.items()):
            if (waited := os.waitpid(pid, os.WNOHANG))[0]:
                code = os.waitstatus_to_exitcode(waited[1])
                self._ended.append((key, code if code >= 0 else 128 - code))
                del self._pids[key]
        ended, self._ended = self._ended, []
        for step in (step for key, _ in ended for step in self._beside.pop(key)):
            step.end(_SIDE_STEP_END_S)
        return ended

    def is_preempted(self) -> bool:
        return preemption.is_possible() and preemption.has_begun()

    @cached_property
    def _loses_gpus(self) -> bool:
        return side_steps.overlapping_loses_gpus(self._start)


def srun_options(offer: Offer, start: Start, left_s: float | None, env: Mapping[str, str]) -> list[str]:
    """The options for the step in which an attempt's runner is the one task."""
    options = [f"--job-name={STEP_PREFIX}{offer.key}", "--quiet", "--export=ALL", "--mpi=none"]
    options += ["--nodes=1", "--ntasks=1", f"--nodelist={start.nodes[0]}", f"--immediate={START_TIMEOUT_S}"]
    if offer.size.alone:
        options.append("--overlap")  # the steps that it starts in turn must not wait for it
    if offer.size.cpus is None:
        options += ["--whole", f"--cpus-per-task={start.capacity.cpus}"]
        # An exclusive job has all the node's GPUs, but its steps only those that it named.
        if int(env.get("SLURM_GPUS_ON_NODE") or 0) > start.capacity.gpus:
            options.append(f"--gres=gpu:{env['SLURM_GPUS_ON_NODE']}")
    else:
        options += ["--exact", f"--cpus-per-task={offer.size.cpus}", f"--gres={_gres(offer)}"]
    options.append(f"--mem={offer.size.memory_mb or 0}M")  # 0 is all, and leaves it to other steps too
    if offer.limit_s and offer.limit_s + 60 < (left_s or math.inf):
        options.append(f"--time={math.ceil(offer.limit_s / 60)}")
    return options


def batch_variables(env: Mapping[str, str], offers: Offers, offer: Offer, start: Start) -> dict[str, str]:
    """The scheduler's variables as the attempt would have them in an allocation of its own."""
    others, size = without_slurm_job(env), offer.size
    variables = {name: value for name, value in env.items() if name not in others and name not in _OF_GPUS}
    del variables["SLURMD_NODENAME"]
    variables.pop("SLURM_TASK_PID", None)
    prefix, of_run, _ = variables.get("SLURM_JOB_NAME", "").partition(f"sgate-{offers.run}-")
    if of_run:  # else it is a lock's
        variables["SLURM_JOB_NAME"] = f"{prefix}{of_run}{offer.job}"
    narrowing = []
    if size.memory_mb is not None:
        by_cpu_mb = int(variables.get("SLURM_MEM_PER_CPU") or 0) * (size.cpus or 0)
        if offer.stated.memory_mb is not None or size.memory_mb != by_cpu_mb:
            variables = {name: value for name, value in variables.items() if name not in _OF_MEMORY}
            variables["SLURM_MEM_PER_NODE"] = str(size.memory_mb)
        narrowing.append(f"--mem={size.memory_mb}M")
    if variables.get("SLURM_CPUS_PER_TASK") != (stated := offer.stated.cpus and str(offer.stated.cpus)):
        tres = re.fullmatch(r"(cpu[:=])\d+", variables.get("SLURM_TRES_PER_TASK", ""))  # since 23.11
        variables = {name: value for name, value in variables.items() if name not in _OF_EACH_TASK}
        variables.update({"SLURM_CPUS_PER_TASK": stated} if stated else {})
        variables.update({"SLURM_TRES_PER_TASK": tres[1] + stated} if tres and stated else {})
    if size.cpus is not None and size.cpus != start.capacity.cpus:
        variables.update(dict.fromkeys(("SLURM_CPUS_ON_NODE", "SLURM_JOB_CPUS_PER_NODE"), str(size.cpus)))
        narrowing.append(f"--cpus-per-task={size.cpus}")
    if size.cpus is not None and size.gpus != offers.gpus:
        variables["SLURM_GRES"] = _gres(offer)
        narrowing.append(f"--gres={_gres(offer)}")
        if not size.gpus:
            variables.update({CUDA: "", ROCR: ""})  # not every site confines devices
    if offer.nodes < len(start.nodes):
        counts = ("NNODES", "JOB_NUM_NODES", "NTASKS", "NPROCS", "TASKS_PER_NODE")
        variables.update({f"SLURM_{name}": "1" for name in counts})
        variables.update(dict.fromkeys(("SLURM_NODELIST", "SLURM_JOB_NODELIST"), start.nodes[0]))
        variables["SLURM_JOB_CPUS_PER_NODE"] = str(size.cpus or start.capacity.cpus)
    return {**variables, SRUN_OPTIONS: " ".join(narrowing)} if narrowing else variables


def _gres(offer: Offer) -> str:
    return f"{offer.gres}:{offer.size.gpus}" if offer.size.gpus else "none"
