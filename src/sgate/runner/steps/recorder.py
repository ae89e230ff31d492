"""`StepRecorder`: the record of an attempt's steps, and of its first failure."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from typing import Any, Callable

from sgate.protocol import codec
from sgate.protocol.durations import format_duration
from sgate.protocol.files import write_atomically
from sgate.protocol.layout import AttemptDir
from sgate.protocol.result import Cause, Failure, Progress, StepRecord
from sgate.runner import clock
from sgate.runner.failure import as_failure
from sgate.runner.log.file import LogWriter


class StepRecorder:
    """Runs actions as steps, and records them in the log, the progress file and the list for the result."""

    def __init__(self, folder: AttemptDir, progress: Progress, log: LogWriter) -> None:
        self.failure: Failure | None = None
        self.steps: list[StepRecord] = []
        self._folder = folder
        self.progress = progress
        self._log = log

    def step(self, tag: str, action: Callable[[], object], success: str = "passed in") -> bool:
        """Runs `action` as a step that shows in the log and the result. Returns whether it passed."""
        started, suspended_s = clock.date(), clock.suspended_s()
        self._show(step=tag)
        self._log.note(tag, "started")
        failure = self.guard(tag, action)
        ended = clock.date()
        if paused_s := clock.suspended_s() - suspended_s:
            self._log.note(tag, f"suspended for {format_duration(paused_s)}, which does not count")
        self._log.note(tag, f"{'failed after' if failure else success} {format_duration(ended - started)}")
        self._log.catch_up()
        exit_code = (failure.exit_code if failure.step == tag else None) if failure else 0
        self.steps.append(StepRecord(tag, started, ended, failure is None, exit_code))
        return failure is None

    def guard(self, tag: str, action: Callable[[], object]) -> Failure | None:
        """Runs `action` without showing a step. Any exception is logged and returned as a failure."""
        try:
            action()
        except Exception as error:
            failure = as_failure(error, tag)
            if failure.cause is Cause.INTERNAL:
                import traceback

                self._log.write(tag, traceback.format_exc())
            self._log.note(failure.step, failure.message)
            if not self.failure and failure.cause not in (Cause.TERMINATED, Cause.CUT_SHORT):
                self._show(has_failed=True)
            self.failure = self.failure or failure
            return failure
        return None

    def _show(self, **news: Any) -> None:
        self.progress = replace(self.progress, **news)
        with contextlib.suppress(OSError):  # the result says it again
            write_atomically(self._folder.progress, codec.dumps(self.progress))
