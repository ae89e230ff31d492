"""Starts ranks in a pyxis container, where srun itself enters it: an image has no Python for a relay."""

from __future__ import annotations

import os
import re
import signal
from collections.abc import Mapping, Sequence
from functools import partial

from sgate.runner.processes.loop import Loop
from sgate.runner.processes.process import Process
from sgate.runner.processes.watchdog import Program
from sgate.runner.spawn import container
from sgate.runner.spawn.spec import OutputListener, ProcessSpec
from sgate.runner.spawn.srun import LOST, PYXIS_NAME_OPTION, srun_argv, srun_environment

MOUNTS_OPTION = "--container-mounts="
_MESSAGE_BYTES = 1024  # Slurm cuts a longer line into pieces, and srun labels and ends each
_LABEL = re.compile(rb" *(\d+): ")
_ENTERED = re.compile(rb"sgate-step (\d+)")  # each rank's first line
_FAILED_TASK = re.compile(rb"srun: error: \S+ tasks? (\d+)[\d,-]*: (?:Exited with exit code (\d+)|([^(]*))")
_JOINING = re.compile(rb"(?:slurmstepd\S*: )?pyxis: ignoring --container-mounts when attaching .*\n")
# What Slurm says of a step that is ended on purpose. A time limit or a preemption is news, and stays.
_ENDING = re.compile(
    rb"(?:slurmstepd\S*: |\[[\d:.T-]+\] )?error: \*\*\* STEP \S+ ON \S+ CANCELLED AT \S+"
    rb"(?i: DUE TO (?:SIGNAL \w+|TASK FAILURE))? \*\*\*\n"
    rb"|srun: (?:.*Terminating StepId=|Force Terminated |got SIGCONT|forcing job termination"
    rb"|Job step aborted: Waiting|error: \S+ tasks? [\d,-]+: (?:Terminated|Killed)).*\n"
)


class PyxisGroup:
    """A `ProcessGroup` that is one srun into a container. It tells the ranks apart by srun's labels."""

    def __init__(self, loop: Loop, spec: ProcessSpec, listener: OutputListener) -> None:
        self._loop = loop
        self._listener = listener
        self._count = len(spec.ranks)
        self._unfinished = b""
        self._entered: set[int] = set()  # the ranks that have read their script
        self._step: int | None = None  # Slurm's number for it, while it runs
        self._grace_s: float | None = None  # once it is being stopped
        self._first_to_fail: int | None = None
        self._first_code = 0  # srun's own is the highest of all ranks
        self._scancel: Process | None = None
        enter = entering(spec)
        # An image may lack the host's locale, and bash would warn of that.
        env = {name: value for name, value in srun_environment().items() if not name.startswith("LC_")}
        self._env_command = enter[: enter.index("srun")]  # which has the PATH to Slurm's programs
        options = srun_argv([rank.node for rank in spec.ranks], spec.mpi if spec.parallel else "none")[1:]
        several = self._count > 1
        options += [f"--kill-on-bad-exit={several:d}", "--label" if several else "--unbuffered"]
        program = Program((*enter, *options, *container.argv()), env, "/", spec.marker, escapes=True)
        self._srun = Process(loop, program, self._on_output, self._exited, piped_input=True)
        added = dict(word.split("=", 1) for word in self._env_command if "=" in word)
        self._srun.send(_script(spec, {**env, **added}))
        self._srun.end_input()

    @property
    def gone(self) -> bool:
        return self._srun.gone and (not self._scancel or self._scancel.gone)

    def stop(self, grace_s: float) -> None:
        """Has Slurm send the ranks SIGTERM. Srun would answer that signal by killing them at once."""
        if self._grace_s is not None:
            return
        self._grace_s = grace_s
        if self._step is None:
            self._srun.stop(grace_s)
            return
        env = srun_environment()
        argv = (*self._env_command, "scancel", "--signal=TERM", f"{env['SLURM_JOB_ID']}.{self._step}")
        self._scancel = Process(self._loop, Program(argv, env, "/"), lambda _: None, lambda _: None)
        for process in (self._scancel, self._srun):
            self._loop.later(grace_s, partial(process.stop, 1))

    def _on_output(self, data: bytes) -> None:
        self._unfinished += data
        lines = self._unfinished.split(b"\n")
        self._unfinished = lines.pop()
        for index, line in enumerate(lines):
            if self._is_streaming:
                self._unfinished = b"\n".join([*lines[index:], self._unfinished])
                break
            self._on_line(line)
        if self._is_streaming:
            self._pass_on(0, self._unfinished)
            self._unfinished = b""

    @property
    def _is_streaming(self) -> bool:
        """Whether output is passed on as it comes, which a lone rank's is: it has no labels."""
        return self._count == 1 and bool(self._entered)

    def _on_line(self, line: bytes) -> None:
        label = _LABEL.match(line) if self._count > 1 else None
        rank, text = (int(label[1]), line[label.end() :]) if label else (0, line)
        if (
            (label or self._count == 1)
            and rank not in self._entered
            and (entered := _ENTERED.fullmatch(text))
        ):
            self._entered.add(rank)
            self._step = int(entered[1])
        elif label and rank < self._count:
            self._pass_on(rank, text if len(text) == _MESSAGE_BYTES else text + b"\n")
        else:
            self._pass_on(None, line + b"\n")
            if (failed := _FAILED_TASK.match(line)) and self._first_to_fail is None:
                self._first_to_fail = int(failed[1])
                self._first_code = int(failed[2] or 0) or _signal_code(failed[3] or b"")

    def _pass_on(self, rank: int | None, data: bytes) -> None:
        """Leaves out what Slurm and pyxis say of sgate's own doings: triage would take it for evidence."""
        data = _JOINING.sub(b"", data)
        if self._grace_s is not None or self._first_to_fail is not None:
            data = _ENDING.sub(b"", data)
        if data:
            self._listener.output(rank, data)

    def _exited(self, code: int) -> None:
        self._step = None
        self._pass_on(None, self._unfinished)
        if self._grace_s is not None:
            self._srun.stop(self._grace_s)  # for what has left the step
        elif not code and len(self._entered) < self._count:
            self._pass_on(None, b"sgate: srun ended without having run the command in the container\n")
            code = LOST
        for rank in sorted(range(self._count), key=lambda rank: rank != self._first_to_fail):
            self._listener.exited(rank, code and (self._first_code or code))


