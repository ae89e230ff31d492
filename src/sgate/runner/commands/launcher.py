"""Turns a command into a `ProcessSpec`, and starts it directly, through srun or through pyxis."""

from __future__ import annotations

import itertools
import os
import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from sgate.protocol import codec
from sgate.protocol.spec import Spec
from sgate.runner.commands import ranks
from sgate.runner.commands.command import Command
from sgate.runner.commands.compiler_caches import CompilerCaches
from sgate.runner.commands.environment import Environment
from sgate.runner.commands.running import OnOutput, OutputFile, Running
from sgate.runner.commands.setup import RunningWithSetup, Setups
from sgate.runner.commands.supervisor import Supervisor
from sgate.runner.devices import visibility
from sgate.runner.failure import config_error
from sgate.runner.job_environment import JobEnvironment, Node
from sgate.runner.limits import ulimits
from sgate.runner.log.file import LogWriter
from sgate.runner.node_task import own_argv
from sgate.runner.processes.descendants import MARKER
from sgate.runner.python_hook import hook
from sgate.runner.spawn.local import LocalGroup
from sgate.runner.spawn.spec import ProcessSpec, Rank, merged
from sgate.runner.workspace.confinement import Confinement
from sgate.runner.workspace.paths import Paths

if TYPE_CHECKING:
    from sgate.runner.spawn.container import ContainerEntry
    from sgate.runner.tracing.recording import Recording

BASH = ("bash", "--noprofile", "--norc", "-e", "-o", "pipefail")


