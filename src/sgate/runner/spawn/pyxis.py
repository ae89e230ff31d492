"""Starts ranks in a pyxis container, where srun itself enters it: an image has no Python for a relay."""

from __future__ import annotations

import os
import re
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
_REPORT_START = b"\x1f"
_LONGEST_REPORT_BYTES = 64
_LONGEST_HELD_BYTES = 1 << 16
_JOINING = re.compile(rb"(?:slurmstepd\S*: )?pyxis: ignoring --container-mounts when attaching .*\n")
# What Slurm says of a step that is ended on purpose. A time limit or a preemption is news, and stays.
_ENDING = re.compile(
    rb"(?:slurmstepd\S*: |\[[\d:.T-]+\] )?error: \*\*\* STEP \S+ ON \S+ CANCELLED AT \S+"
    rb"(?i: DUE TO (?:SIGNAL \w+|TASK FAILURE))? \*\*\*\n"
    rb"|srun: (?:.*Terminating StepId=|Force Terminated |got SIGCONT|forcing job termination"
    rb"|Job step aborted: Waiting|error: \S+ tasks? [\d,-]+: (?:Terminated|Killed)).*\n"
)


# What each task runs. It reports Slurm's number for the step, and the command's exit code. Slurm kills what a
# task leaves behind, so it then waits for all that have inherited descriptor 97 from the command.
_AROUND_THE_COMMAND = """\
exec 98>&{stream} >/dev/null 2>&1
printf '\\037%s step %s\\n' {key} "$SLURM_STEP_ID" >&98
trap true TERM
{{
trap true TERM
(
{command}
) 2>&1 98>&-
printf '\\037%s exit %s\\n' {key} $?
}} 97>&1 >&98 | {{ trap '' TERM; while read -r; do true; done; }}
"""


class PyxisGroup:
    """A `ProcessGroup` that is one srun into a container. It tells the ranks apart by srun's labels."""

    def __init__(self, loop: Loop, spec: ProcessSpec, listener: OutputListener) -> None:
        self._loop = loop
        self._listener = listener
        self._count = len(spec.ranks)
        self._running = set(range(self._count))
        self._entered: set[int] = set()  # the ranks that have read their script
        self._unfinished = b""
        self._held: dict[int, bytes] = {}  # what may be the start of a rank's report
        self._step: int | None = None  # Slurm's number for it, while it runs
        self._grace_s: float | None = None  # once it is being stopped
        self._scancel: Process | None = None
        key = os.urandom(6).hex()
        self._report = re.compile(rb"%s%s (step|exit) (\d+)\r?\n" % (_REPORT_START, key.encode()))
        enter = entering(spec)
        self._env_command = enter[: enter.index("srun")]  # which has the PATH to Slurm's programs
        # An image may lack the host's locale, and bash would warn of that.
        env = {name: value for name, value in srun_environment().items() if not name.startswith("LC_")}
        options = srun_argv([rank.node for rank in spec.ranks], spec.mpi if spec.parallel else "none")[1:]
        options += ["--kill-on-bad-exit=1", "--label" if self._count > 1 else "--unbuffered"]
        program = Program((*enter, *options, *container.argv()), env, "/", spec.marker, escapes=True)
        self._srun = Process(loop, program, self._on_output, self._srun_exited, piped_input=True)
        added = dict(word.split("=", 1) for word in self._env_command if "=" in word)
        self._srun.send(_script(spec, key, {**env, **added}))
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
        if self._count == 1:
            self._from_rank(0, data)
            return
        *lines, self._unfinished = (self._unfinished + data).split(b"\n")
        for line in lines:
            if (label := _LABEL.match(line)) and int(label[1]) < self._count:
                text = line[label.end() :]
                self._from_rank(int(label[1]), text if len(text) == _MESSAGE_BYTES else text + b"\n")
            else:
                self._pass_on(None, line + b"\n")

    def _from_rank(self, rank: int, data: bytes) -> None:
        data = self._held.pop(rank, b"") + data
        while report := self._report.search(data):
            self._pass_on(rank, data[: report.start()])
            data = data[report.end() :]
            if report[1] == b"step":
                self._entered.add(rank)
                self._step = int(report[2])
            else:
                self._end(rank, int(report[2]))
        start = data.rfind(_REPORT_START, -_LONGEST_REPORT_BYTES)
        if self._grace_s is not None or rank not in self._entered:  # Slurm writes its lines in pieces
            start = data.rfind(b"\n") + 1 if len(data) < _LONGEST_HELD_BYTES else start
        if start >= 0 and b"\n" not in data[start:]:
            data, self._held[rank] = data[:start], data[start:]
        self._pass_on(rank, data)

    def _pass_on(self, rank: int | None, data: bytes) -> None:
        """Leaves out what Slurm and pyxis say of sgate's own doings: triage would take it for evidence."""
        data = _JOINING.sub(b"", data)
        if self._grace_s is not None:
            data = _ENDING.sub(b"", data)
        if data:  # before a rank's first report, it is not the command's
            self._listener.output(rank if rank in self._entered else None, data)

    def _end(self, rank: int, code: int) -> None:
        if rank in self._running:
            self._running.remove(rank)
            self._listener.exited(rank, code)

    def _srun_exited(self, code: int) -> None:
        """A rank that has not reported its exit code has failed, whatever srun's is."""
        self._step = None
        for rank, data in (*self._held.items(), (None, self._unfinished)):
            self._pass_on(rank, data)
        if self._grace_s is not None:
            self._srun.stop(self._grace_s)  # for what has left the step
        for number in sorted(self._running, key=lambda number: number in self._entered):
            self._end(number, code or LOST)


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


def _script(spec: ProcessSpec, key: str, passed_in: Mapping[str, str]) -> bytes:
    """The one script that all ranks read. `passed_in` is srun's environment, which pyxis lets through."""
    opening = [
        "_sgate_rank=$SLURM_PROCID",
        # As in the relay: with a step's variables, a lone MPI program takes itself for one that srun started.
        "unset SLURM_DISTRIBUTION" if spec.parallel else 'unset "${!SLURM_@}"',
        container.unless_replaced(passed_in),
        '[ -d "${TMPDIR-}" ] || unset TMPDIR',  # a site's task prolog may have set it
    ]
    own = (container.exports(rank.variables) for rank in spec.ranks)
    cases = (f"{number})\n{exports}\n;;" for number, exports in enumerate(own))
    assignments = [container.exports(spec.variables), 'case "$_sgate_rank" in', *cases, "esac"]
    command = "\n".join([*opening, os.fsdecode(container.script(spec, "\n".join(assignments))[:-1])])
    # With --unbuffered, Slurm makes standard output a terminal, and leaves standard error a pipe.
    stream = 1 if spec.line_buffered else 2
    return os.fsencode(_AROUND_THE_COMMAND.format(stream=stream, key=key, command=command)) + b"\0"
