"""Starts ranks in a pyxis container, where srun itself enters it: an image has no Python for a relay."""

from __future__ import annotations

import os
import re
import signal

from sgate.runner.processes.loop import Loop
from sgate.runner.processes.process import Process
from sgate.runner.processes.watchdog import Program
from sgate.runner.spawn import container
from sgate.runner.spawn.spec import OutputListener, ProcessSpec
from sgate.runner.spawn.srun import PYXIS_NAME_OPTION, srun_argv, srun_environment

_LABEL = re.compile(rb" *(\d+): ")
_FAILED_TASK = re.compile(rb"srun: error: \S+ tasks? (\d+)[\d,-]*: (?:Exited with exit code (\d+)|([^(]*))")


class PyxisGroup:
    """A `ProcessGroup` that is one srun into a container. It tells the ranks apart by srun's labels."""

    def __init__(self, loop: Loop, spec: ProcessSpec, listener: OutputListener) -> None:
        self._listener = listener
        self._count = len(spec.ranks)
        self._unfinished = b""
        self._first_to_fail: int | None = None
        self._first_code = 0  # srun's own is the highest of all ranks
        options = srun_argv([rank.node for rank in spec.ranks], spec.mpi if spec.parallel else "none")[1:]
        options += ["--kill-on-bad-exit=1", "--label" if self._count > 1 else "--unbuffered"]
        env = srun_environment()
        program = Program((*entering(spec), *options, *container.argv()), env, "/", spec.marker)
        self._srun = Process(loop, program, self._on_output, self._exited, piped_input=True)
        own = (container.exports(rank.variables) for rank in spec.ranks)
        cases = (f"{number})\n{exports}\n;;" for number, exports in enumerate(own))
        assignments = [container.exports(spec.variables), 'case "$_sgate_rank" in', *cases, "esac"]
        opening = f"_sgate_rank=$SLURM_PROCID\n{container.unless_replaced(env)}\n"
        self._srun.send(os.fsencode(opening) + container.script(spec, "\n".join(assignments)))
        self._srun.end_input()

    @property
    def gone(self) -> bool:
        return self._srun.gone

    def stop(self, grace_s: float) -> None:
        self._srun.stop(grace_s)

    def _on_output(self, data: bytes) -> None:
        if self._count == 1:
            self._listener.output(0, data)
            return
        *lines, self._unfinished = (self._unfinished + data).split(b"\n")
        for line in lines:
            if (label := _LABEL.match(line)) and int(label[1]) < self._count:
                self._listener.output(int(label[1]), line[label.end() :] + b"\n")
                continue
            self._listener.output(None, line + b"\n")
            if (failed := _FAILED_TASK.match(line)) and self._first_to_fail is None:
                self._first_to_fail = int(failed[1])
                self._first_code = int(failed[2] or 0) or _signal_code(failed[3] or b"")

    def _exited(self, code: int) -> None:
        for rank in sorted(range(self._count), key=lambda rank: rank != self._first_to_fail):
            self._listener.exited(rank, code and (self._first_code or code))


def entering(spec: ProcessSpec) -> list[str]:
    """The start of the srun command line that enters the spec's container.

    With PMIx it adds `no_exec`: pyxis would join a running service's mounts, which lack this step's PMIx
    folder.
    """
    flag = ":no_exec" if spec.parallel and (spec.mpi or "").startswith("pmix") else ""
    return [word + flag if word.startswith(PYXIS_NAME_OPTION) else word for word in spec.ranks[0].enter]


def _signal_code(description: bytes) -> int:
    said = description.strip().decode(errors="replace")
    return next((128 + number for number in signal.Signals if signal.strsignal(number) == said), 0)
