"""The thread that drives one of the server's runs to its end, and aborts it after repeated crashes."""

from __future__ import annotations

import contextlib
import itertools
import logging
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import BinaryIO

from sgate.cluster.cluster import Cluster
from sgate.engine.clusters import UNAVAILABLE, Clusters
from sgate.engine.logs.follow import LogFollower
from sgate.engine.loop.driver import Driver
from sgate.engine.plan.create import refuse_impossible_jobs
from sgate.engine.policy.verdict import known
from sgate.engine.server.outsider_account import AccountNotSeparate, OutsiderAccountCheck
from sgate.engine.server.shared_clusters import SharedClusters
from sgate.host import folders
from sgate.model.errors import InputError, SgateError
from sgate.model.run import Attempt, Run, RunView, State
from sgate.model.verdict import Category
from sgate.protocol.backoff import back_off_s
from sgate.store.lease import take_lease
from sgate.store.store import Store

_MOST_CRASHES = 4
_LONGEST_PAUSE_S = 30
_LEASE_POLL_S = 1
_TICK_PER_RUN_S = 0.005  # the more runs there are, the longer each pauses

log = logging.getLogger("sgate.runs")


class RunThread:
    """Drives one run with the same loop as `sgate run`, and passes its changes on to the server.

    It waits for the run's lease if it is not given one. The driver calls its `show` and `notify`.
    """

    def __init__(
        self,
        pool: SharedClusters,
        run_id: int,
        lease: BinaryIO | None,
        on_change: Callable[[int], None],
        count_runs: Callable[[], int],
        account_check: OutsiderAccountCheck | None,
    ) -> None:
        self._pool, self._run_id, self._lease = pool, run_id, lease
        self._on_change, self._count_runs, self._account_check = on_change, count_runs, account_check
        self._woken, self._stopping = threading.Event(), False
        self._shown: RunView | None = None
        self._clusters: Clusters = pool.for_one_run()
        self._follower = LogFollower(self._clusters)

    def start(self, then: Callable[[], None]) -> None:
        """Start the thread, which calls `then` as it ends."""
        # A daemon, since a call to a silent cluster must not keep the server from stopping.
        self._thread = threading.Thread(None, self._main, f"run {self._run_id}", (then,), daemon=True)
        self._thread.start()

    def wake(self) -> None:
        """Cut the current pause short."""
        self._woken.set()

    def stop(self) -> None:
        """Make the thread end at its next pause. The run's jobs go on."""
        self._stopping = True
        self.wake()

    def join(self, timeout_s: float) -> None:
        self._thread.join(timeout_s)

    def show(self, view: RunView) -> None:
        if view.run.trigger.detailed_log:
            self._log_output(view)
        if view is not self._shown:
            self._shown = view
            try:
                self._on_change(self._run_id)
            except Exception:
                log.exception("Run %d: a change could not be passed on.", self._run_id)

    def notify(self, text: str) -> None:
        log.warning("Run %d: %s", self._run_id, text)

    def _main(self, then: Callable[[], None]) -> None:
        try:
            with contextlib.suppress(_Stopping):
                self._drive_with_retries()
                self._clusters.vacate(self._run_id)
        finally:
            if self._lease:
                self._lease.close()
            then()

    def _drive_with_retries(self) -> None:
        """Drive the run, sitting out outages of a disk or cluster. Repeated crashes abort it."""
        crashes: list[Exception] = []
        self._pause(0)  # ends the thread if the server is stopping already
        for failures in itertools.count():
            try:
                with contextlib.closing(Store(self._pool.home, background=True)) as store:
                    self._drive(store, crashes[-1] if len(crashes) >= _MOST_CRASHES else None)
                return
            except Exception as error:
                if isinstance(error, SgateError | OSError) and not isinstance(error, InputError):
                    self.notify(f"{error} Trying again.")
                else:
                    log.exception("Run %d could not be driven.", self._run_id)
                    crashes.append(error)
            self._pause(back_off_s(failures, 0.2, _LONGEST_PAUSE_S, factor=3))

    def _drive(self, store: Store, fatal: Exception | None) -> None:
        """Take the lease, then drive the run to its end, or abort it if there is a `fatal` error."""
        while not self._lease:  # `sgate cancel` or `resume` may have taken it while no server ran
            self._lease = take_lease(store.home.run_folder(self._run_id))
            if not self._lease:
                if (view := store.runs.view(self._run_id)) != self._shown:
                    self.show(view)
                self._pause(_LEASE_POLL_S)
        self._clusters.adopt(store.runs.find(self._run_id))
        if fatal := fatal or self._account_error(store):
            _abort_run(store, self._clusters, self._run_id, fatal)
        else:
            refuse_impossible_jobs(store, self._clusters, self._run_id)
            driver = Driver(store, self._clusters, self._run_id, self)
            driver.drive(lambda pause_s: self._pause(max(pause_s, self._count_runs() * _TICK_PER_RUN_S)))
        self.show(store.runs.view(self._run_id))

    def _account_error(self, store: Store) -> AccountNotSeparate | None:
        """Why an outsider's run must not go on. Raises while a cluster is silent, so that the run waits."""
        run = store.runs.find(self._run_id)
        if self._account_check and run.of_outsider and not store.runs.cancel_requested(run.id):
            try:
                for name in run.clusters:
                    self._account_check.check(self._clusters, name)
            except AccountNotSeparate as error:
                self.notify(str(error))
                return error
        return None

    def _pause(self, seconds: float) -> None:
        if not self._stopping and self._woken.wait(seconds):
            self._woken.clear()
        if self._stopping:
            raise _Stopping

    def _log_output(self, view: RunView) -> None:
        with contextlib.suppress(*UNAVAILABLE):  # the driver reports the outage, and the lines come later
            for attempt, data in self._follower.new_output(view, view.jobs):
                for line in data.decode(errors="replace").splitlines():
                    log.info("Run %d: %s | %s", self._run_id, attempt.job, line)


