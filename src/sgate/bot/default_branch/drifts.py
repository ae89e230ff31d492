"""The notices of drift. The engine finds a drift as a benchmark's job ends, and stores it with that run."""

from __future__ import annotations

from collections.abc import Iterable

from sgate.bot.context import RepoContext
from sgate.model.benchmark_history import Drift
from sgate.model.notice import Notice
from sgate.model.run import Run
from sgate.report.drift import bisect_command, drift_summary

_QUIET_S = 7 * 86400


def news_among(drifts: Iterable[Drift]) -> list[Drift]:
    """The drifts, the oldest first, without those that only go on in a metric that was named that week."""
    news: list[Drift] = []
    for drift in drifts:
        named = {name for each in news if drift.found - each.found < _QUIET_S for name in each.losses}
        if named.isdisjoint(drift.losses):
            news.append(drift)
    return news


def drift_notices(context: RepoContext, run: Run) -> dict[str, Notice]:
    """A notice for each new drift that the run has found, by a key that is the same each time."""
    links, notices = context.shared.links, {}
    for history in context.shared.store.benchmarks.histories(run.history_name):
        for drift in (each for each in news_among(history.drifts) if each.run == run.id):
            branch = f"{history.branch} ({history.schedule})" if history.schedule else history.branch
            lines = [bisect_command(history, drift), history.hardware and f"Measured on {history.hardware}."]
            page = links.page("benchmarks", pipeline=history.pipeline, job=history.job)
            notices[f"drift-{run.id}-{history.job}"] = Notice(
                f"{branch} drifts: {history.job} has got slower",
                "\n".join([drift_summary(history, drift), *lines]),
                {"History": page, f"Run {run.id}": links.job(run.id, history.job)},
            )
    return notices