class Launcher:
    """Starts commands and node tasks, and hands them to the supervisor. It never waits for them."""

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
        self.compiler_caches = CompilerCaches(spec, paths)
        self.setups = Setups(spec, paths)
        self.recording: Recording | None = None  # of the commands that start meanwhile
        self.allocation = allocation
        self.supervisor = supervisor
        self._spec = spec
        self._environment = environment
        self._paths = paths
        self._log = log
        self._serials = itertools.count(1)

    def variables(self, command: Command, node: Node) -> dict[str, str]:
        """The environment that the command would get on the host of `node`."""
        variables = self._environment.variables(node, {"SGATE_WORKSPACE": str(self._paths.workspace)})
        return merged(self._environment.inherited, {**variables, **command.env})

    def slots(self, command: Command) -> list[ranks.RankSlot]:
        return ranks.assign_slots(command, self.allocation, self.variables(command, self.allocation.nodes[0]))

    def prepare(
        self, command: Command, entries: Mapping[str, ContainerEntry]
    ) -> tuple[ProcessSpec, list[OutputFile]]:
        """Writes the command's script, and returns its processes' spec and their SGATE_OUTPUT files.

        `entries` lead into the command's container, by node. A command on the host has none.
        """
        serial, image, slots = next(self._serials), self._paths.image(command.image), self.slots(command)
        passes_pmi = all(entry.passes_pmi for entry in entries.values())
        ranks.check_mpi(command, self.allocation, len(slots), passes_pmi)
        command, prefix = self._confined(command, slots[0].node)
        command = self._with_compiler_caches(command, slots[0].node)
        script = self._paths.exchange / f"{serial}.sh"
        script.write_bytes(os.fsencode(f"{self.setups.script_start(command)}{command.script}\n"))
        files = self._output_files(command.tag, serial, len(slots))
        env = self.variables(command, slots[0].node)
        if warning := ranks.unused_cores_warning(command, slots, self.allocation, env):
            self._log.note(command.tag, warning)
        all_ranks = []
        for number, (slot, file) in enumerate(zip(slots, files)):
            own = {
                "SGATE_WORKSPACE": self._paths.seen(self._paths.workspace, image),
                "SGATE_OUTPUT": self._paths.seen(file.path, image),
                "SGATE_RANK": str(number),
                "SGATE_RANKS": str(len(slots)),
                "SGATE_LOCAL_RANK": str(slot.local_rank),
            }
            all_ranks.append(self._rank(command, slot, own, entries.get(slot.node.name), env))
        if limits := self._spec.work.ulimits:
            prefix += ulimits.setter(limits)
        spec = ProcessSpec(
            marker=f"{self.commands_marker}{serial}.",
            argv=(*prefix, *BASH, self._paths.seen(script, image)),
            cwd=self._start_folder(command),
            ranks=tuple(all_ranks),
            library_path=self._paths.library_path(image),
            parallel=command.parallel,
            mpi=command.mpi,
            line_buffered=command.line_buffered,
        )
        return self._with_environment(spec, sources_setup=not image), files

    def start(
        self,
        command: Command,
        entries: Mapping[str, ContainerEntry],
        logs: Sequence[LogWriter],
        on_output: OnOutput,
    ) -> Running:
        setups = self.setups.texts(command)
        kind = RunningWithSetup if setups else Running
        running = kind(command.tag, *self.prepare(command, entries), logs, on_output)
        if isinstance(running, RunningWithSetup):
            on_failure = (lambda _: None) if logs else partial(self._log.write, command.tag)
            running.follow(setups, partial(self._after_setup, command), on_failure)
        return self._spawn(running, in_pyxis=any(entry.is_srun for entry in entries.values()))

    def start_node_task(
        self,
        tag: str,
        name: str,
        request: object,
        nodes: Sequence[Node],
        cleanup_s: float = 0,
        on_output: OnOutput = None,
        cwd: str | None = None,
    ) -> Running:
        """Starts the node task `name` on each node's host. Its output goes to `on_output` or to the log."""
        serial = next(self._serials)
        files = self._output_files(tag, serial, len(nodes))
        all_ranks = tuple(
            Rank(node.name, {**self._environment.node_task_variables(node), "SGATE_OUTPUT": str(file.path)})
            for node, file in zip(nodes, files)
        )
        marker, cwd = f"{self.marker}task-{serial}.", cwd or str(self._paths.workspace)
        line, logs = codec.dumps(request), [] if on_output else [self._log]
        spec = ProcessSpec(marker, own_argv(name), cwd, all_ranks, request=line, cleanup_s=cleanup_s)
        spec = self._with_environment(spec, sources_setup=False)
        return self._spawn(Running(tag, spec, files, logs, on_output), in_pyxis=False)

    def _after_setup(self, command: Command, search_path: str) -> None:
        """Notes where the command looks for programs, for those who trace what it runs and installs."""
        if not self._paths.image(command.image):
            self.setups.search_path = search_path
            if self.recording:
                self.recording.add_search_path(search_path)

    def _start_folder(self, command: Command) -> str:
        """The command's working directory, as the command sees it."""
        image, workdir = self._paths.image(command.image), self._spec.work.workdir or "."
        of_another_image = posixpath.isabs(workdir) and self._paths.image() and not image
        if of_another_image or not command.in_workdir:
            workdir = "."
        in_the_image = image and posixpath.isabs(workdir)
        if not in_the_image and not (folder := self._paths.workspace / workdir).is_dir():
            message = f"'{command.tag}' cannot start in {folder}: there is no such folder."
            fix = "Correct the stage's `workdir`, or the step that makes or removes the folder."
            raise config_error(command.tag, message, fix)
        return posixpath.normpath(posixpath.join(self._paths.seen(self._paths.workspace, image), workdir))

    def _confined(self, command: Command, node: Node) -> tuple[Command, tuple[str, ...]]:
        """The command, changed to stay in its workspace and to be recorded; and a prefix for its argv."""
        image, script, recording = self._paths.image(command.image), command.script, self.recording
        env = self.variables(command, node)
        # Which of the inherited variables get into a container is decided there.
        reaching = {**self._environment.variables(node, {}), **command.env} if image else env
        changes = self.confinement.redirected(reaching, image)
        if recording:
            whole = "\n".join([*self.setups.texts(command).values(), script])
            changes.update(recording.add_command(whole, image, self._start_folder(command), env | changes))
        if not image and (folder := recording.folder if recording else self.confinement.python_hook):
            changes["PYTHONPATH"] = hook.in_front(str(folder), (env | changes).get("PYTHONPATH"))
            script = hook.kept_in_front(str(folder), script)
        prefix = recording.container_prefix(image) if recording and image else ()
        return replace(command, script=script, env={**command.env, **changes}), prefix

    def _with_compiler_caches(self, command: Command, node: Node) -> Command:
        image, caches = self._paths.image(command.image), self.compiler_caches
        inherited = self._environment.inherited
        if image:  # the host's folders do not get in there
            inherited = {name: value for name, value in inherited.items() if not name.endswith("DIR")}
        given = {**inherited, **self._environment.variables(node, {}), **command.env}
        env = {**caches.variables(given, image), **command.env}
        return replace(command, script=caches.script_start(given) + command.script, env=env)

    def _rank(
        self,
        command: Command,
        slot: ranks.RankSlot,
        own: dict[str, str],
        entry: ContainerEntry | None,
        env: dict[str, str],
    ) -> Rank:
        node = slot.node
        if entry and entry.devices:
            shown = visibility.showing(self.allocation.hardware.accelerator, entry.devices)
            node = replace(node, devices=entry.devices, variables={**node.variables, **shown})
        slot = slot._replace(node=node)
        variables = {
            **self._environment.variables(node, own, command.parallel),
            **ranks.own_gpus(slot, self.allocation),
            **command.env,
            **ranks.own_device(command, slot, self.allocation, env),
        }
        return Rank(node.name, variables, entry.enter if entry else ())

    def _with_environment(self, spec: ProcessSpec, sources_setup: bool) -> ProcessSpec:
        """Adds the inherited variables and the marker, and stores once what all ranks share.

        The whole spec is sent to every rank, so its size matters.
        """
        shared = dict(set.intersection(*(set(rank.variables.items()) for rank in spec.ranks)))
        own = (dict(rank.variables.items() - shared.items()) for rank in spec.ranks)
        lean = tuple(replace(rank, variables=variables) for rank, variables in zip(spec.ranks, own))
        variables = {**dict(sorted(shared.items())), MARKER: spec.marker}
        inherited = self._environment.inherited | ({} if sources_setup else self._environment.from_site)
        return replace(spec, ranks=lean, variables=variables, inherited=inherited)

    def _output_files(self, tag: str, serial: int, count: int) -> list[OutputFile]:
        """One file for each rank, since appends from several nodes overwrite each other on NFS."""
        paths = (self._paths.exchange / f"{serial}.{rank}.output" for rank in range(count))
        return [OutputFile(path, tag, self._log.masker) for path in paths]

    def _spawn(self, running: Running, in_pyxis: bool) -> Running:
        """Starts the processes in the way that their nodes and container need."""
        spec, allocation, loop = running.spec, self.allocation, self.supervisor.loop
        if in_pyxis:
            from sgate.runner.spawn.pyxis import PyxisGroup

            running.group = PyxisGroup(loop, spec, running)
        elif allocation.has_srun and (spec.parallel or running.nodes != allocation.names[:1]):
            from sgate.runner.spawn.srun import SrunGroup

            running.group = SrunGroup(loop, spec, running)
        else:
            running.group = LocalGroup(loop, spec, running)
        return self.supervisor.adopt(running)
