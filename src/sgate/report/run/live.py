"""A run's progress, in a table that a terminal redraws."""

from __future__ import annotations

import time
from typing import TextIO

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from sgate.model.run import JobRun, RunView, State
from sgate.report.formatting import plain
from sgate.report.run.attempts import Waits
from sgate.report.run.early_failure import early_failure, early_failures, early_text
from sgate.report.run.text import HEADINGS, busy_jobs, job_rows
from sgate.report.terminal import inert, unguarded

_STYLES = {
    State.RUNNING: "cyan",
    State.PASSED: "green",
    State.REUSED: "green",
    State.FAILED: "bold red",
    State.ERROR: "yellow",
}
_FIRST_IN_A_SMALL_WINDOW = (State.FAILED, State.ERROR, State.RUNNING, State.PENDING)
_REDRAW_S = 0.2


class LiveTable:
    """Shows a run's progress on a terminal, as a table of its jobs below the messages."""

    def __init__(self, stream: TextIO) -> None:
        self._console = Console(file=unguarded(stream), highlight=False)
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        self._live.start()
        self._drawn_at = 0.0
        self._told: set[tuple[str, tuple[str, ...]]] = set()  # early failures, by summary and tests

    def show(self, view: RunView) -> None:
        now = time.time()
        if now >= self._drawn_at + _REDRAW_S:
            self._tell_failures(view, now)
            self._live.update(self._table(view, now), refresh=True)
            self._drawn_at = now

    def notify(self, text: str) -> None:
        self.write(f"{plain(text)}\n")

    def write(self, text: str) -> None:
        self._console.print(Text.from_ansi(inert(text, colour=True).removesuffix("\n")), soft_wrap=True)

    def close(self) -> None:
        self._live.stop()

    def _tell_failures(self, view: RunView, now: float) -> None:
        """Write each new early failure above the table, whose rows have no room for the evidence."""
        for failure, names in early_failures(view):
            if (key := (failure.verdict.summary, failure.tests)) not in self._told:
                self._told.add(key)
                self.write("\n".join(early_text(failure, names, Waits(view, now))))

    def _table(self, view: RunView, now: float) -> Table:
        table = Table(box=None, pad_edge=False)
        for heading in HEADINGS:
            table.add_column(heading, no_wrap=bool(heading))
        shown = busy_jobs(view) if view.run.bisection else list(view.jobs)
        jobs, room = shown, max(1, self._console.height - 4)
        if len(jobs) > room:
            jobs = sorted(jobs, key=lambda job: _rank(view, job))[:room]
            table.caption = f"and {len(shown) - room} more"
        for job, row in zip(jobs, job_rows(view, jobs, now), strict=True):
            name, state, *rest, remark = map(plain, row)
            style = "yellow" if job.is_allowed_failure else _STYLES.get(view.shown_state(job), "dim")
            alarm = "red" if early_failure(view, job) else ""
            table.add_row(Text(name), Text(state, style), *map(Text, rest), Text(remark, alarm))
        return table


def _rank(view: RunView, job: JobRun) -> int:
    state, order = (
        State.FAILED if early_failure(view, job) else view.shown_state(job),
        _FIRST_IN_A_SMALL_WINDOW,
    )
    return order.index(state) if state in order else len(order)
