"""A run's progress in plain lines, for a file, a pipe or another CI's log."""

from __future__ import annotations

import contextlib
import os
import time
from typing import TextIO

from sgate.model.run import Attempt, JobRun, Purpose, RunView, State
from sgate.report.formatting import plain


class ProgressLines:
    """Shows a run's progress as one line, with the time, for each thing that happens."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._said: dict[tuple[str, int], str] = {}

    def show(self, view: RunView) -> None:
        """Writes a line for each job and attempt that has changed since the last call."""
        for job in view.jobs:
            for attempt in view.real_attempts(job):
                self._say_once(job.name, attempt.number, _attempt_news(job, attempt))
            if job.state.ended:
                remark = job.note if job.state not in (State.PASSED, State.FAILED, State.ERROR) else ""
                self._say_once(job.name, 0, f"{job.name}: {job.state.value}{remark and f' ({remark})'}")

    def notify(self, text: str) -> None:
        self.write(f"{time.strftime('%H:%M:%S')} {plain(text)}\n")

    def write(self, text: str) -> None:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError:  # the reader left, as `head` does; the run must go on
            with contextlib.suppress(OSError), open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())

    def close(self) -> None:
        pass

    def _say_once(self, job: str, number: int, text: str | None) -> None:
        if text and self._said.get((job, number)) != text:
            self._said[job, number] = text
            self.notify(text)


def _name(job: JobRun, attempt: Attempt) -> str:
    tests, details = job.definition.work.tests, []
    if tests and tests.shards > 1 and attempt.shard:
        details.append(f"shard {attempt.shard}")
    if attempt.purpose is not Purpose.FIRST:
        details.append(attempt.purpose.value)
    if attempt.experiment:
        details.append(attempt.experiment.arm.value)
    return f"{job.name} ({', '.join(details)})" if details else job.name


def _attempt_news(job: JobRun, attempt: Attempt) -> str | None:
    name = _name(job, attempt)
    if attempt.experiment and not attempt.live:
        return f"{name}: ended"  # what it showed is told with the conclusion
    if attempt.state is State.FAILED and attempt.verdict:
        return f"{name}: {attempt.verdict.category.value}: {attempt.verdict.summary}"
    if attempt.state is State.RUNNING:
        step = f", step {attempt.step}" if attempt.step else ""
        return f"{name}: running on {','.join(attempt.nodes)}{step}"
    if attempt.state is State.PENDING and attempt.reason:
        return f"{name}: waiting ({attempt.reason})"
    if attempt.state is State.PENDING and attempt.job_ids:
        return f"{name}: submitted as job {', '.join(attempt.job_ids)}"
    return None
