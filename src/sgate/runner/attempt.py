"""Runs one attempt, be it of a job or an experiment, and writes the result file."""

from __future__ import annotations

import os
import time
from dataclasses import replace
from typing import TYPE_CHECKING

from sgate.protocol import codec
from sgate.protocol.files import remove_tree, write_atomically
from sgate.protocol.full_disk import FullDisk, remove_workspaces
from sgate.protocol.layout import AttemptDir
from sgate.protocol.result import Cause, Failure, Progress, Result
from sgate.protocol.spec import VERSION, Private, Spec
from sgate.runner.commands.supervisor import Supervisor
from sgate.runner.failure import Failed, as_failure, storage_failure
from sgate.runner.grant import Grant
from sgate.runner.job_environment import read_allocation
from sgate.runner.limits.memory import memory_used_mb, stayed_far_below_limit
from sgate.runner.limits.time_limit import Termination, TimeLimit
from sgate.runner.log.file import LogWriter
from sgate.runner.log.masking import Masker
from sgate.runner.processes import descendants
from sgate.runner.session import Session
from sgate.runner.steps.job_runner import JobRunner
from sgate.runner.steps.recorder import StepRecorder
from sgate.runner.workspace.paths import make_turn

if TYPE_CHECKING:
    from sgate.runner.experiments.experiment_runner import ExperimentRunner
    from sgate.runner.experiments.probe_runner import ProbeRunner

TAG = "runner"


def run_attempt(folder: AttemptDir, termination: Termination, grant: str | None = None) -> int:
    """Runs the claimed attempt in `folder`, and returns the runner's exit code.

    `grant` is a `Grant` as JSON, if the attempt is a job step. Even an unreadable spec gives a result.
    """
    token = ""
    try:
        spec = codec.loads(Spec, folder.spec.read_bytes())
        token = spec.token
        attempt = _Attempt(spec, folder, termination, codec.loads(Grant, grant) if grant else None)
    except Exception as error:
        is_damage = isinstance(error, (OSError, ValueError))
        failure = storage_failure(error, TAG) if is_damage else as_failure(error, TAG)
        print(f"sgate: {failure.message}", flush=True)
        folder.private.unlink(missing_ok=True)
        _publish(folder, Result(token, failure))
        return 1
    return attempt.run()


def _publish(folder: AttemptDir, result: Result) -> None:
    try:
        write_atomically(folder.result, codec.seal(result))
    except OSError:
        remove_workspaces(folder.root)  # the result matters more
        write_atomically(folder.result, codec.seal(result))


def _to_mask(private: Private) -> list[str]:
    """Every secret that must not show in the log or the result, those of the base included."""
    passwords = [login.split(":", 1)[-1] for login in private.logins.values()]
    at_base = _to_mask(private.base) if private.base else []
    return [*private.secrets.values(), *passwords, *private.masked, *at_base]


def _full_scratch(session: Session) -> FullDisk | None:
    """The scratch disk of one of the job's nodes, if it is full."""
    if not session.paths.scratch:
        return None
    from sgate.runner.workspace.scratch import if_full

    own = if_full(session.paths.scratch.top, session.nodes[0])
    return own or (session.replicas.full_disk if session.replicas else None)


def _runner_for(session: Session, recorder: StepRecorder) -> JobRunner | ExperimentRunner | ProbeRunner:
    if session.spec.tests and session.spec.tests.probe:
        from sgate.runner.experiments.probe_runner import ProbeRunner

        if not session.spec.work.benchmark:
            return ProbeRunner(session, recorder)
        from sgate.runner.benchmarks.side import OneRun

        return ProbeRunner(session, recorder, OneRun)
    if session.spec.tests and session.spec.tests.experiment:
        from sgate.runner.experiments.experiment_runner import ExperimentRunner

        return ExperimentRunner(session, recorder)
    if session.spec.work.benchmark:
        from sgate.runner.benchmarks.benchmark_runner import BenchmarkRunner

        return BenchmarkRunner(session, recorder)
    return JobRunner(session, recorder)


