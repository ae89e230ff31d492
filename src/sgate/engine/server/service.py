"""Drives every run that the bot starts, for as long as `sgate serve` lives."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable
from typing import BinaryIO

from sgate.engine.clusters import UNAVAILABLE, Clusters
from sgate.engine.debug import release
from sgate.engine.loop.book import count_jobs
from sgate.engine.loop.state import RunState
from sgate.engine.plan.create import create_run
from sgate.engine.plan.plan import Options, Plan, make_plan
from sgate.engine.server.outsider_account import OutsiderAccountCheck
from sgate.engine.server.run_thread import RunThread
from sgate.engine.server.shared_clusters import SharedClusters
from sgate.model.errors import InputError
from sgate.model.run import Run, RunView
from sgate.model.site import Site
from sgate.store.home import Home
from sgate.store.runs import AskedBefore
from sgate.store.store import Store

_STOP_TIMEOUT_S = 5


class RunServer:
    """Starts, drives and cancels the runs of `sgate serve`, each in a thread of its own.

    Entering picks up the unfinished runs of an earlier server. Leaving is as safe as a kill: the jobs go on,
    for the next server to pick up. Any thread may call the methods.
    """

    def __init__(
        self,
        site: Site,
        home: Home,
        on_change: Callable[[int], None],
        account_check: OutsiderAccountCheck | None = None,
    ) -> None:
        """`on_change` is called with a run's id, from its thread, whenever the run has changed.

        With `account_check`, outsiders' jobs run only under an account that it has accepted.
        """
        self._home, self._on_change, self._account_check = home, on_change, account_check
        self._pool = SharedClusters(site, home)
        self._lock = threading.Lock()
        self._threads: dict[int, RunThread] = {}
        self._stopping = False

    def __enter__(self) -> RunServer:
        try:
            if self._account_check:
                self._account_check.check_all(self.clusters())
        except InputError:
            self._pool.close()
            raise
        with self._store() as store:
            states = [RunState(store, run_id) for run_id in store.runs.unfinished_of_server()]
        for state in states:  # `max_jobs` must know all runs' jobs before any run submits
            count_jobs(self.clusters(), state)
        for state in states:
            self._start_thread(state.run.id)
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._stopping, threads = True, list(self._threads.values())
        for thread in threads:
            thread.stop()
        deadline = time.monotonic() + _STOP_TIMEOUT_S
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
        self._pool.close()

    def clusters(self) -> Clusters:
        """The clusters through the runs' own connections, for whatever else asks them.

        Queries of the queue take turns with the runs'. Forecasts (`sbatch --test-only`) do not.
        """
        return self._pool.for_one_run()

    def plan(self, options: Options) -> Plan:
        """The plan that `start` would make for these options."""
        with self._store() as store:
            return make_plan(options, self.clusters(), store)

    def start(self, options: Options, plan: Plan | None = None) -> Run:
        """Start the run for the trigger's request, or return the one that it already has.

        No cluster is asked, so none can hold this up. `plan` is that of these options, if the caller has made
        it already.
        """
        assert options.trigger.request
        with self._store() as store:
            if run := store.runs.asked_by(options.trigger.request):
                return run
            clusters = self.clusters()
            plan = plan or make_plan(options, clusters, store)
            try:
                run, lease = create_run(options, plan, clusters, store)
            except AskedBefore as duplicate:
                return duplicate.run
        self._start_thread(run.id, lease)
        return run

    def cancel(self, run_id: int) -> None:
        """Ask a run to stop, without waiting for it. Also releases an allocation that --debug keeps."""
        with self._store() as store:
            view = store.runs.view(run_id)
            if not view.run.state.ended:
                store.runs.request_cancel(run_id)
        with self._lock:
            thread = self._threads.get(run_id)
        if thread:
            thread.wake()
        if view.run.debug_job:
            threading.Thread(target=self._release, args=(view,), daemon=True).start()

    def _release(self, view: RunView) -> None:
        with contextlib.suppress(*UNAVAILABLE):  # the allocation then ends by itself
            release(self.clusters().adopt(view.run), view)

    def _start_thread(self, run_id: int, lease: BinaryIO | None = None) -> None:
        thread = RunThread(
            self._pool, run_id, lease, self._on_change, lambda: len(self._threads), self._account_check
        )
        with self._lock:
            if self._stopping:
                thread.stop()
            self._threads[run_id] = thread
            thread.start(then=lambda: self._forget(run_id))

    def _forget(self, run_id: int) -> None:
        with self._lock:
            del self._threads[run_id]

    def _store(self) -> contextlib.closing[Store]:
        return contextlib.closing(Store(self._home))
