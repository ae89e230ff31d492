"""Writes the table `savings`: what reuse and shared allocations spared each job of a run, and their cost.

Every figure rests on a measurement. Where there is none, nothing counts as saved.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from sgate.model.allocation import Allocation
from sgate.model.job import name_in_file
from sgate.model.page_rows import Savings
from sgate.model.run import Attempt, JobRun, Run, RunView, State
from sgate.store.allocations import Allocations
from sgate.store.database import Database
from sgate.store.summaries import DAY_S, gpus_a_node

_LINGERS_S = 70  # the longest that an allocation outlasts its last work, unless a bisection keeps it
_KEPT_WAITS = 3  # a bisection keeps an idle one for so many of its waits in the queue

_Entries = Iterator[tuple[str, Savings]]  # each with its job


def count_savings(database: Database, view: RunView, allocations: Iterable[Allocation]) -> None:
    """Enters a run that has ended, in place of what it added before. Its attempts must be counted by now."""
    run, by_job = view.run, defaultdict(list)
    for job, savings in (*_by_reuse(database, view), *_by_sharing(database, view, allocations)):
        by_job[name_in_file(job)].append(savings)
    day = (run.ended or run.created) // DAY_S
    with database.transaction():
        database.execute("DELETE FROM savings WHERE run = ?", run.id)
        database.execute_many(
            f"INSERT INTO savings VALUES (?, ?, ?, ?{', ?' * len(Savings._fields)})",
            (
                (run.id, job, run.history_name, day, *map(sum, zip(*own, strict=True)))
                for job, own in by_job.items()
            ),
        )


def _by_reuse(database: Database, view: RunView) -> _Entries:
    """A reused job saves what the attempts took that earned its pass."""
    for job in view.jobs:
        if job.state is State.REUSED:
            gpu_s, node_s = _earned(database, view.run, job)
            yield job.name, Savings(reused_jobs=1, reused_gpu_s=gpu_s, reused_node_s=node_s)
        elif job.reuses and job.tests and job.tests.reused:
            yield job.name, _by_reused_tests(database, view, job)


def _earned(database: Database, run: Run, job: JobRun) -> tuple[float, float]:
    """The GPU and node seconds of the pass that a job reuses. In that run it may have built the base."""
    # Release 0.1.0 did not store which run that was.
    sql = "SELECT max(run) FROM jobs WHERE reuse_key = ? AND run < ? AND state = 'passed'"
    earlier = job.reuses or database.execute(sql, job.reuse_key, run.id)[0][0]
    rows = database.execute(
        """SELECT total(gpu_s), total(node_s) FROM jobs JOIN counted_attempts AS counted
        ON counted.run = jobs.run AND counted.job = jobs.name
        WHERE jobs.run = ? AND (reuse_key = ? OR jobs.name = ?) AND outcome = 'passed'
        GROUP BY jobs.name ORDER BY 1, 2 LIMIT 1""",
        *(earlier, job.reuse_key, job.name),
    )
    return (rows[0][0], rows[0][1]) if rows else (0, 0)


def _by_reused_tests(database: Database, view: RunView, job: JobRun) -> Savings:
    """Tests save the time that they took. But some run side by side, so no more than the job got shorter."""
    assert job.tests
    [(seconds,)] = database.execute(
        """SELECT total(earlier.seconds) FROM test_results AS own JOIN test_results AS earlier
        ON earlier.run = ?1 AND earlier.job = own.job AND earlier.test = own.test
        WHERE own.run = ?2 AND own.job = ?3 AND own.status = 'reused' AND earlier.status = 'passed'""",
        *(job.reuses, view.run.id, job.name),
    )
    sql = """SELECT total(node_s) FROM counted_attempts
        WHERE run = ? AND job = ? AND purpose IN ('passes', 'failures', 'flakes')"""
    earlier_s, own_s = (database.execute(sql, run, job.name)[0][0] for run in (job.reuses, view.run.id))
    node_s = max(0, min(seconds * job.definition.resources.nodes, earlier_s - own_s))
    gpus = max((gpus_a_node(job, attempt) for attempt in view.attempts[job.name]), default=0)
    return Savings(reused_tests=job.tests.reused, reused_gpu_s=node_s * gpus, reused_node_s=node_s)


def _by_sharing(database: Database, view: RunView, allocations: Iterable[Allocation]) -> _Entries:
    """Sharing saves waits and no hours on nodes. It costs idle time, and the work that is cut short."""
    inside: dict[int | None, list[tuple[JobRun, Attempt]]] = defaultdict(list)
    for job in view.jobs:
        for attempt in (each for each in view.attempts[job.name] if each.started and each.ended):
            inside[attempt.allocation].append((job, attempt))
    for allocation in allocations:
        work = sorted(inside[allocation.number], key=lambda each: each[1].started or 0)
        if allocation.started is None or (allocation.private and len(work) < 2):
            continue
        yield allocation.job, _idle(view.run, allocation, work)
        for index, (job, attempt) in enumerate(work):
            assert attempt.started and attempt.ended
            if attempt.cut_short:
                node_s = len(attempt.nodes) * max(0, attempt.ended - attempt.started)
                gpu_s = node_s * gpus_a_node(job, attempt)
                yield job.name, Savings(cut_short_gpu_s=gpu_s, cut_short_node_s=node_s)
            elif index:  # the first has had the allocation's wait
                resources = job.definition.resources
                usual_s = Allocations(database).usual_wait_s(job.cluster, resources, attempt.started)
                waited_s = max(0, attempt.started - (attempt.queued_at or attempt.started))
                spared_s = 0 if usual_s is None else usual_s - waited_s
                yield job.name, Savings(spared_waits=1, spared_wait_s=spared_s)


def _idle(run: Run, allocation: Allocation, work: Sequence[tuple[JobRun, Attempt]]) -> Savings:
    """The time for which an allocation held GPUs and nodes that no attempt had. `work` is in order."""
    start = allocation.started or 0
    # Its end is when a driver saw that, which may have been days later.
    kept_s = _KEPT_WAITS * (allocation.wait_s or 0) if run.bisection else 0
    last_work = max([start, *(attempt.ended or 0 for _, attempt in work)])
    end = max(start, min(allocation.ended or last_work, last_work + max(_LINGERS_S, kept_s)))
    # A job can write the file that names the nodes, so it may hold junk.
    busy_until = {node: start for node in allocation.nodes if isinstance(node, str)}
    idle_node_s = held_s = len(busy_until) * (end - start)
    gpus, used_gpu_s = max(0, allocation.gpus), 0.0
    for job, attempt in work:
        first, last = (min(max(start, moment or 0), end) for moment in (attempt.started, attempt.ended))
        gpus = max(gpus, gpus_a_node(job, attempt))
        for node in (node for node in busy_until if node in attempt.nodes):
            used_gpu_s += gpus_a_node(job, attempt) * max(0, last - first)
            idle_node_s -= max(0, last - max(first, busy_until[node]))
            busy_until[node] = max(busy_until[node], last)
    return Savings(idle_gpu_s=max(0, gpus * held_s - used_gpu_s), idle_node_s=max(0, idle_node_s))
