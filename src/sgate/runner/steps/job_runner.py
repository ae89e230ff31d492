"""`JobRunner`: what a job does, in which order, and what it still does after a failure."""

from __future__ import annotations

import time
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Callable

from sgate.protocol.log_format import SERVICE_TAG_PREFIX, TESTS_TAG
from sgate.protocol.result import Cause
from sgate.protocol.testing.sizes import OUTPUT_BYTES
from sgate.protocol.work import Step
from sgate.runner import preflight
from sgate.runner.commands.command import Command
from sgate.runner.commands.running import OnOutput
from sgate.runner.failure import Failed
from sgate.runner.preflight import checks
from sgate.runner.session import Overdue, Session
from sgate.runner.steps import installs
from sgate.runner.steps.memory_watch import MemoryWatch
from sgate.runner.steps.recorder import StepRecorder
from sgate.runner.steps.workspace_keeper import WorkspaceKeeper
from sgate.runner.workspace import artifacts, checkout

if TYPE_CHECKING:
    from sgate.runner.services.manager import ServiceManager
    from sgate.runner.steps.caches import Caches


class JobRunner:
    """Runs a job: checkout, preflight, caches, services, steps, tests, trailing `always` steps and artifacts.

    Failures go to the recorder, and are not raised. After one, `always` steps still run, and JUnit files and
    artifacts are still collected. An experiment calls the phases of `run` one by one.
    """

    def __init__(self, session: Session, recorder: StepRecorder) -> None:
        self.prepared = False  # the workspace is there, and the nodes are fit
        self.artifacts: str | None = None
        self.installed: str | None = None
        self._session = session
        self._recorder = recorder
        self._work = session.spec.work
        ordinary = [at for at, step in enumerate(self._work.steps) if not step.always]
        self._tests_at = ordinary[-1] + 1 if ordinary else 0
        self._read_junit: Callable[[], None] | None = None
        self._memory: MemoryWatch
        self._workspace = WorkspaceKeeper(session)
        self._output_tail = b""  # the end of the first failed step's output

    def run(self) -> None:
        if not self.prepare():
            return
        caches = self._restore_caches()
        if self._recorder.failure:
            return
        started = time.time()
        self.before_tests()
        if self._work.tests and not self._recorder.failure:
            self._step(TESTS_TAG, self._run_tests)
        self.after_tests()
        self.installed = installs.installed_file(self._session, started)
        if caches:
            self._save_caches(caches)

    def prepare(self) -> bool:
        """Fills the workspace and checks the nodes. Returns whether both passed."""
        filled = self._recorder.step(checkout.TAG, self._workspace.fill)
        self.prepared = filled and self._preflight()
        return self.prepared

    def before_tests(self) -> None:
        """Starts the services, and runs the steps up to the last one that is not `always`."""
        self._memory = MemoryWatch(self._session)
        self._read_junit = self._junit_reader() if self._work.junit else None
        self._start_services()
        for step in self._work.steps[: self._tests_at]:
            self._run_if_due(step)

    def after_tests(self) -> None:
        """Runs the remaining steps, stops every command, and collects JUnit files and artifacts."""
        for step in self._work.steps[self._tests_at :]:
            self._run_if_due(step)
        if self._work.services and not self._recorder.failure:
            self._recorder.guard("services", self._services.finish)
        if not self._recorder.failure:  # a program may have answered the notice of a preemption with code 0
            self._session.limits.termination.ask_scheduler()
        if self._terminated():
            return
        self._session.supervisor.stop_commands()
        self._session.launcher.compiler_caches.remove_sockets()
        self._recorder.guard(artifacts.TAG, self._session.share_workspace)
        self._memory.report(self._recorder)
        if self._work.services:
            self._services.close_logs()
        if self._read_junit:
            self._recorder.guard(TESTS_TAG, self._read_junit)
        if self._work.artifacts:
            self._recorder.step(artifacts.TAG, self._keep_artifacts)
        if (failure := self._recorder.failure) and not self._work.tests:
            from sgate.runner.testing.failure_text import job_symptom

            symptom = job_symptom(self._session, failure, self._output_tail)
            self._recorder.failure = replace(failure, symptom=symptom)

    def retire(self) -> None:
        """Lets the workspace go, unless it tells of a failure. Call it before the result is published."""
        failure = self._recorder.failure
        self._workspace.retire(
            is_evidence=bool(failure and self.prepared and failure.cause is not Cause.CUT_SHORT)
        )

    def clean_up(self) -> None:
        self._workspace.remove()

    @property
    def built_in(self) -> str:
        """The workspace's path, as the steps saw it."""
        return self._session.inside(self._session.workspace)

    def _restore_caches(self) -> Caches | None:
        if not (plan := self._session.spec.caches):
            return None
        from sgate.runner.steps.caches import RESTORE_TAG, Caches

        caches = Caches(self._session, plan)
        self._recorder.step(RESTORE_TAG, caches.restore)
        return caches

    def _save_caches(self, caches: Caches) -> None:
        from sgate.runner.steps.caches import SAVE_TAG

        spec, failure = self._session.spec, self._recorder.failure
        if spec.caches and spec.caches.writes and not failure:
            self._recorder.step(SAVE_TAG, caches.save)
        if not (failure and spec.debug_hold_s) and not self._session.limits.termination.signal:
            caches.remove_compiler_caches()

    def _run_if_due(self, step: Step) -> None:
        if not self._recorder.failure or (step.always and not self._terminated()):
            self._step(step.name, partial(self._run_step, step), always=step.always)

    def _step(self, tag: str, action: Callable[[], object], always: bool = False) -> None:
        self._session.limits.may_use_margin = always
        was_passing = not self._recorder.failure
        self._recorder.step(tag, action, "ready after" if tag.startswith(SERVICE_TAG_PREFIX) else "passed in")
        if was_passing and (failure := self._recorder.failure):
            from sgate.runner.diagnostics.collect import diagnose_exit

            self._session.supervisor.services.clear()  # `always` steps run without them too
            started = self._recorder.steps[-1].started
            diagnose_exit(self._session.launcher, failure, started, self._work.ulimits)

    def _terminated(self) -> bool:
        """Whether a signal has come. That is recorded as a failure: a job that skips work has not passed."""
        termination = self._session.limits.termination
        if termination.signal and not self._recorder.failure:
            self._recorder.guard("runner", partial(termination.check, "runner"))
        return termination.signal is not None

    def _preflight(self) -> bool:
        action = partial(checks.run, self._session)
        if checks.is_needed(self._session):
            return self._recorder.step(preflight.TAG, action)
        return not self._recorder.guard(preflight.TAG, action)

    def _start_services(self) -> None:
        for service in self._work.services:
            if not self._recorder.failure:
                self._step(SERVICE_TAG_PREFIX + service.name, partial(self._start_service, service.name))

    def _start_service(self, name: str) -> None:
        self._services.start(name)
        self._session.share_workspace()  # it may have written its address to a file

    def _run_step(self, step: Step, listener: OnOutput = None, overdue: Overdue = None) -> None:
        if step.restart:
            self._services.restart(step.restart)
            self._session.share_workspace()
            return
        command = Command(
            step.name,
            step.run or "",
            env=step.env,
            image=step.image,
            node=step.node,
            ranks=step.ranks,
            mpi=step.mpi,
            all_devices=step.all_devices,
            timeout_s=step.timeout_s,
            setup=step.setup,
        )
        tail = bytearray()

        def on_output(rank: int, data: bytes) -> None:
            if listener:
                listener(rank, data)
            tail.extend(data)
            del tail[:-OUTPUT_BYTES]

        if failure := self._session.run(command, on_output, overdue):
            if not self._recorder.failure:
                self._output_tail = bytes(tail)
            raise Failed(failure)

    def _run_tests(self) -> None:
        from sgate.runner.testing.run import run_tests

        run_tests(self._session)

    def _junit_reader(self) -> Callable[[], None]:
        """A reader of the job's JUnit files. Make it before the steps, so that it knows the old files."""
        from sgate.runner.testing.junit import read_junit, stamp_junit

        return partial(read_junit, self._session, stamp_junit(self._session))

    def _keep_artifacts(self) -> None:
        """Stores the artifacts. If all else passed, it fails for a plain path that matches nothing."""
        session, tests = self._session, self._work.tests
        with session.limits.termination.interrupts(artifacts.TAG):
            names, unmatched = artifacts.find(session.workspace, self._work.artifacts)
            if session.paths.scratch or not self._recorder.failure:
                names |= self._workspace.provide_for(names)
            for name in sorted(name for name in names if session.mask(name) != name):
                session.note(artifacts.TAG, f"warning: {name} is not kept, because its name holds a secret")
                names.remove(name)
            paths = session.paths
            self.artifacts = artifacts.store(
                paths.blobs, paths.workspace, self.built_in, names, paths.file_times, paths.originals
            )
        if self._recorder.failure:
            return
        if not (tests and tests.shards > 1):  # a shard may get no test; the engine checks them together
            artifacts.require_named(unmatched)
        for pattern in unmatched:
            session.note(artifacts.TAG, f"warning: nothing matches {pattern}")

    @cached_property
    def _services(self) -> ServiceManager:
        from sgate.runner.services.manager import ServiceManager

        return ServiceManager(self._session)
