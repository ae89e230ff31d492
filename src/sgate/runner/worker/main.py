"""Runs an allocation: claims its folder, says what it was granted, and works until nothing more comes."""

from __future__ import annotations

import contextlib
import os
import signal
import time

from sgate.protocol import codec, hostlist
from sgate.protocol.allocation import Claim, Offers, Size, Start, take
from sgate.protocol.files import read_plain, write_atomically
from sgate.protocol.layout import AllocationDir, AttemptDir
from sgate.runner import clock
from sgate.runner.worker.dispatch import Dispatcher
from sgate.runner.worker.job_steps import JobSteps

_ENDING = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}
_AWAITED = {signal.SIGCHLD, *_ENDING}
_SIBLINGS = "/sys/devices/system/cpu/cpu0/topology/thread_siblings"


def run_allocation(folder: AllocationDir) -> int:
    """Returns the batch script's exit code: 0 also if the allocation is withdrawn, or another job has it."""
    signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    clock.notice_suspensions()
    try:
        text = read_plain(folder.offers)
    except OSError:  # NFS fails a read of a file that has just been replaced
        text = read_plain(folder.offers)
    offers = codec.loads(Offers, text)
    start = _granted(offers)
    # A job that Slurm has requeued comes with the same id, and must not take the claim for its own.
    if not take(folder.claim, Claim(offers.allocation, f"{start.job_id}-{os.urandom(4).hex()}")):
        return 0
    write_atomically(folder.progress, codec.dumps(start))

    def run_here(attempt: AttemptDir) -> int:
        from sgate.runner.attempt import run_attempt
        from sgate.runner.limits.time_limit import Termination

        termination = Termination()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _AWAITED)
        code = run_attempt(attempt, termination)
        signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
        dispatcher.is_interrupted |= termination.signal is not None
        return code

    steps = JobSteps(folder, start, run_here)
    dispatcher = Dispatcher(folder, offers, start, steps, clock.now)
    while (pause_s := dispatcher.poll()) is not None:
        received = signal.sigtimedwait(_AWAITED, 0 if steps.has_news else pause_s)
        dispatcher.is_interrupted |= bool(received and received.si_signo in _ENDING)
    return dispatcher.finish()


def _granted(offers: Offers) -> Start:
    env = os.environ
    if "SGATE_LOCAL_JOB_ID" in env:
        return Start(env["SGATE_LOCAL_JOB_ID"], time.time(), (os.uname().nodename,))
    here, cpus = env["SLURMD_NODENAME"], int(env.get("SLURM_CPUS_ON_NODE") or 1)
    others = (name for name in hostlist.expand(env["SLURM_JOB_NODELIST"]) if name != here)
    memory_mb = (
        int(env.get("SLURM_MEM_PER_NODE") or 0)
        or int(env.get("SLURM_MEM_PER_CPU") or 0) * cpus
        or int(env.get("SLURM_MEM_PER_GPU") or 0) * offers.gpus
    )
    capacity = Size(cpus, memory_mb or None, offers.gpus)
    where = ((here, *others), env.get("SLURM_JOB_PARTITION"))
    counts_gpus = bool(env.get("SLURM_GPUS_ON_NODE") or env.get("SLURM_JOB_GPUS"))
    return Start(env["SLURM_JOB_ID"], time.time(), *where, capacity, _threads(cpus), counts_gpus)


def _threads(cpus: int) -> int:
    """The threads of each core. Slurm grants whole cores, so with an odd share it counts cores only."""
    with contextlib.suppress(OSError, ValueError), open(_SIBLINGS) as mask:
        threads = bin(int(mask.read().replace(",", ""), 16)).count("1")
        return threads if cpus % threads == 0 else 1
    return 1
