"""Clusters that many runs use at once, each from its own thread, with their queries batched."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any

from sgate.cluster.cluster import Cluster
from sgate.cluster.scheduler import AllocationStatus, NodeConstraints, Scheduler, Submission, own_limit_s
from sgate.cluster.transport.interface import NoAnswer, P, T, Transport
from sgate.engine.clusters import Clusters
from sgate.engine.slots import Slots
from sgate.model.job import Job
from sgate.model.site import ClusterSettings, Site
from sgate.protocol import codec
from sgate.store.home import Home


class QueryBatcher:
    def __init__(self, gap_s: float) -> None:
        self._gap_s = gap_s
        self._lock = threading.Lock()
        self._waiting: dict[Hashable, tuple[set[str], Future[Any]]] = {}
        self._last: list[Future[Any]] = []
        self._next_at = 0.0

    def ask(self, kind: Hashable, ids: Iterable[str], query: Callable[[list[str]], T]) -> T:
        """Join the next query of this kind. It starts after this call, so its answer is never stale."""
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


class SharedClusters:
    """One connection, one query budget and one `max_jobs` for each cluster."""

    def __init__(self, site: Site, home: Home) -> None:
        self.site, self.home = site, home
        self._clusters: dict[str, Cluster] = {}
        self._slots: dict[str, Slots] = {}

    def for_one_run(self) -> Clusters:
        """A view of its own, since a run may look for its clusters where an earlier site file had them."""
        return Clusters(self.site, self.home, self._connect, self._slots)

    def close(self) -> None:
        for cluster in list(self._clusters.values()):
            cluster.transport.close()

    def _connect(self, settings: ClusterSettings) -> Cluster:
        return self._clusters.setdefault(codec.dumps(settings), _SharedCluster(settings, self.home.work.root))


class _Once:
    """Stands in for a cached property of `Cluster`, with a lock for each cluster.

    Before Python 3.12 all instances share one lock, which a silent cluster would hold for minutes.
    """

    def __init__(self, wrap: Callable[[Any], Any] = lambda value: value) -> None:
        self._wrap = wrap

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, cluster: _SharedCluster, _: type) -> Any:
        with cluster.lock:
            if self._name not in vars(cluster):
                vars(cluster)[self._name] = self._wrap(vars(Cluster)[self._name].func(cluster))
            return vars(cluster)[self._name]


class _SharedCluster(Cluster):
    def __init__(self, settings: ClusterSettings, home_workdir: Path) -> None:
        super().__init__(settings, home_workdir)
        self.lock = threading.RLock()
        if settings.remote:
            self.transport = _OneCallAtATime(self.transport)
            self.call = self.transport.call

    host: Any = _Once()
    fresh_environment: Any = _Once()
    scheduler: Any = _Once(lambda scheduler: _SharedScheduler(scheduler))


class _OneCallAtATime:
    def __init__(self, transport: Transport) -> None:
        self._transport, self._lock, self._closed = transport, threading.Lock(), False
        self.interactive_argv = transport.interactive_argv

    def call(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        with self._lock:
            if self._closed:
                raise NoAnswer("the server is stopping")
            return self._transport.call(function, *args, **kwargs)

    def close(self) -> None:
        """A link that hangs in a call is left to end with the process."""
        self._closed = True
        if self._lock.acquire(timeout=1):
            self._transport.close()
            self._lock.release()


class _SharedScheduler:
    """Answers may tell of other runs' jobs too."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._turns = scheduler, QueryBatcher(scheduler.query_gap_s)
        self._placing = threading.Lock()

    def queue(self, known_ids: list[str]) -> list[AllocationStatus]:
        return self._turns.ask("queue", known_ids, self._scheduler.queue)

    def accounting(self, ids: list[str]) -> list[AllocationStatus]:
        return self._turns.ask("accounting", ids, self._scheduler.accounting)

    def explain_wait(self, job: Job) -> str:
        kind = (job.resources, own_limit_s(job), job.lock)
        return self._turns.ask(kind, (), lambda _: self._scheduler.explain_wait(job))

    def place(self, job: Job, wishes: NodeConstraints) -> tuple[Submission, ...]:
        with self._placing:  # one run reads the cluster's layout for all
            return self._scheduler.place(job, wishes)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._scheduler, name)
