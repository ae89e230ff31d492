"""Carries out `policy.probing` for a run that bisects: has its probes run, and stores how far it is."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from sgate.engine.loop.bisection.probe_jobs import add_probe, as_ended, installed_in, move_probe, start_probe
from sgate.engine.loop.context import RunContext
from sgate.engine.loop.quarantine import quarantine_bisected
from sgate.engine.loop.sources import Sources
from sgate.engine.policy.probing.inquiry import Inquiry, Turn
from sgate.engine.policy.run import Stop
from sgate.model.bisection import Bisection, BisectResult
from sgate.model.errors import SgateError
from sgate.model.run import JobRun
from sgate.protocol.backoff import back_off_s

_MOST_SETBACKS, _FIRST_PAUSE_S, _LONGEST_PAUSE_S = 7, 5, 300  # ten minutes in all


class Bisector:
    """Takes a bisection from turn to turn. After a restart it goes through the stored probes once more."""

    def __init__(self, context: RunContext, sources: Sources) -> None:
        self._context, self._state, self._sources = context, context.state, sources
        jobs = {name: job.definition for name, job in self._state.jobs.items() if not job.for_base}
        self._inquiry = Inquiry(self._bisection, jobs)
        self._course = self._inquiry.course()
        self._turn: Turn | None = None
        self._names: list[str] = []  # of the turn's jobs
        self._setbacks, self._not_before = 0, 0.0

    def advance(self) -> None:
        """Go on for as long as the probes that are asked for have ended."""
        jobs = self._state.jobs
        while not self._bisection.result and self._add_probes():
            if not all(jobs[name].state.ended for name in self._names):
                return
            ended = [as_ended(self._state, jobs[name]) for name in self._names]
            try:
                self._turn = self._course.send(ended) if self._turn else next(self._course)
            except StopIteration as end:
                self._end(end.value)
                return
            self._names = []
            self._store(range=self._inquiry.range, purpose=self._turn.purpose)

    def start(self, job: JobRun) -> None:
        start_probe(self._context, self._sources, job)

    def move(self, job: JobRun) -> None:
        move_probe(self._context, job)

    def stop(self, why: Stop) -> None:
        """End a bisection that has no result yet, with the commits that are suspected by now."""
        if not self._bisection.result:
            self._end(self._inquiry.given_up(f"It has no result, since {why.value}."))

    def _add_probes(self) -> bool:
        """Give the turn's probes their jobs. False while a commit's files cannot be fetched."""
        now = self._context.clock()
        for order in self._turn.orders[len(self._names) :] if self._turn else ():
            if now < self._not_before:
                return False
            known = (name for name, job in self._state.jobs.items() if job.probe == order)
            try:
                self._names.append(next(known, None) or add_probe(self._context, self._sources, order))
            except (SgateError, OSError) as error:
                self._put_off(f"The files of {order.commit[:10]} cannot be had: {error}")
                return False
            self._setbacks = 0
        return True

    def _put_off(self, problem: str) -> None:
        if self._setbacks == _MOST_SETBACKS:
            self._end(self._inquiry.given_up(" ".join(problem.split())))
            return
        self._context.notify(f"{problem} Trying again.")
        self._not_before = self._context.clock() + back_off_s(
            self._setbacks, _FIRST_PAUSE_S, _LONGEST_PAUSE_S
        )
        self._setbacks += 1

    def _end(self, result: BisectResult) -> None:
        if path := installed_in(self._state):
            remark = f"The jobs install {path}, which may now be of another commit than yours."
            result = replace(result, evidence=(*result.evidence, remark))
        self._store(result=result, range=result.range, purpose="")
        quarantine_bisected(self._context, result)

    @property
    def _bisection(self) -> Bisection:
        assert self._state.run.bisection
        return self._state.run.bisection

    def _store(self, **news: Any) -> None:
        bisection = replace(self._bisection, probes=self._inquiry.probes, **news)
        self._state.put_run(replace(self._state.run, bisection=bisection))
