"""Fetches what a run's report needs besides the store: logs, JUnit files and the LLM's answers."""

from __future__ import annotations

from pathlib import Path

from sgate.engine.clusters import UNAVAILABLE, Clusters
from sgate.engine.logs.excerpts import LOGS_REMOVED, LogReader
from sgate.host import own_files
from sgate.host.log_lines import Span
from sgate.model.llm import Explanation
from sgate.model.log_excerpt import LogWindow
from sgate.model.run import JobRun, RunView
from sgate.report.run.text import verdict_on_log
from sgate.store.home import Home
from sgate.tools.llm.explain import cached_explanation

_CONTEXT_LINES = 12
_LAST_LINES = {True: 30, False: 10}  # by whether the attempt has a verdict
_MOST_JUNIT_BYTES = 256 << 20


def log_excerpts(clusters: Clusters, view: RunView, collected: bool) -> dict[tuple[str, int], LogWindow]:
    """The lines around the evidence and at the end of each log, by job name and attempt number.

    `clusters` must have adopted the run. A cluster that was silent once is not asked again.
    """
    excerpts: dict[tuple[str, int], LogWindow] = {}
    silent: dict[str, LogWindow] = {}
    for job in view.jobs:
        for attempt in view.real_attempts(job):
            verdict = verdict_on_log(view, job, attempt)
            evidence = verdict.shown if verdict else ()
            last = _LAST_LINES[attempt.verdict is not None]
            spans = [Span(max(1, cited.line - _CONTEXT_LINES), 2 * _CONTEXT_LINES + 1) for cited in evidence]
            excerpt = LOGS_REMOVED if collected else silent.get(job.cluster)
            excerpt = excerpt or LogReader(clusters, job.cluster, attempt).spans([*spans, Span(-last, last)])
            if excerpt.may_return:
                silent[job.cluster] = excerpt
            excerpts[job.name, attempt.number] = excerpt
    return excerpts


def junit_file(clusters: Clusters, job: JobRun) -> bytes | None:
    """The JUnit file that a job wrote, or None if there is none or it cannot be read."""
    if not (job.tests and job.tests.junit):
        return None
    try:
        path = Path(job.tests.junit)
        return clusters[job.cluster].call(own_files.read_own, path, own_files.IN_JOB, 0, _MOST_JUNIT_BYTES)
    except UNAVAILABLE:
        return None


def explanations(home: Home, view: RunView) -> dict[str, Explanation]:
    """The LLM's cached explanations, by job name. The LLM is not asked."""
    found = {job.name: cached_explanation(home, view, job) for job in view.jobs if job.verdict}
    return {name: explanation for name, explanation in found.items() if explanation}