class _Attempt:
    """A claimed attempt. It reads and deletes the file of secrets, opens the log and builds the session."""

    def __init__(self, spec: Spec, folder: AttemptDir, termination: Termination, grant: Grant | None) -> None:
        if spec.version != VERSION:
            message = f"The attempt's files have version {spec.version}, and this runner reads {VERSION}."
            raise Failed(Failure(Cause.INTERNAL, TAG, message))
        limits = TimeLimit(spec, termination, grant)
        allocation = read_allocation(spec, grant)
        progress = Progress(
            allocation.job_id, time.time(), allocation.names, allocation.partition, pid=os.getpid()
        )
        write_atomically(folder.progress, codec.dumps(progress))
        private = codec.loads(Private, folder.private.read_bytes())
        folder.private.unlink()
        self._log = LogWriter(folder.log, Masker(_to_mask(private)))
        descendants.adopt_orphans()
        self._folder = folder
        # A benchmark's two workspaces have paths of one length, since that can change a program's speed.
        home = make_turn(folder, 0) if spec.work.benchmark and spec.base else folder
        self._session = Session(spec, private, folder, allocation, self._log, Supervisor(limits), home)
        self._recorder = StepRecorder(folder, progress, self._log)
        self._runner = _runner_for(self._session, self._recorder)

    def run(self) -> int:
        """Runs the job, publishes the result and ends every process. Returns the runner's exit code."""
        try:
            self._recorder.guard(TAG, self._runner.run)
            if not self._hold():
                self._recorder.guard(TAG, self._tear_down)
                result = self._result()
                self._runner.retire()
                _publish(self._folder, result)
        finally:
            self._tear_down()
            self._session.supervisor.wait_until_all_gone()
            descendants.end(self._session.launcher.marker, grace_s=0)
            self._runner.clean_up()
        return 1 if self._recorder.failure else 0

    def _hold(self) -> bool:
        """Publishes a failure early and keeps the allocation for `sgate shell`. Returns whether it did."""
        session = self._session
        if not (session.spec.debug_hold_s and self._recorder.failure and self._runner.prepared):
            return False
        from sgate.runner.debug.hold import hold

        return hold(session, lambda until: _publish(self._folder, replace(self._result(), held_until=until)))

    def _tear_down(self) -> None:
        self._session.supervisor.stop_all()
        remove_tree(self._session.exchange)

    def _result(self) -> Result:
        """Closes the log and builds the result, with secrets masked."""
        session, masker = self._session, self._log.masker
        outputs = {}
        for key, value in session.environment.outputs.items():
            if masker.mask_value((key, value)) == (key, value):
                outputs[key] = value
            else:
                self._log.note(TAG, f"warning: the output {key} holds a secret, so other jobs do not get it")
        self._log.close()
        if self._log.error and not self._recorder.failure:
            self._recorder.failure = storage_failure(self._log.error, TAG)
        failure = self._recorder.failure
        if failure:
            failure = replace(failure, message=session.mask(failure.message))
        return Result(
            token=session.spec.token,
            failure=failure,
            steps=tuple(self._recorder.steps),
            outputs=outputs,
            artifacts=self._runner.artifacts,
            workspace=self._runner.built_in,
            installed=masker.mask_value(self._runner.installed),
            tests=masker.mask_value(session.tests),
            benchmark=masker.mask_value(session.benchmark),
            caches=masker.mask_value(session.paths.caches),
            node_facts={node.name: node.facts for node in session.allocation.nodes},
            image_digests=session.containers.digests if session.containers else {},
            memory_used_mb=memory_used_mb(session.allocation.is_step),
            far_below_limit=session.allocation.is_step and stayed_far_below_limit(),
            log_bytes=self._log.size_bytes,
            full_scratch=_full_scratch(session) if failure else None,
        )
