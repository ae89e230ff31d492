"""`Session`, through which steps, services, checks and tests run commands in the allocation."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Callable, Optional

from sgate.protocol.benchmarks.records import BenchmarkReport
from sgate.protocol.durations import format_duration
from sgate.protocol.layout import AttemptDir
from sgate.protocol.log_format import ABOUT_TO_STOP, DIAGNOSTICS_TAG, TESTS_TAG
from sgate.protocol.result import Cause, Failure
from sgate.protocol.spec import Private, Spec
from sgate.protocol.testing.records import TestReport
from sgate.runner import clock
from sgate.runner.commands.command import Command
from sgate.runner.commands.environment import Environment
from sgate.runner.commands.launcher import Launcher
from sgate.runner.commands.running import OnOutput, Running
from sgate.runner.commands.setup import site_variables
from sgate.runner.commands.supervisor import Supervisor
from sgate.runner.failure import Failed
from sgate.runner.job_environment import JobEnvironment
from sgate.runner.log.file import LogWriter
from sgate.runner.workspace.paths import Paths

if TYPE_CHECKING:
    from sgate.runner.containers.pool import ContainerPool
    from sgate.runner.replicas.sync import Replicas
    from sgate.runner.spawn.container import ContainerEntry

Overdue = Optional[Callable[[], bool]]  # asked while a command runs; True stops it
OTHER_RANKS_S = 5  # how long they may run on after one has failed, so that their own errors show


class Session:
    """Runs a job's commands in one workspace, and gives access to its spec, folders, log and limits.

    An attempt has one, and an experiment makes another for each set-up. It also carries one result upwards:
    whatever runs tests leaves its report in `tests`, because failed tests end the step with `Failed`, and the
    attempt's result needs the report then too. The same goes for `benchmark`.
    """

    def __init__(
        self,
        spec: Spec,
        private: Private,
        folder: AttemptDir,
        allocation: JobEnvironment,
        log: LogWriter,
        supervisor: Supervisor,
        home: AttemptDir | None = None,  # of the workspace, if that is not `folder`
    ) -> None:
        self.spec = spec
        self.private = private
        self.folder = folder
        self.allocation = allocation
        self.limits = supervisor.limits
        self.log = log
        self.paths = Paths(spec, home or folder, private.inherited)
        self.workspace = self.paths.workspace
        self.exchange = self.paths.exchange
        self.environment = Environment(spec, private, allocation, self.paths.root)
        self.supervisor = supervisor
        self.launcher = Launcher(spec, allocation, self.environment, self.paths, supervisor, log)
        self.containers: ContainerPool | None = None  # made by the first command that has an image
        self.replicas: Replicas | None = None  # with `scratch`, for a job on several nodes
        self.failed_command: Command | None = None  # the first, whose environment `sgate shell` opens
        self.tests: TestReport | None = None
        self.benchmark: BenchmarkReport | None = None

    @property
    def nodes(self) -> tuple[str, ...]:
        return self.allocation.names

    def inside(self, path: Path) -> str:
        """A path under the workspace or the exchange folder, as the job's image sees it."""
        return self.paths.seen(path, self.paths.image())

    def variables(self) -> dict[str, str]:
        """The environment that a step on the host would get now."""
        return self.launcher.variables(Command("", ""), self.allocation.nodes[0])

    def note(self, tag: str, text: str) -> None:
        self.log.note(tag, text)

    def mask(self, text: str) -> str:
        return self.log.masker.mask_value(text)

    def pause(self, duration_s: float, tag: str = TESTS_TAG) -> None:
        """Sleeps while output is still read. Raises `Failed` if the attempt must end meanwhile."""
        self.supervisor.wait(tag, lambda: False, duration_s)

    def container_entries(self, command: Command) -> dict[str, ContainerEntry]:
        """How to enter the command's container, by node. Starts the container where it does not run yet."""
        if not (image := self.paths.image(command.image)):
            return {}
        if not self.containers:
            from sgate.runner.containers import pool

            if self.spec.setup:
                self.environment.from_site = site_variables(self.run, self.variables())
            self.containers = pool.ContainerPool(self.spec, self.private.logins, self.paths, self.launcher)
        return self.containers.entries(image, [slot.node for slot in self.launcher.slots(command)])

    def start(
        self, command: Command, on_output: OnOutput = None, own_logs: Sequence[LogWriter] = ()
    ) -> Running:
        """Starts a command and does not wait for it. Its output also goes to `own_logs`."""
        self.supervisor.check(command.tag)
        if self.replicas:
            self.replicas.push()
        entries = self.container_entries(command)
        self.take_service_outputs()
        logs = [self.log, *own_logs] if command.logged else []
        return self.launcher.start(command, entries, logs, on_output)

    def share_workspace(self) -> None:
        """Lets every node see what the others have written, where each has a workspace of its own."""
        if self.replicas:
            self.replicas.exchange()

    def take_service_outputs(self) -> None:
        """Adds what services have written to SGATE_OUTPUT to the environment of later commands."""
        for service in self.supervisor.services:
            service.take_outputs(self.environment.outputs, self.spec.variables)

    def run(self, command: Command, on_output: OnOutput = None, overdue: Overdue = None) -> Failure | None:
        """Runs a command to its end, or until its timeout, the silence timeout or `overdue` stops it.

        The command's own failure is returned, and is not yet in the log. Its exit code is that of the first
        rank to fail, or None if it was stopped. What ends the whole attempt, such as the time limit, a cancel
        or a service's death, raises `Failed`. So does a `setup` that fails.
        """
        running = self.start(command, on_output)
        passed = False
        try:
            failure = self._watch(command, running, overdue)
            passed = failure is None
        finally:
            if not running.ended:
                self.supervisor.stop([running])
            running.on_output = None  # what it left in the background prints only to the log
            if not passed:
                self.failed_command = self.failed_command or command
        with contextlib.suppress(*(() if passed else (Failed, OSError))):  # its own failure came first
            self.share_workspace()
        if failure and failure.cause is Cause.SETUP:
            raise Failed(failure)
        return failure

    def _watch(self, command: Command, running: Running, overdue: Overdue) -> Failure | None:
        def over() -> bool:
            others_are_late = running.failed_at and clock.now() > running.failed_at + OTHER_RANKS_S
            return bool(running.ended or others_are_late)

        stopped: Failure | None = None
        while not over() and not stopped:
            if self.limits.left_s() <= 0:
                self._diagnose_hang(command, running, "the job's time is up")
            self.supervisor.check(command.tag)
            self.supervisor.loop.run_once()
            stopped = None if running.ended or running.failed_at else self._overrun(command, running, overdue)
        if stopped:
            self._diagnose_hang(command, running, "a limit is reached")
            return stopped
        failure = running.failure(Cause.EXIT, f"Step '{command.tag}'")
        if failure:
            self.supervisor.look_for_earlier_cause(failure)
        try:
            running.take_outputs(self.environment.outputs, self.spec.variables)
        except Failed:
            if not failure:  # a malformed line must not hide the command's own failure
                raise
        return failure

    def _overrun(self, command: Command, running: Running, overdue: Overdue) -> Failure | None:
        """The failure of a command that has passed one of its own timeouts, if it has."""
        now, tag, silence_s = clock.now(), command.tag, self.spec.work.silence_timeout_s
        nodes = running.busy_nodes
        if silence_s and now - running.last_output_at > silence_s:
            message = f"Step '{tag}' was stopped after {format_duration(silence_s)} without output."
            return Failure(Cause.SILENCE, tag, message, limit_s=silence_s, nodes=nodes)
        if command.timeout_s and now - running.started > command.timeout_s:
            message = f"Step '{tag}' was stopped at its timeout of {format_duration(command.timeout_s)}."
            return Failure(Cause.STEP_TIMEOUT, tag, message, limit_s=command.timeout_s, nodes=nodes)
        if overdue and overdue():
            return Failure(Cause.STEP_TIMEOUT, tag, f"Step '{tag}' ran out of time.", nodes=nodes)
        return None

    def _diagnose_hang(self, command: Command, running: Running, why: str) -> None:
        from sgate.runner.diagnostics.collect import diagnose_hang

        running.flush()
        if command.logged:
            self.note(command.tag, f"{why}; looking at the processes {ABOUT_TO_STOP}")
            if diagnose_hang(self.launcher, running):
                self.note(DIAGNOSTICS_TAG, "there was no time for more stacks")
