"""Reads runs' files where they lie, for many threads, and gives up on a cluster that is silent."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent import futures

from sgate.cluster.cluster import Cluster
from sgate.cluster.transport.interface import NoAnswer, P, T
from sgate.engine.clusters import Clusters
from sgate.model.run import Run
from sgate.model.site import Site
from sgate.protocol import codec
from sgate.store.home import Home

_LOCAL_READERS = 8


class Desk:
    """One cluster. Calls run in threads that nobody waits for at exit, since a link or a mount may hang."""

    def __init__(self, cluster: Cluster, patience_s: float) -> None:
        self._cluster, self._patience_s = cluster, patience_s
        self._seats = threading.Semaphore(1 if cluster.settings.remote else _LOCAL_READERS)
        self._has_answered = False

    def call(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        answer: futures.Future[T] = futures.Future()

        def work() -> None:
            try:
                answer.set_result(self._ask(lambda: self._cluster.call(function, *args, **kwargs)))
            except Exception as error:
                answer.set_exception(error)
            finally:
                self._seats.release()

        if self._seats.acquire(timeout=self._patience_s):
            threading.Thread(target=work, daemon=True).start()
            if futures.wait([answer], self._patience_s).done:
                return answer.result()
        raise NoAnswer(f"no answer for {self._patience_s:g} s")

    def close(self) -> None:
        if self._seats.acquire(blocking=False):
            self._cluster.transport.close()

    def _ask(self, call: Callable[[], T]) -> T:
        may_be_stale, self._has_answered = self._has_answered, True
        try:
            return call()
        except NoAnswer:
            self._has_answered = False
            if not may_be_stale:
                raise
        return self._ask(call)  # a link that died while idle shows it only when used


class ReadingRoom:
    def __init__(self, site: Site, home: Home, patience_s: float) -> None:
        self._site, self._home, self._patience_s = site, home, patience_s
        self._desks: dict[str, Desk] = {}

    def desk(self, run: Run, cluster_name: str) -> Desk:
        cluster = Clusters(self._site, self._home).adopt(run)[cluster_name]  # not connected until used
        return self._desks.setdefault(codec.dumps(cluster.settings), Desk(cluster, self._patience_s))

    def __enter__(self) -> ReadingRoom:
        return self

    def __exit__(self, *_: object) -> None:
        for desk in list(self._desks.values()):
            desk.close()
