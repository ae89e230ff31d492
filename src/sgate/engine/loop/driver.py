"""The reconcile loop: observe, decide, act. Starting, resuming and cancelling a run are all this loop."""

from __future__ import annotations

import socket
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from sgate.cluster.cluster import Cluster
from sgate.cluster.local import runs_on_this_host
from sgate.engine.clusters import Clusters
from sgate.engine.loop.cluster import ClusterReconciler
from sgate.engine.loop.context import RunContext
from sgate.engine.loop.jobs import JobReconciler
from sgate.engine.loop.state import RunState
from sgate.engine.plan.variables import Variables
from sgate.engine.policy.run import Stop, final_state, reason_to_stop
from sgate.model.errors import InputError, SgateError, StoreFull
from sgate.model.run import Attempt, JobRun, Run, RunView, State, rests_on_allowance
from sgate.protocol import steady
from sgate.store.store import Store

_SHORTEST_TICK_S = 0.05
_LONGEST_TICK_S = 1.0
_TICK_PER_JOB_S = 0.002  # the pause between ticks grows with the jobs under way
_TICK_PER_QUIET_S = 0.05  # and with the time since anything changed
_REPEAT_NOTICE_S = 600
_FULL_TIMEOUT_S = 10
_STOP_TIMEOUT_S = 60  # how long a cancel waits for a cluster that does not answer


class Watcher(Protocol):
    """Shows a run's progress: in the terminal, or through the server."""

    def show(self, view: RunView) -> None:
        """Called after each tick, with the same object for as long as nothing has changed."""

    def notify(self, text: str) -> None:
        """Tell the user something that no job's state shows, such as an outage."""


