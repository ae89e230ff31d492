"""A command with all its ranks, in a form that can travel to other nodes."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from sgate.runner.job_environment import slurm_variables
from sgate.runner.processes.loop import Loop
from sgate.runner.processes.process import Process
from sgate.runner.processes.watchdog import Program
from sgate.runner.spawn.spec import OutputListener, ProcessSpec, host_environment, merged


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
        from sgate.runner.spawn import container

        # Enroot's settings may name the job, and its hook mounts the step's PMIx folder.
        env = {**task.inherited, **slurm_variables(merged({}, variables))}
        program = Program((*enter, *container.argv()), env, "/", task.marker, escapes=True)
        process = Process(loop, program, on_output, on_exit, piped_input=True, terminal=task.line_buffered)
        process.send(container.script(task, container.exports(variables)))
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
