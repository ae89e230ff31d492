"""A drift in words, for the job's warning, the notice and the page."""

from __future__ import annotations

import shlex

from sgate.model.benchmark_history import BenchmarkHistory, Drift
from sgate.model.job import PIPELINE_FILE
from sgate.report.formatting import plain, shortened
from sgate.report.quantities import percent

_LONGEST_NAME = 80


def drift_summary(history: BenchmarkHistory, drift: Drift) -> str:
    """What has lost how much, over which commits."""
    names = [f"{shortened(name, _LONGEST_NAME)} by {percent(loss)}" for name, loss in drift.losses.items()]
    more = drift.metric_count - len(names)
    commits = f"{drift.bad_position - drift.good_position} commits {drift.good[:10]}..{drift.bad[:10]}"
    return plain(
        f"{history.branch} has got slower over the {commits}, "
        f"in steps below the threshold of {percent(drift.threshold)}: "
        f"{', '.join(names)}{f' and {more} more' * (more > 0)}."
    )


def bisect_command(history: BenchmarkHistory, drift: Drift) -> str:
    """The command that searches the drift's commits, from the repository's top."""
    words = ["sgate", "bisect", *[history.path] * (history.path != PIPELINE_FILE)]
    words += ["--good", drift.good[:10], "--bad", drift.bad[:10], "--stage-list", history.job]
    words += ["--schedule", history.schedule] if history.schedule else []
    return plain(shlex.join(words))