def entering(spec: ProcessSpec) -> list[str]:
    """The start of the srun that enters the spec's container, with the mounts that all its nodes have.

    With PMIx it adds `no_exec`: pyxis would join a running service's mounts, which lack this step's PMIx
    folder.
    """
    flag = ":no_exec" if spec.parallel and (spec.mpi or "").startswith("pmix") else ""
    words = [word + flag if word.startswith(PYXIS_NAME_OPTION) else word for word in spec.ranks[0].enter]
    common = set.intersection(*(set(_mounts(enter)) for enter in {rank.enter for rank in spec.ranks}))
    mounts = ",".join(mount for mount in _mounts(words) if mount in common)
    return [MOUNTS_OPTION + mounts if word.startswith(MOUNTS_OPTION) else word for word in words]


def _mounts(enter: Sequence[str]) -> list[str]:
    lists = (word.removeprefix(MOUNTS_OPTION) for word in enter if word.startswith(MOUNTS_OPTION))
    return next(lists, "").split(",")


def _script(spec: ProcessSpec, passed_in: Mapping[str, str]) -> bytes:
    """The one script that all ranks read. `passed_in` is srun's environment, which pyxis lets through."""
    opening = [
        # With --unbuffered, Slurm makes standard output a terminal, and leaves standard error a pipe.
        "exec 2>&1" if spec.line_buffered else "exec >&2",
        'echo "sgate-step $SLURM_STEP_ID"',
        "_sgate_rank=$SLURM_PROCID",
        # As in the relay: with a step's variables, a lone MPI program takes itself for one that srun started.
        "unset SLURM_DISTRIBUTION" if spec.parallel else 'unset "${!SLURM_@}"',
        container.unless_replaced(passed_in),
        '[ -d "${TMPDIR-}" ] || unset TMPDIR',  # a site's task prolog may have set it
    ]
    own = (container.exports(rank.variables) for rank in spec.ranks)
    cases = (f"{number})\n{exports}\n;;" for number, exports in enumerate(own))
    assignments = [container.exports(spec.variables), 'case "$_sgate_rank" in', *cases, "esac"]
    return os.fsencode("\n".join(opening) + "\n") + container.script(spec, "\n".join(assignments))


def _signal_code(description: bytes) -> int:
    said = description.strip().decode(errors="replace")
    return next((128 + number for number in signal.Signals if signal.strsignal(number) == said), 0)