class Driver:
    """Drives one stored run to its end, by comparing what is wanted with what the clusters show.

    It keeps nothing in memory that it cannot do without: each intent is stored before it is acted on. So a
    new driver can take over after a crash, and to resume or cancel a run is only to drive it. The decisions
    are made in `sgate.engine.policy`.

    The caller must hold the run's lease, so that no two drivers act on one run.
    """

    def __init__(
        self,
        store: Store,
        clusters: Clusters,
        run_id: int,
        watcher: Watcher,
        clock: Callable[[], float] | None = None,
    ) -> None:
        """`clock` takes the place of the real ones, in a simulation."""
        self._watcher = watcher
        self._notified_at: dict[str, float] = {}
        self._state = RunState(store, run_id)
        folder = store.home.run_folder(run_id)
        variables = Variables(clusters.site, folder, self._state.run.trigger, self._find_job)
        clusters.adopt(self._state.run)
        _check_host(self._state.run)
        clocks = (clock, clock) if clock else (_clock_of(self._state), steady.now)
        self._context = RunContext(store, clusters, self._state, variables, *clocks, self._notify)
        self._jobs = JobReconciler(self._context)
        self._reconcilers: dict[str, ClusterReconciler] = {}
        self._interrupted = False
        self._stopping_since: float | None = None
        self._full_since: float | None = None

    def interrupt(self) -> None:
        """Cancel the run. Safe to call from a signal handler."""
        self._interrupted = True

    def drive(self, pause: Callable[[float], None] = time.sleep) -> RunView:
        """Tick until the run has ended, and return its last view.

        Raises SgateError if a cluster stays silent while the run is being cancelled or has timed out.
        """
        changed_at = self._context.clock()
        while not self._state.run.state.ended:
            changes = self._state.changes
            self.tick()
            self._watcher.show(self._state.view())
            if self._state.changes != changes:
                changed_at = self._context.clock()
            if not self._state.run.state.ended:
                idle_s = (self._context.clock() - changed_at) * _TICK_PER_QUIET_S
                busy_s = len(self._state.index.under_way()) * _TICK_PER_JOB_S
                pause(min(_LONGEST_TICK_S, max(_SHORTEST_TICK_S, idle_s, busy_s)))
        return self._state.view()

    def tick(self) -> None:
        """Go once round the loop.

        1. Observe the allocations and attempts, and conclude those that are over.
        2. Retry or end the running jobs, and start those that are ready, unless the run must stop.
        3. Offer the waiting attempts to the running allocations, and submit further allocations.
        4. End the run if all its jobs and allocations have ended, and store what changed.
        """
        for reconciler, attempts in self._by_cluster():
            reconciler.watch(attempts)
        self._jobs.advance()
        stop = self._reason_to_stop()
        if not stop:
            self._jobs.start_ready()
            stop = self._reason_to_stop()
        if stop:
            self._jobs.stop(stop)
        for reconciler, attempts in self._by_cluster():
            reconciler.submit(attempts)
        run = self._state.run
        if not (self._state.index.unended_count() or self._state.live_allocations or run.is_bisecting):
            state = final_state(self._state.jobs.values(), stop, run.bisection)
            partial = run.partial or (state is State.PASSED and rests_on_allowance(self._state.jobs.values()))
            self._state.put_run(replace(run, state=state, partial=partial, ended=self._context.clock()))
            self._context.variables.forget()
        self._store_changes()
        if stop in (Stop.CANCEL, Stop.TIMEOUT):
            self._give_up_on_silent_clusters()

    def _store_changes(self) -> None:
        """Store what was observed. On a full disk that can wait a little: a job that filled it soon ends."""
        try:
            self._state.flush()
            self._full_since = None
        except StoreFull:
            self._full_since = self._full_since or self._context.clock()
            if self._state.run.state.ended or self._context.clock() > self._full_since + _FULL_TIMEOUT_S:
                raise

    def _reason_to_stop(self) -> Stop | None:
        runs, run = self._context.store.runs, self._state.run
        cancel_requested = runs.cancel_requested(run.id)
        if self._interrupted and not cancel_requested:
            runs.request_cancel(run.id)
        jobs = self._state.index.one_of_each_state()
        now, allocations = self._context.clock(), self._state.allocations.values()
        return reason_to_stop(run, jobs, cancel_requested or self._interrupted, now, allocations)

    def _by_cluster(self) -> list[tuple[ClusterReconciler, list[Attempt]]]:
        """Each busy cluster's reconciler, with the attempts that it must look at.

        Idle clusters' slots are freed.
        """
        index, clusters, now = self._state.index, self._context.clusters, self._context.clock()
        live = {}
        for name in dict.fromkeys(
            [*index.busy_clusters(), *(each.cluster for each in self._state.live_allocations.values())]
        ):
            live[name] = index.attempts_on(name, clusters[name].settings.max_jobs, now)
            if name not in self._reconcilers:
                self._reconcilers[name] = ClusterReconciler(self._context, clusters[name])
        for name in self._reconcilers.keys() - live.keys():
            clusters.slots(name).vacate(self._state.run.id)
        return [(self._reconcilers[name], attempts) for name, attempts in live.items()]

    def _give_up_on_silent_clusters(self) -> None:
        now = self._context.clock()
        self._stopping_since = self._stopping_since or now
        for name, silent_at in self._context.silent_at.items():
            if silent_at > self._stopping_since + _STOP_TIMEOUT_S:
                raise SgateError(
                    f"{name} does not answer, so its jobs are not cancelled yet. "
                    f"When it is back, run `sgate cancel {self._state.run.id}`."
                )

    def _find_job(self, name: str) -> tuple[JobRun, Cluster]:
        return self._state.jobs[name], self._context.cluster_of(name)

    def _notify(self, text: str) -> None:
        now = self._context.clock()
        if now >= self._notified_at.get(text, 0) + _REPEAT_NOTICE_S:
            self._notified_at[text] = now
            self._watcher.notify(text)


def _clock_of(state: RunState) -> Callable[[], float]:
    """A clock that starts at the wall clock's time, and then only counts the time that passes.

    If the wall clock was set back since the run was last driven, it starts at the run's latest time instead.
    """
    times = [state.run.created]
    for attempt in (each for attempts in state.attempts.values() for each in attempts):
        times += filter(
            None, (attempt.created, attempt.sent_at, attempt.started, attempt.gone_at, attempt.ended)
        )
    for allocation in state.allocations.values():
        times += filter(None, (allocation.sent_at, allocation.started, allocation.ended))
    offset = max(time.time(), *times) - steady.uptime()
    return lambda: offset + steady.uptime()


def _check_host(run: Run) -> None:
    """Refuse to drive local jobs from another host, where they can be neither seen nor ended."""
    has_processes = any(map(runs_on_this_host, run.clusters.values()))
    if has_processes and not run.state.ended and run.host != socket.gethostname():
        raise InputError(f"The jobs of run {run.id} are processes on {run.host}. Give this command there.")
