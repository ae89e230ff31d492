"""Writes the summary tables, which spare the pages from reading all of history.

`usage` adds up the attempts that have ended, by day, cluster, partition and outcome. `node_results` keeps
each node's latest outcomes. `counted_attempts` says what each attempt has added to `usage`, so that it can
be taken out when the attempt is counted again, and whose hours those are and what for.
`store.overview` and `store.spending` read them.
"""

from __future__ import annotations

from sgate.model.job import ALL_GPUS, name_in_file
from sgate.model.run import Attempt, JobRun, Purpose, Run, State
from sgate.model.verdict import Category
from sgate.store.database import Database

DAY_S = 86400
_RESULTS_A_NODE = 30
_PURPOSES = {  # by outcome. Any other is a failure
    "passed": "passes",
    "flaky": "flakes",
    "experiment": "experiments",
    "cancelled": "cancelled",
    **{category.value: "cluster" for category in Category if category.blames_cluster},
}
_OF_ATTEMPT = "run = ? AND job = ? AND number = ?"
_ADD_USAGE = f"""INSERT INTO usage
    SELECT day, cluster, partition, outcome, ?1, ?1 * gpu_s, ?1 * node_s, ?1 * wait_s
    FROM counted_attempts WHERE {_OF_ATTEMPT}
    ON CONFLICT (day, cluster, partition, outcome) DO UPDATE SET attempts = attempts + excluded.attempts,
    gpu_s = gpu_s + excluded.gpu_s, node_s = node_s + excluded.node_s, wait_s = wait_s + excluded.wait_s"""
_DROP_OLD_RESULTS = f"""DELETE FROM node_results WHERE cluster = ?1 AND node = ?2 AND ended <= (
    SELECT ended FROM node_results WHERE cluster = ?1 AND node = ?2
    ORDER BY ended DESC LIMIT 1 OFFSET {_RESULTS_A_NODE})"""


def count_attempt(database: Database, run: Run, job: JobRun, attempt: Attempt) -> None:
    """Enters an attempt in the summaries, in place of what it added before. Call it in a transaction.

    An attempt counts once it has ended, and only if the scheduler ever had it.
    """
    # The end follows from the steps' times, which the job can write. Minus infinity would have no day.
    if not (attempt.ended and attempt.ended > 0 and attempt.job_ids):
        return
    key, outcome = (run.id, job.name, attempt.number), _outcome(job, attempt)
    started = attempt.ended if attempt.started is None else attempt.started
    node_s = len(attempt.nodes) * (attempt.ended - started)
    database.execute(_ADD_USAGE, -1, *key)
    database.execute(
        "INSERT OR REPLACE INTO counted_attempts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        *(*key, attempt.ended // DAY_S, job.cluster, str(attempt.partition or ""), outcome),
        *(node_s * gpus_a_node(job, attempt), node_s, max(0, started - (attempt.queued_at or 0))),
        *(run.history_name, name_in_file(job.name), _purpose(run, job, outcome)),
    )
    database.execute(_ADD_USAGE, 1, *key)

    database.execute(f"DELETE FROM node_results WHERE {_OF_ATTEMPT}", *key)
    # The job can write the file that names its nodes: an outsider's is not believed, and any may hold junk.
    nodes = [node for node in attempt.nodes if isinstance(node, str) and not run.of_outsider]
    blamed = attempt.verdict.nodes if attempt.verdict and outcome == "node" else ()
    database.execute_many(
        "INSERT OR IGNORE INTO node_results VALUES (?, ?, ?, ?, ?, ?, ?)",
        (
            (job.cluster, node, attempt.ended, *key, outcome if not blamed or node in blamed else "bystander")
            for node in nodes
        ),
    )
    database.execute_many(_DROP_OLD_RESULTS, ((job.cluster, node) for node in nodes))


def _outcome(job: JobRun, attempt: Attempt) -> str:
    """The attempt's state or, for a failure, its conclusion's category."""
    if attempt.purpose is Purpose.EXPERIMENT:
        return "experiment"
    if attempt.state is not State.FAILED:
        return str(attempt.state.value)
    verdict = attempt.conclusion(job)
    return verdict.category.value if verdict else "unknown"


def _purpose(run: Run, job: JobRun, outcome: str) -> str:
    """What an attempt's hours went on. A bisection's and a base's are theirs, however the attempt ended."""
    if run.bisection:
        return "bisections"
    return "bases" if job.for_base else _PURPOSES.get(outcome, "failures")


def gpus_a_node(job: JobRun, attempt: Attempt) -> int:
    """What the job asked for. For `all`, the most that any of its nodes listed, or else 1."""
    if (gpus := job.definition.resources.gpus) != ALL_GPUS:
        return gpus
    nodes = attempt.result.node_facts.values() if attempt.result else ()
    return max((str(facts.get("gpus")).count(",") + 1 for facts in nodes), default=1)
