"""A run's progress in plain lines, for a file, a pipe or another CI's log."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TextIO

from sgate.model.run import Attempt, JobRun, Purpose, RunView, State
from sgate.report.formatting import listed, plain
from sgate.report.run.attempts import CUT_SHORT, MAX_JOBS, NOT_YET_SUBMITTED, Waits, purpose_text
from sgate.report.run.early_failure import NOT_FINAL, EarlyFailure, early_failure, early_text

_MOST_LINES_ALIKE = 3  # more attempts than this that wait alike share a line
_Key = tuple[str, int]  # a job, and the number of an attempt or 0 for the job itself


class ProgressLines:
    """Shows a run's progress as one line, with the time, for each thing that happens."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._said: dict[_Key, str] = {}
        self._submitted: set[_Key] = set()
        self._held_back: set[_Key] = set()  # by `max_jobs`
        self._told_early: set[_Key] = set()  # their first verdict is never told as if it were final
        self._explained: set[str] = set()  # the summaries of the early failures whose evidence was shown

    def show(self, view: RunView, changed: Sequence[JobRun] | None = None) -> None:
        """Write a line for each job and attempt with news. Only the `changed` jobs are looked at."""
        waits, waiting = Waits(view, time.time()), defaultdict(list)
        is_limit_told = bool(self._held_back)
        for job in view.jobs if changed is None else changed:
            if view.run.bisection:
                self._tell_of_probe(view, job, waits)
                continue
            early = early_failure(view, job)
            for attempt in view.attempts[job.name]:
                key = job.name, attempt.number
                if news := self._wait_news(attempt, waits.reason(attempt), is_limit_told):
                    waiting[news].append(_name(view, job, attempt))
                elif key in self._told_early:
                    continue
                elif early and attempt in early.attempts:
                    self._tell_early(early, attempt, _name(view, job, attempt), waits)
                elif news := _attempt_news(attempt):
                    self._say_once(key, f"{_name(view, job, attempt)}: {news}")
            if job.state.ended:
                remark = job.note if job.state not in (State.PASSED, State.FAILED, State.ERROR) else ""
                self._say_once((job.name, 0), f"{job.name}: {job.state_words}{remark and f' ({remark})'}")
        for news, names in waiting.items():
            for name in names if len(names) <= _MOST_LINES_ALIKE else [listed(names, _MOST_LINES_ALIKE)]:
                self.notify(f"{name}: {news}")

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

    def _say_once(self, key: _Key, text: str) -> None:
        if self._said.get(key) != text:
            self._said[key] = text
            self.notify(text)

    def _tell_of_probe(self, view: RunView, job: JobRun, waits: Waits) -> None:
        """Tell only what holds a bisection up: waits, builds and the cluster's faults. It tells the rest."""
        for attempt in view.attempts[job.name]:
            key, reason = (job.name, attempt.number), waits.reason(attempt)
            if attempt.state is State.PENDING and attempt.job_ids and reason:
                if news := self._wait_news(attempt, reason, is_limit_told=False):
                    self.notify(f"{job.name}: {news}")
            elif attempt.state is State.RUNNING and not job.probe:
                self._say_once(key, f"{job.name}: running on {','.join(attempt.nodes)}")
            elif attempt.blames_cluster and attempt.verdict:
                self._say_once(
                    key, f"{job.name}: {attempt.verdict.category.value}: {attempt.verdict.summary}"
                )

    def _wait_news(self, attempt: Attempt, reason: str, is_limit_told: bool) -> str | None:
        """What is new about an attempt's wait.

        `max_jobs` is told once for as long as it holds any attempt back. A submission is told once too,
        although the allocations that may take an attempt change while it waits.
        """
        key = attempt.job, attempt.number
        if reason.startswith(MAX_JOBS):
            self._held_back.add(key)
            return None if is_limit_told else f"waiting ({reason})"
        self._held_back.discard(key)
        if attempt.state is not State.PENDING or reason == NOT_YET_SUBMITTED:
            return None
        is_new = bool(attempt.job_ids) and key not in self._submitted
        if is_new:
            self._submitted.add(key)
        kind = re.sub("[0-9]+", "", reason)  # a reason may name the allocation
        if reason and self._said.get(key) != kind:
            self._said[key] = kind
            return f"waiting ({reason})"
        return f"submitted as job {', '.join(attempt.job_ids)}" if is_new else None

    def _tell_early(self, failure: EarlyFailure, attempt: Attempt, name: str, waits: Waits) -> None:
        """Tell a failure in a job that goes on. Its evidence is left out if another's was the same."""
        assert attempt.verdict
        key, summary = (attempt.job, attempt.number), attempt.verdict.summary
        self._told_early.add(key)
        if summary in self._explained:
            self.notify(f"{name}: {NOT_FINAL}: {summary}")
            return
        self._explained.add(summary)
        heading, *details = early_text(replace(failure, verdict=attempt.verdict), [name], waits)
        self.notify(heading)
        self.write("".join(f"{line}\n" for line in details))


def _name(view: RunView, job: JobRun, attempt: Attempt) -> str:
    tests, details = job.definition.work.tests, []
    if tests and tests.shards > 1 and attempt.shard:
        details.append(f"shard {attempt.shard}")
    if attempt.purpose is not Purpose.FIRST:
        details.append(purpose_text(attempt, view.attempts[job.name]))
    if attempt.experiment:
        details.append(attempt.experiment.arm.value)
    return f"{job.name} ({', '.join(details)})" if details else job.name


def _attempt_news(attempt: Attempt) -> str | None:
    """What there is to say of an attempt that does not wait."""
    if attempt.cut_short:
        return f"{CUT_SHORT}, with no verdict ({attempt.cut_short})"
    if attempt.experiment and not attempt.live:  # what it showed is told with the conclusion
        return "ended" if attempt.job_ids or attempt.state is not State.CANCELLED else None
    if attempt.state is State.FAILED and attempt.verdict:
        return f"{attempt.verdict.category.value}: {attempt.verdict.summary}"
    if attempt.state is State.RUNNING:
        step = f", step {attempt.step}" if attempt.step else ""
        return f"running on {','.join(attempt.nodes)}{step}"
    return None
