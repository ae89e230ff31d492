"""Shows a run in a terminal or a pipe: its progress, the report and the exit code."""

from __future__ import annotations

import contextlib
import json
import sys
import time
from itertools import zip_longest
from typing import TYPE_CHECKING

from sgate.cli.support.common import warn
from sgate.engine.clusters import UNAVAILABLE
from sgate.engine.logs.follow import LogFollower
from sgate.model.bisection import BisectOutcome
from sgate.model.errors import SgateError
from sgate.model.run import JobRun, Run, RunView, State
from sgate.report.bisection import bisection_news
from sgate.report.run.json import run_json
from sgate.report.run.progress import ProgressLines
from sgate.report.run.text import headline, run_text
from sgate.report.terminal import can_redraw, has_colour
from sgate.store.lease import is_leased, suspended_holder
from sgate.store.liveness import why_undriven
from sgate.store.store import Store

if TYPE_CHECKING:
    from sgate.report.run.live import LiveTable

_EXIT_CODES = {State.PASSED: 0, State.FAILED: 1, State.ERROR: 3, State.CANCELLED: 130, State.RUNNING: 3}
_FOLLOW_GAP_S = 0.25


class Display:
    """Shows a run's progress: a live table on a terminal, and otherwise a line for each change.

    It writes to standard error when standard output is for JSON. With a follower it also shows the jobs'
    output.
    """

    def __init__(self, as_json: bool, follower: LogFollower | None = None) -> None:
        stream = sys.stderr if as_json else sys.stdout
        self._follower = follower
        self._shown: RunView | None = None
        self._progress: ProgressLines | LiveTable = ProgressLines(stream)
        if can_redraw(stream):
            from sgate.report.run import live  # rich is slow to import

            self._progress = live.LiveTable(stream)
        self.notify, self.close = self._progress.notify, self._progress.close

    def show(self, view: RunView) -> None:
        before, self._shown = self._shown, view
        if not before:
            self._progress.write(f"{headline(view)}\n")
        if view.run.bisection:
            for line in bisection_news(before.run.bisection if before else None, view.run.bisection):
                self.notify(line)
        if self._follower:
            with contextlib.suppress(*UNAVAILABLE):  # the driver says so, and nothing is lost
                for attempt, data in self._follower.new_output(view, view.jobs):
                    lines = data.decode(errors="replace").removesuffix("\n").split("\n")
                    self._progress.write("".join(f"{attempt.job} | {line}\n" for line in lines))
        if before and isinstance(self._progress, ProgressLines):
            self._progress.show(view, _changed_jobs(before, view))
        else:
            self._progress.show(view)


def _changed_jobs(before: RunView, view: RunView) -> list[JobRun]:
    """The jobs that changed, so that a large run is not formatted whole at each tick."""
    if view is before:
        return []
    return [
        job
        for job, old in zip_longest(view.jobs, before.jobs)
        if job is not old or view.attempts[job.name] is not before.attempts[job.name]
    ]


def follow(store: Store, run_id: int, as_json: bool) -> RunView:
    """Show a run that another process drives, until it ends or that process does."""
    if suspended_holder(store.home.run_folder(run_id)):
        warn(why_undriven(store, store.runs.find(run_id)))
    with contextlib.closing(Display(as_json)) as display:
        while True:
            driven = is_leased(store.home.run_folder(run_id))
            view = store.runs.view(run_id)
            display.show(view)
            if view.run.state.ended or not driven:
                return view
            time.sleep(_FOLLOW_GAP_S + len(view.jobs) / 500)


def report(view: RunView, as_json: bool) -> None:
    """Print the run's report, as text or JSON."""
    colour = has_colour(sys.stdout)
    text = json.dumps(run_json(view)) if as_json else "\n" + run_text(view, time.time(), colour)
    ProgressLines(sys.stdout).write(f"{text}\n")


def exit_code(run: Run) -> int:
    """The code with which a command that drove or followed the run exits."""
    if not run.bisection or run.state is State.CANCELLED:
        return _EXIT_CODES[run.state]
    result = run.bisection.result
    return 0 if result and result.outcome is not BisectOutcome.UNDECIDED else SgateError.exit_code
