"""Turns a command into a task, and starts it in the way that its nodes and container need."""

from __future__ import annotations

import itertools
import os
import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from sgate.protocol.result import Cause, Failure
from sgate.protocol.spec import Spec
from sgate.runner.commands import ranks
from sgate.runner.commands.command import Command
from sgate.runner.commands.environment import Environment
from sgate.runner.commands.running import OnOutput, OutputFile, Running
from sgate.runner.commands.supervisor import Supervisor
from sgate.runner.devices import visibility
from sgate.runner.failure import Failed
from sgate.runner.job_environment import JobEnvironment, Node
from sgate.runner.limits import ulimits
from sgate.runner.log.file import LogWriter
from sgate.runner.node_task import own_argv
from sgate.runner.processes.descendants import MARKER
from sgate.runner.python_hook import hook
from sgate.runner.spawn.local import LocalGroup
from sgate.runner.spawn.spec import ProcessGroup, ProcessSpec, Rank, merged
from sgate.runner.workspace.confinement import Confinement
from sgate.runner.workspace.paths import Paths

if TYPE_CHECKING:
    from sgate.runner.spawn.container import ContainerEntry
    from sgate.runner.tracing.recording import Recording

BASH = ("bash", "--noprofile", "--norc", "-e", "-o", "pipefail")


