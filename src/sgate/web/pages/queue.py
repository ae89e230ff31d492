"""The page on the merge queues: who is in each, what it is at, and who has left."""

from __future__ import annotations

from typing import Any

from sgate.model.merge_queue import MergeBatch, MergeQueue, QueueDeparture, QueueMember, QueueReason
from sgate.report.formatting import iso
from sgate.store.liveness import liveness
from sgate.store.merge_queues import all_queues
from sgate.web.page import Page, PageRequest


def queue_page(request: PageRequest) -> Page:
    """/queue: the merge queues, or those of one repository or base branch."""
    repo, branch = request.text("repo"), request.text("branch")
    queues = [
        _queue_json(queue)
        for queue in all_queues(request.store.database)
        if (repo or queue.repo).lower() == queue.repo.lower() and branch in (None, queue.branch)
    ]
    batches = [queue["batch"] for queue in queues if queue["batch"]]
    ids = [run for batch in batches for run in (*batch["runs"], batch["split"]) if run]
    live = {run: liveness(request.store, request.store.runs.find(run)) for run in ids}
    for batch in batches:
        batch["undriven"] = any(live[run].undriven for run in (*batch["runs"], batch["split"]) if run)
    return Page("queue.html", {"queues": queues}, {"filtered": bool(repo or branch), "live": live})


def _queue_json(queue: MergeQueue) -> dict[str, Any]:
    return {
        "repository": queue.repo,
        "branch": queue.branch,
        "batch": queue.batch and _batch_json(queue.batch),
        "members": [_present_json(queue, member) for member in queue.members],
        "departed": [_departed_json(departure) for departure in reversed(queue.departed)],
    }


def _batch_json(batch: MergeBatch) -> dict[str, Any]:
    return {
        "phase": batch.phase.value,
        "base": batch.base,
        "commit": batch.links[-1].commit,
        "pull_requests": [link.pull for link in batch.links],
        "runs": _runs(batch),
        "split": batch.split,
    }


def _present_json(queue: MergeQueue, member: QueueMember) -> dict[str, Any]:
    batch = queue.batch if queue.batch and member in queue.members_of(queue.batch) else None
    state = batch.phase.value if batch else "waiting" if member.wait else "queued"
    reason = member.wait.reason if member.wait else member.retested
    until = iso(member.wait.until) if member.wait else None
    return {**_member_json(member, reason, batch), "state": state, "until": until}


def _departed_json(departure: QueueDeparture) -> dict[str, Any]:
    batch = departure.batch
    return {
        **_member_json(departure.member, departure.reason, batch),
        "left": iso(departure.at),
        "merged_as": batch and batch.expected_tip,
        "untested_tip": departure.untested_tip,
    }


def _member_json(member: QueueMember, reason: QueueReason | None, batch: MergeBatch | None) -> dict[str, Any]:
    failed_run = reason and reason.result and reason.result.run
    named = reason.named if reason and failed_run else None
    return {
        "pull_request": member.pull,
        "title": member.title,
        "url": member.url or None,
        "head": member.head,
        "commanded_by": member.by,
        "outsider": member.outsider,
        "joined": iso(member.joined),
        "cause": reason and reason.cause.value,
        "reason": reason and reason.summary.replace("`", ""),
        "failed": named and {"run": failed_run, "job": named.job, "tests": list(named.tests)},
        "runs": _runs(batch) if batch else [failed_run] * bool(failed_run),
    }


def _runs(batch: MergeBatch) -> list[int]:
    return [result.run for result in batch.results if result.run]
