"""`Isolation`: refuses a comparison in which both sides may run the same code, and so could never differ."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator

from sgate.protocol.benchmarks.records import BENCHMARK_TAG
from sgate.protocol.result import Cause, Failure
from sgate.runner.benchmarks.base import BaseFailed
from sgate.runner.experiments.contamination import ContaminationCheck
from sgate.runner.failure import Failed, config_error
from sgate.runner.session import Session
from sgate.runner.steps import installs

_APART_S = 3 * installs.FILE_CLOCK_TICK_S  # so that a file's time tells which phase has written it
_FIX = (
    "Build and install into the workspace, and name files by relative paths or by $SGATE_WORKSPACE. "
    "Keep virtual environments and compiled caches there too."
)


class Isolation:
    """Traces the change's steps and warm-up, and judges them once the base has had its own."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._started = self._base_started = time.time()
        self._checks: list[ContaminationCheck] = []
        self._written: dict[str, str | None] = {}  # by the change's steps for its command, with digests

    @property
    def change_since(self) -> float:
        """When the change, or a job that it needs, may first have written outside its workspace."""
        tests = self._session.spec.tests
        return (tests and tests.change_since) or self._started

    def watching_steps(self) -> contextlib.AbstractContextManager[None]:
        other = self._session.spec.other_source
        self._checks.append(ContaminationCheck(self._session, since=self._started, other_source=other))
        return self._checks[-1].watching()

    @contextlib.contextmanager
    def watching_warm_up(self) -> Iterator[None]:
        if path := installs.installed_file(self._session, self._started):
            message = f"The steps install {path} outside the workspace, where the base would overwrite it."
            raise config_error(BENCHMARK_TAG, message, _FIX)
        self._session.pause(_APART_S, BENCHMARK_TAG)
        with self.watching_steps():
            yield
        self._session.pause(_APART_S, BENCHMARK_TAG)
        self._written, self._base_started = self._checks[-1].recent_files(), time.time()

    def judge(self, base: ContaminationCheck | None) -> None:
        """Raises unless each side ran its own code, and the base has left that of the change alone."""
        tests = self._session.spec.tests
        for check in self._checks:
            check.expose(self._base_started)
            if path := _foreign_path(check, base):
                raise Failed(_not_its_own("change", path))
            if path := check.file_from(tests.rebuilds if tests else ()):
                message = f"The builds of both sides write {path}, so both may run the same code."
                raise config_error(BENCHMARK_TAG, message, _FIX)
        for path, digest in self._checks[-1].recent_files().items():
            if self._written.get(path, digest) != digest:
                raise Failed(_not_its_own("change", path))
        if base and (path := _foreign_path(base, self._checks[0])):
            is_mended = self._session.spec.base_may_fail and not any(
                check.has_used(path) for check in self._checks
            )
            raise (BaseFailed if is_mended else Failed)(_not_its_own("base", path))


def _foreign_path(check: ContaminationCheck, other: ContaminationCheck | None) -> str | None:
    return check.contaminating_code() or check.live_folder() or (check.path_into(other) if other else None)


def _not_its_own(side: str, path: str) -> Failure:
    message = f"The {side} uses {path}, which is not its own, so both sides may run the same code."
    return Failure(Cause.CONFIG, BENCHMARK_TAG, message, fix=_FIX)
