"""Clusters that many runs use at once, each from its own thread, with their queries batched."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future, wait
from typing import Any, cast

from sgate.cluster.cluster import Cluster
from sgate.cluster.scheduler import AllocationStatus, NodeConstraints, Scheduler, Submission, request_of
from sgate.cluster.transport.interface import T
from sgate.engine.clusters import Clusters
from sgate.engine.slots import JobSlots
from sgate.model.job import Job
from sgate.model.site import ClusterSettings, Site
from sgate.protocol import codec
from sgate.store.home import Home


class SharedClusters:
    """The server's clusters: one connection, one query budget and one `max_jobs` for each.

    The pages have a second set, with a `deadline_s`, so that no run waits behind a slow read of a log.
    """

    def __init__(self, site: Site, home: Home, deadline_s: float | None = None) -> None:
        self.site, self.home, self._deadline_s = site, home, deadline_s
        self._clusters: dict[str, Cluster] = {}  # by settings
        self._slots: dict[str, JobSlots] = {}

    def for_one_run(self) -> Clusters:
        """A new view of the clusters. Each run needs its own, since `Clusters.adopt` changes it."""
        return Clusters(self.site, self.home, self._connect, self._slots)

    def close(self) -> None:
        for cluster in list(self._clusters.values()):
            cluster.transport.close()

    def _connect(self, settings: ClusterSettings) -> Cluster:
        cluster = _SharedCluster(settings, self.home.work.root, self._deadline_s)  # not connected until used
        return self._clusters.setdefault(codec.dumps(settings), cluster)


class _SharedCluster(Cluster):
    def _make_scheduler(self) -> Scheduler:
        return cast(Scheduler, _SharedScheduler(super()._make_scheduler()))


class _SharedScheduler:
    """A scheduler whose queries are batched across runs. So an answer may list other runs' jobs too."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._batcher = scheduler, QueryBatcher(scheduler.query_gap_s)
        self._placing = threading.Lock()

    def queue(self, known_ids: list[str]) -> list[AllocationStatus]:
        return self._batcher.ask("queue", known_ids, self._scheduler.queue)

    def accounting(self, ids: list[str]) -> list[AllocationStatus]:
        return self._batcher.ask("accounting", ids, self._scheduler.accounting)

    def explain_wait(self, job: Job) -> str:
        return self._batcher.ask(request_of(job), (), lambda _: self._scheduler.explain_wait(job))

    def queue_depth(self, job: Job) -> dict[str, int]:
        kind = ("depth", request_of(job))
        return self._batcher.ask(kind, (), lambda _: self._scheduler.queue_depth(job))

    def place(self, job: Job, constraints: NodeConstraints) -> tuple[Submission, ...]:
        with self._placing:  # one run reads the cluster's layout for all
            return self._scheduler.place(job, constraints)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._scheduler, name)


class QueryBatcher:
    """Merges the queries that threads make at the same time, and leaves `gap_s` between two queries.

    The first thread to ask for a kind of query runs it, with the ids of all that have joined by then.
    """

    def __init__(self, gap_s: float) -> None:
        self._gap_s = gap_s
        self._lock = threading.Lock()
        self._waiting: dict[Hashable, tuple[set[str], Future[Any]]] = {}
        self._last: list[Future[Any]] = []
        self._next_at = 0.0

    def ask(self, kind: Hashable, ids: Iterable[str], query: Callable[[list[str]], T]) -> T:
        """Join the next query of this kind and return its answer. It starts after this call: never stale."""
        with self._lock:
            is_first, before = kind not in self._waiting, self._last
            all_ids, answer = self._waiting.setdefault(kind, (set(), Future[T]()))
            all_ids.update(ids)
            if is_first:
                self._last = [answer]
        if is_first:
            wait(before)
            time.sleep(max(0, self._next_at - time.monotonic()))
            with self._lock:
                del self._waiting[kind]
            try:
                answer.set_result(self._spaced(query, sorted(all_ids)))
            except Exception as error:
                answer.set_exception(error)
        result: T = answer.result()
        return result

    def _spaced(self, query: Callable[[list[str]], T], ids: list[str]) -> T:
        try:
            return query(ids)
        finally:
            self._next_at = time.monotonic() + self._gap_s
