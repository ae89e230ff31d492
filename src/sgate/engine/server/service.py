"""Drives every run that the bot starts, for as long as `sgate serve` lives."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable
from typing import BinaryIO

from sgate.engine.clusters import UNAVAILABLE, Clusters
from sgate.engine.debug import release
from sgate.engine.plan.create import create_run
from sgate.engine.plan.plan import Options, Plan, make_plan
from sgate.engine.server.outsider_account import Separation
from sgate.engine.server.run_thread import RunThread
from sgate.engine.server.shared_clusters import SharedClusters
from sgate.engine.slots import jobs_in_queue
from sgate.model.errors import InputError
from sgate.model.run import Run, RunView
from sgate.model.site import Site
from sgate.store.home import Home
from sgate.store.runs import AskedBefore
from sgate.store.store import Store

_LEAVING_PATIENCE_S = 5


class RunServer:
    """Each run has its own thread, so none waits for another. Any thread may call the methods.

    Leaving is as safe as a kill: the jobs go on, and the next service picks them up.
    """

    def __init__(
        self, site: Site, home: Home, on_change: Callable[[int], None], separation: Separation | None = None
    ) -> None:
        """With `separation`, outsiders' jobs run only under an account that it has checked."""
        self._home, self._on_change, self._separation = home, on_change, separation
        self._pool = SharedClusters(site, home)
        self._lock = threading.Lock()
        self._tenders: dict[int, RunThread] = {}
        self._has_left = False

    def __enter__(self) -> RunServer:
        try:
            if self._separation:
                self._separation.check_all(self.clusters())
        except InputError:
            self._pool.close()
            raise
        with self._store() as store:
            views = [store.runs.view(run_id) for run_id in store.runs.unfinished_of_server()]
        for view in views:  # all are counted before any submits
            self._count_jobs(view)
        for view in views:
            self._tend(view.run.id)
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._has_left, tenders = True, list(self._tenders.values())
        for tender in tenders:
            tender.leave()
        deadline = time.monotonic() + _LEAVING_PATIENCE_S
        for tender in tenders:
            tender.join(max(0, deadline - time.monotonic()))
        self._pool.close()

    def clusters(self) -> Clusters:
        """The clusters through the runs' own connections and query budget, for whatever else asks them."""
        return self._pool.for_one_run()

    def plan(self, options: Options) -> Plan:
        with self._store() as store:
            return make_plan(options, self.clusters(), store)

    def start(self, options: Options, plan: Plan | None = None) -> Run:
        """The run of this request, new or not. No cluster is asked, so none can hold this up.

        `plan` is that of these options, if the caller has made it already.
        """
        assert options.trigger.request
        with self._store() as store:
            if run := store.runs.asked_by(options.trigger.request):
                return run
            clusters = self.clusters()
            plan = plan or make_plan(options, clusters, store)
            try:
                run, lease = create_run(options, plan, clusters, store)
            except AskedBefore as twin:
                return twin.run
        self._tend(run.id, lease)
        return run

    def cancel(self, run_id: int) -> None:
        """Returns at once. Of a run that has ended, it gives back what --debug keeps."""
        with self._store() as store:
            view = store.runs.view(run_id)
            if not view.run.state.ended:
                store.runs.request_cancel(run_id)
        with self._lock:
            tender = self._tenders.get(run_id)
        if tender:
            tender.wake()
        if view.run.debug_job:
            threading.Thread(target=self._release, args=(view,), daemon=True).start()

    def _release(self, view: RunView) -> None:
        with contextlib.suppress(*UNAVAILABLE):  # then the hold ends by itself
            release(self.clusters().adopt(view.run), view)

    def _count_jobs(self, view: RunView) -> None:
        for name in {job.cluster for job in view.jobs}:
            attempts = (each for job in view.jobs if job.cluster == name for each in view.attempts[job.name])
            self.clusters().slots(name).report(view.run.id, jobs_in_queue(attempts))

    def _tend(self, run_id: int, lease: BinaryIO | None = None) -> None:
        tender = RunThread(
            self._pool, run_id, lease, self._on_change, lambda: len(self._tenders), self._separation
        )
        with self._lock:
            if self._has_left:
                tender.leave()
            self._tenders[run_id] = tender
            tender.start(then=lambda: self._forget(run_id))

    def _forget(self, run_id: int) -> None:
        with self._lock:
            del self._tenders[run_id]

    def _store(self) -> contextlib.closing[Store]:
        return contextlib.closing(Store(self._home))