class Launcher:
    def __init__(
        self,
        spec: Spec,
        allocation: JobEnvironment,
        environment: Environment,
        paths: Paths,
        supervisor: Supervisor,
        log: LogWriter,
    ) -> None:
        self.marker = f"{os.urandom(6).hex()}-"  # every process of this attempt has one that starts so
        self.commands_marker = f"{self.marker}command-"
        self.confinement = Confinement(spec, paths)
        self.recording: Recording | None = None  # of the commands that start meanwhile
        self.allocation = allocation
        self.supervisor = supervisor
        self._spec = spec
        self._environment = environment
        self._paths = paths
        self._log = log
        self._serials = itertools.count(1)

    def variables(self, command: Command, node: Node) -> dict[str, str]:
        """What the command would see on the host."""
        variables = self._environment.variables(node, {"SGATE_WORKSPACE": str(self._paths.workspace)})
        return merged(self._environment.inherited, {**variables, **command.env})

    def places(self, command: Command) -> list[ranks.RankSlot]:
        return ranks.place(command, self.allocation, self.variables(command, self.allocation.nodes[0]))

    def prepare(
        self, command: Command, doors: Mapping[str, ContainerEntry]
    ) -> tuple[ProcessSpec, list[OutputFile]]:
        """`doors` lead into the command's container on each of its nodes; there are none on the host."""
        serial, image, places = next(self._serials), self._paths.image(command.image), self.places(command)
        ranks.check_mpi(
            command, self.allocation, len(places), all(door.passes_pmi for door in doors.values())
        )
        command, prefix = self._confined(command, places[0].node)
        script = self._paths.exchange / f"{serial}.sh"
        script.write_bytes(os.fsencode(f"{command.script}\n"))
        files = self._output_files(command.tag, serial, len(places))
        env = self.variables(command, places[0].node)
        if warning := ranks.unused_cores_warning(command, places, self.allocation, env):
            self._log.note(command.tag, warning)
        all_ranks = []
        for number, (spot, file) in enumerate(zip(places, files)):
            own = {
                "SGATE_WORKSPACE": self._paths.seen(self._paths.workspace, image),
                "SGATE_OUTPUT": self._paths.seen(file.path, image),
                "SGATE_RANK": str(number),
                "SGATE_RANKS": str(len(places)),
                "SGATE_LOCAL_RANK": str(spot.local_rank),
            }
            all_ranks.append(self._rank(command, spot, own, doors.get(spot.node.name), env))
        limits = self._spec.work.ulimits
        task = ProcessSpec(
            marker=f"{self.commands_marker}{serial}.",
            argv=(
                *prefix,
                *(ulimits.setter(limits) if limits else ()),
                *BASH,
                self._paths.seen(script, image),
            ),
            cwd=self._start_folder(command),
            ranks=tuple(all_ranks),
            library_path=self._paths.library_path(image),
            parallel=command.parallel,
            mpi=command.mpi,
            line_buffered=command.line_buffered,
        )
        return self._with_environment(task), files

    def start(
        self,
        command: Command,
        doors: Mapping[str, ContainerEntry],
        logs: Sequence[LogWriter],
        on_output: OnOutput,
    ) -> Running:
        running = Running(command.tag, *self.prepare(command, doors), logs, on_output)
        running.group = self._group(running, through_srun=any(door.is_srun for door in doors.values()))
        return self.supervisor.adopt(running)

    def start_chore(
        self,
        tag: str,
        chore: str,
        request: str,
        nodes: Sequence[Node],
        cleanup_s: float = 0,
        on_output: OnOutput = None,
    ) -> Running:
        """Run one of main.py's chores on each node's host. It logs, unless `on_output` listens."""
        serial = next(self._serials)
        files = self._output_files(tag, serial, len(nodes))
        all_ranks = tuple(
            Rank(node.name, {**self._environment.chore_variables(node), "SGATE_OUTPUT": str(file.path)})
            for node, file in zip(nodes, files)
        )
        marker, cwd = f"{self.marker}chore-{serial}.", str(self._paths.workspace)
        task = ProcessSpec(marker, own_argv(chore), cwd, all_ranks, request=request, cleanup_s=cleanup_s)
        running = Running(
            tag, self._with_environment(task), files, [] if on_output else [self._log], on_output
        )
        running.group = self._group(running, through_srun=False)
        return self.supervisor.adopt(running)

    def _start_folder(self, command: Command) -> str:
        image, workdir = self._paths.image(command.image), self._spec.work.workdir or "."
        of_another_image = posixpath.isabs(workdir) and self._paths.image() and not image
        if of_another_image or not command.in_workdir:
            workdir = "."
        in_the_image = image and posixpath.isabs(workdir)
        if not in_the_image and not (folder := self._paths.workspace / workdir).is_dir():
            message = f"'{command.tag}' cannot start in {folder}: there is no such folder."
            fix = "Correct the stage's `workdir`, or the step that makes or removes the folder."
            raise Failed(Failure(Cause.CONFIG, command.tag, message, fix=fix))
        return posixpath.normpath(posixpath.join(self._paths.seen(self._paths.workspace, image), workdir))

    def _confined(self, command: Command, node: Node) -> tuple[Command, tuple[str, ...]]:
        """With what keeps it in its workspace, and records it; and what is to stand before its arguments."""
        image, script, recording = self._paths.image(command.image), command.script, self.recording
        env = self.variables(command, node)
        # Which of the inherited variables get into a container is decided there.
        reaching = {**self._environment.variables(node, {}), **command.env} if image else env
        changes = self.confinement.redirected(reaching, image)
        if recording:
            changes.update(recording.join(script, image, self._start_folder(command), env | changes))
        if not image and (folder := recording.folder if recording else self.confinement.python_hook):
            changes["PYTHONPATH"] = hook.in_front(str(folder), (env | changes).get("PYTHONPATH"))
            script = hook.kept_in_front(str(folder), script)
        prefix = recording.container_prefix(image) if recording and image else ()
        return replace(command, script=script, env={**command.env, **changes}), prefix

    def _rank(
        self,
        command: Command,
        spot: ranks.RankSlot,
        own: dict[str, str],
        door: ContainerEntry | None,
        env: dict[str, str],
    ) -> Rank:
        node = spot.node
        if door and door.devices:
            shown = visibility.showing(self.allocation.hardware.accelerator, door.devices)
            node = replace(node, devices=door.devices, variables={**node.variables, **shown})
        device = ranks.own_device(command, spot, self.allocation, node.devices, env)
        variables = {**self._environment.variables(node, own, command.parallel), **command.env, **device}
        return Rank(node.name, variables, door.enter if door else ())

    def _with_environment(self, task: ProcessSpec) -> ProcessSpec:
        """Every rank gets the whole task, so what they share is in it only once."""
        shared = dict(set.intersection(*(set(rank.variables.items()) for rank in task.ranks)))
        lean = tuple(
            replace(rank, variables=dict(rank.variables.items() - shared.items())) for rank in task.ranks
        )
        variables = {**dict(sorted(shared.items())), MARKER: task.marker}
        return replace(task, ranks=lean, variables=variables, inherited=self._environment.inherited)

    def _output_files(self, tag: str, serial: int, count: int) -> list[OutputFile]:
        """One a rank, since appends from several nodes overwrite each other on NFS."""
        paths = (self._paths.exchange / f"{serial}.{rank}.output" for rank in range(count))
        return [OutputFile(path, tag, self._log.masker) for path in paths]

    def _group(self, running: Running, through_srun: bool) -> ProcessGroup:
        task, allocation = running.task, self.allocation
        if through_srun:
            from sgate.runner.spawn.pyxis import PyxisGroup

            return PyxisGroup(self.supervisor.loop, task, running)
        if allocation.has_srun and (task.parallel or running.nodes != allocation.names[:1]):
            from sgate.runner.spawn.srun import SrunGroup

            return SrunGroup(self.supervisor.loop, task, running)
        return LocalGroup(self.supervisor.loop, task, running)
