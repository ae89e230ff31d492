"""What srun starts on a node: runs one rank of a task, and reports to the runner in frames."""

from __future__ import annotations

import binascii
import os
import sys

from sgate.protocol import codec
from sgate.runner.devices.visibility import device_variables
from sgate.runner.job_environment import slurm_variables
from sgate.runner.processes.loop import Loop
from sgate.runner.processes.watchdog import ORPHAN_GRACE_S
from sgate.runner.spawn.local import start_rank
from sgate.runner.spawn.spec import ProcessSpec
from sgate.runner.spawn.srun import EXIT, FRAME, OUTPUT

_PIECE_BYTES = 720  # Slurm mixes the tasks' output in messages of 1024 bytes, and keeps shorter lines whole


def relay() -> int:
    with open(os.dup(0), "rb") as orders:
        line = orders.readline()
        os.set_blocking(0, False)
        early_order = orders.read()
    if not line or early_order is not None:
        return 0
    task = codec.loads(ProcessSpec, line)
    loop = Loop()
    rank = int(os.environ["SLURM_PROCID"])
    if (node := os.environ["SLURMD_NODENAME"]) != task.ranks[rank].node:
        sys.exit(f"sgate: srun put rank {rank} on {node}, not on {task.ranks[rank].node}")
    process = start_rank(loop, task, rank, _Frames(), _step_variables(task))
    loop.read(os.dup(0), lambda order: process.stop(float(order) if order else ORPHAN_GRACE_S))
    loop.until(lambda: process.gone)
    return 0


def _step_variables(task: ProcessSpec) -> dict[str, str]:
    """A lone process keeps the batch job's variables, so that its own srun works as on the first node."""
    step = slurm_variables(os.environ)
    step.pop("SLURM_DISTRIBUTION", None)  # since Slurm 23.11, srun refuses `arbitrary` beside a node count
    if task.request is not None:  # a chore looks at what Slurm gives this node
        return {**step, **device_variables(os.environ)}
    return step if task.parallel else {}


class _Frames:
    def output(self, rank: int | None, data: bytes) -> None:
        head = b"%s%d %s " % (FRAME, rank or 0, OUTPUT)
        starts = range(0, len(data), _PIECE_BYTES)
        self._send(b"".join(head + binascii.b2a_base64(data[at : at + _PIECE_BYTES]) for at in starts))

    def exited(self, rank: int, code: int) -> None:
        self._send(b"%s%d %s %d\n" % (FRAME, rank, EXIT, code))

    def _send(self, frames: bytes) -> None:
        sys.stdout.buffer.write(frames)
        sys.stdout.buffer.flush()
