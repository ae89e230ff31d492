"""The node task that srun starts for each rank: it runs the rank, and reports to the runner in frames."""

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
    """Reads a `ProcessSpec` and runs this Slurm task's rank. A second line of input, or its end, stops it."""
    with open(os.dup(0), "rb") as stdin:
        line = stdin.readline()
        os.set_blocking(0, False)
        early_stop = stdin.read()
    if not line or early_stop is not None:
        return 0
    spec = codec.loads(ProcessSpec, line)
    loop = Loop()
    rank = int(os.environ["SLURM_PROCID"])
    if (node := os.environ["SLURMD_NODENAME"]) != spec.ranks[rank].node:
        sys.exit(f"sgate: srun put rank {rank} on {node}, not on {spec.ranks[rank].node}")
    process = start_rank(loop, spec, rank, _Frames(), _step_variables(spec))
    loop.read(os.dup(0), lambda grace: process.stop(float(grace) if grace else ORPHAN_GRACE_S))
    loop.until(lambda: process.gone)
    return 0


def _step_variables(spec: ProcessSpec) -> dict[str, str]:
    """The variables of this Slurm step that the rank gets.

    A lone process gets none. It keeps the batch job's, so that its own srun works as on the first node.
    """
    step = slurm_variables(os.environ)
    step.pop("SLURM_DISTRIBUTION", None)  # since Slurm 23.11, srun refuses `arbitrary` beside a node count
    if spec.request is not None:  # a node task looks at what Slurm gives this node
        return {**step, **device_variables(os.environ)}
    return step if spec.parallel else {}


class _Frames:
    """An `OutputListener` that prints frames for `SrunGroup`."""

    def output(self, rank: int | None, data: bytes) -> None:
        head = b"%s%d %s " % (FRAME, rank or 0, OUTPUT)
        starts = range(0, len(data), _PIECE_BYTES)
        self._send(b"".join(head + binascii.b2a_base64(data[at : at + _PIECE_BYTES]) for at in starts))

    def exited(self, rank: int, code: int) -> None:
        self._send(b"%s%d %s %d\n" % (FRAME, rank, EXIT, code))

    def _send(self, frames: bytes) -> None:
        sys.stdout.buffer.write(frames)
        sys.stdout.buffer.flush()
