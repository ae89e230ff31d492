"""When to ask the scheduler, and what, and when to read files. The longer nothing happens, the less often."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto

LONGEST_GAP_S = 30
# These are multiples of the scheduler's least gap between two queries.
_SETTLING_GAPS = 0.12  # a scheduler needs a moment to note an end, and asking too early costs a whole gap
_ROUTINE_GAPS = 2  # the least time between routine queries
_MOST_PUT_OFF_GAPS = 10  # events show progress by themselves, so they put off a routine query, up to this
# For each of these spans without an event, the time between queries grows by one gap.
_QUIET_S_PER_GAP = 5
_QUIET_S_PER_ROUTINE_GAP = 2
_LONGEST_FILES_GAP_S = 3  # well below the time for which an idle allocation waits for the engine
_FILES_GAP_PER_QUIET_S = 0.1


class Query(Enum):
    """The two questions that a scheduler can be asked about jobs."""

    QUEUE = auto()
    ACCOUNTING = auto()


@dataclass(frozen=True)
class Polling:
    """The times of one cluster's recent events and queries, from which the next query is timed."""

    least_gap_s: float
    event_at: float  # when something was last submitted, or began to wait for an answer
    awaited_since: float = 0  # since when some attempt has been waiting for an answer
    asked_at: float = 0  # when the last query ended
    asked: Query | None = None
    queue_asked_at: float = 0


def next_query(
    polling: Polling, awaited: Collection[Query], first_sent_at: float, now: float
) -> Query | None:
    """The query to make now, if any.

    `awaited` are the queries that some attempt cannot go on without. The queue is also asked as a routine.
    When both kinds are due they take turns, so that neither starves.
    """
    quiet_s = now - polling.event_at

    def gap_s(multiple: float) -> float:
        return min(LONGEST_GAP_S, polling.least_gap_s * multiple)

    if now < polling.asked_at + gap_s(max(1, quiet_s / _QUIET_S_PER_GAP)):
        return None
    if awaited and now < polling.awaited_since + gap_s(_SETTLING_GAPS):
        return None
    since = max(polling.queue_asked_at, first_sent_at)
    since = max(since, min(polling.event_at, since + gap_s(_MOST_PUT_OFF_GAPS)))
    routine = now >= since + gap_s(max(_ROUTINE_GAPS, quiet_s / _QUIET_S_PER_ROUTINE_GAP))
    if Query.ACCOUNTING not in awaited:
        return Query.QUEUE if routine or awaited else None
    queues_turn = polling.asked is Query.ACCOUNTING and (routine or Query.QUEUE in awaited)
    return Query.QUEUE if queues_turn else Query.ACCOUNTING


def files_gap_s(quiet_s: float) -> float:
    """The time between two looks at a folder, when nothing has changed there for `quiet_s`."""
    return min(_LONGEST_FILES_GAP_S, quiet_s * _FILES_GAP_PER_QUIET_S)
