"""A command with all its ranks, in a form that can travel to other nodes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from sgate.runner.commands.environment import slurm_variables
from sgate.runner.processes.keeper import Program
from sgate.runner.processes.loop import Loop
from sgate.runner.processes.process import Process


@dataclass(frozen=True)
class Rank:
    node: str
    variables: dict[str, str | None] = field(default_factory=dict)  # over the task's
    enter: tuple[str, ...] = ()  # runs its arguments in this node's container


@dataclass(frozen=True)
class ProcessSpec:
    marker: str
    argv: tuple[str, ...]
    cwd: str  # in the container, if there is one
    ranks: tuple[Rank, ...]
    inherited: dict[str, str] = field(default_factory=dict)  # under an image's own variables
    variables: dict[str, str | None] = field(default_factory=dict)  # over them; None unsets
    library_path: tuple[str, ...] = ()  # goes at the end of LD_LIBRARY_PATH
    request: str | None = None  # a line for standard input, which then stays open
    parallel: bool = False  # the ranks are one Slurm step, and see its variables
    mpi: str | None = None
    line_buffered: bool = False
    cleanup_s: float = 0  # the least time between SIGTERM and SIGKILL


class OutputListener(Protocol):
    def output(self, rank: int | None, data: bytes) -> None:
        """Without a rank, it is the launcher that speaks."""

    def exited(self, rank: int, code: int) -> None: ...


class ProcessGroup(Protocol):
    """The processes of a task."""

    @property
    def gone(self) -> bool: ...

    def stop(self, grace_s: float) -> None: ...


class LocalGroup:
    def __init__(self, loop: Loop, task: ProcessSpec, listener: OutputListener) -> None:
        self._processes = [start_rank(loop, task, rank, listener, {}) for rank in range(len(task.ranks))]

    @property
    def gone(self) -> bool:
        return all(process.gone for process in self._processes)

    def stop(self, grace_s: float) -> None:
        for process in self._processes:
            process.stop(grace_s)


def start_rank(
    loop: Loop, task: ProcessSpec, rank: int, listener: OutputListener, step: Mapping[str, str]
) -> Process:
    """Start one rank on this node. `step` holds the variables of the Slurm step that it belongs to."""
    variables = {**task.variables, **task.ranks[rank].variables, **step}
    on_output, on_exit = partial(listener.output, rank), partial(listener.exited, rank)
    if enter := task.ranks[rank].enter:
        from sgate.runner.containers import bootstrap

        # Enroot's settings may name the job, and its hook mounts the step's PMIx folder.
        env = {**task.inherited, **slurm_variables(merged({}, variables))}
        program = Program((*enter, *bootstrap.argv()), env, "/", task.marker, escapes=True)
        process = Process(loop, program, on_output, on_exit, piped_input=True, terminal=task.line_buffered)
        process.send(bootstrap.script(task, bootstrap.exports(variables)))
        process.end_input()
        return process
    program = Program(
        task.argv, host_environment(task, variables), task.cwd, task.marker, cleanup_s=task.cleanup_s
    )
    process = Process(
        loop, program, on_output, on_exit, piped_input=task.request is not None, terminal=task.line_buffered
    )
    if task.request is not None:
        process.send(f"{task.request}\n".encode())
    return process


def host_environment(task: ProcessSpec, variables: Mapping[str, str | None]) -> dict[str, str]:
    env = merged(task.inherited, {**variables, "PWD": task.cwd})
    if task.library_path:
        env["LD_LIBRARY_PATH"] = ":".join(filter(None, (env.get("LD_LIBRARY_PATH"), *task.library_path)))
    return env


def merged(base: Mapping[str, str], changes: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in {**base, **changes}.items() if value is not None}