class _Stopping(BaseException):
    """Unwinds a run's thread when the server stops. No `except Exception` catches it."""


def _abort_run(store: Store, clusters: Clusters, run_id: int, error: Exception) -> None:
    """End a run that cannot be driven: cancel its jobs if possible, and mark the unfinished as errors."""
    view, now = store.runs.view(run_id), time.time()
    if view.run.state.ended:
        return
    unfinished = [job for job in view.jobs if not job.state.ended]
    live = [(job.cluster, each) for job in unfinished for each in view.attempts[job.name] if each.live]
    allocations = [each for each in store.allocations.of_run(run_id) if each.live]
    for name in {
        *(name for name, attempt in live if attempt.folder),
        *(each.cluster for each in allocations),
    }:
        with contextlib.suppress(Exception):  # this cluster may be what crashed the run
            _cancel(clusters[name], view.run, [each for where, each in live if where == name and each.folder])
    store.allocations.save(run_id, [replace(each, closing=True, ended=now) for each in allocations])
    summary = f"sgate could not go on with this run ({type(error).__name__})."
    verdict = known(Category.INFRA, "internal", summary, "See the server's log, then run it again.")
    if isinstance(error, AccountNotSeparate):  # its text names accounts, which a pull request must not show
        summary = (
            "The site's `outsiders_cluster` has no account of its own, so outsiders' commits do not run."
        )
        verdict = known(Category.INFRA, "outsiders-account", summary, "Ask sgate's operator.")
    has_failed = any(job.state is State.FAILED for job in view.required_jobs)
    store.runs.save(
        replace(view.run, state=State.FAILED if has_failed else State.ERROR, ended=now),
        [replace(job, state=State.ERROR, verdict=verdict, product=None) for job in unfinished],
        [replace(attempt, state=State.CANCELLED, ended=now) for _, attempt in live],
    )


def _cancel(cluster: Cluster, run: Run, attempts: list[Attempt]) -> None:
    for attempt in attempts:
        cluster.call(folders.withdraw, attempt.paths)
        cluster.call(folders.remove_secrets, attempt.paths)
    queue = cluster.scheduler.queue([each for attempt in attempts for each in attempt.job_ids])
    cluster.scheduler.cancel([job for job in queue if run.owns(job.token) and not job.ended])
