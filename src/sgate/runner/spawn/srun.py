"""Starts ranks through srun. Each Slurm task is a relay (relay.py), which reads the spec from srun's input.

So no variable is in an argument or a file, and each rank's output and exit code arrive apart.
"""

from __future__ import annotations

import binascii
import contextlib
import os
from collections.abc import Sequence

from sgate.protocol import codec
from sgate.protocol.allocation import BINDS_TASKS
from sgate.protocol.environment import without_slurm_job
from sgate.runner.grant import SRUN_OPTIONS
from sgate.runner.node_task import own_argv
from sgate.runner.processes.descendants import UNKILLABLE_AFTER_S
from sgate.runner.processes.loop import Loop
from sgate.runner.processes.process import Process
from sgate.runner.processes.watchdog import Program
from sgate.runner.spawn.spec import OutputListener, ProcessSpec

FRAME = b"sgate-frame "  # then the rank, and OUTPUT with base64 or EXIT with a number
OUTPUT = b"output"
EXIT = b"exit"
LOST = 255  # the exit code of a rank that srun never heard from
PYXIS_NAME_OPTION = "--container-name="


def srun_argv(nodes: Sequence[str], mpi: str | None) -> list[str]:
    """An srun for one task on each of `nodes`, in that order, beside whatever else runs in the allocation."""
    argv = ["srun", "--job-name=sgate", "--overlap", "--export=ALL", "--wait=0", "--chdir=/"]
    if BINDS_TASKS in os.environ:  # it would give each task one CPU. Elsewhere srun complains of the option
        argv.append("--cpu-bind=none")
    # Only this distribution keeps the order. The job asked for one task a node, hence --overcommit.
    argv += ["--distribution=arbitrary", "--overcommit"] if len(nodes) > 1 else ["--nodes=1"]
    argv += [f"--ntasks={len(nodes)}", f"--nodelist={','.join(nodes)}"]
    argv += os.environ.get(SRUN_OPTIONS, "").split()
    return [*argv, f"--mpi={mpi}"] if mpi else argv


def srun_environment() -> dict[str, str]:
    """The environment for srun, without the batch job's task counts and GPU lists: they override a step's."""
    return {**without_slurm_job(os.environ), "SLURM_JOB_ID": os.environ["SLURM_JOB_ID"]}


class SrunGroup:
    """A `ProcessGroup` that is one Slurm step. It decodes the frames that its relays print."""

    def __init__(self, loop: Loop, spec: ProcessSpec, listener: OutputListener) -> None:
        self._loop = loop
        self._listener = listener
        self._running = set(range(len(spec.ranks)))
        self._unfinished = b""
        self._cleanup_s = spec.cleanup_s
        srun = srun_argv([rank.node for rank in spec.ranks], spec.mpi if spec.parallel else "none")
        program = Program((*srun, "--kill-on-bad-exit=0", *own_argv("relay")), srun_environment(), "/")
        self._srun = Process(loop, program, self._on_output, self._srun_exited, piped_input=True)
        self._srun.send(f"{codec.dumps(spec)}\n".encode())

    @property
    def gone(self) -> bool:
        return self._srun.gone

    def stop(self, grace_s: float) -> None:
        self._srun.send(b"%f\n" % grace_s)
        self._srun.end_input()
        self._loop.later(max(grace_s, self._cleanup_s) + UNKILLABLE_AFTER_S / 2, lambda: self._srun.stop(1))

    def _on_output(self, data: bytes) -> None:
        *lines, self._unfinished = (self._unfinished + data).split(b"\n")
        pieces: dict[int, list[bytes]] = {}
        exits = []
        for line in lines:
            unframed, framed, frame = line.partition(FRAME)
            if unframed or not framed:
                self._listener.output(None, unframed + b"\n")
            # A relay that is killed may leave half a frame. That is dropped: it could hide a secret.
            with contextlib.suppress(ValueError):
                rank, kind, payload = frame.split(b" ")
                if kind == OUTPUT:
                    pieces.setdefault(int(rank), []).append(binascii.a2b_base64(payload))
                elif kind == EXIT:
                    exits.append((int(rank), int(payload)))
        for number, output in pieces.items():
            self._listener.output(number, b"".join(output))
        for number, code in exits:
            self._running.discard(number)
            self._listener.exited(number, code)

    def _srun_exited(self, code: int) -> None:
        while self._running:
            self._listener.exited(self._running.pop(), code or LOST)
