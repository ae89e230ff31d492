"""`BaseSide`: the base's job within the change's attempt. Its failures are never the change's."""

from __future__ import annotations

import os
import re
from collections import deque
from contextlib import AbstractContextManager
from dataclasses import replace

from sgate.protocol.benchmarks.records import BENCHMARK_TAG
from sgate.protocol.files import remove_tree
from sgate.protocol.log_format import SERVICE_TAG_PREFIX
from sgate.protocol.result import Cause, Failure, Progress
from sgate.protocol.work import Work
from sgate.runner.benchmarks.log_filters import BASE_TAG_PREFIX, tagged_as_base
from sgate.runner.benchmarks.side import Measured, Side
from sgate.runner.experiments.contamination import ContaminationCheck
from sgate.runner.failure import Failed
from sgate.runner.preflight.checks import set_rendezvous
from sgate.runner.session import Overdue, Session
from sgate.runner.steps.recorder import StepRecorder
from sgate.runner.workspace.paths import make_turn

_LAST_BLOCKS = 50  # of its lines in the log
# How the base can fail by itself. Any other failure is the cluster's, and ends the attempt as it is.
_OWN_CAUSES = (
    *(Cause.EXIT, Cause.STEP_TIMEOUT, Cause.SILENCE, Cause.SERVICE),
    *(Cause.SETUP, Cause.CONFIG, Cause.METRICS),
)


class BaseFailed(Exception):
    """The base has failed by itself. `failure` has the base's own words, and its tag in the log."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


class BaseSide(Side):
    """Has a workspace of its own, keeps no product, and starts each of its tags in the log with `base:`."""

    def __init__(self, change: Session, progress: Progress) -> None:
        assert change.spec.base and change.private.base
        work = replace(change.spec.base.work, artifacts=(), junit=())
        spec = replace(change.spec.base, job=change.spec.job, work=work, caches=None)  # SGATE_JOB is alike
        folder = make_turn(change.folder, 1)
        session = Session(spec, change.private.base, folder, change.allocation, change.log, change.supervisor)
        super().__init__(session, StepRecorder(folder, progress, change.log))
        self.check: ContaminationCheck | None = None
        self._change = change.environment
        self._said = deque[bytes](maxlen=_LAST_BLOCKS)

    def set_up(self, since: float) -> ContaminationCheck:
        """Checks out, and runs the steps. `since` is when the change may first have written anything."""
        session = self._session
        with self._logging():
            self.prepare()
        self._require_passing()
        self.check = ContaminationCheck(session, since=since, other_source=session.spec.other_source)
        with self.check.watching(), self._logging():
            self.before_tests()
        self._require_passing()
        return self.check

    def measure(self, overdue: Overdue = None) -> Measured:
        measured, measure = Measured(), super().measure
        with self._logging():
            self._recorder.guard(BENCHMARK_TAG, lambda: measured.update(measure(overdue)))
        self._require_passing()
        return measured

    def lacks(self, given: dict[str, set[str]], built: dict[str, set[str]]) -> str | None:
        """A file that only the change has, and that both the command which failed and its output name.

        `given` are the change's files before its steps, by the command that names them. `built` are its
        programs after them, which count only if the base's steps have passed.
        """
        failure, steps = self._recorder.failure, self._work.steps
        if not (failure and self.prepared):
            return None
        names = given.get(failure.step, set())
        if all(step.name != failure.step for step in steps):
            names = names | built.get(failure.step, set())
        missing = (name for name in names if not os.path.exists(self._session.workspace / name))
        said = b"".join(self._said).decode(errors="replace")
        return min((name for name in missing if _tells_of(said, name)), default=None)

    def finish(self) -> None:
        """Runs the trailing `always` steps. Whether they pass tells nothing about the change."""
        with self._logging():
            if self.prepared:
                self._start_for_last_steps()
                for step in self._work.steps[self._tests_at :]:
                    self._run_if_due(step)
            self._stop_commands()
        self._session.limits.may_use_margin = False
        self._session.launcher.compiler_caches.remove_sockets()

    def clean_up(self) -> None:
        super().clean_up()
        remove_tree(self._session.folder.root)
        self._session.paths.aliases.remove()

    def _logging(self) -> AbstractContextManager[None]:
        return tagged_as_base(self._session.log, self._said.append)

    def _preflight(self) -> bool:
        """The change has checked the nodes, and found their addresses and free ports."""
        found = {name: value for name, value in self._change.rendezvous.items() if "_SERVICE_" not in name}
        set_rendezvous(self._session, found, self._change.ports)
        return True

    def _require_passing(self) -> None:
        if failure := self._recorder.failure:
            with self._logging():
                self._stop_commands()
            failure = replace(failure, step=BASE_TAG_PREFIX + failure.step)
            raise BaseFailed(failure) if failure.cause in _OWN_CAUSES else Failed(failure)


def scripts_of(work: Work) -> dict[str, str]:
    """The commands of a job's steps, benchmark and services, by their tags."""
    scripts = {step.name: step.run or "" for step in work.all_steps}
    return scripts | {SERVICE_TAG_PREFIX + service.name: service.run for service in work.services}


def _tells_of(log: str, file: str) -> bool:
    """Whether a program's line in the log names the file, or the Python module that it is."""
    name = re.escape(os.path.basename(file).removesuffix(".py"))
    return bool(re.search(rf"^\S+ \[[^]]*\] (?!sgate: ).*(?<![\w-]){name}(?![\w-])", log, re.MULTILINE))
