"""The order in which a shard takes the queue's batches."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence

from sgate.protocol.testing.queue import BatchPlan, Queue
from sgate.runner.session import Session
from sgate.runner.testing.splitting import LONGEST_HEAD_START_S

LOOK_EVERY_S = 0.25


def lead(
    queue: Queue, plan: BatchPlan, attempt: int, order: Sequence[str], together: Mapping[str, Sequence[str]]
) -> Iterator[Sequence[str]]:
    """Go through the tests in `order`, and claim each batch only on reaching it.

    A test is handed out at once with those that `together` has for it.
    """
    batch_of = {test: number for number, batch in enumerate(plan.batches) for test in batch}
    held: set[str] = set()
    tried: set[int] = set()
    run: list[str] = []
    for test in order:
        if batch_of[test] not in tried:
            if run:
                yield run
            run = []
            tried.add(batch_of[test])
            held.update(queue.take(plan, attempt, only=batch_of[test]))
        if test in held:
            run += together.get(test, [test])
            held.difference_update(together.get(test, [test]))
    if run:
        yield run


def wait_for_head_start(session: Session, queue: Queue, plan: BatchPlan) -> None:
    # The nodes' clocks may differ, and a process that waits here is silent.
    silence_s = session.spec.work.silence_timeout_s or float("inf")
    deadline = time.monotonic() + min(plan.open_at - time.time(), LONGEST_HEAD_START_S, silence_s / 2)
    while time.monotonic() < deadline and not queue.state().drained:
        session.pause(LOOK_EVERY_S)
