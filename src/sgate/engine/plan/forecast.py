"""Asks the scheduler whether and when jobs would start, and how deep their queues are. Submits nothing."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from sgate.cluster.scheduler import (
    Forecast,
    NodeConstraints,
    Submission,
    SubmissionRefused,
    describe_queue_depth,
    request_of,
)
from sgate.engine.clusters import UNAVAILABLE, Clusters
from sgate.engine.policy import verdict
from sgate.engine.unavailable import unavailable
from sgate.model.run import JobRun
from sgate.model.verdict import Category, Verdict

_UNKNOWN = "Queue depth: unknown."


@dataclass(frozen=True)
class JobForecast:
    """What would be submitted for a job, and what the scheduler says to that."""

    submissions: tuple[Submission, ...] = ()
    forecast: Forecast = Forecast()  # noqa: RUF009
    objection: Verdict | None = None  # `config` if the job can never start
    refusals: tuple[str, ...] = ()  # of some submissions, where another was accepted


class Forecaster:
    """Gives each job's outlook, asking once for each distinct submission and no more of a silent cluster."""

    def __init__(self, clusters: Clusters) -> None:
        self._clusters = clusters
        self._known: dict[object, JobForecast] = {}
        self._silent: dict[str, JobForecast] = {}
        self._answers: dict[tuple[str, Submission], Forecast | SubmissionRefused] = {}

    def outlook(self, job: JobRun) -> JobForecast:
        key = (job.cluster, request_of(job.definition))
        if key not in self._known:
            self._known[key] = self._silent.get(job.cluster) or self._ask(job)
        return self._known[key]

    def _ask(self, job: JobRun) -> JobForecast:
        try:
            submissions = self._clusters[job.cluster].scheduler.place(job.definition, NodeConstraints())
            answers = [self._answer(job.cluster, each) for each in submissions]
        except SubmissionRefused as refusal:
            return JobForecast(objection=verdict.refused(refusal))
        except UNAVAILABLE as error:
            self._silent[job.cluster] = JobForecast(objection=unavailable(job.cluster, error))
            return self._silent[job.cluster]
        refusals = [answer for answer in answers if isinstance(answer, SubmissionRefused)]
        if forecasts := [answer for answer in answers if isinstance(answer, Forecast)]:
            soonest = min(forecasts, key=lambda each: each.starts_at or float("inf"))
            return JobForecast(submissions, soonest, refusals=tuple(map(str, refusals)))
        mildest = min(refusals, key=lambda each: each.category is Category.CONFIG)
        return JobForecast(submissions, objection=verdict.refused(mildest))

    def _answer(self, cluster: str, submission: Submission) -> Forecast | SubmissionRefused:
        key = (cluster, replace(submission, lock=None))  # a lock is no part of the question
        if key not in self._answers:
            try:
                self._answers[key] = self._clusters[cluster].scheduler.forecast(submission)
            except SubmissionRefused as refusal:
                self._answers[key] = refusal
        return self._answers[key]


def queue_depths(clusters: Clusters, jobs: Iterable[JobRun]) -> dict[str, str]:
    """A sentence on its queue for each job, by name. It says "unknown" if the cluster does not answer."""
    known: dict[object, str] = {}
    sentences, silent = {}, set()
    for job in jobs:
        key = job.cluster, job.definition.resources.partitions, job.definition.resources.gpu_type
        if key not in known and job.cluster not in silent:
            try:
                known[key] = describe_queue_depth(clusters[job.cluster].scheduler.queue_depth(job.definition))
            except SubmissionRefused:
                pass
            except UNAVAILABLE:
                silent.add(job.cluster)
        sentences[job.name] = known.setdefault(key, _UNKNOWN)
    return sentences
