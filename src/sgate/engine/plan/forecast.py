"""Asking the scheduler about jobs without submitting them, once for each distinct request."""

from __future__ import annotations

from dataclasses import dataclass, replace

from sgate.cluster.scheduler import Forecast, NodeConstraints, Submission, SubmissionRefused, own_limit_s
from sgate.engine.clusters import UNAVAILABLE, Clusters
from sgate.engine.policy import verdict
from sgate.model.run import JobRun
from sgate.model.verdict import Category, Verdict


@dataclass(frozen=True)
class Outlook:
    requests: tuple[Submission, ...] = ()
    forecast: Forecast = Forecast()  # noqa: RUF009
    objection: Verdict | None = None  # `config` if the job can never start
    refusals: tuple[str, ...] = ()  # of some requests, where another was accepted


class Forecaster:
    def __init__(self, clusters: Clusters) -> None:
        self._clusters = clusters
        self._known: dict[object, Outlook] = {}
        self._silent: dict[str, Outlook] = {}
        self._answers: dict[tuple[str, Submission], Forecast | SubmissionRefused] = {}

    def outlook(self, job: JobRun) -> Outlook:
        key = (job.cluster, job.definition.resources, own_limit_s(job.definition), job.definition.lock)
        if key not in self._known:
            self._known[key] = self._silent.get(job.cluster) or self._ask(job)
        return self._known[key]

    def _ask(self, job: JobRun) -> Outlook:
        try:
            requests = self._clusters[job.cluster].scheduler.place(job.definition, NodeConstraints())
            answers = [self._answer(job.cluster, request) for request in requests]
        except SubmissionRefused as refusal:
            return Outlook(objection=verdict.refused(refusal))
        except UNAVAILABLE as error:
            self._silent[job.cluster] = Outlook(objection=verdict.unavailable(job.cluster, error))
            return self._silent[job.cluster]
        refusals = [answer for answer in answers if isinstance(answer, SubmissionRefused)]
        if forecasts := [answer for answer in answers if isinstance(answer, Forecast)]:
            soonest = min(forecasts, key=lambda each: each.starts_at or float("inf"))
            return Outlook(requests, soonest, refusals=tuple(map(str, refusals)))
        mildest = min(refusals, key=lambda each: each.category is Category.CONFIG)
        return Outlook(requests, objection=verdict.refused(mildest))

    def _answer(self, cluster: str, request: Submission) -> Forecast | SubmissionRefused:
        key = (cluster, replace(request, lock=None))  # a lock is no part of the question
        if key not in self._answers:
            try:
                self._answers[key] = self._clusters[cluster].scheduler.forecast(request)
            except SubmissionRefused as refusal:
                self._answers[key] = refusal
        return self._answers[key]
