"""Starts ranks on this node, on the host or in a container that already runs."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from sgate.runner.job_environment import slurm_variables
from sgate.runner.processes.loop import Loop
from sgate.runner.processes.process import Process
from sgate.runner.processes.watchdog import Program
from sgate.runner.spawn.spec import OutputListener, ProcessSpec, host_environment, merged


class LocalGroup:
    """A `ProcessGroup` whose ranks all run on the runner's own node, without srun."""

    def __init__(self, loop: Loop, spec: ProcessSpec, listener: OutputListener) -> None:
        self._processes = [start_rank(loop, spec, rank, listener, {}) for rank in range(len(spec.ranks))]

    @property
    def gone(self) -> bool:
        return all(process.gone for process in self._processes)

    def stop(self, grace_s: float) -> None:
        for process in self._processes:
            process.stop(grace_s)


def start_rank(
    loop: Loop, spec: ProcessSpec, rank: int, listener: OutputListener, step: Mapping[str, str]
) -> Process:
    """Starts one rank on this node. `step` holds the variables of the Slurm step that it belongs to."""
    variables = {**spec.variables, **spec.ranks[rank].variables, **step}
    on_output, on_exit = partial(listener.output, rank), partial(listener.exited, rank)
    if enter := spec.ranks[rank].enter:
        from sgate.runner.spawn import container

        # Enroot's settings may name the job, and its hook mounts the step's PMIx folder.
        env = {**spec.inherited, **slurm_variables(merged({}, variables))}
        program = Program((*enter, *container.argv()), env, "/", spec.marker, escapes=True)
        process = Process(loop, program, on_output, on_exit, piped_input=True, terminal=spec.line_buffered)
        process.send(container.script(spec, container.exports(variables)))
        process.end_input()
        return process
    env, has_request = host_environment(spec, variables), spec.request is not None
    program = Program(spec.argv, env, spec.cwd, spec.marker, cleanup_s=spec.cleanup_s)
    process = Process(loop, program, on_output, on_exit, piped_input=has_request, terminal=spec.line_buffered)
    if has_request:
        process.send(f"{spec.request}\n".encode())
    return process
